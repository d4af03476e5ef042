import pytest

from tests.content.samples import save_image_model, save_text_model


@pytest.fixture(autouse=True)
def in_a_scratch_folder_with_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NNSEL_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    return save_text_model(tmp_path_factory.mktemp("text-model"))


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    return save_image_model(tmp_path_factory.mktemp("image-model"))
