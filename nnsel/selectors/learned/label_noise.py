"""Rows whose label or target is wrong."""

from dataclasses import dataclass, replace
from typing import Any, final

import numpy as np

from nnsel._checks import check_choice, check_number
from nnsel.data.target import MULTILABEL
from nnsel.selection import Selection
from nnsel.selectors.base import Selector
from nnsel.selectors.embeddings.faults import Faults
from nnsel.selectors.embeddings.surroundings import Surroundings
from nnsel.selectors.learned.given_predictions import read_predictions
from nnsel.selectors.learned.study import Study, study_targets
from nnsel.selectors.learned.vector_teacher import choose_cut, study_vectors, suits_probe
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

    Of texts, images or a column of vectors, the same run also removes near copies and outliers,
    each with its reason. `details["nearest"]` then holds each row's three nearest rows.

    Args:
        predictions: Your own out-of-fold predictions, one for each input row: numbers, or class
            probabilities with the classes in sorted order or as a DataFrame's column names.
        max_odds: Lower finds more mistakes, and flags more right rows. By default 2.5, and
            down to 1.25 where classes are hard to tell apart, since people then err the most.
            If you set it, it also applies to rare classes that are a matter of chance.
        find: "labels" for wrong labels alone, "all" for copies and outliers too, or "auto": all in
            texts, images and a column of vectors, unless `predictions` are given.
        against: A test set, or its file. The rows that repeat one of its rows go too.
    """

    meets_keep = takes_weights = takes_outputs = True
    per_row = ("predictions",)
    cost = "N log N"

    predictions: Any = None
    max_odds: float | None = None
    find: str = "auto"
    against: Any = None

    def _needs_vectors(self) -> bool:
        return self.predictions is None or self.find == "all" or self.against is not None

    def _select(self, data: Problem) -> Selection:
        if self.max_odds is not None:
            check_number("max_odds", self.max_odds, 1.0)
        check_choice("find", self.find, ("auto", "labels", "all"))
        given = None if self.predictions is None else read_predictions(self.predictions, data)
        everything = self.find == "all" or (self.find == "auto" and data.content and given is None)
        faults = Faults(Surroundings(data))
        if self.against is not None:
            faults.find_leaks(self.against)
        probed = given is None and suits_probe(faults.around)
        study = study_vectors(faults.around) if probed else study_targets(data, given)
        selection = self._judge(study)
        if everything:
            faults.find_all(selection.mask)
        return (
            faults.remove(selection)
            if everything or probed or self.against is not None
            else selection
        )

    def _judge(self, study: Study) -> Selection:
        data = study.course.data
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
    if study.course.embedded:
        return choose_cut(study.odds, study.chance)
    missed = study.lesson.predictions.argmax(axis=1) != study.course.data.y
    return float(
        np.interp(missed.mean() - study.chance.mean(), [0.15, 0.3], [USUAL_ODDS, LEAST_ODDS])
    )
