"""Data, selectors and a judge that the tests share."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import nnsel
from nnsel import Selection
from nnsel.selectors import Selector


def make_blobs(n_rows=200, flipped=0.0, seed=0, gap=4.0):
    """Two classes apart on the first column; the second tells the rows apart."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n_rows) % 2
    X = rng.normal(size=(n_rows, 2)) + np.c_[gap * y, np.zeros(n_rows)]
    return X, np.where(rng.random(n_rows) < flipped, 1 - y, y)


def make_rare(n_rows=600, n_positives=30):
    """A rare class 1, which overlaps class 0."""
    rng = np.random.default_rng(0)
    y = 1 * (rng.permutation(n_rows) < n_positives)
    return rng.normal(size=(n_rows, 2)) + 1.5 * y[:, None], y


def judge(X, y, method="random", **options):
    defaults = {"model": "1nn", "cv": 5, "random_state": 0, "n_jobs": 1}
    return nnsel.evaluate(X, y, method, **defaults | options)


@dataclass(kw_only=True, eq=False, repr=False)
class Spy(Selector):
    """Keeps the first rows, and notes what it was given."""

    meets_keep = takes_weights = True
    seen: ClassVar[list] = []
    step: int = 2

    def _select(self, data):
        Spy.seen.append(data)
        places = np.arange(data.n_rows)
        return Selection(places < data.n_keep if data.n_keep else places % self.step == 0)


@dataclass(kw_only=True, eq=False, repr=False)
class Scored(Selector):
    """Notes its scoring."""

    scoring: Any = None

    def _select(self, data):
        Spy.seen.append(self.scoring)
        return Selection(np.arange(data.n_rows) % 2 == 0)


class SpyJudge(KNeighborsClassifier):
    """1-NN that notes its training rows, their weights and the rows that it is asked about."""

    seen: ClassVar[list] = []

    def __init__(self):
        super().__init__(n_neighbors=1)

    def fit(self, X, y, sample_weight=None):
        self.given_ = X, y, sample_weight
        return super().fit(X, y)

    def predict(self, X):
        SpyJudge.seen.append((*self.given_, X))
        return super().predict(X)
