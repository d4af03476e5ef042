"""Exact copies of a row, folded into its weight."""

from dataclasses import dataclass
from typing import Any, final

import numpy as np
import pandas as pd

from nnsel.data.columns import describe_column
from nnsel.data.encoder import Encoder
from nnsel.data.inputs import hash_column, take_rows
from nnsel.data.records import describe_cells
from nnsel.data.splits import find_copies
from nnsel.selection import Selection
from nnsel.selectors.base import Selector
from nnsel.selectors.problem import Problem


@final
@dataclass(kw_only=True, eq=False, repr=False)
class Duplicates(Selector):
    """Keep the first of rows with equal inputs and target, and give it the weight of them all.

    `details["duplicate_of"]` is the row that a removed copy repeats. Rows with equal inputs and
    different targets all stay: `details["conflict"]` marks them, and `details["conflicts_with"]`
    names one such row. Columns that look like ids are not compared. Images are equal if their
    pixels are.
    """

    takes_weights = takes_outputs = True
    needs_target = _uses_space = False
    cost = "N log N"

    def _select(self, data: Problem) -> Selection:
        rows = np.arange(data.n_rows)
        same_inputs = find_copies(np.column_stack([_read_cells(data), *_code_words(data)]))
        first = find_copies(np.column_stack([same_inputs, data.y]))
        spare = data.always_keep | _needed_by_class(data, (first == rows) | data.always_keep)
        heir = np.where(spare, rows, first)
        given = np.ones(data.n_rows) if data.sample_weight is None else data.sample_weight
        rival = np.full(data.n_rows, -1)
        differs = first != first[same_inputs]
        rival[same_inputs[differs]] = first[differs]
        rival = np.where(differs, same_inputs, rival[same_inputs])
        return Selection(
            heir == rows,
            weights=np.bincount(heir, given, data.n_rows) / given,
            reasons="duplicate",
            details={
                "duplicate_of": np.where(heir == rows, -1, data.rows[heir]),
                "conflict": rival >= 0,
                "conflicts_with": np.where(rival >= 0, data.rows[rival], -1),
            },
            info={"n_conflicts": int((rival >= 0).sum())},
        )


def _read_cells(data: Problem) -> np.ndarray:
    """The encoded rows. Cosine keeps only directions, which would make multiples look equal."""
    if data.keys is None and data.space[1] != "cosine":
        return data.X
    parts = [] if data.keys is None else [data.keys.astype(float)]  # Texts can share a vector.
    if (table := take_rows(_find_plain(data), data.rows)) is not None:
        parts.append(Encoder.fit(table, None, warn=False).transform(table))
    return np.column_stack(parts)


def _find_plain(data: Problem) -> Any:
    """The input without the columns that `data.keys` stands for, or None if none counts."""
    embedded = data.placing and data.placing.embedded
    if not embedded:
        return data.table
    return None if embedded.others is None else data.table[list(embedded.others)]


def _code_words(data: Problem) -> list[np.ndarray]:
    """Codes for categories and free text: the encoding drops text, and merges rare levels."""
    if not isinstance(table := _find_plain(data), pd.DataFrame):
        return []
    columns = (column for _, column in table.items())
    words = [column for column in columns if describe_column(column) in ("category", "text")]
    return [pd.factorize(_make_hashable(column))[0][data.rows] for column in words]


def _make_hashable(column: pd.Series) -> Any:
    return hash_column(column) if describe_cells(column.to_numpy()) else column


def _needed_by_class(data: Problem, kept: np.ndarray) -> np.ndarray:
    """The copies that must stay for `min_per_class`, and so keep their own weight."""
    needed = np.zeros(data.n_rows, bool)
    if data.task == "classification":
        lack = data.min_per_class - np.bincount(data.y[kept], minlength=data.n_classes)
        for label in np.flatnonzero(lack > 0):
            needed[np.flatnonzero(~kept & (data.y == label))[: lack[label]]] = True
    return needed
