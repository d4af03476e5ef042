"""Collect what an epoch's steps show, and turn it into a few numbers a row."""

import numpy as np
import torch
from torch import Tensor

from nnsel.pruning.measures import MEASURES, measure_losses
from nnsel.pruning.reader import BatchReader

# Measuring many batches at once spares most of the cost, and on a GPU most of the waits.
_MAX_WAITING = 2**18


class Recorder:
    def __init__(self, reader: BatchReader) -> None:
        self.reader = reader
        self.restart()

    def restart(self, rows: np.ndarray | None = None, measures: np.ndarray | None = None) -> None:
        """Forget what is recorded, and go on from `rows` and their `measures` if given."""
        self._rows = [np.empty(0, np.int32) if rows is None else rows]
        self._measures = [
            np.empty((0, len(MEASURES)), np.float32) if measures is None else measures
        ]
        self._waiting: list[tuple[np.ndarray, dict[str, Tensor]]] = []
        self._n_waiting = 0

    @torch.no_grad()
    def add(self, rows: np.ndarray, **given: Tensor | None) -> None:
        """Take a batch's `prediction` and `target`, its `losses`, or all three."""
        parts = {name: part for name, part in given.items() if part is not None}
        size = sum(part.numel() for part in parts.values())
        if size > _MAX_WAITING:  # Too large to copy.
            self._flush()
            self._store(rows, **parts)
            return
        if self._n_waiting > _MAX_WAITING or not self._is_like_the_waiting(parts):
            self._flush()
        self._waiting.append((rows, {name: part.clone() for name, part in parts.items()}))
        self._n_waiting += size

    def recorded(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows so far in their order, and their `MEASURES`."""
        self._flush()
        return np.concatenate(self._rows), np.concatenate(self._measures)

    def _is_like_the_waiting(self, parts: dict[str, Tensor]) -> bool:
        earlier = self._waiting[-1][1] if self._waiting else parts
        return earlier.keys() == parts.keys() and all(
            earlier[name].shape[1:] == part.shape[1:] for name, part in parts.items()
        )

    @torch.no_grad()
    def _flush(self) -> None:
        if self._waiting:
            rows, parts = zip(*self._waiting, strict=True)
            self._waiting, self._n_waiting = [], 0
            joined = {name: torch.cat([each[name] for each in parts]) for name in parts[0]}
            self._store(np.concatenate(rows), **joined)

    def _store(self, rows: np.ndarray, **parts: Tensor) -> None:
        if "prediction" not in parts:
            measures = measure_losses(parts["losses"])
        else:
            measures = self.reader.measure(parts["prediction"], parts["target"])
            if "losses" in parts:
                measures[:, 0] = parts["losses"].where(measures[:, 0].isfinite(), torch.nan)
        self._rows.append(rows)
        self._measures.append(measures.cpu().numpy())
