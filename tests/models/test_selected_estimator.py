from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from nnsel import SelectedEstimator, Selection
from nnsel.features import ColumnsAndRows
from nnsel.selectors.base import Selector
from nnsel.selectors.learned.auto import Auto
from tests.spies import make_spy, same_groups
from tests.test_imports import find_heavy_imports


@dataclass(kw_only=True, eq=False, repr=False)
class EveryTenthNegative(Selector):
    """Keeps the rarer class and a tenth of the other, with weights that undo this."""

    takes_weights = True

    def _select(self, data):
        is_rare = data.y == np.bincount(data.y).argmin()
        return Selection(is_rare | (np.arange(data.n_rows) % 10 == 0), np.where(is_rare, 1.0, 10.0))


def make_rare_events(n_rows=6000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    return X, (rng.random(n_rows) < 1 / (1 + np.exp(3.5 - 0.7 * X[:, 0]))).astype(int)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 3)), np.arange(200)[::-1], ["a", "b", "c"])
    X["color"] = pd.Categorical(rng.choice(["red", "blue"], 200))
    return X, pd.Series(np.where(X["b"] > 0, "yes", "no"), X.index)


@pytest.fixture
def models_seen(monkeypatch):
    """The `model` of each run of `auto`, which keeps all rows."""
    seen: list[Any] = []

    def select(self, data):
        seen.append(self.model)
        return Selection(np.ones(data.n_rows, bool))

    monkeypatch.setattr(Auto, "_select", select)
    return seen


def list_unavoidable(estimator):
    why = "keep counts rows, so a row of weight 2 is not two rows."
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    return {} if estimator.keep is None else dict.fromkeys(names, why)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        SelectedEstimator(estimator, keep=keep, random_state=0, n_jobs=1)
        for estimator, keep in [(LogisticRegression(), None), (Ridge(), 0.5)]
    ],
    expected_failed_checks=list_unavoidable,
)
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), make_pipeline(LogisticRegression())),
        GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2),
    ],
    ids=["plain", "pipeline", "search"],
)
def test_probabilities_match_the_true_rate_of_a_rare_event(estimator, routing):
    X, y = make_rare_events()
    with config_context(enable_metadata_routing=routing):
        model = SelectedEstimator(estimator, EveryTenthNegative()).fit(X, y)
    assert y[model.selection_.mask].mean() > 5 * y.mean()
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.slow
def test_the_default_method_keeps_the_true_rate_too():
    X, y = make_rare_events()
    model = SelectedEstimator(LogisticRegression(), keep=0.15, random_state=0).fit(X, y)
    assert 0.8 < model.predict_proba(X)[:, 1].mean() / y.mean() < 1.25


def test_the_users_weights_multiply_those_of_the_selection():
    X, y = make_rare_events(1000)
    weights = np.arange(1000) % 3
    model = SelectedEstimator(LogisticRegression(), EveryTenthNegative()).fit(X, y, weights)
    kept = model.selection_.mask
    by_hand = LogisticRegression().fit(X[kept], y[kept], (weights * np.where(y, 1, 10))[kept])
    assert np.allclose(model.estimator_.coef_, by_hand.coef_)


@pytest.mark.filterwarnings("error")
def test_an_estimator_without_weights_is_warned_only_when_they_matter():
    X, y = make_rare_events(1000)
    SelectedEstimator(KNeighborsClassifier(), "random", 0.5).fit(X, y)
    with pytest.warns(UserWarning, match="KNeighborsClassifier takes none"):
        SelectedEstimator(make_pipeline(KNeighborsClassifier()), EveryTenthNegative()).fit(X, y)


def test_a_search_varies_the_size_the_method_and_the_estimator_inside_a_pipeline(table):
    X, y = table[0][["a", "b"]], table[1]
    model = SelectedEstimator(LogisticRegression(), random_state=0)
    grid = {"m__keep": [0.3, 50], "m__method": ["random", "coverage"], "m__estimator__C": [1e-6, 1]}
    pipeline = Pipeline([("scale", StandardScaler()), ("m", model)])
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    assert search.fit(X, y).best_params_["m__estimator__C"] == 1
    assert search.classes_.tolist() == ["no", "yes"] and (search.predict(X) == y).mean() > 0.9


def test_it_offers_only_what_its_estimator_has():
    assert not hasattr(SelectedEstimator(LinearSVC()), "predict_proba")
    assert hasattr(SelectedEstimator(LinearSVC()), "decision_function")
    assert not hasattr(SelectedEstimator(LinearSVC()), "classes_")


def test_the_task_is_the_estimators_whatever_the_target_looks_like(table):
    X, y = table[0][["a", "b"]], table[1] == "yes"
    model = SelectedEstimator(Ridge(), "random", 0.5).fit(X, y.astype(int))
    assert model.selection_.info["task"] == "regression"


