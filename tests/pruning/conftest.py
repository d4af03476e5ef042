import pytest
import torch

from nnsel.models.training import quiet


@pytest.fixture(autouse=True)
def quiet_lightning_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    with quiet():
        yield
