"""Rows whose label or target is wrong."""

from dataclasses import dataclass, replace
from typing import Any, final

import numpy as np

from nnsel._checks import check_number
from nnsel.data.target import MULTILABEL
from nnsel.selection import Selection
from nnsel.selectors.base import Selector
from nnsel.selectors.learned.given_predictions import read_predictions
from nnsel.selectors.learned.study import Study, study_targets
from nnsel.selectors.problem import Problem

USUAL_ODDS, LEAST_ODDS = 2.5, 1.25


@final
@dataclass(kw_only=True, eq=False, repr=False)
class LabelNoise(Selector):
    """Remove rows whose label or target is probably wrong, and suggest the right one.

    Models that never saw a row predict it. A row goes if a fitted model of the noise finds its
    target more likely wrong than right, or if another class beats its label by `max_odds` after
    class sizes are allowed for. The second test finds plausible mistakes, as people make them,
    and also a few right but hard rows: review before you relabel.

    The lowest `scores` are the most suspect. `details["suggested"]` holds the suggestions,
    `details["chance_wrong"]` each row's probability of being wrong, and `info["n_wrong"]` the
    estimated count. Classes of under 4 rows are not judged, nor is a rare class that is a matter
    of chance. A positive, skewed number is judged on a log scale too.

    Args:
        predictions: Your own out-of-fold predictions, one for each input row: numbers, or class
            probabilities with the classes in sorted order or as a DataFrame's column names.
        max_odds: Lower finds more mistakes, and flags more right rows. By default 2.5, and
            down to 1.25 where classes are hard to tell apart, since people then err the most.
            If you set it, it also applies to rare classes that are a matter of chance.
    """

    meets_keep = takes_weights = takes_outputs = True
    per_row = ("predictions",)
    cost = "N log N"

    predictions: Any = None
    max_odds: float | None = None

    def _select(self, data: Problem) -> Selection:
        if self.max_odds is not None:
            check_number("max_odds", self.max_odds, 1.0)
        given = None if self.predictions is None else read_predictions(self.predictions, data)
        study = study_targets(data, given)
        if self.max_odds is None:
            suspect = study.wrong | (study.odds > _choose_odds(study))
        else:
            suspect = study.wrong | (study.raw_odds > self.max_odds)
        n_wrong = study.chance.sum()
        study = replace(study, chance=suspect.astype(float))
        selection = study.explain(~suspect, -study.surprise)
        shown = suspect.copy()
        worst_first = np.argsort(np.asarray(selection.scores))
        shown[worst_first[: data.n_rows - (data.n_keep or data.n_rows)]] = True
        return replace(
            selection,
            details={**study.suggest(shown), "chance_wrong": study.rate(worst_first)},
            info={"n_wrong": max(round(float(n_wrong)), int(suspect.sum()))},
        )


def _choose_odds(study: Study) -> float:
    if study.course.data.kind == MULTILABEL:  # Each label is one more chance of a false alarm.
        return USUAL_ODDS * study.course.targets.shape[1]
    if not study.course.classify:
        return np.inf
    missed = study.lesson.predictions.argmax(axis=1) != study.course.data.y
    return float(
        np.interp(missed.mean() - study.chance.mean(), [0.15, 0.3], [USUAL_ODDS, LEAST_ODDS])
    )
