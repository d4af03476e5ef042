"""Subsets that stand for the whole table: each row has a chance, and weighs its inverse.

They differ in what sets the chances, and in how a row is picked.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

from nnsel.selection import Selection
from nnsel.selectors.learned.cells import best_of_each
from nnsel.selectors.learned.equal_cells import find_equal_cells
from nnsel.selectors.learned.held_out import is_rare
from nnsel.selectors.learned.study import Study
from nnsel.selectors.quota import count_least

# Chances in proportion to the error are best if the teacher is right. These three bound the weight
# of a row of which it is wrongly sure, or on which a stiffer learner depends.
POWER = 0.7
EVEN_SHARE = 0.05
LINEAR_SHARE = 0.3
RARE_CLASS_SHARE = 0.5  # Of the subset. Past it, a common row tells more than another rare one.
MAX_LINEAR_ROWS = 30_000

# From rows and their chances, which are below 1 and sum to a whole number: the places of so many.
Pick = Callable[[np.ndarray, np.ndarray], np.ndarray]


def draw_by_surprise(study: Study, n_keep: int) -> Selection:
    """Draw rows by how far their target is from its prediction, spread evenly over the space.

    This is local case-control sampling (Fithian and Hastie, 2014), with weights in place of their
    offset, and with flatter chances.
    """
    course, data = study.course, study.course.data
    errors = np.linalg.norm(course.targets - study.lesson.predictions, axis=1)
    need = _as_shares(errors.astype(np.float64) ** POWER)
    if data.n_classes == 2:
        need += LINEAR_SHARE * (_as_shares(_miss_with_a_line(study) ** POWER) - need)
    parts = _find_parts(study)
    need += EVEN_SHARE * (np.bincount(parts, need)[parts] / np.bincount(parts)[parts] - need)

    def pick(rows: np.ndarray, chances: np.ndarray) -> np.ndarray:
        logs = np.log(chances)
        space = np.column_stack([study.space[rows], (logs / (logs.std() + 0.1)).astype(np.float32)])
        return _step_through(find_equal_cells(space, chances, data.rng)[0], chances, data.rng)

    quotas = np.bincount(parts, need * course.weights)
    if is_rare(data):
        rare = np.bincount(parts).argmin()
        quotas = np.where(np.arange(2) == rare, RARE_CLASS_SHARE, 1 - RARE_CLASS_SHARE)
    return _sample(study, n_keep, need * course.weights, quotas, pick, "not drawn")


def cover_evenly(study: Study, n_keep: int) -> Selection:
    """Cut each class into cells of equally many rows, and take the middle row of each.

    For numbers, the row should also lie close to its prediction.
    """
    course = study.course

    def pick(rows: np.ndarray, chances: np.ndarray) -> np.ndarray:
        order, cells = find_equal_cells(study.space[rows], chances, course.data.rng)
        points, starts = study.space[rows[order]], np.flatnonzero(np.diff(cells, prepend=-1))
        sizes = np.diff(starts, append=len(cells))
        centers = (np.add.reduceat(points, starts) / sizes[:, None]).astype(np.float32)
        costs = [np.square(points - centers.repeat(sizes, axis=0)).sum(axis=1)]
        costs += [] if course.classify else [study.noise[rows[order]]]
        usual = [(np.add.reduceat(each, starts) / sizes).repeat(sizes) + 1e-12 for each in costs]
        # Rounded, since the two rows of a pair are equally far from its middle.
        merit = -np.round(np.sum(np.divide(costs, usual), axis=0), 3)
        return order[best_of_each(cells, merit + 1e-4 * course.data.rng.random(len(rows)))]

    quotas = np.bincount(_find_parts(study), course.weights)
    return _sample(study, n_keep, course.weights, quotas, pick, "covered")


def draw_evenly(study: Study, n_keep: int) -> Selection:
    """Random rows, with the shares of the classes or of the target's ranges."""
    course, data = study.course, study.course.data
    strata = data.strata

    def pick(rows: np.ndarray, chances: np.ndarray) -> np.ndarray:
        order = np.lexsort((data.rng.random(len(rows)), strata[rows]))
        return _step_through(order, chances, data.rng)

    quotas = np.bincount(_find_parts(study), course.weights)
    return _sample(study, n_keep, course.weights, quotas, pick, "not drawn")


