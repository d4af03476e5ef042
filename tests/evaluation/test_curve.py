import json

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from nnsel.evaluation.curve import plan_curve
from nnsel.evaluation.trial import Result
from tests.evaluation.samples import judge, make_blobs


def test_the_curve_is_in_the_deciding_metric_in_every_form():
    options = {"model": LogisticRegression(), "scoring": "neg_log_loss", "cv": 2}
    verdict = judge(*make_blobs(200, flipped=0.1), keep=0.5, sizes=[0.2], **options)
    assert verdict.curve["n_rows"].tolist() == [20, 50, 100]
    assert verdict.curve["random"].iloc[-1] == pytest.approx(
        verdict.scores["neg_log_loss"]["all"].mean
    )
    for text in str(verdict), verdict._repr_html_():
        assert "neg_log_loss, selected" in text and verdict.advice in text
    assert len(json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["curve"]) == 3


def test_more_rows_help_a_model_that_is_still_learning():
    X = np.random.default_rng(0).random((1000, 2))
    y = np.sin(9 * X).sum(axis=1)
    assert "More rows would likely still help: from 400 to 800" in judge(X, y, sizes=[]).advice
    advice = judge(X, y, sizes=[], max_rows=400).advice
    assert "More than 400 rows would likely still" in advice and "all 1,000 rows" in advice


def test_more_rows_hardly_help_a_model_that_has_learned_all_it_can():
    X = np.random.default_rng(0).normal(size=(5000, 2))
    verdict = judge(X[:, :1], X.sum(axis=1), model=LinearRegression(), keep=0.5, sizes=[0.25])
    assert verdict.advice.startswith("From 1,000 selected rows (25%) on")
    assert "More rows would hardly help" in verdict.advice


def test_noise_leaves_it_open():
    assert "leaves open" in judge(*make_blobs(100, gap=0), sizes=[]).advice
    assert judge(*make_blobs(100), cv=2).advice is None


def test_a_slow_method_is_traced_only_where_the_size_is_open():
    results = [{"selected": Result((), 30, 100, fit_seconds=1.0, select_seconds=100.0)}]
    assert plan_curve(results, sized=True, size_is_open=True)[1:] == (1, True)
    assert not plan_curve(results, sized=True, size_is_open=False)[2]
