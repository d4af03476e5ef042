import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.covariance import EllipticEnvelope
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM

import nnsel


def table(task):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 4))
    signal = X[:, 0] + 0.5 * X[:, 1] + rng.standard_t(2, 120) / 3
    return X, (signal > 0).astype(int) if task == "classification" else signal


def weights_of(X, y):
    weights = np.abs(np.corrcoef(X.T, y)[-1, :-1])
    return weights / weights.mean()


def test_lof_equals_scikit_learns_in_each_class_and_on_the_joined_target():
    X, y = table("classification")
    factors = nnsel.select(X, y, "lof", scale=None).details["factor"]
    for label in (0, 1):
        expected = -LocalOutlierFactor().fit(X[y == label]).negative_outlier_factor_
        np.testing.assert_allclose(factors[y == label], expected, rtol=1e-6)
    X, y = table("regression")
    joined = np.column_stack([X, y / y.std() * np.sqrt(X.var(axis=0).sum())])
    flagged = LocalOutlierFactor().fit_predict(joined) == -1
    assert flagged.any()
    assert (~nnsel.select(X, y, "lof", scale=None).mask).tolist() == flagged.tolist()


def test_copies_of_a_row_change_no_factor():
    X, y = table("classification")
    rows = np.r_[:120, [0] * 30]
    plain, copied = (nnsel.select(X[r], y[r], "lof", scale=None) for r in (slice(None), rows))
    np.testing.assert_allclose(copied.details["factor"], plain.details["factor"][rows])


class Farthest:
    """A detector with PyOD's attributes."""

    def fit(self, X):
        self.decision_scores_ = np.linalg.norm(X, axis=1)
        self.threshold_ = 3.0

    def fit_predict(self, X):
        return np.where(np.linalg.norm(X, axis=1) > 3, -1, 1)


@pytest.mark.parametrize(
    "detector",
    [
        OneClassSVM(nu=0.2),
        LocalOutlierFactor(5),
        # The default cut, at 10%, lies on one of a class's 61 rows, where `predict` is rounding.
        EllipticEnvelope(contamination=0.125, random_state=0),
        Farthest(),
    ],
)
def test_a_detector_removes_the_rows_that_it_flags_in_each_class(detector):
    X, y = table("classification")
    selection = nnsel.select(X, y, "outliers", detector=detector, scale=None)
    assert not selection.mask.all()
    for label in (0, 1):
        expected = detector.fit_predict(X[y == label]) == 1
        assert selection.mask[y == label].tolist() == expected.tolist()


class CutAtRow(Farthest):
    """The cut is the score of the row at `place`, but for a relative `error`."""

    def __init__(self, place, error):
        self.place, self.error = place, error

    def fit(self, X):
        super().fit(X)
        self.threshold_ = np.sort(self.decision_scores_)[self.place] * (1 + self.error)


@pytest.mark.parametrize("place", [30, 54], ids=["median", "ninth decile"])
@pytest.mark.parametrize("error", [-1e-15, 1e-15])
def test_rounding_at_the_cut_changes_no_row_and_no_weight(place, error):
    X, y = np.tile(table("classification")[0][:61], (2, 1)), np.repeat([0, 1], 61)
    exact, rounded = (
        nnsel.select(X, y, "outliers", detector=CutAtRow(place, each), scale=None)
        for each in (0.0, error)
    )
    order = np.argsort(np.linalg.norm(X[:61], axis=1))
    assert rounded.mask[order].tolist() == [at <= place for at in range(61)]
    assert rounded.weights[order[place]] == pytest.approx(0.2)
    np.testing.assert_allclose(rounded.weights, exact.weights)


def test_a_cut_between_the_two_middle_rows_leaves_graded_weights():
    class CutAtMedian(Farthest):
        def fit(self, X):
            super().fit(X)
            self.threshold_ = np.median(self.decision_scores_) * (1 + 1e-15)

    X, y = table("classification")[0], np.arange(120) % 2
    selection = nnsel.select(X, y, "outliers", detector=CutAtMedian(), scale=None, mode="weight")
    for label in (0, 1):
        weights = np.sort(selection.weights[y == label])
        assert 0.1 < weights[29] < 0.2 < weights[30] < 0.3


