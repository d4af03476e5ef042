"""One small training under each trainer. The first input column is the row's number."""

import importlib
import math
from pathlib import Path
from types import SimpleNamespace

import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.optim.lr_scheduler import LambdaLR
from torch.utils.data import DataLoader, DistributedSampler

import nnsel

LOOPS = ["plain", "fabric", "accelerate"]
ADAPTERS = [*LOOPS, "lightning.pytorch", "pytorch_lightning", "hugging face"]
BATCH_SIZE = 25


class Network(nn.Module):
    """Notes each training batch's rows in `steps`, and each row's last loss in `losses`.

    Without `learns`, its logits are fixed, and so are the losses.
    """

    def __init__(self, learns):
        super().__init__()
        self.linear, self.learns = nn.Linear(4, 3), learns
        self.linear.weight.data = torch.eye(4)[:3] * (not learns)
        self.linear.bias.data.zero_()
        self.steps, self.losses = [], {}

    def forward(self, inputs, labels=None):
        logits = self.linear(inputs[:, 1:])
        logits = logits if self.learns else logits.detach() + 0 * logits
        if labels is None:
            return logits
        return {"loss": self.note(inputs, logits, labels).mean(), "logits": logits}

    def note(self, inputs, logits, labels):
        losses, rows = cross_entropy(logits, labels, reduction="none"), inputs[:, 0].long().tolist()
        self.steps.append(rows)
        self.losses.update(zip(rows, losses.tolist(), strict=True))
        return losses


def train(adapter, rules, rows, *, epochs=6, learns=True, save_at=None, resume=False, n_ranks=1):
    """Train with a rate that falls to zero. A run saves after `save_at` steps, or resumes there."""
    torch.manual_seed(0)
    network = Network(learns)
    run = SimpleNamespace(**locals(), optimizer=torch.optim.SGD(network.parameters(), 0.2))
    run.loader = DataLoader(list(zip(*rows, strict=True)), BATCH_SIZE, shuffle=True)
    run.path = Path(f"saved {adapter}")
    kind = _loop if adapter in LOOPS else _hugging_face if adapter == "hugging face" else _lightning
    kind(run)
    return SimpleNamespace(
        steps=network.steps,
        losses=network.losses,
        weights=network.linear.weight.detach(),
        last_rate=run.optimizer.param_groups[0]["lr"],
        selection=rules[-1].selection_,
        retention=rules[-1].retention_,
    )


def _loop(run):
    model, loader, optimizer, backward = (
        run.network,
        run.loader,
        run.optimizer,
        torch.Tensor.backward,
    )
    if run.adapter == "fabric":
        from lightning.fabric import Fabric

        fabric = Fabric(accelerator="cpu", devices=run.n_ranks)
        fabric.launch()
        (model, optimizer), backward = fabric.setup(model, optimizer), fabric.backward
        loader = fabric.setup_dataloaders(loader)
    elif run.adapter == "accelerate":
        from accelerate import Accelerator

        accelerator = Accelerator(cpu=True)
        model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
        backward = accelerator.backward
    elif run.n_ranks > 1:
        model = nn.parallel.DistributedDataParallel(model)
        loader = DataLoader(loader.dataset, BATCH_SIZE, sampler=DistributedSampler(loader.dataset))
    pruner = nnsel.Pruner(loader, *run.rules, epochs=run.epochs)
    if run.resume:
        saved = torch.load(run.path, weights_only=True)
        pruner.load_state_dict(saved["pruner"])
        run.network.load_state_dict(saved["network"])
    while pruner.progress < 1:
        for inputs, labels in pruner:
            logits = model(inputs)
            optimizer.zero_grad()
            optimizer.param_groups[0]["lr"] = 0.2 * (1 - pruner.progress)
            backward(pruner.observe(run.network.note(inputs, logits, labels), logits, labels))
            optimizer.step()
            if len(run.network.steps) == run.save_at and not pruner.run.ranks.own:
                state = {"pruner": pruner.state_dict(), "network": run.network.state_dict()}
                torch.save(state, run.path)
    optimizer.param_groups[0]["lr"] = 0.2 * (1 - pruner.progress)


def _lightning(run):
    lightning = importlib.import_module(run.adapter)

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = run.network

        def forward(self, inputs):
            return self.network(inputs)

        def training_step(self, batch, batch_idx):
            return self.network.note(batch[0], self(batch[0]), batch[1]).mean()

        def configure_optimizers(self):
            total = self.trainer.estimated_stepping_batches
            schedule = LambdaLR(run.optimizer, lambda step: 1 - step / total)
            return [run.optimizer], [{"scheduler": schedule, "interval": "step"}]

    saving = {"every_n_train_steps": run.save_at or 0, "save_top_k": -1}
    trainer = lightning.Trainer(
        max_epochs=run.epochs,
        accelerator="cpu",
        devices=run.n_ranks,
        callbacks=[*run.rules, lightning.callbacks.ModelCheckpoint(run.path, "{step}", **saving)],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    saved = run.path.glob("*.ckpt")
    first = min(saved, key=lambda path: int(path.stem[5:])) if run.resume else None
    trainer.fit(Module(), run.loader, ckpt_path=first)


def make_arguments(folder="saved", **settings):
    from transformers import TrainingArguments

    defaults = {"use_cpu": True, "report_to": [], "disable_tqdm": True, "save_strategy": "no"}
    return TrainingArguments(str(folder), **defaults | settings)


def _hugging_face(run):
    from transformers import Trainer

    saving = {"save_strategy": "steps", "save_steps": run.save_at} if run.save_at else {}
    settings = {"num_train_epochs": run.epochs, "per_device_train_batch_size": BATCH_SIZE}
    trainer = Trainer(
        run.network,
        make_arguments(run.path, max_grad_norm=0, **settings, **saving),
        train_dataset=[{"inputs": x, "labels": y} for x, y in run.loader.dataset],
        optimizers=(run.optimizer, None),
    )
    nnsel.attach(trainer, *run.rules)
    saved = run.path.glob("checkpoint-*")
    first = min(saved, key=lambda path: int(path.name[11:])) if run.resume else None
    trainer.train(resume_from_checkpoint=first and str(first))
    assert math.isclose(trainer.state.epoch, run.epochs)
