"""The frozen checkpoint of format version 1 still resumes, and a newer one is refused."""

from pathlib import Path

import pytest
import torch
from torch import nn
from torch.utils.data import TensorDataset

from nnsel.callbacks import BoundaryPruning, FeaturePruning, NoiseFilter, SelectedDataModule
from tests.callbacks.helpers import Model, make_rows, make_trainer

STORED = Path(__file__).parents[1] / "stored" / "callbacks_v1.ckpt"


def train(max_epochs, ckpt_path=None):
    X, y, _ = make_rows(n_rows=60, flipped=0.2)
    X[:, 0] /= 60
    data = SelectedDataModule(TensorDataset(X, y), method="random", keep=48, batch_size=8)
    callbacks = FeaturePruning(keep=3), NoiseFilter(), BoundaryPruning()
    model = Model()
    model.network = nn.Linear(5, 3)
    trainer = make_trainer(*callbacks, max_epochs=max_epochs)
    trainer.fit(model, datamodule=data, ckpt_path=ckpt_path)
    return trainer, data, callbacks


def test_version_1_resumes_without_running_code():
    stored = torch.load(STORED, weights_only=True)
    _, data, (columns, _, pruning) = train(7, STORED)
    assert data.selection_.mask.tolist() == stored["SelectedDataModule"]["mask"].tolist()
    assert columns.selection_.columns == (1, 2, 3)
    active = [stored["callbacks"][name]["active"] for name in ("NoiseFilter", "BoundaryPruning")]
    assert pruning.retention_[6] == int((active[0] & active[1]).sum()) / 48 < 1


@pytest.mark.parametrize("owner", ["RowTracker", "NoiseFilter", "FeaturePruning", "data"])
def test_a_newer_version_is_refused(owner):
    stored = torch.load(STORED, weights_only=True)
    stored["callbacks"].get(owner, stored["SelectedDataModule"])["version"] += 2
    torch.save(stored, "newer.ckpt")
    with pytest.raises(ValueError, match=r"version 3.*Upgrade nnsel"):
        train(7, "newer.ckpt")


def test_version_1_resumes_without_the_anchor_also_after_another_save():
    trainer, _, (_, noise, _) = train(7, STORED)
    trainer.save_checkpoint("again.ckpt")
    assert noise.state_dict()["anchor"] is None
    assert train(8, "again.ckpt")[2][1].state_dict()["anchor"] is None
    assert train(1)[2][1].state_dict()["anchor"] is not None


def test_version_2_resumes_without_running_code():
    path = STORED.with_name("callbacks_v2.ckpt")
    stored = torch.load(path, weights_only=True)["callbacks"]
    _, _, (_, noise, pruning) = train(7, path)
    active = [stored[name]["active"] for name in ("NoiseFilter", "BoundaryPruning")]
    assert pruning.retention_[6] == int((active[0] & active[1]).sum()) / 48 < 1
    assert noise.state_dict()["anchor"]["shares"].sum(1).min() > 0.3
