"""Stop training on the rows whose targets the network cannot believe."""

import warnings
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from nnsel._checks import check_number
from nnsel.pruning.anchor import Anchor, find_pull
from nnsel.pruning.noise_watch import NoiseWatch, is_guessing
from nnsel.pruning.ranks import Ranks
from nnsel.pruning.rule import Evidence, Rule
from nnsel.pruning.suspects import (
    find_gap,
    find_valley,
    mark_lowest,
    places_in_groups,
)
from nnsel.selection import Selection

if TYPE_CHECKING:
    from nnsel.pruning.ledger import Ledger

_LEAST_NOISE = 0.015  # On fewer wrong labels the anchor costs more than it gains.
# People err most where the network is unsure, so the surest rows show only a part of the mistakes.
_UNSEEN_MISTAKES = 3.0
_MUCH_NOISE = 0.05  # From here on, pruning would dwell on the wrong labels.
_TOO_FEW_TO_SHOW = 15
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
        self.watch = NoiseWatch()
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
        watch, is_warm = self.watch, evidence.n_epochs >= self.warmup_epochs
        watch.update(evidence, self.kept is not None, self._learned is not None)
        if self._is_learning_noise and self._anchor is not None:
            scores, rows = evidence.scores, evidence.eligible
            labels, right = scores.target[rows].astype(np.int64), scores.mean_margin[rows] > 0
            found = np.bincount(labels, right) > 0.5 * right.mean() * np.bincount(labels)
            self._learned = torch.from_numpy(found)
        # A removed row is not measured again, so labels wait until their noise is clear.
        is_clear = not evidence.reader.has_classes or self._find_rate(evidence) is not None
        is_due = is_clear and (watch.settled or watch.memorizing)
        assert self.ledger is not None
        if len(self.ledger.rules) > 1 and watch.floor and watch.last_rate >= _MUCH_NOISE:
            is_due |= not self.is_deliberating(evidence)  # Pruning will wait no longer.
        is_due &= is_warm
        is_first = self.kept is None and (watch.spoiled or is_due)
        is_revision = self.kept is not None and not watch.spoiled
        if is_first or is_revision:
            self.kept = ~self._find_wrong(evidence)
        self.active = self.kept if is_warm else None

    def is_deliberating(self, evidence: Evidence) -> bool:
        is_early = evidence.n_epochs < min(0.4 * evidence.n_planned, 10)
        return self.kept is None and self._believed_rate >= _MUCH_NOISE and is_early

    @property
    def _believed_rate(self) -> float:
        return self.watch.noise_rate if self.noise_rate is None else self.noise_rate

    @property
    def _is_learning_noise(self) -> bool:
        watch = self.watch
        return watch.memorizing and not watch.spoiled and self._believed_rate >= _LEAST_NOISE

    def _find_rate(self, evidence: Evidence, at_end: bool = False) -> float | None:
        """The share of wrong labels, if it is known, shows as a group, or is being learned."""
        if self.noise_rate is not None:
            return self.noise_rate
        rate, margins = self.watch.last_rate, evidence.scores.mean_margin[evidence.eligible]
        if (valley := find_valley(-margins)) is not None:
            share = float(np.mean(-margins > valley))
            least, early = (
                0.7 * self.watch.noise_rate - 2 * self.watch.rate_error,
                self.watch.early_rate,
            )
            rate = max(rate, early) if early >= _MUCH_NOISE else rate
            if least <= share <= _UNSEEN_MISTAKES * rate:
                return min(share, rate) if self.kept is None and not at_end else share
        if self._is_learning_noise:
            return self.watch.noise_rate + min(
                (_UNSEEN_MISTAKES - 1) * self.watch.noise_rate, self.watch.unsure_error
            )
        return self.watch.floor if self.watch.is_all_floor else None

    def _find_wrong(self, evidence: Evidence, at_end: bool = False) -> np.ndarray:
        """A judgment `at_end` can do training no harm, and is less cautious."""
        wrong = np.zeros_like(evidence.eligible)
        judge = self._wrong_labels if evidence.reader.has_classes else self._outliers
        wrong[evidence.eligible] = judge(evidence, at_end)
        return wrong

    def _wrong_labels(self, evidence: Evidence, at_end: bool) -> np.ndarray:
        scores, rows, watch = evidence.scores, evidence.eligible, self.watch
        margins, labels = scores.mean_margin[rows], scores.target[rows].astype(np.int64)
        if (rate := self._find_rate(evidence, at_end)) is None:
            if watch.error == np.inf:  # The first epoch is still open.
                (watch := replace(watch)).estimate(evidence)
            rate = watch.last_rate
            rate -= watch.rate_error * (rate < _MUCH_NOISE)
            # A few wrong labels may all miss the surest fifth, and still stand far apart.
            apart = np.mean(-margins > find_gap(-margins))
            rate = max(rate, min(apart, _TOO_FEW_TO_SHOW / len(margins)))
        usual = np.median(margins[margins > 0]) if (margins > 0).any() else np.inf
        threshold = min(1.0, 0.5 * usual) if self.threshold is None else self.threshold
        is_past = watch.spoiled or (at_end and watch.error < 0.6 * rate)
        if self.threshold is None and is_past and rate >= _MUCH_NOISE:
            threshold = -np.inf  # Memorized labels have margins above zero, but still the lowest.
        n_right = np.bincount(labels, np.maximum(margins, scores.margin[rows]) > 0)
        learned = n_right >= _LEARNED_SHARE * np.bincount(labels)
        if at_end:  # Most labels of a small class may be mistakes from a large one.
            n_said = np.bincount(scores.predicted[rows].astype(np.int64), minlength=len(n_right))
            learned |= n_right >= np.maximum(10, n_said[: len(n_right)] / 2)
        spare = places_in_groups(-margins, labels) >= self.min_per_class
        # A slow start drags every mean down, so the last margin must agree.
        far = (margins < -threshold) & (scores.margin[rows] < -min(threshold, 0))
        return mark_lowest(margins, rate) & far & learned[labels] & spare

    def _outliers(self, evidence: Evidence, at_end: bool) -> np.ndarray:
        scores, rows = evidence.scores, evidence.eligible
        has_only_losses = evidence.reader.has_only_losses
        if has_only_losses and self.threshold is None:
            residuals = -scores.mean_margin[rows]
            cut = find_gap(residuals)
        else:
            residuals = np.minimum(-scores.mean_margin[rows], -scores.margin[rows])
            spread = 1.4826 * np.median(residuals)
            cut = spread * (4.0 if self.threshold is None else self.threshold)
            if not has_only_losses:
                # A close fit has a tiny spread, which clean but hard rows exceed many times.
                cut = max(cut, scores.predicted[rows].std())
        rate = 0.5 if self.noise_rate is None else self.noise_rate
        trusts_rate = self.noise_rate and self.threshold is None and (at_end or has_only_losses)
        if trusts_rate and np.mean(residuals > cut) < 0.5 * rate:
            cut = float(np.median(residuals))
        return mark_lowest(-residuals, rate) & (residuals > cut)

    def conclude(self, evidence: Evidence) -> Selection:
        scores, reader, kept = evidence.scores, evidence.reader, self.kept
        if kept is None or not self.watch.spoiled:
            kept = ~self._find_wrong(evidence, at_end=True)
        if reader.has_classes and is_guessing(evidence):
            kept = np.ones_like(kept)
            warnings.warn(
                "The network does no better than a guess, so NoiseFilter cannot tell wrong labels "
                'from right ones. Train longer, or use nnsel.select(X, y, "label-noise").',
                stacklevel=2,
            )
        elif self.noise_rate is None and (doubt := self._find_doubt(evidence, kept)):
            warnings.warn(
                f"{doubt}, so NoiseFilter cannot tell how many are wrong, and removes "
                f"{(~kept).sum():,}. Its scores rank the rows. If you know, pass noise_rate.",
                stacklevel=2,
            )
        if not reader.has_classes:
            return Selection(kept, scores=scores.mean_margin, reasons="outlying target")
        details = {"suggested": np.where(scores.seen, scores.predicted, -1).astype(np.int64)}
        return Selection(kept, scores=scores.mean_margin, reasons="wrong label", details=details)

    def _find_doubt(self, evidence: Evidence, kept: np.ndarray) -> str:
        if evidence.reader.has_only_losses and kept.mean() > 0.99:
            return "No group of rows stands apart by its losses"
        watch, removed = self.watch, 1 - kept.mean()
        disputed = max(watch.sure_rate, watch.floor * (watch.recall > 0.1))
        if max(removed, watch.error) < 0.25 * disputed:
            return "The network has fitted the labels that it disputed at first"
        return ""

    def state_dict(self) -> dict[str, Any]:
        anchor = None if self._anchor is None else self._anchor.state_dict()
        return super().state_dict() | {
            "anchor": anchor,
            "learned": self._learned,
            "watch": asdict(self.watch),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.watch = NoiseWatch(**state.get("watch", self.memory))
        if state["version"] == 1:  # That run had no anchor, and kept no early predictions for one.
            self.memory = {"no_anchor": True}
        stored = state.get("anchor")
        self._anchor = stored and Anchor(stored["shares"].clone(), stored["classes"].clone())
        self._learned = None if state.get("learned") is None else state["learned"].cpu()
