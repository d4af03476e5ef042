"""Encoders give the model's own vectors, once, and the verdict is a linear probe on them."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import nnsel
from nnsel.networks import text_encoder, tfidf
from nnsel.networks.encoders import ContentEncoder
from nnsel.networks.vector_cache import Entry, VectorCache
from tests.content.samples import make_images, make_texts

TEXTS, LABELS = make_texts()


@pytest.fixture
def embedded(monkeypatch):
    """The size of each batch that the text model gets."""
    sizes, real = [], text_encoder._embed

    def count(model, tokens, *others):
        sizes.append(len(tokens))
        return real(model, tokens, *others)

    monkeypatch.setattr(text_encoder, "_embed", count)
    return sizes


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_vectors_are_those_of_each_text_alone(text_model, pooling):
    folder = Path(shutil.copytree(text_model, "model"))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(
        json.dumps({"pooling_mode_cls_token": pooling == "cls"})
    )
    texts = ["card", *TEXTS[:3], "loan rate " * 40, "my pin " * 11]
    with pytest.warns(UserWarning, match="1 of 6 texts are longer"):
        vectors, _ = ContentEncoder("text", "model").embed(texts)
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    for text, vector in zip(texts, vectors, strict=True):
        states = model(**tokenizer(text, truncation=True, return_tensors="pt"))[0][0].detach()
        expected = states.mean(dim=0) if pooling == "mean" else states[0]
        assert vector == pytest.approx((expected / expected.norm()).numpy(), abs=1e-5)
    with pytest.warns(UserWarning, match="1 of 6 texts are longer"):  # From the cache too.
        ContentEncoder("text", "model").embed(texts)


def test_an_interrupted_and_a_later_run_embed_only_what_is_new(text_model, embedded, monkeypatch):
    monkeypatch.setitem(text_encoder.BATCH_TOKENS, "cpu", 90)
    counting = text_encoder._embed

    def stop_after_three(*given):
        if len(embedded) == 3:
            raise KeyboardInterrupt
        return counting(*given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(text_encoder, "_embed", stop_after_three)
        ContentEncoder("text", text_model, "cpu").embed(TEXTS[:60])
    first, _ = ContentEncoder("text", text_model).embed(TEXTS[:60] * 2)
    assert sum(embedded) == 60
    second, _ = ContentEncoder("text", text_model).embed(TEXTS[::-1])
    assert sum(embedded) == 80 and (second[::-1][:60] == first[:60]).all()
    ContentEncoder("text", shutil.copytree(text_model, "another")).embed(TEXTS)
    assert sum(embedded) == 160


def test_a_damaged_cache_only_warns():
    cache, entry = VectorCache("name"), Entry(b"key", np.float32([1, 2]), True)
    cache.write([entry])
    assert cache.read([b"key", b"other"])[b"key"].vector.tolist() == [1, 2]
    cache.path.write_bytes(b"no database" * 100)
    with pytest.warns(UserWarning, match="NNSEL_CACHE"):
        assert cache.read([b"key"]) == {}


def test_a_models_own_code_is_never_run():
    Path("model").mkdir()
    Path("model/own.py").write_text("open('ran', 'w')")
    own = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    Path("model/config.json").write_text(json.dumps({"model_type": "own", "auto_map": own}))
    with pytest.raises(ValueError, match="never runs"):
        nnsel.select(TEXTS, method="coverage", encoder="model")
    assert not Path("ran").exists()


def test_an_encoder_that_is_out_of_reach_names_tfidf(monkeypatch):
    def fail(*_):
        raise ConnectionError("No route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises(ValueError, match=r"No route.*--encoder tfidf"):
        nnsel.select(TEXTS, method="coverage", encoder="absent/model")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ValueError, match=r"nnsel\[transformers\].*--encoder tfidf"):
        nnsel.select(TEXTS, method="coverage")
    with pytest.raises(ValueError, match="keep=500"):  # Before any encoder is looked for.
        nnsel.select(TEXTS, method="coverage", keep=500)
    assert nnsel.select(TEXTS, method="coverage", keep=5, encoder="tfidf").mask.sum() == 5
    chances = np.tile([[0.9, 0.1], [0.1, 0.9]], (40, 1))
    chances[6] = 0.01, 0.99
    selection = nnsel.select(TEXTS, LABELS, "label-noise", predictions=chances)
    assert np.flatnonzero(~selection.mask).tolist() == [6]


def test_an_encoder_of_the_other_kind_is_refused(text_model, image_model):
    for data, encoder in (TEXTS, image_model), (make_images()[0], text_model):
        with pytest.raises(ValueError, match="takes no"):
            nnsel.select(data, method="coverage", encoder=encoder)


def test_tfidf_tells_texts_apart_by_words_that_it_never_saw():
    encoder = ContentEncoder("text", "tfidf")
    known = encoder.embed(TEXTS)[0][0]
    same, longer = encoder.embed([TEXTS[0], f"{TEXTS[0]} zebras juggle quixotic vows"])[0]
    assert same @ known > 0.999 and longer @ known < 0.8


def test_the_verdict_embeds_once_and_is_by_a_linear_probe(monkeypatch):
    seen, real = [], tfidf.Tfidf.transform
    monkeypatch.setattr(tfidf.Tfidf, "transform", lambda *given: seen.append(1) or real(*given))
    texts = ["", *TEXTS[1:]]
    verdict = nnsel.evaluate(texts, LABELS, "coverage", keep=0.5, encoder="tfidf", cv=3)
    assert len(seen) == 1 and verdict.folds["n_test"].sum() == 79
    assert verdict.model == "linear" and "a linear probe on the vectors of tfidf" in str(verdict)
    assert verdict.scores["accuracy"]["all"].mean > 0.8


def test_an_embedded_column_and_the_others_both_count():
    texts, labels = make_texts(160)
    flags = np.random.default_rng(0).integers(2, size=160)
    table = pd.DataFrame({"flag": flags, "text": texts})
    y = [f"{label}{flag}" for label, flag in zip(labels, flags, strict=True)]
    settings = {"embed": "text", "encoder": "tfidf"}
    assert nnsel.select(table, y, "enn", **settings).retention > 0.9
    verdict = nnsel.evaluate(table, y, "enn", model="boosting", cv=2, **settings)
    assert verdict.retention > 0.8 and verdict.scores["accuracy"]["all"].mean > 0.8


def test_embed_puts_the_module_of_a_method_in_evaluation_mode():
    class Model(torch.nn.Sequential):
        def encode_image(self, inputs):
            return self(inputs)

    model = Model(torch.nn.BatchNorm1d(3), torch.nn.Dropout(0.5))
    X, _ = nnsel.embed(model.encode_image, torch.full((8, 3), 2.0))
    assert np.abs(X - 2).max() < 1e-3
    assert model.training and not model[0].running_mean.any()
