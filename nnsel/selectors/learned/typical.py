"""One trustworthy row from each region of the data."""

from dataclasses import dataclass
from typing import final

import numpy as np

from nnsel.selection import Selection
from nnsel.selectors.base import Selector
from nnsel.selectors.learned.cells import best_of_each, find_cells
from nnsel.selectors.learned.study import Study, study_rows
from nnsel.selectors.problem import Problem


@final
@dataclass(kw_only=True, eq=False, repr=False)
class Typical(Selector):
    """Cut the data into as many cells as rows to keep, and keep the least noisy row of each.

    Noise is the distance of a target from its out-of-fold prediction. The rows are chosen for no
    learner in particular. A quarter is kept by default.
    """

    meets_keep = takes_weights = takes_outputs = True
    cost = "N log N"

    def _select(self, data: Problem) -> Selection:
        study = study_rows(data)
        mask = data.always_keep.copy()
        n_more = (data.n_keep or (data.n_rows + 3) // 4) - mask.sum()
        mask[pick_typical(study, np.flatnonzero(~mask & ~study.wrong), n_more)] = True
        return study.explain(mask, -study.noise)


def pick_typical(study: Study, rows: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of `rows`, spread over the space."""
    if count < 1 or not len(rows):
        return rows[:0]
    rng, weights = study.course.data.rng, study.course.weights[rows]
    if np.ptp(weights) > 0:
        # Cells follow the rows, so thin these by weight, to as many as they are worth.
        n_worth = round(weights.sum() ** 2 / (weights @ weights))
        waits = rng.exponential(size=len(rows)) / weights
        rows = np.sort(rows[np.argsort(waits)[: max(n_worth, 2 * count)]])
    if len(rows) > max(20_000, 20 * count):
        rows = rng.choice(rows, max(20_000, 20 * count), replace=False)
    cells = find_cells(study.space[rows], count, rng)
    # Among rows with next to no noise, chance decides: the least would lie far from any border.
    merit = -study.noise[rows] - rng.random(len(rows)) * 0.1 * study.noise.mean()
    return rows[best_of_each(cells, merit)]
