"""Follow rows through the mixup or CutMix of a `collate_fn`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nnsel.pruning.batches import Blend, find_label


class OwnLabels:
    """A dataset that notes each row's label before it is mixed, in memory that workers share."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset
        self.labels = torch.full((len(dataset),), -1, dtype=torch.int32).share_memory_()

    def __len__(self) -> int:
        return len(self.labels)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("dataset"), name)

    def __getitem__(self, key: Any) -> Any:
        return self.dataset[key]

    def __getitems__(self, rows: Sequence[int]) -> Any:
        fetch = getattr(self.dataset, "__getitems__", None)
        items = fetch(rows) if fetch else [self.dataset[row] for row in rows]
        if isinstance(items, list) and len(items) == len(rows):
            self.labels.numpy()[rows] = [find_label(item) for item in items]
        return items

    def unmix(self, rows: np.ndarray, target: Tensor | Blend) -> Tensor:
        """For each row: its own label, that of its partner, and its own share of the blend."""
        first, second, share = as_blend(target)
        own = self.labels[rows].to(first.device)
        share = torch.where(own == first, share, (1 - share) * (own == second))
        if isinstance(target, Tensor):
            # Two rows of one class leave no trace in the label. They were mixed like the others.
            mixed = first != second
            usual = share.masked_fill(~mixed, torch.nan).nanmedian().nan_to_num(1.0)
            share = share.where(mixed, usual * share)
        return torch.stack([own, torch.where(own == first, second, first), share], dim=1).float()


def as_blend(target: Tensor | Blend) -> Blend:
    """The two largest classes of each soft label, less any smoothing."""
    if isinstance(target, Blend):
        return target
    if target.ndim == 1:
        return Blend(target, target, torch.ones_like(target, dtype=torch.float32))
    sizes, classes = (target.float() - target.min()).topk(2)
    share = sizes[:, 0] / sizes.sum(1)
    return Blend(classes[:, 0], classes[:, 1].where(share < 0.999, classes[:, 0]), share)
