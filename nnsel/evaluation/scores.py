"""Pool the tallies of folds, and put an interval around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, final

import numpy as np
from scipy.special import stdtrit

from nnsel.data.predictions import Predictions
from nnsel.data.scoring import Metric
from nnsel.evaluation.folds import Fold

CONFIDENCE = 0.95
_SHARES = ("average_precision", "roc_auc", "f1", "precision", "recall", "jaccard")


class Estimate(NamedTuple):
    """A mean over held-out rows and its 95% interval, which is NaN with a single fold."""

    mean: float
    low: float
    high: float


@final
@dataclass(frozen=True, eq=False)
class MeanProbability(Metric):
    """The mean probability that a model gives to the class with the code `positive`."""

    positive: int

    def tally(self, held: Predictions) -> np.ndarray:
        chances = held.by_class("predict_proba", self.target.n_classes)[:, self.positive]
        return np.array([[held.counts @ chances], [held.counts.sum()]])


def estimate_score(
    metric: Metric, tallies: Sequence[np.ndarray], folds: Sequence[Fold]
) -> Estimate:
    """The metric over all folds, with an interval that stays inside the metric's range."""
    score = _estimate(metric.pool(tallies), folds, _find_defined(tallies))
    is_share = metric.name.endswith("accuracy") or metric.name.split("_score")[0] in _SHARES
    is_share |= metric.name.startswith(tuple(f"{name}_" for name in _SHARES[1:]))
    least, most = (0, np.inf) if metric.sign < 0 else (-np.inf, np.inf)
    if is_share and 0 <= score.mean <= 1:
        least, most = 0, 1
    return Estimate(*np.clip(score, least, most).tolist())


def estimate_gain(
    metric: Metric, own: Sequence[np.ndarray], rival: Sequence[np.ndarray], folds: Sequence[Fold]
) -> Estimate:
    """The paired lead of one subset's tallies over another's. Positive is better."""
    leads = metric.sign * (metric.pool(own) - metric.pool(rival)) + 0.0
    return _estimate(leads, folds, _find_defined(own) & _find_defined(rival))


def _find_defined(tallies: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([tally[1].any() for tally in tallies])


def _estimate(values: np.ndarray, folds: Sequence[Fold], defined: np.ndarray) -> Estimate:
    """The corrected resampled t interval of Nadeau and Bengio (2003).

    Folds share training rows, so their variance is not just divided by their number. Where the
    training rows are a sample, folds share fewer, and the correction shrinks in proportion.
    """
    mean, values = float(values.mean()), values[defined]
    if len(values) < 2:
        return Estimate(mean, np.nan, np.nan)
    overlap = np.mean([len(fold.test) * len(fold.train) / fold.n_whole**2 for fold in folds])
    error = np.sqrt((1 / len(values) + overlap) * values.var(ddof=1))
    margin = float(stdtrit(len(values) - 1, 0.5 + CONFIDENCE / 2) * error)
    return Estimate(mean, mean - margin, mean + margin)
