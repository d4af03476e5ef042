"""A table whose texts, images or vectors have been read, so that no fold reads them again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nnsel.data.inputs import take_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Embedded:
    """Stands in for `X` in `Selector.fit`. Indexing takes rows.

    Attributes:
        table: The user's own cells.
        kinds: "text", "image" or "vectors" for each column that was read.
        others: The columns that are used beside those, or None.
        vectors: A row for each row, of zeros where it has a fault. None without an encoder.
        keys: Equal for rows whose read cells are equal.
        texts: Each row's text, if all that was read is text.
        faults: "reason: exact cause" for each row that cannot be read, and else "".
        setting: The selector's `encoder`.
        encoders: The names of the encoders that made the vectors.
        read_more: Reads further rows of this form, or their file, with the same encoders.
    """

    table: pd.DataFrame
    kinds: dict[Any, str]
    others: pd.DataFrame | None
    vectors: np.ndarray | None
    keys: np.ndarray
    texts: np.ndarray | None
    faults: np.ndarray
    setting: Any
    encoders: tuple[str, ...]
    read_more: Callable[[Any], "Embedded"]

    @property
    def content(self) -> str:
        """What the vectors stand for where they are the only inputs, and else ""."""
        if self.others is not None or self.vectors is None:
            return ""
        kinds = set(self.kinds.values())
        return kinds.pop() if len(kinds) == 1 else "vectors"

    def __getitem__(self, rows: np.ndarray) -> "Embedded":
        names = ("table", "others", "vectors", "keys", "texts", "faults")
        return replace(self, **{name: take_rows(getattr(self, name), rows) for name in names})
