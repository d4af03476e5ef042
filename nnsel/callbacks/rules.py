"""The rules for rows as Lightning callbacks. `Pruner` and `attach` take these very objects."""

from dataclasses import dataclass
from typing import final

from lightning.pytorch import LightningModule, Trainer

from nnsel.callbacks.base import Callback
from nnsel.callbacks.tracker import RowTracker
from nnsel.pruning import boundary_pruning, noise_filter
from nnsel.pruning.boundary_rule import BoundaryRule

__all__ = ["BoundaryPruning", "BoundaryRule", "NoiseFilter"]


class RowCallback(Callback):
    """Puts a `RowTracker` first among the trainer's callbacks, which drives all the rules."""

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        callbacks = trainer.callbacks  # type: ignore[attr-defined]
        tracker = next((c for c in callbacks if isinstance(c, RowTracker)), None) or RowTracker()
        # A new list, because Lightning is walking through the old one.
        others = [callback for callback in callbacks if callback is not tracker]
        trainer.callbacks = [tracker, *others]  # type: ignore[attr-defined]
        if stage == "fit":
            tracker.reset(others)


@final
@dataclass(kw_only=True, eq=False)
class NoiseFilter(noise_filter.NoiseFilter, RowCallback):
    __doc__ = noise_filter.NoiseFilter.__doc__


@final
@dataclass(kw_only=True, eq=False)
class BoundaryPruning(boundary_pruning.BoundaryPruning, RowCallback):
    __doc__ = boundary_pruning.BoundaryPruning.__doc__
