"""What every feature selector promises."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.estimator_checks import check_estimator

from nnsel.features import list_feature_selectors, make_feature_selector

every_selector = pytest.mark.parametrize("name", list_feature_selectors())


def make(name, **settings):
    if "random_state" in make_feature_selector(name).get_params():
        settings["random_state"] = 0
    return make_feature_selector(name, **settings)


def mixed_table(n_rows=240):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "id": [f"r{row}" for row in range(n_rows)],
            "constant": 1.0,
            "noise": rng.normal(size=n_rows),
            "shape": rng.choice(["round", "flat", None], n_rows),
            "color": pd.Categorical(rng.choice(["red", "green", "blue"], n_rows)),
            "size": rng.uniform(-1, 1, n_rows),
        },
        index=np.arange(n_rows)[::-1],
    )
    y = X["size"] + (X["color"] == "green")
    X.loc[::20, "size"] = np.nan
    return X, y


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@every_selector
def test_scikit_learns_estimator_checks_pass(name):
    quick = {"keep": 1, "n_folds": 2} if name in ("forward", "beam") else {}
    check_estimator(make(name, **quick))


@pytest.mark.parametrize("task", ["classification", "regression"])
@every_selector
def test_whole_useful_columns_come_back_as_they_came(name, task):
    X, y = mixed_table()
    y = (y > 0.4).map({True: "yes", False: "no"}) if task == "classification" else y
    selector = make(name, keep=2)
    with pytest.warns(UserWarning, match="'id' looks like an id"):
        kept = selector.fit_transform(X, y.mask(y.index == 5))
    pd.testing.assert_frame_equal(kept, X[["color", "size"]])
    assert selector.task_ == task
    assert np.isnan(selector.scores_).tolist() == [True, True, False, False, False, False]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@every_selector
def test_keep_is_met_on_tiny_and_constant_tables(name):
    X, y = np.array([[1, 0, 5.0], [1, 1, 5], [1, 1, 6], [1, 3, 7]]), np.array([0, 0, 0, 1])
    for n_rows in (4, 2):
        assert make(name, keep=1.0).fit(X[-n_rows:], y[-n_rows:]).support_.all()
        assert not make(name).fit(X[-n_rows:], y[-n_rows:]).support_[0]
    assert make(name).fit_transform(np.ones((4, 2)), y).shape == (4, 1)


def test_a_polars_frame_stays_one():
    X = pl.DataFrame({"noise": [1, 2, 1, 2], "signal": ["a", "a", "b", "b"]})
    assert make("mrmr").fit_transform(X, [0, 0, 1, 1]).equals(X.select("signal"))


@pytest.mark.parametrize(
    ("name", "settings", "y", "message"),
    [
        ("relief", {}, [0, 1, 0], "Did you mean 'relieff'"),
        ("beam", {"wdth": 2}, [0, 1, 0], "Did you mean 'width'"),
        ("mrmr", {"keep": 4}, [0, 1, 0], "more columns than the 3"),
        ("mrmr", {}, [1, 1, 1], "constant"),
        ("mrmr", {}, [0, 1], "X has 3 rows and y has 2"),
    ],
)
def test_bad_input_is_named(name, settings, y, message):
    with pytest.raises(ValueError, match=message):
        make_feature_selector(name, **settings).fit(np.eye(3), y)
