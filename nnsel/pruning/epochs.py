"""The rows of one epoch, and how they are cut into each rank's batches."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch

from nnsel.pruning.ranks import Ranks


class Epoch(NamedTuple):
    """The rows of all ranks in their order.

    `ends` holds where each batch ends, if a batch sampler of the user's has made the batches.
    The ranks then take batches in turn.
    """

    order: np.ndarray
    ends: np.ndarray | None = None

    @classmethod
    def of_batches(cls, batches: Sequence[np.ndarray]) -> "Epoch":
        return cls(np.concatenate(batches), np.cumsum([len(rows) for rows in batches]))

    def thin(self, wanted: np.ndarray) -> "Epoch":
        """Only the `wanted` rows, or all if none is.

        The user's own batches are never merged, since only their sampler knows what fits together.
        """
        stays = wanted[self.order]
        if not stays.any():
            return self
        if self.ends is None:
            return Epoch(self.order[stays])
        return Epoch(self.order[stays], np.unique(np.cumsum(stays)[self.ends - 1]))

    def split(self, size: int, drop_last: bool, pruned: bool, ranks: Ranks) -> list[np.ndarray]:
        """This rank's batches. All ranks get equally many, or one would wait forever."""
        if self.ends is None:
            return split_epoch(self.order, size, drop_last, pruned, *ranks)
        batches = [rows for rows in np.split(self.order, self.ends) if len(rows)]
        turns = range(ranks.own, -(-len(batches) // ranks.size) * ranks.size, ranks.size)
        own = [batches[turn % len(batches)] for turn in turns]
        return [np.resize(rows, 2) if pruned and len(rows) < 2 <= size else rows for rows in own]


def split_epoch(
    order: np.ndarray,
    batch_size: int,
    drop_last: bool,
    pruned: bool,
    rank: int = 0,
    n_ranks: int = 1,
) -> list[np.ndarray]:
    """One rank's batches. All ranks get equally many, or one would wait forever.

    An epoch that is not `pruned` is cut as a DataLoader cuts it. A pruned one loses no row to
    `drop_last`, but repeats its first rows to fill the last batch. It has no batch of one row,
    on which batch normalization fails, unless `batch_size` is below 3.
    """
    n_rows = -(-len(order) // n_ranks)
    if pruned:
        n_rows = -(-n_rows // batch_size) * batch_size if drop_last else max(n_rows, 2)
    rows = np.resize(order, n_rows * n_ranks)[rank::n_ranks]
    stop = n_rows - n_rows % batch_size if drop_last else n_rows
    batches = [rows[start : start + batch_size] for start in range(0, stop, batch_size)]
    if pruned and len(batches) > 1 and len(batches[-1]) < batch_size / 2:
        batches[-2:] = np.array_split(np.concatenate(batches[-2:]), 2)
    return batches


def epoch_seed(seed: int, epoch: int) -> int:
    """A seed for one epoch of a run."""
    return int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0])


@contextmanager
def seeded_draws(seed: int) -> Iterator[None]:
    """Seed the global generators of torch, NumPy and Python for a while, and then restore them."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            np.random.seed(seed)
            random.seed(seed)
            yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)
