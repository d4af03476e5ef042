"""Tell a rare class that the inputs decide from one that is a matter of chance.

A loan that goes bad although it looked safe is unlikely, not mislabeled. A label can be shown wrong
only against a class of which the teacher is sometimes sure, so each rare class is examined alone,
against the rest. The rows are ranked by their predicted chance of the class, and its share is
fitted as a logistic curve of the ranks' normal scores: once plain, and once with a floor and a
ceiling, as flipped labels leave. Ranks are used because the teacher learns any floor itself, after
which its probabilities fit the labels with no model of noise at all.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtri

RARE_RATIO = 0.25  # Of the largest class: 20% of the rows, where there are two classes.
# Purity is the mean chance of a class among its own rows. A logistic outcome at 10% stays below the
# first bar until its logit has a spread of 5, and below the second until that is about 2.5.
CLEAR_PURITY = 0.7
LEAST_PURITY = 0.4
# A risk with a long tail leaves a low floor too, so a less pure class needs a higher floor.
LEAST_PURITY_AND_FLOOR = 0.65
LEAST_GAIN = 8.0  # In log-likelihood. Two idle parameters gain it about once in 3,000 tables.
_MOST_MISSED = 0.3  # A class that lacks its label more often than this is nowhere sure.
_N_WITNESSES = 8  # The largest classes, whose floors tell how often labels flip.
_FLOOR_SLACK = 2.0  # Flips are not spread quite evenly over the classes.
_LEAST_CHANCE = 1e-9
_EDGES = np.linspace(-5, 5, 401)  # Normal scores are binned, so that a fit is quick at any size.
_SLOPE_PRIOR = 1e-3  # Keeps the slope of a class that is cleanly apart finite.


def examine_rare_classes(
    probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray, worth: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Which classes are a matter of chance, and each row's chance of coming from a proven floor.

    A class is rare by the rows' count or by `weights`, which may hide that or restore it. `worth`
    is how much of an independent observation each row is.
    """
    found, flips = _examine(probabilities, labels, worth)
    if np.ptp(weights) > 0:
        also, flips = _examine(probabilities, labels, worth * weights / weights.mean())
        found |= also
    return found, flips * ~found[labels]


def _examine(
    probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    @cache
    def profile(label: int) -> _Profile:
        return _Curve(probabilities[:, label], labels == label, weights).describe()

    sizes, flips = np.bincount(labels, weights, probabilities.shape[1]), np.zeros(len(labels))
    found = (sizes > 0) & (sizes < RARE_RATIO * sizes.max())
    for label in np.flatnonzero(found):
        found[label], flips[labels == label] = not profile(label).decided, profile(label).flips
    if not found.any() or np.count_nonzero(sizes) < 3:
        return found, flips
    # A class too small to learn still gets its share of the flips that the other classes show.
    largest = np.argsort(-sizes * ~found, kind="stable")[:_N_WITNESSES]
    others = [profile(label) for label in largest if sizes[label] > 0 and not found[label]]
    floors = [each.floor for each in others if each.purity >= LEAST_PURITY]
    if any(each.decided and each.floor_gain >= LEAST_GAIN for each in others):
        highest = _FLOOR_SLACK * np.median(floors)
        found[found] = [profile(label).low_share >= highest for label in np.flatnonzero(found)]
    return found, flips


class _Profile(NamedTuple):
    """What the fits say of one class. Shares are of all rows, and gains in log-likelihood."""

    decided: bool
    purity: float
    floor: float
    floor_gain: float
    low_share: float  # In the half of the rows where the class is least likely.
    flips: np.ndarray  # For each row of the class, the chance that a proven floor put it there.


class _Curve:
    """Values: an offset, a slope, the floor as a share of the class, and the share it misses."""

    def __init__(self, scores: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> None:
        ties = np.unique(scores, return_inverse=True)[1]
        sizes = np.bincount(ties, weights)
        places = ndtri(np.clip((sizes.cumsum() - sizes / 2) / sizes.sum(), 1e-9, 1 - 1e-9))[ties]
        bins = np.unique(np.searchsorted(_EDGES, places), return_inverse=True)[1]
        self.sizes, self.hits = np.bincount(bins, weights), np.bincount(bins, weights * inside)
        self.places = np.bincount(bins, weights * places) / self.sizes
        self.own_places = places[inside]
        self.share = self.hits.sum() / self.sizes.sum()

    def describe(self) -> _Profile:
        """A class is decided if it is pure as it stands, or fairly pure but for proven flips."""
        plain, plain_loss = self.fit([[logit(self.share), 1.0, 0.0, 0.0]], 0.0, 0.0)
        capped, capped_loss = self.fit([[*plain[:2], 0.0, 0.05]], 0.0, _MOST_MISSED)
        # A soft curve with no floor and a steep one above a floor are two hills.
        steep = [4 * ndtri(self.share / 2), 4.0, 0.5, 0.05]
        noisy, loss = self.fit([[*capped[:2], 0.05, capped[3]], steep], 1.0, _MOST_MISSED)
        purity = self.measure_purity(noisy)
        least = max(LEAST_PURITY, LEAST_PURITY_AND_FLOOR - noisy[2])
        flipped = plain_loss - loss >= LEAST_GAIN and purity >= least
        decided = flipped or self.measure_purity(plain) >= CLEAR_PURITY
        low = self.places <= max(0.0, self.places[0])
        low_share = self.hits[low].sum() / self.sizes[low].sum()
        floor, true = noisy[2] * self.share, expit(noisy[0] + noisy[1] * self.own_places)
        stray = flipped * floor * (1 - true)
        flips = stray / (stray + (1 - noisy[3]) * true + _LEAST_CHANCE)
        return _Profile(decided, purity, floor, capped_loss - loss, low_share, flips)

    def fit(self, starts: list[list[float]], floor: float, missed: float) -> tuple[Any, float]:
        """The best values and their loss, with the last two values at most these."""
        settings = {"jac": True, "bounds": [(None, None), (0, None), (0, floor), (0, missed)]}
        fits = [minimize(self.loss, start, **settings) for start in starts]
        found = min(fits, key=lambda fit: fit.fun)
        return found.x, float(found.fun) * self.hits.sum()

    def loss(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood for each row of the class, and its gradient."""
        offset, slope, floor, missed = values
        true = expit(offset + slope * self.places)
        span = 1 - missed - floor * self.share
        seen = floor * self.share + span * true
        seen, unseen = seen + _LEAST_CHANCE, 1 - seen + _LEAST_CHANCE
        misses = self.sizes - self.hits
        loss = _SLOPE_PRIOR * slope**2 / 2 - self.hits @ np.log(seen) - misses @ np.log(unseen)
        of_seen = misses / unseen - self.hits / seen
        of_logits = of_seen * span * true * (1 - true)
        of_slope = of_logits @ self.places + _SLOPE_PRIOR * slope
        gradient = [of_logits.sum(), of_slope, self.share * of_seen @ (1 - true), -of_seen @ true]
        return loss / self.hits.sum(), np.array(gradient) / self.hits.sum()

    def measure_purity(self, values: np.ndarray) -> float:
        true = expit(values[0] + values[1] * self.places)
        return float(self.sizes @ true**2 / (self.sizes @ true + 1e-12))
