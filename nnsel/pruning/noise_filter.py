"""Stop training on the rows whose targets the network cannot believe."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from nnsel._checks import check_number
from nnsel.pruning.anchor import Anchor, find_pull
from nnsel.pruning.ranks import Ranks
from nnsel.pruning.rule import Evidence, Rule
from nnsel.pruning.suspects import (
    estimate_noise,
    find_gap,
    find_valley,
    mark_lowest,
    places_in_groups,
)
from nnsel.selection import Selection

if TYPE_CHECKING:
    from nnsel.pruning.ledger import Ledger

# Removal starts after an epoch that gains less than this in accuracy, or takes less than this
# share off the median residual. Before that, hard rows look like wrong ones.
_SETTLED_ACCURACY, _SETTLED_RESIDUAL = 0.02, 0.05
# Shares of its loss that a row loses by one visit. From the first, the network memorizes. From
# the second, its margins no longer tell wrong labels from right ones.
_MEMORIZING, _MEMORIZED = 0.08, 0.3
_LEAST_NOISE = 0.015  # On fewer wrong labels the anchor costs more than it gains.
# People err most where the network is unsure, so the surest rows show only a part of the mistakes.
_UNSEEN_MISTAKES = 3.0
_LEARNED_SHARE = 0.2  # A class is left alone unless the network gets this share of its rows right.


@dataclass(kw_only=True, eq=False)
class NoiseFilter(Rule):
    """Remove rows with wrong labels or outlying targets, and change the gradient against the rest.

    Once a classifier is seen to memorize noisy labels, each row is held to the network's own
    early predictions (Liu and others, 2020). Set `anchor=False` to only remove rows.

    Classes are judged by a row's margin averaged over epochs, after Pleiss and others (2020).
    How many rows go is estimated where the network is surest: clean data has no errors there.

    Args:
        noise_rate: The share of wrong targets, if known. At most that share is removed.
        threshold: How far off a row must be. For classes, how far its logit is below the best
            one (by default 1, and less while all margins are small). For values, its residual in
            robust standard deviations (default 4).
        anchor: Whether the gradient may be changed.
    """

    noise_rate: float | None = None
    threshold: float | None = None
    anchor: bool = True

    turn: ClassVar[int] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.noise_rate is not None:
            check_number("noise_rate", self.noise_rate, high=0.9)
        if self.threshold is not None:
            check_number("threshold", self.threshold)

    def join(self, ledger: "Ledger | None") -> None:
        super().join(ledger)
        self._anchor: Anchor | None = None
        self._learned: Tensor | None = None  # The classes that the anchor acts on, once it does.

    def pull(self, rows: np.ndarray, logits: Tensor) -> Tensor | None:
        if not self.anchor or "no_anchor" in self.memory:
            return None
        if self._anchor is None:
            assert self.ledger is not None
            self._anchor = Anchor.empty(len(self.ledger.scores.loss), logits.shape[1])
        means = self._anchor.update(rows, logits)
        if self._learned is None:
            return None
        if len(self._learned) < logits.shape[1] or not self._learned.all():
            # It would hold the rows of a class that is not learned yet to another class, for good.
            unlearned = pad(~self._learned, (0, logits.shape[1] - len(self._learned)), value=True)
            logits = logits.masked_fill(unlearned.to(logits.device), -torch.inf)
        return find_pull(logits, means)

    def merge(self, rows: np.ndarray, ranks: Ranks) -> None:
        if self._anchor is not None:
            self._anchor.merge(rows, ranks)

    def decide(self, evidence: Evidence) -> None:
        memory, has_classes = self.memory, evidence.reader.has_classes
        is_due, is_warm = self._has_settled(evidence), evidence.n_epochs >= self.warmup_epochs
        recall, error = evidence.scores.recall or (0.0, np.inf)
        is_memorized = recall > max(_MEMORIZED, _MEMORIZING + 2 * error) and self._learned is None
        if is_memorized and evidence.reader.kind != "values":
            memory["final"] = True
        if has_classes and "final" not in memory:
            self._watch(evidence, recall, error)
            is_due |= "memorizing" in memory
        if "final" in memory:
            self.kept = ~self._find_wrong(evidence) if self.kept is None else self.kept
        elif self.kept is not None or (is_due and is_warm and self._has_a_case(evidence)):
            self.kept = ~self._find_wrong(evidence)
        self.active = self.kept if is_warm else None

    def _has_a_case(self, evidence: Evidence) -> bool:
        """A removed row is not measured again, so labels wait until their noise is clear."""
        return not evidence.reader.has_classes or self._find_rate(evidence) is not None

    def _has_settled(self, evidence: Evidence) -> bool:
        margins, has_classes = (
            evidence.scores.margin[evidence.eligible],
            evidence.reader.has_classes,
        )
        before = self.memory.get("error", np.inf)
        now = float(np.mean(margins <= 0) if has_classes else np.median(-margins))
        self.memory["error"] = now
        return before - now <= (_SETTLED_ACCURACY if has_classes else _SETTLED_RESIDUAL * abs(now))

    def _watch(self, evidence: Evidence, recall: float, error: float) -> None:
        """Keep the noise rate from before the network memorizes, and then set the anchor."""
        scores, rows, memory = evidence.scores, evidence.eligible, self.memory
        if "memorizing" not in memory and self.kept is None:
            memory["noise_rate"], memory["rate_error"] = _estimate_noise(evidence)
        memory["recall"] = (memory.get("recall", 0.0) + recall) / 2
        if memory["recall"] - 1.5 * error > _MEMORIZING:
            memory["memorizing"] = True
        if self._is_learning_noise and self._anchor is not None:
            labels, right = scores.target[rows].astype(np.int64), scores.mean_margin[rows] > 0
            found = np.bincount(labels, right) > 0.5 * right.mean() * np.bincount(labels)
            self._learned = torch.from_numpy(found)

    @property
    def _is_learning_noise(self) -> bool:
        rate = self.memory.get("noise_rate", 0.0) if self.noise_rate is None else self.noise_rate
        return "memorizing" in self.memory and rate >= _LEAST_NOISE

    def _find_rate(self, evidence: Evidence, at_end: bool = False) -> float | None:
        """The share of wrong labels, if it is known, shows as a group, or is being learned."""
        if self.noise_rate is not None:
            return self.noise_rate
        if "noise_rate" not in self.memory:
            return None
        rate, error = self.memory["noise_rate"], self.memory.get("rate_error", 0.0)
        margins = evidence.scores.mean_margin[evidence.eligible]
        most = _UNSEEN_MISTAKES * rate
        if (valley := find_valley(-margins)) is not None:
            share = float(np.mean(-margins > valley))
            if 0.7 * rate - 2 * error <= share <= most:
                return min(share, rate) if self.kept is None and not at_end else share
        return most if self._is_learning_noise and "final" not in self.memory else None

    def _find_wrong(self, evidence: Evidence, at_end: bool = False) -> np.ndarray:
        """A judgment `at_end` can do training no harm, and is less cautious."""
        wrong = np.zeros_like(evidence.eligible)
        if evidence.reader.has_classes:
            wrong[evidence.eligible] = self._wrong_labels(evidence, at_end)
        else:
            wrong[evidence.eligible] = self._outliers(evidence)
        return wrong

    def _wrong_labels(self, evidence: Evidence, at_end: bool) -> np.ndarray:
        scores, rows, memory = evidence.scores, evidence.eligible, self.memory
        margins, labels = scores.mean_margin[rows], scores.target[rows].astype(np.int64)
        usual = np.median(margins[margins > 0]) if (margins > 0).any() else np.inf
        threshold = 0.0 if "final" in memory else min(1.0, 0.5 * usual)
        if (rate := self._find_rate(evidence, at_end)) is None:
            rate = memory["noise_rate"] if "noise_rate" in memory else _estimate_noise(evidence)[0]
        n_right = np.bincount(labels, margins > 0)
        learned = n_right >= _LEARNED_SHARE * np.bincount(labels)
        if at_end:  # Most labels of a small class may be mistakes from a large one.
            n_said = np.bincount(scores.predicted[rows].astype(np.int64), minlength=len(n_right))
            learned |= n_right >= np.maximum(10, n_said[: len(n_right)] / 2)
        spare = places_in_groups(-margins, labels) >= self.min_per_class
        far = margins < -(threshold if self.threshold is None else self.threshold)
        return mark_lowest(margins, rate) & far & learned[labels] & spare

    def _outliers(self, evidence: Evidence) -> np.ndarray:
        scores, rows = evidence.scores, evidence.eligible
        rate = 0.5 if self.noise_rate is None else self.noise_rate
        if evidence.reader.has_only_losses and self.threshold is None:
            residuals = -scores.mean_margin[rows]
            cut = find_gap(residuals)
            if self.noise_rate is not None and np.mean(residuals > cut) < 0.5 * rate:
                cut = float(np.median(residuals))
        else:
            residuals = np.minimum(-scores.mean_margin[rows], -scores.margin[rows])
            cut = (
                (4.0 if self.threshold is None else self.threshold) * 1.4826 * np.median(residuals)
            )
            if not evidence.reader.has_only_losses:
                # A close fit has a tiny spread, which clean but hard rows exceed many times.
                cut = max(cut, scores.predicted[rows].std())
        return mark_lowest(-residuals, rate) & (residuals > cut)

    def conclude(self, evidence: Evidence) -> Selection:
        scores, has_classes = evidence.scores, evidence.reader.has_classes
        kept = self.kept
        if kept is None or "final" not in self.memory:
            kept = ~self._find_wrong(evidence, at_end=True)
        if evidence.reader.has_only_losses and kept.all() and self.noise_rate is None:
            warnings.warn(
                "No rows stand apart by their losses, so NoiseFilter removes none. Its scores rank "
                "them. If some are wrong, pass noise_rate, or a classifier's logits and labels.",
                stacklevel=2,
            )
        if not has_classes:
            return Selection(kept, scores=scores.mean_margin, reasons="outlying target")
        if _is_guessing(evidence):
            warnings.warn(
                "The network does no better than a guess, so NoiseFilter cannot tell wrong labels "
                'from right ones. Train longer, or use nnsel.select(X, y, "label-noise").',
                stacklevel=2,
            )
            kept = np.ones_like(kept)
        details = {"suggested": np.where(scores.seen, scores.predicted, -1).astype(np.int64)}
        return Selection(kept, scores=scores.mean_margin, reasons="wrong label", details=details)

    def state_dict(self) -> dict[str, Any]:
        anchor = None if self._anchor is None else self._anchor.state_dict()
        return super().state_dict() | {"anchor": anchor, "learned": self._learned}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if state["version"] == 1:  # That run had no anchor, and kept no early predictions for one.
            self.memory["no_anchor"] = True
        stored = state.get("anchor")
        self._anchor = stored and Anchor(stored["shares"].clone(), stored["classes"].clone())
        self._learned = None if state.get("learned") is None else state["learned"].cpu()


def _estimate_noise(evidence: Evidence) -> tuple[float, float]:
    scores, rows = evidence.scores, evidence.eligible
    if evidence.n_epochs == 1:  # The first rows met a network that knew nothing.
        rows = rows & (scores.moment >= np.quantile(scores.moment[rows], 0.6))
    parts = np.maximum(scores.mean_margin, scores.margin), scores.mean_confidence, scores.predicted
    return estimate_noise(*(part[rows] for part in parts))


def _is_guessing(evidence: Evidence) -> bool:
    """Whether the predictions match the labels at most two standard errors better than chance."""
    scores, rows = evidence.scores, evidence.eligible
    labels, predicted = (part[rows].astype(np.int64) for part in (scores.target, scores.predicted))
    n_classes = max(labels.max(), predicted.max()) + 1
    given, said = (
        np.bincount(each, minlength=n_classes) / len(each) for each in (labels, predicted)
    )
    chance = given @ said
    return bool(
        np.mean(labels == predicted) <= chance + 2 * np.sqrt(chance * (1 - chance) / len(labels))
    )
