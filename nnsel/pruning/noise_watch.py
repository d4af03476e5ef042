"""Follow how noisy the labels look from epoch to epoch, and whether the network memorizes them."""

from dataclasses import dataclass

import numpy as np

from nnsel.pruning.rule import Evidence
from nnsel.pruning.suspects import estimate_noise

# A network has settled after an epoch that gains less than this in accuracy, or takes less than
# this share off the median residual. Before that, hard rows look like wrong ones.
_SETTLED_ACCURACY, _SETTLED_RESIDUAL = 0.02, 0.05
# Shares of its loss that a row loses by one visit. From the first, the network memorizes. From
# the second, its margins no longer tell wrong labels from right ones.
_MEMORIZING, _MEMORIZED = 0.08, 0.3
# Flipped labels are a floor: nearly as common among the surest rows as the errors among all rows.
# Above the highest rate, that is more likely a network that knows nothing yet.
_FLAT, _FLOOR_RATES = 0.55, (0.08, 0.42)
# A network is sure from this share of the way from a guess to certainty. A slow start looks like
# a floor too, but is unsure.
_SURE = 0.2
_QUICK_EPOCHS = 4  # A floor that gives way later than this may have been learned in earnest.


@dataclass
class NoiseWatch:
    """Plain numbers, which a checkpoint stores.

    Attributes:
        error: The last epoch's share of wrong predictions, or its median residual.
        noise_rate, rate_error: The estimate from before any memorizing or removal was seen.
        unsure_error: By how much the share of wrong predictions then exceeded it.
        early_rate: The estimate of the second epoch.
        floor: The last estimate that looked like flipped labels, `floor_age` epochs ago.
        sure_rate: The last estimate from a sure network that was worth the name.
        recall: A running mean of `RowScores.recall`.
        spoiled: The network has memorized so much that later epochs add nothing.
    """

    error: float = np.inf
    settled: bool = False
    noise_rate: float = 0.0
    rate_error: float = 0.0
    unsure_error: float = 0.0
    early_rate: float = 0.0
    floor: float = 0.0
    floor_age: int = 0
    sure_rate: float = 0.0
    recall: float = 0.0
    memorizing: bool = False
    spoiled: bool = False

    def update(self, evidence: Evidence, has_removed: bool, is_anchored: bool) -> None:
        margins, before = evidence.scores.margin[evidence.eligible], self.error
        has_classes = evidence.reader.has_classes
        self.error = float(np.mean(margins <= 0) if has_classes else np.median(-margins))
        least_gain = _SETTLED_ACCURACY if has_classes else _SETTLED_RESIDUAL * abs(self.error)
        self.settled = bool(before - self.error <= least_gain)
        if not has_classes or self.spoiled:
            return
        recall, error = evidence.scores.recall or (0.0, np.inf)
        self.recall = (self.recall + recall) / 2
        self.floor_age += 1
        is_recent = self.floor_age <= _QUICK_EPOCHS and self.sure_rate > 0
        gave_way = is_recent and self.error < 0.6 * self.floor and self.recall > _MEMORIZING
        if not is_anchored and (gave_way or recall > max(_MEMORIZED, _MEMORIZING + 2 * error)):
            if is_recent and self.floor:
                self.noise_rate = self.floor
            elif evidence.n_epochs == 2:  # The first estimate was no floor, so it means nothing.
                self.estimate(evidence)
            self.spoiled = True
            return
        if not (self.memorizing or has_removed):
            self.estimate(evidence)
        self.memorizing |= bool(self.recall - 1.5 * error > _MEMORIZING)

    def estimate(self, evidence: Evidence) -> None:
        scores, rows = evidence.scores, evidence.eligible
        if evidence.n_epochs == 1:  # The first rows met a network that knew nothing.
            rows = rows & (scores.moment >= np.quantile(scores.moment[rows], 0.6))
        margins = np.maximum(scores.mean_margin, scores.margin)[rows]
        rate, error = estimate_noise(margins, scores.mean_confidence[rows], scores.predicted[rows])
        self.noise_rate, self.rate_error = rate, error
        self.early_rate = rate if evidence.n_epochs == 2 else self.early_rate
        wrong, chance = np.mean(scores.margin[rows] <= 0), 1 / max(2, scores.target[rows].max() + 1)
        self.unsure_error = max(0.0, float(wrong - rate))
        is_sure = np.quantile(scores.mean_confidence[rows], 0.9) > chance + _SURE * (1 - chance)
        if is_sure and rate > _FLOOR_RATES[0]:
            self.sure_rate = rate
        flat = 0.8 * _FLAT if is_sure and evidence.n_epochs == 1 else _FLAT
        if rate >= flat * wrong and rate > _FLOOR_RATES[0]:
            if evidence.n_epochs == 1:  # Its estimate also holds what is yet to be learned.
                rate -= error
            elif (
                evidence.n_epochs > 2 and self.settled and wrong >= self.floor
            ):  # Memorizing wears it down.
                rate = max(rate, self.floor)
            self.floor, self.floor_age = rate * (rate < _FLOOR_RATES[1]), 0

    @property
    def is_all_floor(self) -> bool:
        """Whether the network errs on little else than what look like flipped labels."""
        return self.floor_age == 0 and self.floor > 0.8 * self.error

    @property
    def last_rate(self) -> float:
        """For the last judgment: the floor, if the errors have stayed on it, or the estimate."""
        holds = (
            self.error >= 0.8 * self.floor
            and not self.spoiled
            and self.early_rate > _FLOOR_RATES[0]
        )
        return max(self.noise_rate, self.floor * holds)


def is_guessing(evidence: Evidence) -> bool:
    """Whether the predictions match the labels at most two standard errors better than chance."""
    scores, rows = evidence.scores, evidence.eligible
    labels, said = (part[rows].astype(np.int64) for part in (scores.target, scores.predicted))
    n_classes = max(labels.max(), said.max()) + 1
    counts = [np.bincount(each, minlength=n_classes) / len(each) for each in (labels, said)]
    chance = counts[0] @ counts[1]
    return bool(np.mean(labels == said) <= chance + 2 * np.sqrt(chance * (1 - chance) / len(said)))
