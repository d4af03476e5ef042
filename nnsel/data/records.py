"""Tell what one cell holds (a chat, an image, a vector), and what it says."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".pbm"),
)
N_SAMPLED, LEAST_SHARE = 200, 0.6
_IMAGE_STARTS = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"BM", b"II*\0", b"MM\0*")
_NUMBERS = re.compile(r"\s*\[([-+.,\deE\s]+)\]\s*")
_ROLES, _WORDS = ("role", "from"), ("content", "value")


@dataclass(frozen=True, eq=False)
class DatasetImage:
    """An image that stays in its torch Dataset: `dataset[row]`, or the part `key` of that."""

    dataset: Any
    row: int
    key: Any = None

    def load(self) -> Any:
        """The image as the dataset gives it."""
        item = self.dataset[self.row]
        return item if self.key is None else item[self.key]

    def __repr__(self) -> str:
        return f"item {self.row}"


def is_missing(cell: Any) -> bool:
    """Whether the cell is None, NaN or NA."""
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


def is_image_bytes(data: Any) -> bool:
    """Whether these bytes start as an image file does."""
    return isinstance(data, bytes) and (
        data.startswith(_IMAGE_STARTS) or data[8:12] in (b"WEBP", b"avif")
    )


def describe_cell(cell: Any) -> str:
    """ "image", "chat", "vectors", or "" for any other cell."""
    if isinstance(cell, str | os.PathLike):
        return "image" if str(cell).strip().lower().endswith(IMAGE_SUFFIXES) else ""
    if isinstance(cell, Mapping):
        if set(cell) != {"bytes", "path"}:
            return ""
        return describe_cell(cell["path"]) or describe_cell(cell["bytes"])
    if isinstance(cell, DatasetImage) or hasattr(cell, "getbands") or is_image_bytes(cell):
        return "image"
    if getattr(cell, "ndim", 1) in (2, 3):
        return "image"
    if not isinstance(cell, list | tuple | np.ndarray) or not np.iterable(cell) or not len(cell):
        return ""
    if isinstance(cell[0], Mapping):
        return "chat" if _pick(cell[0], _ROLES) is not None else ""
    return "vectors" if any(isinstance(each, float | np.floating) for each in cell) else ""


def sample_cells(cells: Sequence[Any] | np.ndarray) -> list[Any]:
    """A few cells from all over a column, without the missing and the empty ones."""
    step = max(1, len(cells) // N_SAMPLED)
    for spaced in cells[::step], cells:
        filled = (cell for cell in spaced if not is_missing(cell))
        filled = (cell for cell in filled if not isinstance(cell, str) or cell.strip())
        if sample := [cell for _, cell in zip(range(2 * N_SAMPLED), filled, strict=False)]:
            return sample
    return []


def describe_cells(cells: Sequence[Any] | np.ndarray) -> str:
    """What most cells hold, in the words of `describe_cell`. Vectors must be equally long."""
    sample = sample_cells(cells)
    kinds = [describe_cell(cell) for cell in sample]
    kind = max(sorted(set(kinds)), key=kinds.count, default="")
    count = kinds.count(kind)
    if kind == "vectors":
        pairs = zip(sample, kinds, strict=True)
        count = np.bincount([len(cell) for cell, each in pairs if each == kind]).max()
    return kind if count >= LEAST_SHARE * len(sample) else ""


def as_numbers(cell: Any) -> Any:
    """The list that a text such as "[0.1, 0.2]" or "[0.1 0.2]" spells, or else the cell itself."""
    if not (isinstance(cell, str) and (match := _NUMBERS.fullmatch(cell))):
        return cell
    try:
        return list(map(float if "." in cell else int, match[1].replace(",", " ").split()))
    except ValueError:  # As where NumPy has put "..." for most of them.
        return []


def as_cells(values: Iterable[Any]) -> pd.Series:
    """A column with these cells, which neither NumPy nor pandas may take apart."""
    return pd.Series(np.fromiter(values, object), dtype=object)


def as_text(cell: Any) -> str:
    """What a cell says. A chat has a line for each turn, after its role."""
    if describe_cell(cell) != "chat":
        return "" if is_missing(cell) or _is_empty(cell) else str(cell)
    return "\n".join(f"{role}: {words}" for role, words in _list_turns(cell))


def as_brief(cell: Any) -> str:
    """A cell for a spreadsheet: of a vector its first numbers, and of an image file its size."""
    if isinstance(cell, bytes):
        return f"{len(cell):,} bytes"
    if describe_cell(cell) == "vectors":
        return f"{' '.join(str(x)[:6] for x in cell[:3])} ... ({len(cell)} numbers)"
    return as_text(cell)


def as_prose(cell: Any) -> str:
    """The text to embed. System prompts go last: all rows may share one that fills the encoder."""
    if describe_cell(cell) != "chat":
        return as_text(cell).strip()
    turns = sorted(_list_turns(cell), key=lambda turn: turn[0] in ("system", "developer"))
    return "\n".join(words for _, words in turns).strip()


def _is_empty(cell: Any) -> bool:
    return isinstance(cell, list | tuple | np.ndarray) and not len(cell)


def _list_turns(chat: Any) -> list[tuple[str, str]]:
    turns = []
    for turn in chat:
        if not isinstance(turn, Mapping):
            turns.append(("", as_text(turn)))
            continue
        words = _pick(turn, (*_WORDS, "text"))
        if isinstance(words, list | np.ndarray):  # Parts, of which some are pictures or sound.
            parts = (part.get("text") if isinstance(part, Mapping) else part for part in words)
            words = " ".join(map(as_text, parts))
        calls = turn.get("tool_calls")
        called = "" if calls is None else json.dumps(calls, default=str, ensure_ascii=False)
        turns.append((str(_pick(turn, _ROLES)), f"{as_text(words)} {called}".strip()))
    return turns


def _pick(record: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((record[key] for key in keys if record.get(key) is not None), None)
