"""What can be wrong with a row apart from its label: it is broken, leaks, lies far or repeats."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from nnsel.data.splits import find_copies
from nnsel.selection import Selection
from nnsel.selectors.embeddings.surroundings import Surroundings
from nnsel.selectors.embeddings.vectors import find_broken
from nnsel.selectors.embeddings.words import pair_extended, part_after_preamble

BROKEN, LEAK, OUTLIER, COPY = "broken row", "in the test set", "outlier", "near duplicate"
WORST_FIRST = (BROKEN, LEAK, "wrong label", "wrong target", OUTLIER, COPY)
N_SHOWN = 3
MOST_NEAR_COPIES = 0.3  # Of the rows. So many that are no close copies may be small classes.


class Faults:
    """The findings so far. A row keeps the first reason that it is given."""

    def __init__(self, around: Surroundings) -> None:
        self.around, self.data = around, around.data
        self.reasons = np.full(self.data.n_rows, "", object)
        self.duplicate_of = np.full(self.data.n_rows, -1)
        self.similarity = np.full(self.data.n_rows, np.nan)
        self.compared = False

    @property
    def found(self) -> np.ndarray:
        return self.reasons != ""

    def find_all(self, trusted: np.ndarray) -> None:
        """Find broken rows, outliers, and copies among the `trusted` rows."""
        if self.around.embedded:
            self._mark(find_broken(self.data), BROKEN)
        self._mark(self.around.remote, OUTLIER)
        self.find_copies(trusted, by_target=True)

    def find_copies(self, trusted: np.ndarray | None = None, by_target: bool = False) -> None:
        """Of each family of copies, the first stays: `by_target`, the first of each target."""
        data, around = self.data, self.around
        rows = np.flatnonzero(~self.found & (True if trusted is None else trusted))
        rows = rows[np.argsort(~data.always_keep[rows], kind="stable")]
        keys = np.column_stack([around.originals, *([data.y] if by_target else [])])
        originals = np.arange(data.n_rows)
        if len(rows):
            originals[rows] = rows[find_copies(keys[rows])]
        copies = self._mark(originals != np.arange(data.n_rows), COPY)
        self._link(copies, data.rows[originals[copies]], around.points[originals[copies]])
        gaps = np.linalg.norm(around.points[copies] - around.points[originals[copies]], axis=1)
        if (gaps > around.radii[copies] / 3).sum() > MOST_NEAR_COPIES * data.n_rows:
            warnings.warn(
                f"{len(copies) / data.n_rows:.0%} of the rows go as near copies. If they are none, "
                'use near-duplicates with a threshold, or label-noise with find="labels".',
                stacklevel=2,
            )

    def find_leaks(self, against: Any) -> None:
        """Find the rows that are copies of a row of the test set `against`."""
        data, around = self.data, self.around
        read, tested = around.read(against, "against")
        nearest = data.search(tested, 1, queries=around.points)
        twins = np.where(nearest.distances[:, 0] <= around.radii, nearest.indices[:, 0], -1)
        if data.texts is not None:
            others = np.asarray(data.texts_like(against))[read]
            rows = np.flatnonzero(twins >= 0)
            twins[rows[part_after_preamble(data.texts[rows], others[twins[rows]])]] = -1
            longer, shorter = pair_extended(data.texts, others), pair_extended(others, data.texts)
            equals = pair_extended(data.texts, data.texts, whole=True)
            rows, places = np.hstack([longer, shorter[::-1]])
            twins[rows] = np.where(twins[rows] < 0, places, twins[rows])
            twins[equals[0]] = np.where(twins[equals[0]] < 0, twins[equals[1]], twins[equals[0]])
        leaks = self._mark(twins >= 0, LEAK)
        self._link(leaks, read[twins[leaks]], tested[twins[leaks]])

    def remove(self, selection: Selection) -> Selection:
        """`selection` without the rows that were found. They score lowest, the worst first."""
        data, found = self.data, self.found
        reasons = np.where(found, self.reasons, selection.reasons)
        tiers = np.full(data.n_rows, len(WORST_FIRST))
        for tier, reason in enumerate(WORST_FIRST):
            tiers[reasons == reason] = tier
        merit = np.zeros(data.n_rows) if selection.scores is None else selection.scores
        merit = np.where(self.duplicate_of >= 0, -self.similarity, merit)
        merit = np.where(reasons == OUTLIER, -self.around.graph.distances.mean(axis=1), merit)
        scores = np.empty(data.n_rows)
        scores[np.lexsort((merit, tiers))] = np.linspace(0, 1, data.n_rows)
        details = dict(selection.details)
        for name in details.keys() & {"suggested", "chance_wrong"}:
            details[name] = details[name].copy()
            details[name][found] = None if name == "suggested" else 0.0
        nearest = np.full((data.n_rows, N_SHOWN), -1)
        listed = self.around.graph.indices[:, : min(N_SHOWN, data.n_rows - 1)]
        nearest[:, : listed.shape[1]] = data.rows[listed]
        info = dict(selection.info)
        if self.compared:
            details |= {"duplicate_of": self.duplicate_of, "similarity": self.similarity}
        if self.compared and self.around.embedded:
            info["threshold"] = float(1 - np.median(self.around.radii) ** 2 / 2)
        n_usable = (tiers > WORST_FIRST.index(LEAK)).sum()
        if data.n_keep is not None and data.n_keep > n_usable:
            warnings.warn(
                f"To meet keep, {data.n_keep - n_usable:,} rows stay that are broken or in the "
                f"test set. Keep at most {n_usable:,}.",
                stacklevel=2,
            )
        return replace(
            selection,
            mask=selection.mask & ~found,
            scores=scores,
            reasons=reasons,
            details=details | {"nearest": nearest},
            info=info,
        )

    def _mark(self, faulty: np.ndarray, reason: str) -> np.ndarray:
        rows = np.flatnonzero(faulty & ~self.found & ~self.data.always_keep)
        self.reasons[rows] = reason
        return rows

    def _link(self, rows: np.ndarray, originals: np.ndarray, points: np.ndarray) -> None:
        """Record what `rows` repeat."""
        own = self.around.points[rows]
        lengths = np.linalg.norm(own, axis=1) * np.linalg.norm(points, axis=1)
        self.duplicate_of[rows], self.compared = originals, True
        self.similarity[rows] = np.minimum(
            ((own * points).sum(axis=1) + 1e-30) / (lengths + 1e-30), 1
        )
