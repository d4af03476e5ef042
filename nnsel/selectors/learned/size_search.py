"""Find the smallest share of the rows that trains as good a model as all of them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nnsel._progress import progress_bar
from nnsel._threads import map_threads
from nnsel.data.splits import draw_seed, find_copies
from nnsel.selection import Selection
from nnsel.selectors.learners import Origin, fit_learner
from nnsel.selectors.problem import Problem

SHARES = (0.02, 0.04, 0.07, 0.11, 0.17, 0.25, 0.37, 0.55, 0.75)
MIN_ROWS = 60
MAX_ROWS = 60_000
N_FOLDS = 4
ENOUGH_HELD_OUT = 3000

# From a problem and ascending sizes, a selection of each size.
Ladder = Callable[[Problem, list[int]], Iterator[Selection]]


def find_share(
    data: Problem, ladder: Ladder, learner: Any, tolerance: float
) -> tuple[float, list[dict[str, float]]]:
    """The smallest of `SHARES` that passes, as the next one does, or 1; and each one's excess.

    The excess is the held-out error above that of all rows, as a share of the error of a constant
    prediction. With skewed classes, the balanced error must pass too. Selection never sees the
    held-out rows.
    """
    if data.n_rows > MAX_ROWS:  # A share that is enough for a sample is enough for the whole.
        data = data.take(np.sort(data.rng.choice(data.n_rows, MAX_ROWS, replace=False)))
    shares = [s for s in SHARES if s * data.n_rows >= max(20, 3 * data.n_classes)]
    folds = data.folds.tie(find_copies(data.X)).assign(N_FOLDS, data.rng)
    if not shares or np.bincount(folds, minlength=N_FOLDS).max() > data.n_rows / 2:
        folds = data.folds.assign(N_FOLDS, data.rng)
    n_used = min(N_FOLDS, -(-N_FOLDS * ENOUGH_HELD_OUT // data.n_rows))
    held = np.concatenate([np.flatnonzero(folds == fold) for fold in range(n_used)])
    runs = [
        _predict_fold(data, folds == fold, ladder, learner, shares, draw_seed(data.rng))
        for fold in range(n_used)
    ]

    def measure(predictions: np.ndarray) -> np.ndarray:
        return _measure_errors(data.take(held), predictions)

    def step() -> np.ndarray:
        return measure(np.concatenate(map_threads(next, runs, data.n_jobs)))

    curve: list[dict[str, float]] = []
    with progress_bar("Finding the size", len(shares), data.progress) as advance:
        of_all = step()
        for share in shares:
            curve.append({"share": share, "excess": float((step() - of_all).max())})
            if len(curve) > 1 and max(point["excess"] for point in curve[-2:]) <= tolerance:
                return curve[-2]["share"], curve
            advance(1)
    return (shares[-1] if curve and curve[-1]["excess"] <= tolerance else 1.0), curve


def _predict_fold(
    data: Problem, held: np.ndarray, ladder: Ladder, learner: Any, shares: list[float], seed: int
) -> Iterator[np.ndarray]:
    """Predictions of the held-out rows from all other rows, and then from each share of them."""
    part = replace(data.take(~held), rng=np.random.default_rng(seed), progress=False)
    given = np.ones(part.n_rows) if part.sample_weight is None else part.sample_weight
    yield fit_learner(learner, part.X, part.y, given).predict(data.X[held])
    for selection in ladder(part, [max(1, round(share * part.n_rows)) for share in shares]):
        rows, weights = selection.indices, given * selection.weights
        origin = Origin(part.X, part.y, given, rows)
        fitted = fit_learner(learner, part.X[rows], part.y[rows], weights[rows], origin)
        yield fitted.predict(data.X[held])


def _measure_errors(held: Problem, predictions: np.ndarray) -> np.ndarray:
    """Errors as shares of a constant prediction's: the RMSE, or the plain and balanced rate."""
    weights = np.ones(held.n_rows) if held.sample_weight is None else held.sample_weight
    if held.task != "classification":
        squares = np.square(predictions - held.y).reshape(held.n_rows, -1).mean(axis=1)
        return np.sqrt([np.average(squares, weights=weights)])
    sizes, misses = (
        np.bincount(held.y, weights),
        np.bincount(held.y, weights * (predictions != held.y)),
    )
    known = np.bincount(held.y) >= min(10, np.bincount(held.y).max())
    chance = 1 - 1 / max(2, int(np.count_nonzero(sizes)))
    return np.array([misses.sum() / sizes.sum(), np.mean(misses[known] / sizes[known])]) / chance
