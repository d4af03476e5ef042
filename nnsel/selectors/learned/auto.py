"""The default selector."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, final

import numpy as np

from nnsel._checks import check_number
from nnsel.data.scoring import Accuracy, Metric, choose_metrics
from nnsel.selection import Selection
from nnsel.selectors.base import Selector
from nnsel.selectors.learned.held_out import N_FOLDS, RARE_SHARE, is_rare
from nnsel.selectors.learned.race import Race
from nnsel.selectors.learned.size_search import MIN_ROWS, find_share
from nnsel.selectors.learned.strategies import DRAW, Strategies
from nnsel.selectors.learned.study import Study, study_rows
from nnsel.selectors.learners import MODELS, make_learner
from nnsel.selectors.problem import Problem

_RANKINGS = ("average_precision", "roc_auc")


@final
@dataclass(kw_only=True, eq=False, repr=False)
class Auto(Selector):
    """Remove wrong labels, then keep the rows that teach `model` the most.

    Given an estimator or `scoring`, it races its strategies on held-out rows, random rows among
    them. Otherwise it takes the one that is known to do best: a weighted draw for a rare event,
    `knn-elimination` for k-NN, and else `disagreement`. `info["strategy"]` says which, and
    `info["why"]` why. Train with `weights`, which restore the input's class shares.

    Without `keep`, it finds the smallest subset whose held-out score is within `tolerance` of all
    rows. If there is none, only rows with a wrong target go.

    Args:
        model: Who will learn from the rows: "mlp", "knn", "boosting" or a scikit-learn estimator.
        scoring: What the model will be judged by: a scikit-learn scorer, or its name.
        n_neighbors: The k of model="knn". 5 by default.
        tolerance: The error that may be lost, as a share of the error of a blind guess. 0.01 is
            half a point of accuracy for two classes, or 1% of the target's standard deviation.
    """

    meets_keep = takes_weights = takes_outputs = True
    cost = "N log N"

    model: Any = "mlp"
    scoring: Any = None
    n_neighbors: int | None = None
    tolerance: float = 0.01

    def _select(self, data: Problem) -> Selection:
        learner = make_learner(self.model, data.kind, n_neighbors=self.n_neighbors)
        tolerance = check_number("tolerance", self.tolerance)
        if self.n_neighbors is not None and self.model != "knn":
            raise ValueError('n_neighbors is for model="knn". Set that model, or leave it out.')
        metrics = self._choose_metrics(data, learner)
        if data.n_keep is not None:
            return self._pick(study_rows(data), data.n_keep, learner, metrics)
        if data.n_rows < MIN_ROWS:
            warnings.warn(
                f"{data.n_rows} rows are too few to tell which can go, so all stay. "
                "Pass keep to choose some anyway.",
                stacklevel=2,
            )
            return Selection(np.ones(data.n_rows, bool))
        name = self._find_usual(data)

        def ladder(part: Problem, sizes: list[int]) -> Iterator[Selection]:
            return self._strategies.run(name, study_rows(part), sizes)

        share, curve = find_share(data, ladder, learner, metrics, tolerance)
        selection = self._pick(study_rows(data), round(share * data.n_rows), learner, metrics)
        return replace(selection, info={**selection.info, "size_search": curve})

    def _choose_metrics(self, data: Problem, learner: Any) -> list[Metric]:
        """The metric that decides, and those that a subset must not spoil."""
        assert data.target is not None
        first, *others = choose_metrics(self.scoring, data.target, data.y, learner, RARE_SHARE)
        if is_rare(data):
            n_events = np.bincount(data.y).min()
            if self.scoring is not None and n_events < N_FOLDS:
                raise ValueError(
                    f"The rare class has {n_events} rows, too few to score {N_FOLDS} folds by "
                    f"{first.name}. Add rows of it, or leave scoring out."
                )
            # A ranking says nothing of the probabilities.
            guards = ["neg_log_loss"] if first.name in _RANKINGS else []
            return [first, *(each for each in others if each.name in guards)]
        if self.scoring is None and data.n_classes:
            return [Accuracy(name, data.target) for name in ("accuracy", "balanced accuracy")]
        return [first]

    def _pick(self, study: Study, n_keep: int, learner: Any, metrics: list[Metric]) -> Selection:
        data, strategies = study.course.data, self._strategies
        name, start, rare = self._find_usual(data), None, is_rare(data)
        info: dict[str, Any]
        if n_keep >= (~study.wrong).sum():
            info = {"why": "Every row that is not wrong stays, so there was nothing to race for."}
        elif self.scoring is None and self.model in (("mlp",) if rare else MODELS):
            info = {"why": f"It is the known best for {'a rare event' if rare else self.model}."}
        else:
            race = Race(study, strategies, learner, metrics, self.scoring is None and not rare)
            name, start = race.run(n_keep)
            info = race.describe(name)
        selection = next(strategies.run(name, study, [n_keep], start))
        return replace(selection, info=selection.info | {"strategy": name} | info)

    def _find_usual(self, data: Problem) -> str:
        return DRAW if is_rare(data) else self._strategies.taught

    @property
    def _strategies(self) -> Strategies:
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        if isinstance(self.model, KNeighborsClassifier | KNeighborsRegressor):
            return Strategies(self.model, int(self.model.n_neighbors))
        return Strategies(self.model, (self.n_neighbors or 5) if self.model == "knn" else None)
