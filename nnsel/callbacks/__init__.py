"""Lightning callbacks that train on fewer rows, survive wrong labels and drop useless columns.

`NoiseFilter` and `BoundaryPruning` also serve `nnsel.Pruner` and `nnsel.attach`.
"""

from nnsel._lazy import export

_HOMES = {
    "BoundaryPruning": "rules",
    "BoundaryRule": "rules",
    "FeaturePruning": "feature_pruning",
    "LossSchedule": "loss_schedule",
    "NoiseFilter": "rules",
    "RulesLogger": "rules_logger",
    "SelectedDataModule": "selected_data",
}

__all__ = list(_HOMES)
__getattr__, __dir__ = export(__name__, _HOMES)
