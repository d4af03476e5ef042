import json
import warnings

import numpy as np
import pytest

import nnsel
from tests.scale.samples import run_select


def make_vectors():
    """300 embeddings, and a near copy of each."""
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(300, 48)).astype(np.float32)
    return np.vstack([vectors, vectors + 0.02 * rng.normal(size=vectors.shape).astype(np.float32)])


@pytest.fixture
def file(tmp_path):
    np.save(tmp_path / "vectors.npy", make_vectors())
    return tmp_path / "vectors.npy"


@pytest.mark.slow
def test_embeddings_need_no_target_and_the_summary_gives_the_recall(file, capsys):
    out = file.parent / "out"
    approximate = "--set", "neighbors=approximate"
    assert run_select(file, "--method", "near-duplicates", *approximate, "--out", out) == 0
    assert np.array_equal(np.load(out / "kept.npy"), make_vectors()[:300])
    search = json.loads((out / "summary.json").read_text())["info"]["neighbors"]
    printed = capsys.readouterr().out
    assert f"approximate, and its recall on a sample was {search['recall']:.1%}" in printed
    assert run_select(file, "--method", "coverage", "--keep", 40, "--out", out) == 0
    assert np.load(out / "kept.npy").shape == (40, 48)


def test_the_default_method_removes_the_copies_among_unlabeled_vectors(file):
    assert run_select(file, "--out", file.parent / "out") == 0
    assert np.array_equal(np.load(file.parent / "out" / "kept.npy"), make_vectors()[:300])


@pytest.mark.parametrize(("shift", "cause"), [(0, "too few directions"), (5, "not centered")])
def test_near_duplicates_warns_where_unrelated_rows_pass_the_threshold(shift, cause):
    X = np.random.default_rng(0).normal(shift, size=(500, 4))
    with pytest.warns(UserWarning, match=cause):
        nnsel.select(X, method="near-duplicates")


def test_near_duplicates_does_not_warn_of_many_true_copies():
    with warnings.catch_warnings(action="error"):
        assert nnsel.select(make_vectors(), method="near-duplicates").retention == 0.5