def _sample(
    study: Study, n_keep: int, need: np.ndarray, quotas: np.ndarray, pick: Pick, reason: str
) -> Selection:
    """`n_keep` rows, with classes in proportion to `quotas` and their rows to `need`.

    The weights of a class sum to its share of the input.
    """
    data, given, parts = study.course.data, study.course.weights, _find_parts(study)
    allowed = ~study.wrong | data.always_keep
    most = np.bincount(parts, allowed, len(quotas))
    least = np.minimum(count_least(data)[: len(quotas)], most)
    ends = np.cumsum(_fill(quotas, least, most, n_keep)).round().astype(np.int64)
    chances, weights = np.zeros((2, data.n_rows))
    for part, count in enumerate(np.diff(ends, prepend=0)):
        rows = np.flatnonzero(allowed & (parts == part))
        chances[rows] = _fill(need[rows], data.always_keep[rows] * 1.0, np.ones(len(rows)), count)
        sure, rest = rows[chances[rows] == 1], rows[(chances[rows] > 0) & (chances[rows] < 1)]
        drawn = rest[pick(rest, chances[rest])] if count > len(sure) else rest[:0]
        weights[sure], weights[drawn] = 1.0, 1 / chances[drawn]
        if count:
            scaled = drawn if len(drawn) else sure
            lack = given[parts == part].sum() - given[rows] @ weights[rows]
            weights[scaled] *= 1 + lack / (given[scaled] @ weights[scaled])
    mask = weights > 0
    selection = study.explain(mask, chances)
    return replace(
        selection,
        weights=np.round(weights / weights[mask].mean(), 12) if mask.any() else weights,
        reasons=np.where(study.wrong, selection.reasons, reason),
    )


def _fill(sizes: np.ndarray, least: np.ndarray, most: np.ndarray, total: float) -> np.ndarray:
    """Values in proportion to `sizes` but within their bounds, that sum to `total` if they can."""
    if not least.sum() < total < most.sum():
        return np.array(least if total <= least.sum() else most, np.float64)
    logs = np.log(np.maximum(sizes / sizes.max(), 1e-30))

    def scale(shift: float) -> np.ndarray:
        return np.clip(np.exp(logs + shift), least, most)

    return scale(brentq(lambda shift: scale(shift).sum() - total, -50, 100))


def _step_through(order: np.ndarray, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Systematic sampling: lay the chances end to end, and take a row at each whole step."""
    ends = np.cumsum(chances[order])
    steps = rng.random() + np.arange(round(ends[-1]))
    return order[np.searchsorted(ends[:-1], steps)]


def _find_parts(study: Study) -> np.ndarray:
    data = study.course.data
    return data.y if study.course.classify else np.zeros(data.n_rows, np.int64)


def _as_shares(values: np.ndarray) -> np.ndarray:
    return (values + 1e-12) / (values + 1e-12).sum()


def _miss_with_a_line(study: Study) -> np.ndarray:
    """For two classes, how far each label is from the probability of a logistic regression."""
    data, X = study.course.data, study.course.X
    by_class = (data.rng.permutation(np.flatnonzero(data.y == label)) for label in (0, 1))
    rows = np.concatenate([each[: MAX_LINEAR_ROWS // 2] for each in by_class])
    known, y = np.clip(X[rows], -6, 6), data.y[rows]
    weights = (np.bincount(data.y) / np.maximum(np.bincount(y), 1))[y]

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logits = known @ line[1:].astype(np.float32) + line[0]
        pulls = weights * (expit(logits) - y)
        value = weights @ (np.logaddexp(0, logits) - y * logits) + line[1:] @ line[1:] / 2
        return value, np.append(pulls.sum(), pulls.astype(np.float32) @ known + line[1:])

    line = minimize(loss, np.zeros(X.shape[1] + 1), jac=True, method="L-BFGS-B", tol=1e-5).x
    return np.abs(data.y - expit(np.clip(X, -6, 6) @ line[1:].astype(np.float32) + line[0]))
