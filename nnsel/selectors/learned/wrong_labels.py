"""The chance that each label is wrong, from out-of-fold class probabilities.

The true class follows a recalibrated blend of the probabilities, and a label is then changed
with a chance that depends on the true class. Both parts are fitted to the labels by maximum
likelihood. What tells them apart is the floor: wrong labels turn up even where the models are
surest, and overlap between classes does not. So a rare class is not suspect for being rare.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

MAX_FITTED_CELLS = 300_000
MAX_PAIRED_CLASSES = 32  # With more classes, all share one rate of change.
_FLOOR = 0.01
SUSPICION = 0.01  # Where noise and overlap fit alike, this much a row tips it toward noise.
_SLOPE_PRIOR = 0.05
_PAIR_PRIOR = 10.0


def infer_classes(
    members: Sequence[np.ndarray],
    labels: np.ndarray,
    weights: np.ndarray,
    fixed: np.ndarray,
    suspicion: float = SUSPICION,
) -> np.ndarray:
    """For each row and class, the chance that it is the true class, given the row's label.

    A weight of 1 is one observation. No label changes from or to a class that is `fixed`.
    """
    n_rows, n_classes = members[0].shape
    rows = np.linspace(0, n_rows - 1, min(n_rows, max(3000, MAX_FITTED_CELLS // n_classes)))
    rows = rows.astype(np.int64)
    evidence = np.stack([np.log(each[rows] + _FLOOR / n_classes) for each in members], dtype=float)
    middles = evidence.mean(axis=1, keepdims=True)
    evidence -= middles
    offsets = 1.5 * middles.mean(axis=(0, 1))
    model = _NoiseModel(evidence, labels[rows], weights[rows], offsets, fixed, suspicion)
    # Noise on sharp classes and overlap of soft ones are two hills: start near each.
    sharp = model.start.copy()
    sharp[: model.cuts[1]] *= 3
    settings = {"jac": True, "bounds": model.bounds, "options": {"maxiter": 50}}
    fits = [minimize(model.loss, start, **settings) for start in (model.start, sharp)]
    found = min(fits, key=lambda fit: fit.fun)
    slopes, offsets, changes = model.unpack(found.x)
    logits = sum(
        np.float32(slope) * np.log(each + _FLOOR / n_classes)
        for slope, each in zip(slopes, members, strict=True)
    )
    offsets = offsets - slopes @ middles[:, 0]
    joint = softmax(logits + offsets.astype(np.float32), axis=1)
    joint *= changes.T.astype(np.float32)[labels]
    return joint / joint.sum(axis=1, keepdims=True)


class _NoiseModel:
    def __init__(
        self,
        evidence: np.ndarray,
        labels: np.ndarray,
        weights: np.ndarray,
        start: np.ndarray,
        fixed: np.ndarray | None = None,
        suspicion: float = SUSPICION,
    ) -> None:
        self.evidence, self.labels, self.weights = evidence, labels, weights
        self.n_members, _, self.n_classes = evidence.shape
        self.by_label = sparse.csr_array(np.eye(self.n_classes, dtype=bool)[:, labels], dtype=float)
        self.sizes, self.total = self.by_label @ weights, weights.sum()
        self.fixed = np.zeros(self.n_classes, bool) if fixed is None else fixed
        self.bonus = min(suspicion + 20 / self.total, 6 * suspicion) * self.sizes
        self.paired = self.n_classes <= MAX_PAIRED_CLASSES
        n_pairs = self.n_classes**2 if self.paired else 1
        self.cuts = np.cumsum([self.n_members, self.n_classes, 1])
        slopes = np.full(self.n_members, 1.5 / self.n_members)
        self.start = np.concatenate([slopes, start, [-2.0], np.zeros(n_pairs)])
        self.bounds: list[tuple[None, float | None]] = [(None, None)] * len(self.start)
        self.bounds[self.cuts[1]] = None, -0.2  # Past half, wrong and right would swap roles.

    def unpack(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The blend's slopes and offsets, and the chance of each label for each true class."""
        slopes, offsets, rate, pairs = np.split(values, self.cuts)
        shape = self.n_classes, self.n_classes
        logits = rate - np.log(self.n_classes - 1) + np.resize(pairs, shape)
        logits[self.fixed] = logits[:, self.fixed] = -np.inf
        np.fill_diagonal(logits, 0.0)
        return slopes, offsets, softmax(np.maximum(logits, -30), axis=1)

    def loss(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, offsets, changes = self.unpack(values)
        pairs = values[self.cuts[-1] :]
        prior = softmax(np.tensordot(slopes, self.evidence, 1) + offsets, axis=1)
        joint = prior * changes.T[self.labels]
        likelihood = joint.sum(axis=1)
        posterior = joint * (self.weights / likelihood)[:, None]
        counts = (self.by_label @ posterior).T
        stays, bonus = np.diag(changes), self.bonus
        of_logits = prior * self.weights[:, None] - posterior
        of_changes = changes * (counts.sum(axis=1) - bonus * stays)[:, None] - counts
        np.fill_diagonal(of_changes, 0.0)
        spread = slopes - slopes.mean()
        loss = bonus @ stays - self.weights @ np.log(likelihood)
        loss += (_PAIR_PRIOR * pairs @ pairs + 0.01 * offsets @ offsets + spread @ spread) / 2
        loss += _SLOPE_PRIOR * (slopes.sum() - 1) ** 2 / 2
        gradient = [
            np.tensordot(self.evidence, of_logits, 2) + spread + _SLOPE_PRIOR * (slopes.sum() - 1),
            of_logits.sum(axis=0) + 0.01 * offsets,
            [of_changes.sum()],
            (of_changes.ravel() if self.paired else of_changes.sum()) + _PAIR_PRIOR * pairs,
        ]
        return loss / self.total * 100, np.concatenate(gradient) / self.total * 100


def measure_contradiction(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row and class, the odds on that class against the row's label.

    The advantage of a more common class is divided out, so rarity alone contradicts no label.
    """
    rows = np.arange(len(labels))
    sizes = np.bincount(labels, minlength=probabilities.shape[1]).astype(np.float32) + 1e-9
    smoothed = probabilities + np.float32(0.003)
    odds = smoothed / smoothed[rows, labels, None] * np.minimum(1, sizes[labels, None] / sizes)
    odds[rows, labels] = 0.0
    return odds


def measure_skill(
    probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray | None = None
) -> float:
    """How well the probabilities match the labels, in deviations of the match after a shuffle.

    The deviation is widened by as much as the rows of a group match or miss together.
    """
    if not len(labels):
        return 0.0
    centered = probabilities - probabilities.mean(axis=0, dtype=np.float64).astype(np.float32)
    sizes = np.bincount(labels, minlength=centered.shape[1]).astype(np.float32)
    variance = np.square(centered).sum(axis=0) @ sizes - np.square(centered @ sizes).mean()
    matches = centered[np.arange(len(labels)), labels].astype(np.float64)
    if groups is not None:
        parts = matches - centered @ sizes / len(labels) - matches.mean()
        variance *= max(1, np.square(np.bincount(groups, parts)).sum() / (parts @ parts + 1e-12))
    return float(matches.sum() / np.sqrt(max(variance / max(1, len(labels) - 1), 1e-12)))
