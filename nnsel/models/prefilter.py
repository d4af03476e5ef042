"""Run the selector that an estimator trains behind."""

from typing import Any

from nnsel.data.rows import Rows
from nnsel.selection import Selection
from nnsel.selectors.offers import offer
from nnsel.selectors.registry import make_selector


def run_prefilter(estimator: Any, rows: Rows, task: str, seed: int) -> Selection:
    """What `estimator.prefilter` keeps. It gets `seed` and the threads unless it has its own."""
    selector = make_selector(estimator.prefilter, task=task)
    selector.progress |= estimator.progress
    return rows.fit(offer(selector, random_state=seed, n_jobs=estimator.n_jobs)).selection_
