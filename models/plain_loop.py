"""Both rules in a hand-written PyTorch loop, on digits of which a fifth have a wrong label."""

import argparse

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import nnsel
from nnsel.callbacks import BoundaryPruning, NoiseFilter


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="five epochs only")
    n_epochs = 5 if parser.parse_args().quick else 30

    torch.manual_seed(0)
    digits = load_digits()
    order = torch.randperm(len(digits.target))
    X, X_test = torch.tensor(digits.data / 16).float()[order].split(1350)
    y, y_test = torch.tensor(digits.target)[order].split(1350)
    y = torch.where(torch.rand(len(y)) < 0.2, (y + torch.randint(1, 10, y.shape)) % 10, y)
    network = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    optimizer = torch.optim.Adam(network.parameters())

    loader = DataLoader(TensorDataset(X, y), 64, shuffle=True)
    pruner = nnsel.Pruner(loader, NoiseFilter(), BoundaryPruning(), epochs=n_epochs)
    for epoch in range(n_epochs):
        for inputs, labels in pruner:
            optimizer.param_groups[0]["lr"] = 0.02 * (1 - pruner.progress)
            logits = network(inputs)
            losses = nn.functional.cross_entropy(logits, labels, reduction="none")
            optimizer.zero_grad()
            pruner.observe(losses, logits, labels).backward()
            optimizer.step()
        accuracy = (network(X_test).argmax(1) == y_test).float().mean()
        print(f"epoch {epoch}: {pruner.retention_[-1]:.0%} of the rows, accuracy {accuracy:.3f}")
    print(pruner.selection_)


if __name__ == "__main__":
    main()
