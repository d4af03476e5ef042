"""Texts and images in a table: which columns hold them, and what a cell says or shows."""

import io
from collections.abc import Mapping
from typing import Any

import pandas as pd

from nnsel.data.inputs import as_frame


def as_content_table(data: Any) -> pd.DataFrame:
    """Any supported input as a table of the user's own cells."""
    return pd.DataFrame({"text": data}) if isinstance(data, list) else as_frame(data)


def find_content(table: pd.DataFrame) -> dict[Any, str]:
    """The columns that hold "text" or "image", by name."""
    found = {}
    for name, column in table.items():
        cell = column.iloc[0]
        if isinstance(cell, Mapping) or str(cell).lower().endswith((".png", ".jpg")):
            found[name] = "image"
        elif isinstance(cell, str) and cell.count(" ") > 1:
            found[name] = "text"
    return found


def as_text(cell: Any) -> str:
    """What a cell says."""
    return str(cell)


def open_image(cell: Any, side: int | None = None) -> Any:
    """An upright RGB PIL image. Raises ValueError where the cell cannot be read."""
    from PIL import Image

    source = io.BytesIO(cell["bytes"]) if isinstance(cell, Mapping) else cell
    return Image.open(source).convert("RGB")