@pytest.mark.parametrize(("contamination", "n_past"), [(0.1, 6), (0.5, 30)])
def test_the_row_on_a_detectors_percentile_stays(contamination, n_past):
    X, y = np.random.default_rng(0).normal(size=(244, 4)), np.repeat(np.arange(4), 61)
    detector = EllipticEnvelope(contamination=contamination, random_state=0)
    selection = nnsel.select(X, y, "outliers", detector=detector, scale=None)
    assert np.bincount(y[~selection.mask]).tolist() == [n_past] * 4


@pytest.mark.parametrize("method", ["gas", "lof", "outliers", "weighted-enn"])
def test_weights_fall_with_the_score_also_for_rows_restored_by_keep(method):
    X, y = table("regression")
    y[5] = 50
    selection = nnsel.select(X, y, method, keep=120, random_state=0)
    assert (np.diff(selection.weights[np.argsort(selection.scores)]) >= 0).all()
    assert selection.weights[5] < 0.2 < 0.8 < np.median(selection.weights)


@pytest.mark.parametrize(("task", "inner"), [("classification", "cnn"), ("regression", "t-cnn")])
@pytest.mark.parametrize(("metric", "power"), [("euclidean", 0.5), ("manhattan", 1)])
def test_attribute_weighting_weights_each_term_by_its_correlation(task, inner, metric, power):
    X, y = table(task)
    settings = {"scale": None, "metric": metric, "random_state": 0}
    wrapped = nnsel.select(X, y, "attribute-weighting", selector=inner, **settings)
    by_hand = nnsel.select(X * weights_of(X, y) ** power, y, inner, **settings)
    assert wrapped.mask.tolist() == by_hand.mask.tolist()


@pytest.mark.parametrize(("task", "plain"), [("classification", "enn"), ("regression", "t-enn")])
def test_weighted_enn_without_weights_is_enn(task, plain):
    X, y = table(task)
    off = {"attributes": False, "distance": 0, "outliers": 0}
    selection = nnsel.select(X, y, "weighted-enn", n_neighbors=4, **off)
    assert selection.mask.tolist() == nnsel.select(X, y, plain, n_neighbors=4).mask.tolist()
    assert not selection.mask.all()


@pytest.mark.parametrize(
    ("task", "diversity"), [("classification", True), ("regression", True), ("regression", False)]
)
def test_weighted_enn_equals_its_slow_definition(task, diversity):
    X, y = table(task)
    squares = cdist(X, X, "sqeuclidean", w=weights_of(X, y)) / 4
    near = np.argsort(squares, axis=1)[:, 1:10]
    limits = 3 * y[near].std(axis=1)
    limits = limits if diversity else np.full(120, limits.mean())

    def judge(row, trust):
        weights = np.exp(-0.25 * squares[row, near[row]]) * trust[near[row]]
        error = abs(np.average(y[near[row]], weights=weights) - y[row])
        return 2 * error if task == "classification" else error / limits[row]

    first = np.array([judge(row, np.ones(120)) for row in range(120)])
    expected = [judge(row, np.exp(-0.25 * first**2)) for row in range(120)]
    selection = nnsel.select(X, y, "weighted-enn", scale=None, diversity=diversity)
    np.testing.assert_allclose(selection.details["anomaly"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "bad", "message"),
    [
        ("lof", {"threshold": 1}, "above 1"),
        ("lof", {"mode": "drop"}, "mode='drop'"),
        ("outliers", {"detector": "forest"}, "is no detector"),
        ("outliers", {"detector": OneClassSVM}, "is no detector"),
        ("outliers", {"detector": LinearRegression()}, "is no detector"),
        ("weighted-enn", {"attributes": "no"}, "True or False"),
    ],
)
def test_a_bad_setting_is_named(method, bad, message):
    with pytest.raises(ValueError, match=message):
        nnsel.select(*table("regression"), method, **bad)
