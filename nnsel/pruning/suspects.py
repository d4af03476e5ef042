"""Where to cut between right and wrong rows."""

import numpy as np

from nnsel.data.splits import rank_within

_SUREST_SHARE = 0.2
_FAR = 2.0  # In interquartile ranges past the upper quartile: 3.4 standard deviations, if normal.


def estimate_noise(
    margins: np.ndarray, confidence: np.ndarray, predicted: np.ndarray
) -> tuple[float, float]:
    """The share of disputed labels among the surest rows of each predicted class, and its error.

    The share runs low, since a wrong label makes the network less sure of its row.
    """
    groups = predicted.astype(np.int64)
    surest = places_in_groups(-confidence, groups) < _SUREST_SHARE * np.bincount(groups)[groups]
    share = float(np.mean(margins[surest] < 0))
    return share, float(np.sqrt(share * (1 - share) / surest.sum()))


def find_valley(values: np.ndarray) -> float | None:
    """The value in the upper two thirds above which rows form a group of their own, if any do.

    Hard rows thin out steadily, and make no valley. It is looked for in histograms of several
    widths, and must be deeper than chance makes one.
    """
    low, top = np.quantile(values, [0.35, 0.995])
    cut, deepest = None, 3.0  # In standard errors.
    for n_bins in (6, 8, 11, 15, 21, 30) if top > low else ():
        width = (top - low) / n_bins
        edges = low + width * np.arange(-1, n_bins + 1)
        counts = np.histogram(values, edges)[0]
        below, above = np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]
        rims = np.minimum(below, above)
        depths = (rims - counts) / np.sqrt(rims + counts + 1e-9) * (counts < 0.75 * rims)
        if depths.max() > deepest:
            deepest, floor = depths.max(), np.flatnonzero(depths == depths.max())
            cut = float(edges[floor[len(floor) // 2]] + width / 2)
    return cut


def find_gap(residuals: np.ndarray) -> float:
    """The residual above which rows stand apart from the rest: past a valley, or far out."""
    low, median, high = np.quantile(residuals, [0.25, 0.5, 0.75])
    if (valley := find_valley(residuals)) is not None and valley >= median:
        return valley
    # On a log scale, since the losses of a close fit spread over many orders of magnitude.
    return float(high * (high / low) ** _FAR if low > 0 else high + _FAR * (high - low))


def places_in_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each value's place in its group, from 0 for the lowest."""
    order = np.argsort(values, kind="stable")
    places = np.empty(len(order), np.int64)
    places[order] = rank_within(groups[order])
    return places


def mark_lowest(values: np.ndarray, share: float) -> np.ndarray:
    return places_in_groups(values, np.zeros(len(values), np.int64)) < int(
        share * len(values) + 1e-6
    )
