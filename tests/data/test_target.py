"""Guessing the task, and encoding the target."""

import json

import numpy as np
import pandas as pd
import pytest

import nnsel
from nnsel.data.target import Target, guess_task, has_target


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b", None], "classification"),
        ([True, False], "classification"),
        (pd.Categorical([0.5, 1.5]), "classification"),
        ([1.0, 2.0, np.nan], "classification"),
        (range(30), "classification"),
        (range(31), "regression"),
        ([0.5, 1.0], "regression"),
        ([[0, 1], [1, 0]], "classification"),
        ([[0, 1], [1, 1]], "multilabel"),
        ([[True, True], [False, True]], "multilabel"),
        ([[0, 1], [2, 0]], "regression"),
        ([[0], [1]], "classification"),
    ],
)
def test_the_task_is_guessed(y, task):
    assert guess_task(y) == task


@pytest.mark.parametrize("labels", [["b", "a", "b"], [7, 3, 7], [True, False, True], [1, "1", 1]])
def test_classes_count_by_first_appearance_and_survive_json(labels):
    target = Target.from_dict(json.loads(json.dumps(Target.fit(labels).to_dict())))
    assert target.encode(labels).tolist() == [0, 1, 0]
    assert target.decode(np.array([0, 1, 0])).tolist() == labels
    assert target.encode(["unseen", None]).tolist() == [-1, -1]


def test_each_output_is_standardized_on_the_rows_that_have_all():
    y = np.array([[1.0, 5.0], [3.0, 5.0], [100.0, np.nan]])
    target = Target.fit(y)
    assert has_target(y).tolist() == [True, True, False]
    assert target.encode(y[:2]).tolist() == [[-1, 0], [1, 0]]
    np.testing.assert_allclose(target.decode(target.encode(y)), y)


def test_two_spellings_of_a_label_give_a_warning():
    with pytest.warns(UserWarning, match="'yes' and 'Yes ' differ only"):
        assert Target.fit(["yes", "no", "Yes "]).n_classes == 3


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        ([None, None], "auto", "No row has a target"),
        ([], "auto", "y has shape"),
        (np.ones((2, 2, 2)), "auto", "y has shape"),
        ([0.5, np.inf], "auto", "infinite"),
        (["a", "b"], "regression", "not numbers"),
        (pd.to_datetime(["2024-01-01", "2024-01-02"]), "regression", "not numbers"),
        ([[0, 1], [2, 0]], "classification", "several outputs"),
        ([0, 1], "multilabel", "0/1 column for each label"),
        ([f"id{n}" for n in range(40)], "auto", "40 of its 40 values never repeat"),
        (np.arange(2000).clip(900), "classification", "1,099 of its 2,000 values never repeat"),
        ([0, 1], "clustering", "unknown"),
    ],
)
def test_a_target_that_cannot_serve_is_refused(y, task, message):
    with pytest.raises(ValueError, match=message):
        Target.fit(y, task)


@pytest.mark.filterwarnings("error::UserWarning")
def test_many_class_codes_are_not_read_as_a_quantity_in_silence():
    codes = np.arange(200) % 50
    X = codes[:, None] + 0.5
    with pytest.warns(UserWarning, match="from 1 to 50.*--task classification"):
        assert Target.fit(codes + 1).task == "regression"
    with pytest.warns(UserWarning, match="from 0 to 49"):
        assert nnsel.make_selector("label-noise").choose_task(codes) == "regression"
    for quantity in (codes + 18, codes * 2, codes % 30, np.arange(200)):
        Target.fit(quantity)
    Target.fit(codes, "regression")
    assert nnsel.select(X, codes, "enn").info["task"] == "classification"


def test_one_hot_rows_are_classes_named_by_their_columns_unless_the_task_says_numbers():
    y = pd.DataFrame([[0, 1, 0], [1, 0, 0], [np.nan, 0, 0], [0, 0, 1]], columns=["a", "b", "c"])
    target = Target.fit(y)
    assert (target.classes.tolist(), target.encode(y).tolist()) == (["b", "a", "c"], [0, 1, -1, 2])
    assert Target.fit(y, "regression").n_outputs == 3
    assert Target.fit(y, "multilabel").encode(y.dropna()).tolist() == y.dropna().values.tolist()


def test_one_hot_rows_give_the_selection_of_their_labels():
    X = np.random.default_rng(0).normal(size=(90, 3))
    y = (X + np.random.default_rng(1).normal(size=X.shape)).argmax(axis=1)
    plain, hot = (nnsel.select(X, each, "enn") for each in (y, np.eye(3)[y]))
    assert hot.mask.tolist() == plain.mask.tolist() and not hot.mask.all()
    assert nnsel.select(X, X > 0, "random").info["task"] == "multilabel"
    with pytest.raises(ValueError, match="one label a row, not several"):
        nnsel.select(X, X > 0, "enn")
