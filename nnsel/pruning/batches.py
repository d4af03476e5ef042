"""Find the inputs and the target in a batch, in the forms that people load them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from nnsel.pruning.measures import IGNORED

_LABEL_KEYS = ("labels", "label")


class Blend(NamedTuple):
    """The two labels of each mixed row, and the share of the first."""

    first: Tensor
    second: Tensor
    share: Tensor


def split_batch(batch: Any, n_distinct: int) -> tuple[Any, Tensor | Blend] | None:
    """The inputs and the target of a batch of `n_distinct` different rows, or None."""
    if isinstance(batch, Mapping):
        return _split_keywords(batch)
    if not isinstance(batch, tuple | list) or len(batch) < 2:
        return None
    inputs, *rest = batch
    match rest:
        case [Tensor() as target]:
            return inputs, target
        case [Tensor() as target, Tensor() as third] if third.shape == target.shape[:1]:
            # Weights or row numbers. Other whole numbers may be the labels of two inputs.
            if third.is_floating_point() or len(third.unique()) == n_distinct:
                return inputs, target
        case [first, second, share] | [[first, second, share]]:
            if _are_labels(first) and _are_labels(second) and _is_share(share):
                return inputs, Blend(first, second, torch.as_tensor(share).to(first.device))
    return None


def find_label(item: Any) -> int:
    """The class of one row as its dataset gives it, or -1 if that is not plain."""
    match item:
        case {"labels": label} | {"label": label} | [_, label, *_]:
            if not isinstance(label, Real | Tensor | np.ndarray) or getattr(label, "ndim", 0) > 1:
                return -1
            values = np.asarray(label.tolist() if isinstance(label, Tensor) else label)
            if values.dtype.kind not in "biuf":
                return -1
            if values.ndim == 1 and values.sum() == 1 == values.max():
                return int(values.argmax())
            if values.ndim == 0 and 0 <= values < 2**31 and values % 1 == 0:
                return int(values)
    return -1


def describe(value: Any) -> str:
    """The structure of a batch or an output, for an error message."""
    if isinstance(value, Tensor):
        return f"Tensor{list(value.shape)}"
    if isinstance(value, Mapping):
        return f"{type(value).__name__} with the keys {list(value)}"
    if isinstance(value, tuple | list):
        return f"({', '.join(map(describe, value[:6]))})"
    return type(value).__name__


def _split_keywords(batch: Mapping[str, Any]) -> tuple[Any, Tensor] | None:
    """Hugging Face's form. Labels that repeat the tokens are those of a causal language model."""
    key = next((key for key in _LABEL_KEYS if isinstance(batch.get(key), Tensor)), None)
    if key is None:
        return None
    labels, tokens = batch[key], batch.get("input_ids")
    inputs = {name: value for name, value in batch.items() if name != key}
    if "decoder_input_ids" not in batch and _repeats(labels, tokens):
        mask = batch.get("attention_mask")
        if isinstance(mask, Tensor) and mask.shape == labels.shape:
            labels = labels.masked_fill(mask == 0, IGNORED)
        labels = pad(labels[..., 1:], (0, 1), value=IGNORED)  # Each place predicts the next.
    return inputs, labels


def _repeats(labels: Tensor, tokens: Any) -> bool:
    """One label a row may differ: an end mark in the place of padding."""
    if not isinstance(tokens, Tensor) or tokens.shape != labels.shape:
        return False
    differs = (labels != tokens) & (labels != IGNORED)
    return bool(differs.sum(-1).max() <= 1 and differs.sum() < (labels == tokens).sum())


def _are_labels(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim == 1 and not value.is_floating_point()


def _is_share(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.ndim <= 1 and value.is_floating_point()
    return isinstance(value, Real)
