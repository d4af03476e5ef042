"""How `auto` picks among the sound rows when no target decides: by coverage, or by examples."""

from dataclasses import replace
from typing import Any

import numpy as np

from nnsel.selection import Selection
from nnsel.selectors.embeddings.coverage import Coverage
from nnsel.selectors.embeddings.surroundings import Surroundings

MAX_BLOCK_CELLS = 8_000_000


def pick_cover(around: Surroundings, sound: np.ndarray) -> Selection:
    """As many of the `sound` rows as are asked for, so that each of them has one near it."""
    data, rows = around.data, np.flatnonzero(sound)
    if data.n_keep is None or data.n_keep >= len(rows):
        return Selection(sound, info={"why": "With no target, every row that has no fault stays."})
    part = replace(data, X=around.points).take(rows)
    selection = Coverage()._select(replace(part, n_keep=data.n_keep))
    info = {"strategy": "coverage", "why": "There is no target to choose by."}
    return replace(selection.spread(rows, data.n_rows, None), info=info)


def pick_alike(around: Surroundings, sound: np.ndarray, like: Any) -> Selection:
    """The nearest `sound` row of each example, then the second nearest of each, and so on.

    So every example is served, where a mean similarity would serve only the commonest kind
    (Ivison and others, 2025, "Large-Scale Data Selection for Instruction Tuning").
    """
    data, rows = around.data, np.flatnonzero(sound & ~around.data.always_keep)
    assert data.n_keep is not None
    examples = around.read(like, "like")[1]
    n_more = min(data.n_keep - data.always_keep.sum(), len(rows))
    scores, depth = np.zeros(data.n_rows), 2 * n_more // len(examples) + 8
    while np.count_nonzero(scores) < n_more:
        scores[rows] = _rank(around.points[rows], examples, min(depth, len(rows)))
        depth *= 4
    mask = data.always_keep.copy()
    mask[rows[np.argsort(-scores[rows], kind="stable")[:n_more]]] = True
    info = {"strategy": "like", "why": f"They are the nearest to the {len(examples):,} examples."}
    return Selection(mask, scores=scores + 2 * mask, reasons="unlike the examples", info=info)


def _rank(points: np.ndarray, examples: np.ndarray, depth: int) -> np.ndarray:
    """Up to 1, by a point's best place on an example's list of `depth`. It is 0 if on none."""
    turns, lengths = np.full(len(points), np.inf), np.einsum("ij,ij->i", points, points)
    for block in np.array_split(examples, -(-len(examples) * len(points) // MAX_BLOCK_CELLS)):
        squares = lengths - 2 * block @ points.T + np.square(block).sum(axis=1, keepdims=True)
        listed = np.argpartition(squares, depth - 1, axis=1)[:, :depth]
        squares = np.maximum(np.take_along_axis(squares, listed, 1), 0).astype(np.float64)
        # Within one turn, the nearer row comes first.
        places = squares.argsort(axis=1).argsort(axis=1) + squares / (1 + squares)
        np.minimum.at(turns, listed, places)
    return 1 / (1 + turns)