@pytest.mark.parametrize("as_array", [False, True])
def test_only_the_kept_columns_reach_the_estimator_with_their_types(table, as_array):
    X, y = table
    X, y = X.assign(a=X["a"].mask(X["c"] > 1)), (y == "yes") | (X["color"] == "red")
    X = X.assign(color=X["color"].cat.codes).to_numpy() if as_array else X
    method = ColumnsAndRows(rows=None, keep_columns=2)
    model = SelectedEstimator(HistGradientBoostingClassifier(max_iter=20), method).fit(X, y)
    assert model.estimator_.n_features_in_ == 2 and model.score(X, y) > 0.95
    if not as_array:
        assert model.estimator_.is_categorical_.tolist() == [False, True]
        with pytest.raises(ValueError, match="feature names"):
            model.predict(X[X.columns[::-1]])


def test_a_column_that_only_the_estimator_can_read_reaches_it(table):
    X, y = table
    X = X.assign(tags=[["x"] * (1 + 4 * (label == "yes")) for label in y])
    count = make_column_transformer((FunctionTransformer(lambda tags: tags.map(len)), ["tags"]))
    with pytest.warns(UserWarning, match=r"selected without \['tags'\]"):
        model = SelectedEstimator(make_pipeline(count, SVC()), "random", 0.5).fit(X, y)
    assert model.score(X, y) == 1


def test_a_named_method_selects_for_as_much_of_the_estimator_as_reads_encoded_columns(
    table, models_seen
):
    X, y = table
    last = LogisticRegression(C=3)
    by_name = make_column_transformer((OneHotEncoder(), ["color"]), remainder="passthrough")
    scaled = make_pipeline(StandardScaler(), last)
    SelectedEstimator(make_pipeline(by_name, last)).fit(X, y)
    SelectedEstimator(scaled, "duplicates+auto").fit(X[["a", "b"]], y)
    SelectedEstimator(PoissonRegressor()).fit(X[["a"]], X["b"].abs())  # No negative targets.
    SelectedEstimator(last, Auto(model="knn")).fit(X[["a", "b"]], y)
    assert list(map(repr, models_seen)) == list(map(repr, [last, scaled, Auto.model, "knn"]))


def test_groups_and_scoring_reach_the_method_and_groups_a_search_inside(table):
    X, y, groups = table[0][["a", "b"]], table[1], np.arange(200) % 7
    search, spy = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=GroupKFold(2)), make_spy()
    SelectedEstimator(search, spy, scoring="roc_auc").fit(X, y, groups=groups)
    assert same_groups(spy.seen[0].groups, groups) and spy.scorings == ["roc_auc"]
    assert spy.scoring is None


@pytest.mark.parametrize(("keep", "count"), [(1, 2), (0.001, 2), (500, 200)])
def test_a_size_that_cannot_be_met_gives_way_with_a_warning(table, keep, count):
    with pytest.warns(UserWarning, match=f"keep={keep} cannot be met.*so {count} stay"):
        model = SelectedEstimator(SVC(), "random", keep).fit(table[0][["a", "b"]], table[1])
    assert model.selection_.mask.sum() == count


def test_one_hot_rows_are_classes_and_several_labels_stay_so(table):
    X, y = table[0][["a", "b"]], table[1]
    model = SelectedEstimator(LogisticRegression(), "random", 0.5).fit(X, pd.get_dummies(y))
    assert model.classes_.tolist() == ["no", "yes"] and model.score(X, pd.get_dummies(y)) > 0.9
    model = SelectedEstimator(RandomForestClassifier(5), "random", 0.5).fit(X, X > 0)
    assert model.selection_.info["task"] == "multilabel" and model.predict(X).shape == (200, 2)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SelectedEstimator(KMeans()), "no classifier or regressor"),
        (SelectedEstimator(SVC), "no classifier or regressor"),
        (SelectedEstimator("knn"), "no classifier or regressor"),
        (SelectedEstimator(SVC(kernel="precomputed")), "matrix of pairs"),
        (SelectedEstimator(SVC(), "randum"), "Did you mean 'random'"),
        (SelectedEstimator(SVC(), "enn", 0.5), "cannot meet keep"),
        (SelectedEstimator(SVC(), keep=0), "leaves none"),
        (SelectedEstimator(SVC(), keep=1.5), "above 1"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_mistake_is_named(table, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(table[0][["a", "b"]], table[1])


@pytest.mark.slow
def test_it_loads_no_torch():
    code = """
import nnsel, numpy as np
from sklearn.linear_model import Ridge
X = np.random.default_rng(0).normal(size=(80, 2))
nnsel.SelectedEstimator(Ridge(), keep=0.5).fit(X, X[:, 0]).predict(X)
"""
    assert not find_heavy_imports(code) & {"torch", "lightning"}
