"""Small models and data whose first column is the row's number, so that a test sees the truth."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from lightning.fabric.plugins.environments.lightning import find_free_network_port
from lightning.pytorch import LightningModule, Trainer
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset


def make_rows(n_rows=300, n_classes=3, flipped=0.0, gap=3.0):
    """Inputs, labels, and which labels are wrong."""
    generator = torch.Generator().manual_seed(0)
    y = torch.arange(n_rows) % n_classes
    X = torch.randn(n_rows, 4, generator=generator) + gap * torch.eye(4)[y]
    wrong = torch.rand(n_rows, generator=generator) < flipped
    shift = torch.randint(1, n_classes, y.shape, generator=generator)
    y = torch.where(wrong, (y + shift) % n_classes, y)
    return torch.cat([torch.arange(n_rows)[:, None], X], dim=1), y, wrong.numpy()


def make_dataset(**settings):
    return TensorDataset(*make_rows(**settings)[:2])


def make_loader(dataset=None, **settings):
    ordered = {"sampler", "batch_sampler"} & set(settings)
    defaults = {} if ordered else {"shuffle": True}
    defaults |= {} if "batch_sampler" in settings else {"batch_size": 50}
    return DataLoader(make_dataset() if dataset is None else dataset, **defaults | settings)


class Network(nn.Module):
    def __init__(self, n_outputs):
        super().__init__()
        self.linear = nn.Linear(4, n_outputs)
        self.n_calls = 0

    def forward(self, inputs):
        self.n_calls += 1
        return self.linear(inputs[:, 1:])


class Model(LightningModule):
    """Notes the rows of each step in `batches`, and the last loss of each row in `losses`."""

    def __init__(self, n_outputs=3, learning_rate=0.1):
        super().__init__()
        torch.manual_seed(0)
        self.network = Network(n_outputs)
        self.learning_rate = learning_rate
        self.batches, self.losses, self.validated = {}, {}, []

    def forward(self, inputs):
        return self.network(inputs)

    def predict(self, inputs):
        return self(inputs)

    def row_losses(self, prediction, target):
        return cross_entropy(prediction.float(), target, reduction="none")

    def training_step(self, batch, batch_idx):
        losses = self.row_losses(self.predict(batch[0]), batch[1])
        rows = batch[0][:, 0].long().tolist()
        self.batches.setdefault(self.current_epoch, []).append(rows)
        self.losses.update(zip(rows, losses.tolist(), strict=True))
        return losses.mean()

    def validation_step(self, batch, batch_idx):
        self.validated.append(self.current_epoch)
        self.log("val_loss", self.row_losses(self(batch[0]), batch[1]).mean(), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.learning_rate)

    def rows(self, epoch):
        return [row for batch in self.batches[epoch] for row in batch]


class OneCycle(Model):
    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters())
        n_steps = self.trainer.estimated_stepping_batches
        self.schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.3, total_steps=n_steps)
        return [optimizer], [{"scheduler": self.schedule, "interval": "step"}]


def make_trainer(*callbacks, **settings):
    defaults = {
        "max_epochs": 5,
        "accelerator": "cpu",
        "logger": False,
        "enable_checkpointing": any("Checkpoint" in type(c).__name__ for c in callbacks),
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    return Trainer(callbacks=list(callbacks), **defaults | settings)


def fit(*callbacks, model=None, loader=None, validate=False, ckpt_path=None, **settings):
    model = Model() if model is None else model
    validation = DataLoader(make_dataset(n_rows=30), 30) if validate else None
    loader = make_loader() if loader is None else loader
    make_trainer(*callbacks, **settings).fit(model, loader, validation, ckpt_path=ckpt_path)
    return model


def assert_tracked(callback, model, rows=None):
    """Each row's loss in the selection is the one that training_step computed for it."""
    rows = range(len(callback.selection_.mask)) if rows is None else rows
    expected = [model.losses.get(row, np.nan) for row in rows]
    np.testing.assert_allclose(callback.selection_.details["loss"], expected, rtol=1e-3, atol=1e-5)
    assert min(callback.retention_) < 0.9


def launch_two_ranks(*arguments):
    """Run Python twice, with gloo on the loopback interface."""
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(find_free_network_port())}
    shared |= {"GLOO_SOCKET_IFNAME": loopback, "NODE_RANK": "0", "WORLD_SIZE": "2"}
    paths = [os.environ.get("PYTHONPATH", ""), str(Path(__file__).parents[2])]
    shared |= {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    ranks = [
        subprocess.Popen([sys.executable, *arguments], env=os.environ | shared | own)
        for own in ({"LOCAL_RANK": rank, "RANK": rank} for rank in "01")
    ]
    try:
        assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
