"""One training loop for the rules and for their rivals, with a schedule that always ends."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.functional import cross_entropy

import nnsel
from nnsel.models.training import row_loader


@dataclass
class Task:
    """AdamW, with a rate that rises for a quarter of the run and then falls to zero."""

    make_network: Callable
    rows: tuple
    test: tuple
    rate: float = 0.005
    decay: float = 0.0
    batch_size: int = 128
    augment: Callable = lambda inputs: inputs
    autocast: bool = False


class Training:
    def __init__(self, task, seed):
        torch.manual_seed(seed)
        self.task, self.seed, self.network = task, seed, task.make_network()
        weights = self.network.parameters()
        self.optimizer = torch.optim.AdamW(weights, weight_decay=task.decay, fused=True)
        self.n_seen, self.start = 0, time.process_time()

    def predict(self, inputs):
        with torch.autocast("cpu", enabled=self.task.autocast):
            return self.network(inputs).float()

    def step(self, inputs, labels, progress, find_loss):
        rate = self.task.rate * min(0.01 + progress / 0.25, (1 - progress) / 0.75)
        self.optimizer.param_groups[0]["lr"] = rate
        logits = self.predict(self.task.augment(inputs))
        self.optimizer.zero_grad()
        find_loss(cross_entropy(logits, labels, reduction="none"), logits, labels).backward()
        self.optimizer.step()
        self.n_seen += len(labels)

    @torch.no_grad()
    def score(self):
        seconds, (X, y) = time.process_time() - self.start, self.task.test
        self.network.eval()
        said = torch.cat([self.predict(inputs).argmax(1) for inputs in X.split(250)])
        accuracy = 100 * (said == y).float().mean().item()
        passes = self.n_seen / len(self.task.rows[1])
        return {"passes": passes, "accuracy": accuracy, "seconds": seconds}


def train_with_rules(task, seed, epochs, *rules):
    training = Training(task, seed)
    loader = row_loader(*task.rows, batch_size=task.batch_size, seed=seed)
    pruner = nnsel.Pruner(loader, *rules, epochs=epochs)
    for _ in range(epochs):
        for inputs, labels in pruner:
            training.step(inputs, labels, pruner.progress, pruner.observe)
    return training.score()


def train_rival(task, seed, passes, rival="plain"):
    """A run that sees `passes` times as many rows as there are.

    "InfoBatch" (Qin and others, 2024) leaves out half of the rows below the mean loss, doubles the
    weight of the others below it, and uses all rows in the last eighth. "ELR" (Liu and others,
    2020) adds its term to every row from the start.
    """
    training, (X, y) = Training(task, seed), task.rows
    total, last_losses, means = passes * len(y), torch.ones(len(y)), None
    while training.n_seen < total:
        weights = torch.ones(len(y))
        if rival == "InfoBatch" and training.n_seen < 7 / 8 * total:
            easy = last_losses < last_losses.mean()
            weights[easy] = 2.0 * (torch.rand(int(easy.sum())) < 0.5)
        order = torch.randperm(len(y))
        order = order[weights[order] > 0]
        for rows in order.tensor_split(int(np.ceil(len(order) / task.batch_size))):

            def find_loss(losses, logits, labels, rows=rows, weights=weights):
                nonlocal means
                last_losses[rows] = losses.detach()
                if rival == "ELR":
                    shares = logits.softmax(1).clamp(1e-4, 1 - 1e-4)
                    means = torch.zeros(len(y), shares.shape[1]) if means is None else means
                    means[rows] = 0.7 * means[rows] + 0.3 * logits.detach().softmax(1)
                    losses = losses + 3 * torch.log(1 - (shares * means[rows]).sum(1))
                return (losses * weights[rows]).mean()

            before = training.n_seen
            training.step(X[rows], y[rows], before / total, find_loss)
            if training.n_seen >= total or (
                weights.max() > 1 and before < 7 / 8 * total <= training.n_seen
            ):
                break
    return training.score()


def flip(labels, share, seed):
    """`labels` with `share` of them moved to other classes at random."""
    generator, n_classes = torch.Generator().manual_seed(seed), int(labels.max()) + 1
    wrong = torch.rand(len(labels), generator=generator) < share
    shifts = torch.randint(1, n_classes, labels.shape, generator=generator)
    return (labels + wrong * shifts) % n_classes
