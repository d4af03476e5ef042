"""What the learned selectors know about each row: its likely target, and whether it is wrong."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnsel.selection import Selection
from nnsel.selectors.learned.rare_classes import find_chance_classes
from nnsel.selectors.learned.teacher import Course, Lesson, ask_teacher
from nnsel.selectors.learned.wrong_labels import infer_classes, measure_contradiction, measure_skill
from nnsel.selectors.learned.wrong_targets import infer_wrong_targets
from nnsel.selectors.problem import Problem

MIN_ROWS_TO_JUDGE = 20
MIN_CLASS_TO_JUDGE = 4  # The teacher cannot learn a smaller class from the other folds.
LEAST_SKILL = 2.0  # Below this the teacher is guessing, and then any label looks wrong.
CLEAR_SKILL = 3.0  # Random labels reach this about one time in twenty.
RETRAIN_SHARE = 0.02
SURE_ODDS = 20.0  # A label contradicted this strongly is wrong, even where few others are.


@dataclass(frozen=True)
class Study:
    """`chance` is that of a wrong target. `surprise` orders the rows, most suspect highest.

    `odds` are those on another class against the label, and 0 where no class is judged.
    """

    course: Course
    lesson: Lesson
    chance: np.ndarray
    surprise: np.ndarray
    suggested: np.ndarray
    odds: np.ndarray

    @property
    def wrong(self) -> np.ndarray:
        return self.chance > 0.5

    @property
    def reason(self) -> str:
        return "wrong label" if self.course.classify else "wrong target"

    @cached_property
    def ideal(self) -> np.ndarray:
        """What a learner should predict. Squaring the probabilities favors the likeliest class."""
        if not self.course.classify:
            return self.lesson.predictions
        squares = np.square(self.lesson.predictions) + np.float32(1e-12)
        return squares / squares.sum(axis=1, keepdims=True)

    @cached_property
    def noise(self) -> np.ndarray:
        """The squared distance of each target from the ideal."""
        return np.square(self.course.targets - self.ideal).sum(axis=1)

    @cached_property
    def space(self) -> np.ndarray:
        """Where rows that teach the same lie together: the inputs that matter, and the ideal."""
        importance = self.lesson.importance
        used = np.sort(np.argsort(-importance, kind="stable")[:64])
        parts = [self.course.X[:, used] * importance[used].astype(np.float32) ** 0.25, self.ideal]
        if self.ideal.shape[1] > 64:
            parts.pop()
        space = np.hstack([part / np.sqrt(part.var(axis=0).sum() + 1e-12) for part in parts])
        return np.arcsinh(2 * (space - space.mean(axis=0)))  # Or each outlier would get a cell.

    def explain(self, mask: np.ndarray, merit: np.ndarray) -> Selection:
        """The selection of `mask`. Scores are ranks from 0 to 1: kept rows first, by `merit`."""
        order = np.lexsort((np.where(self.wrong, -self.surprise, merit), ~self.wrong, mask))
        scores = np.empty(len(mask))
        scores[order] = np.linspace(0, 1, len(mask))
        reasons = np.array(["redundant", self.reason], object)[self.wrong.astype(np.int8)]
        return Selection(
            mask,
            scores=scores,
            reasons=reasons,
            details=self.suggest(self.wrong),
            info={"n_wrong": round(float(self.chance.sum()))},
        )

    def suggest(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The details that hold the suggested target of these rows, as the user writes it."""
        target = self.course.data.target
        if target is None or target.task != self.course.data.task:
            return {}
        values = target.decode(self.suggested)
        values = values.astype(object if self.course.classify else float)
        values[~rows] = None if self.course.classify else np.nan
        return {"suggested": values}


def study_rows(data: Problem) -> Study:
    """Ask the teacher, and ask again without the wrong targets if there are many."""
    course = Course(data)
    study = judge_targets(course, ask_teacher(course))
    if study.wrong.mean() > RETRAIN_SHARE:
        second = ask_teacher(course, 1.0 - study.wrong)
        if not course.classify:
            return judge_targets(course, second)
        # The first teacher's doubts still tell how often labels change.
        members = [study.lesson.predictions, *second.members]
        study = judge_targets(course, Lesson(second.predictions, members, second.importance))
    return study


def judge_targets(course: Course, lesson: Lesson) -> Study:
    """Weigh each row's target against the out-of-fold predictions."""
    data, rows = course.data, np.arange(course.data.n_rows)
    if course.classify:
        weights = course.weights / course.weights.mean()
        fixed = find_chance_classes(lesson.predictions, data.y, weights, np.ones(data.n_rows))
        chances = infer_classes([lesson.predictions, *lesson.members], data.y, weights, fixed)
        own = chances[rows, data.y].astype(np.float64)
        chances[rows, data.y] = 0.0
        judged = np.bincount(data.y)[data.y] >= MIN_CLASS_TO_JUDGE
        odds = (measure_contradiction(lesson.predictions, data.y) * ~fixed).max(axis=1)
        odds *= judged & ~fixed[data.y]
        chance, suggested = np.maximum((1 - own) * judged, odds > SURE_ODDS), chances.argmax(axis=1)
        surprise = np.log(chances.sum(axis=1, dtype=np.float64) + 1e-30) - np.log(own + 1e-30)
        surprise = np.where(judged, surprise, np.median(surprise))
    else:
        residuals = course.targets - lesson.predictions
        outputs = [
            infer_wrong_targets(each, [m[:, at] for m in lesson.members], course.bins, data.rng)
            for at, each in enumerate(residuals.T)
        ]
        chance, surprise = np.max(outputs, axis=0)
        suggested, odds = lesson.predictions.reshape(data.y.shape), np.zeros(data.n_rows)
    enough = data.n_rows >= MIN_ROWS_TO_JUDGE
    if enough and course.classify:
        enough = _check_skill(measure_skill(lesson.predictions, data.y))
    return Study(course, lesson, chance * enough, surprise, suggested, odds * enough)


def _check_skill(skill: float) -> bool:
    """Whether the teacher knows enough to call a label wrong. It warns if that is in doubt."""
    if skill < CLEAR_SKILL:
        finding = (
            "no better than chance, so no label is called wrong"
            if skill < LEAST_SKILL
            else "barely better than chance, so many labels that look wrong are right"
        )
        warnings.warn(
            f"The inputs predict the labels {finding}. Check the target and the input columns.",
            stacklevel=2,
        )
    return skill >= LEAST_SKILL
