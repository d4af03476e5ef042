import pytest

from nnsel.models.training import quiet


@pytest.fixture(autouse=True)
def quiet_lightning_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with quiet():
        yield
