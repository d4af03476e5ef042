"""The default selector."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, final

import numpy as np

from nnsel._checks import check_number
from nnsel.selection import Selection
from nnsel.selectors.base import Selector
from nnsel.selectors.learned.disagreement import Growth
from nnsel.selectors.learned.shares import restore_shares
from nnsel.selectors.learned.size_search import MIN_ROWS, find_share
from nnsel.selectors.learned.study import study_rows
from nnsel.selectors.learners import make_learner
from nnsel.selectors.problem import Problem
from nnsel.selectors.quota import meet_quota


@final
@dataclass(kw_only=True, eq=False, repr=False)
class Auto(Selector):
    """Remove wrong labels, then keep the rows that teach `model` the most.

    It runs `knn-elimination` for k-NN and `disagreement` for any other learner. Every class keeps
    at least half of its share, and a rare one more. `weights` restores the input's class shares.
    Without `keep`, it finds the smallest subset whose held-out error is within `tolerance` of all
    rows. If there is none, only rows with a wrong target go.

    Args:
        model: Who will learn from the rows: "mlp", "knn", "boosting" or a scikit-learn estimator.
        n_neighbors: The k of model="knn". 5 by default.
        tolerance: The error that may be lost, as a share of the error of a blind guess. 0.01 is
            half a point of accuracy for two classes, or 1% of the target's standard deviation.
    """

    meets_keep = takes_weights = takes_outputs = True
    cost = "N log N"

    model: Any = "mlp"
    n_neighbors: int | None = None
    tolerance: float = 0.01

    def _select(self, data: Problem) -> Selection:
        learner = make_learner(self.model, data.kind, n_neighbors=self.n_neighbors)
        tolerance = check_number("tolerance", self.tolerance)
        if self.n_neighbors is not None and self.model != "knn":
            raise ValueError('n_neighbors is for model="knn". Set that model, or leave it out.')
        if data.n_keep is not None:
            return next(self._climb(data, [data.n_keep]))
        if data.n_rows < MIN_ROWS:
            warnings.warn(
                f"{data.n_rows} rows are too few to tell which can go, so all stay. "
                "Pass keep to choose some anyway.",
                stacklevel=2,
            )
            return Selection(np.ones(data.n_rows, bool))
        share, curve = find_share(data, self._climb, learner, tolerance)
        selection = next(self._climb(data, [round(share * data.n_rows)]))
        return replace(selection, info={**selection.info, "size_search": curve})

    def _climb(self, data: Problem, sizes: list[int]) -> Iterator[Selection]:
        """A weighted selection for each of the ascending sizes."""
        study, n_neighbors = study_rows(data), self._find_n_neighbors()
        if n_neighbors is None:
            selections: Any = map(Growth(study, self.model).resize, sizes)
        else:
            from nnsel.selectors.learned.knn_elimination import Elimination

            selections = list(map(Elimination(study, n_neighbors).resize, sizes[::-1]))[::-1]
        for selection in selections:
            selection = meet_quota(selection, data)
            yield replace(selection, weights=restore_shares(study, selection.mask))

    def _find_n_neighbors(self) -> int | None:
        """The k of the model, if it is k-NN."""
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        if isinstance(self.model, KNeighborsClassifier | KNeighborsRegressor):
            return int(self.model.n_neighbors)
        return (self.n_neighbors or 5) if self.model == "knn" else None
