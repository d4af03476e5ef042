"""Read a few rows of any data that a selection was made from, without reading the rest."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nnsel._checks import suggest
from nnsel.data.content import as_content_table
from nnsel.data.inputs import to_pandas_or_numpy
from nnsel.data.tables import open_table

LABEL_KEYS = ("label", "labels", "target", "y")
TARGET = "nnsel_target"


@dataclass(frozen=True)
class Items:
    """`read` gives the rows at some positions, with any target in the column `TARGET`."""

    n_rows: int
    read: Callable[[np.ndarray], pd.DataFrame]
    class_names: Mapping[str, str] = field(default_factory=dict)


def open_items(data: Any, column: str | None) -> Items:
    """A table, a file, a folder, a list, a data set or a loader. `column` names the target."""
    if isinstance(data, str | os.PathLike):
        data = open_table(data).frame
    if hasattr(data, "batch_sampler"):
        data = data.dataset
    if hasattr(data, "collect_schema") or hasattr(data, "columns") or getattr(data, "ndim", 0) == 2:
        frame = _mark_target(as_content_table(data), column)
        return Items(len(frame), frame.take)
    if isinstance(data, pd.Series):
        data = data.tolist()
    if not (hasattr(data, "__len__") and hasattr(data, "__getitem__")):
        raise ValueError(
            f"The rows of a {type(data).__name__} cannot be looked up by position. Pass the "
            "table, list, folder or Dataset that the selection was made from."
        )

    def read(rows: np.ndarray) -> pd.DataFrame:
        return _mark_target(pd.DataFrame([_spread(data[row]) for row in rows.tolist()]), column)

    return Items(len(data), read, _name_classes(data, column))


def _mark_target(frame: pd.DataFrame, column: str | None) -> pd.DataFrame:
    if column is not None and column not in frame:
        hint = suggest(column, frame.columns)
        raise ValueError(f"The data has no column {column!r}.{hint} Name one, or pass the labels.")
    column = column or next((name for name in LABEL_KEYS if name in frame), None)
    return frame if column is None else frame.rename(columns={column: TARGET})


def _name_classes(data: Any, column: str | None) -> dict[str, str]:
    """The names that torchvision's and Hugging Face's data sets have for their codes."""
    while hasattr(data, "indices") and hasattr(data, "dataset"):  # A torch Subset.
        data = data.dataset
    features = data.features if isinstance(getattr(data, "features", None), Mapping) else {}
    found = [getattr(features.get(key), "names", None) for key in (column, *LABEL_KEYS)]
    names = next(
        (each for each in (*found, getattr(data, "classes", None)) if each is not None), []
    )
    return {str(code): str(name) for code, name in enumerate(names)}


def _spread(item: Any) -> dict[str, Any]:
    """An item as cells by name. A pair is an input and its target."""
    if isinstance(item, tuple) and len(item) > 1:
        return _spread(item[0]) | {"label": _as_cell(item[1])}
    if isinstance(item, tuple):
        return _spread(item[0])
    if isinstance(item, Mapping) and "bytes" not in item:
        return {name: _as_cell(value) for name, value in item.items()}
    cell = _as_cell(item)
    if isinstance(cell, list) and all(isinstance(value, int | float) for value in cell):
        return {str(at): value for at, value in enumerate(cell)}
    return {"input": cell}


def _as_cell(value: Any) -> Any:
    """An array of pixels as an image, any other as plain numbers, and all else as it is."""
    if not hasattr(value, "ndim"):
        return value
    array = to_pandas_or_numpy(value)
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] not in (1, 3):
        array = array.transpose(1, 2, 0)
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4)):
        return _as_image(np.atleast_3d(array)[..., :3])
    return array.ravel().tolist() if array.ndim else array.item()


def _as_image(pixels: np.ndarray) -> Any:
    """Pixels that were normalized for a network are stretched back over the visible range."""
    from PIL import Image

    if pixels.dtype != np.uint8:
        pixels = np.nan_to_num(pixels.astype(np.float32))
        low, high = min(pixels.min(), 0), max(pixels.max(), 1)
        pixels = ((pixels - low) / (high - low) * 255).round().astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
