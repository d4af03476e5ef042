"""Groups, time, scorers and targets of several columns, in the feature selectors."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.svm import LinearSVC

import nnsel
from nnsel.features import Forward, list_feature_selectors, make_feature_selector
from tests.spies import make_spy

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 4)), columns=list("abcd"))


def kept(selector, X, y, **roles):
    return selector.fit(X, y, **roles).get_feature_names_out().tolist()


@pytest.mark.parametrize("role", ["groups", "time"])
def test_a_column_that_only_names_the_group_wins_unless_groups_are_held_out(role):
    rng, who = np.random.default_rng(0), np.arange(600) // 6
    y = rng.integers(2, size=100)[who]
    X = pd.DataFrame({"badge": rng.normal(size=100)[who], "hint": y + 0.5 * rng.normal(size=600)})
    selector = Forward(keep=1, n_folds=10, random_state=0)
    assert kept(selector, X, y) == ["badge"]
    assert kept(selector, X, y, **{role: who}) == ["hint"]
    settings = {"columns": selector, "rows": None, role: who}
    assert nnsel.select(X, y, "columns-and-rows", **settings).columns == ("hint",)


def test_the_scorer_decides_which_column_stays():
    spikes = np.arange(300) % 10 == 0
    table, y = X[["a"]].assign(spike=spikes.astype(float)), X["a"] + 20 * spikes
    assert kept(Forward(keep=1, scoring="r2", random_state=0), table, y) == ["spike"]
    median = Forward(keep=1, scoring="neg_median_absolute_error", random_state=0)
    assert kept(median, table, y) == ["a"]


def test_the_joint_method_hands_on_a_scorer_that_names_a_label():
    y, scorer = np.where(X["c"] > 1, "yes", "no"), make_scorer(f1_score, pos_label="yes")
    settings = {"columns": "forward", "keep_columns": 1, "scoring": scorer, "random_state": 0}
    spy = make_spy()
    assert nnsel.select(X, y, "columns-and-rows", rows=spy, **settings).columns == ("c",)
    nnsel.select(X, y, "columns-and-rows", rows=type(spy)(scoring="accuracy"), **settings)
    assert list(map(repr, spy.scorings)) == [repr(scorer), "'accuracy'"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scoring": "r2"}, "does not suit 2 classes"),
        ({"scoring": "neg_log_loss", "model": LinearSVC()}, "needs probabilities"),
        ({"scoring": "roc_auc", "max_rows": 20}, "too few of a class"),
    ],
)
def test_a_scorer_that_cannot_judge_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        Forward(**settings).fit(X, np.arange(300) < 3)


@pytest.mark.parametrize("name", list_feature_selectors())
def test_one_hot_rows_are_classes_and_several_labels_all_count(name):
    selector, labels = make_feature_selector(name, keep=2), np.digitize(X["b"] + X["d"], [-1, 1])
    assert kept(selector, X, np.eye(3)[labels]) == ["b", "d"]
    assert selector.task_ == "classification"
    assert kept(selector, X, X[["a", "c"]] > 0) == ["a", "c"]
    assert selector.task_ == "multilabel"


def test_a_wrapper_scores_several_labels_with_a_classifier_for_each():
    selector = Forward(keep=2, model=LogisticRegression(), scoring="f1_micro", random_state=0)
    assert kept(selector, X, X[["a", "c"]] > 0) == ["a", "c"]


def test_several_numbers_a_row_are_refused():
    with pytest.raises(ValueError, match="one target value for each row"):
        Forward().fit(X, X[["a", "c"]])


@pytest.mark.parametrize("order", ["columns-first", "rows-first", "turns"])
def test_every_candidate_is_listed_with_its_score_best_first(order):
    y = X["c"] + 0.5 * X["a"] > 0
    table = X.assign(same=y.astype(float)).rename(columns={"b": np.int64(7)})
    settings = {"columns": "fisher", "rows": "enn", "keep_columns": 2, "order": order}
    listed = nnsel.select(table, y, "columns-and-rows", **settings).info["column_scores"]
    assert json.loads(json.dumps(listed, allow_nan=False)) == listed
    assert [name for name, _ in listed[:3]] == ["same", "c", "a"] and len(listed) == 5
