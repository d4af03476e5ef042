"""Find the inputs and the target in a batch, in the forms that people load them."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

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
            if getattr(label, "ndim", 0) == 1 and label.sum() == 1 == label.max():
                return int(label.argmax())
            if isinstance(label, Real) or getattr(label, "ndim", None) == 0:
                return int(label) if label >= 0 and label % 1 == 0 else -1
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
    alike = isinstance(tokens, Tensor) and tokens.shape == labels.shape
    if alike and ((labels == tokens) | (labels == IGNORED)).all():
        mask = batch.get("attention_mask")
        if isinstance(mask, Tensor) and mask.shape == labels.shape:
            labels = labels.masked_fill(mask == 0, IGNORED)
        labels = pad(labels[..., 1:], (0, 1), value=IGNORED)  # Each place predicts the next.
    return inputs, labels


def _are_labels(value: Any) -> bool:
    return isinstance(value, Tensor) and value.ndim == 1 and not value.is_floating_point()


def _is_share(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.ndim <= 1 and value.is_floating_point()
    return isinstance(value, Real)
