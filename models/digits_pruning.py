"""A convolutional network on digits, with augmentation, a one-cycle schedule and pruning."""

import argparse
import time

import torch
from lightning.pytorch import LightningModule, Trainer, seed_everything
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

from nnsel.callbacks import BoundaryPruning


class ConvNet(LightningModule):
    """Nothing here knows of pruning."""

    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, stride=2, padding=1),
            nn.ReLU(),
        )
        self.head = nn.Linear(32 * 4 * 4, 10)

    def forward(self, images):
        return self.head(self.features(images).flatten(1))

    def training_step(self, batch, batch_idx):
        images, labels = batch
        return nn.functional.cross_entropy(self(images + 0.1 * torch.randn_like(images)), labels)

    def validation_step(self, batch, batch_idx):
        images, labels = batch
        self.log("accuracy", (self(images).argmax(1) == labels).float().mean(), sync_dist=True)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters())
        n_steps = self.trainer.estimated_stepping_batches
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=n_steps)
        return [optimizer], [{"scheduler": schedule, "interval": "step"}]


def train(callbacks, max_epochs):
    seed_everything(0, verbose=False)
    digits = load_digits()
    images = torch.tensor(digits.images / 16).float()[:, None]
    rows, held_out = random_split(TensorDataset(images, torch.tensor(digits.target)), [0.75, 0.25])
    trainer = Trainer(
        max_epochs=max_epochs, callbacks=callbacks, devices=1, enable_checkpointing=False
    )
    start = time.perf_counter()
    trainer.fit(ConvNet(), DataLoader(rows, 64, shuffle=True), DataLoader(held_out, 512))
    accuracy = trainer.callback_metrics["accuracy"]
    return f"accuracy {accuracy:.3f} in {time.perf_counter() - start:.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="four epochs only")
    max_epochs = 4 if parser.parse_args().quick else 30

    pruning = BoundaryPruning()
    plain, pruned = train([], max_epochs), train([pruning], max_epochs)
    n_short = round(sum(pruning.retention_))
    shorter = train([], n_short)
    print(f"all rows: {plain}")
    print(f"{pruning.selection_.info['rows_seen']:.0%} of the rows: {pruned}")
    print(f"all rows for {n_short} epochs, which costs as much: {shorter}")
    print("`tensorboard --logdir lightning_logs` shows retention and the rows' losses.")


if __name__ == "__main__":
    main()
