"""Select from a Parquet folder that does not fit in memory, one partition at a time."""

import math
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from nnsel._checks import check_count, check_memory, suggest
from nnsel._cluster import find_task_memory, map_work, on_cluster
from nnsel._progress import progress_bar
from nnsel._threads import count_jobs
from nnsel.data.columns import describe_column
from nnsel.data.rows import Rows
from nnsel.data.splits import draw_seed, make_rng, rank_within
from nnsel.data.tables.parquet_folder import ParquetFolder
from nnsel.data.target import Target
from nnsel.selection import Selection
from nnsel.selectors.base import Selector
from nnsel.selectors.chain import Chain
from nnsel.selectors.partitioning import Part, select_part, share_out, unite
from nnsel.selectors.problem import Problem
from nnsel.selectors.quota import check_quota, count_keep, count_least, meet_quota
from nnsel.selectors.registry import make_selector, name_of

MAX_PARTITION_ROWS = 250_000
MAX_PARTITION_BYTES = 200_000_000
LEAST_TOGETHER = 50  # With fewer rows of a class at hand, a method would take them all for noise.
WORKING_COPIES = 4  # Arrow's, pandas's, the encoded rows, and one for the method.
RESULT_BYTES = 200  # For each row of the folder: its target, its result and their copies.


def select_folder(
    path: str | os.PathLike[str],
    target: str | Sequence[str] | None = None,
    method: str | Selector = "auto",
    *,
    out: str | os.PathLike[str] | None = None,
    ignore: str | Sequence[str] = (),
    weight: str | None = None,
    partition_size: int | None = None,
    **settings: Any,
) -> Selection:
    """Choose the rows of a Parquet folder or file without loading it whole.

    Each partition has the class shares of the whole, and is read where it is selected: on a thread,
    or on a worker of `use_cluster`. `details["part"]` gives each row's partition.

    Args:
        target, ignore, weight: Names of columns. All others are the inputs.
        out: A Parquet file to write the kept rows to.
        partition_size: The rows in a partition: 250,000 by default, and fewer if they are wide.
        settings: Go to the method. `keep` and `min_per_class` hold for the whole folder.
    """
    selector = make_selector(method, **settings)
    rows = FolderRows.open(ParquetFolder(path), target, ignore, weight, partition_size)
    if out is not None:
        rows.folder.check_output(out)
        if Path(out).suffix.lower() not in (".parquet", ".pq") or Path(out).is_dir():
            raise ValueError(f"out={str(out)!r} is no Parquet file. Name one, as in kept.parquet.")
    selection = fit_folder(selector, rows).selection_
    if out is not None:
        rows.folder.write(out, selection.indices)
    return selection


def size_partitions(folder: ParquetFolder, given: int | None) -> int:
    """The rows in a partition. They depend on the data alone, so every machine keeps the same."""
    if given is not None:
        return check_count("partition_size", given, 10)
    return int(np.clip(MAX_PARTITION_BYTES // folder.row_bytes, 10, MAX_PARTITION_ROWS))


@dataclass(frozen=True, eq=False)
class FolderRows:
    """A folder, and its columns by role. Only the targets and the weights are loaded whole."""

    folder: ParquetFolder
    inputs: list[str]
    targets: list[str]
    weight: str | None
    partition_size: int

    @classmethod
    def open(
        cls, folder: ParquetFolder, target: Any, ignore: Any, weight: str | None, size: int | None
    ) -> "FolderRows":
        """Check the names, and leave out row counters: with gaps they would pass for inputs."""
        targets, others = _as_names(target), _as_names(ignore) + _as_names(weight)
        known = folder.frame.columns
        for name in (*targets, *others):
            if name not in known:
                raise ValueError(f"{folder.path} has no column {name!r}.{suggest(name, known)}")
            if name in targets and name in others:
                raise ValueError(f"The target {name!r} has another role too. Use it once.")
        remedy = "Select from a part of the folder at a time."
        check_memory(folder.n_rows * RESULT_BYTES, f"A result for {folder.n_rows:,} rows", remedy)
        inputs = [name for name in known if name not in (*targets, *others)]
        if not inputs:
            raise ValueError(f"{folder.path} has no column left to learn from. Ignore fewer.")
        for name in [name for name in inputs if _is_counter(folder, name)][: len(inputs) - 1]:
            inputs.remove(name)
            text = f"Column {name!r} looks like an id, so it is not learned from."
            warnings.warn(text, stacklevel=3)
        return cls(folder, inputs, targets, weight, size_partitions(folder, size))

    @cached_property
    def y(self) -> Any:
        """The targets of all rows: a Series, a DataFrame of several outputs, or None."""
        return self.folder.read(self.targets).squeeze(axis=1) if self.targets else None

    def make_problem(self, selector: Selector) -> tuple[Problem, np.ndarray]:
        """The whole folder's problem, with a blank for its inputs, and why a row is unusable."""
        blank = np.broadcast_to(1.0, (self.folder.n_rows, 1))
        weights = None if self.weight is None else self.folder.read([self.weight])[self.weight]
        rows = Rows.check(blank, self.y, sample_weight=weights)
        whole = selector._prepare(rows)
        if whole.n_keep is None and (keep := _list_steps(selector)[-1].keep) is not None:
            whole = replace(whole, n_keep=count_keep(keep, whole.n_input_rows))
        selector._check_problem(whole)
        check_quota(whole)
        return replace(whole, rng=make_rng(selector.random_state)), rows.reasons


class _Job(NamedTuple):
    """A partition: positions in the folder and their encoded targets. Rows not `own` only vote."""

    rows: np.ndarray
    y: np.ndarray
    sample_weight: np.ndarray | None
    own: np.ndarray
    n_keep: int | None
    seed: int


def fit_folder(selector: Selector, rows: FolderRows) -> Selector:
    """Fit `selector` to the folder, as `fit` does to a table."""
    n_at_once = _count_at_once(rows, selector.n_jobs)
    whole, reasons = rows.make_problem(selector)
    parts = deal_rows(whole, rows.partition_size)
    if len(parts) > 1:
        _warn_of_copies(selector)
    quotas = share_out(whole, parts)
    jobs = [_make_job(whole, part, quota) for part, quota in zip(parts, quotas, strict=True)]
    inner = make_selector(selector, task=whole.task or "auto", keep=None, progress=False)
    work = partial(_select_partition, inner, rows.folder, rows.inputs, whole.target)
    with progress_bar("Selecting in partitions", len(jobs), selector.progress) as advance:
        results = map_work(work, jobs, n_at_once, lambda *_: advance(1))
    whole.searches.extend(note for _, searches in results for note in searches)
    # Partitions keep too many only where their classes need more than their share of `keep`.
    selection = meet_quota(unite([selection for selection, _ in results], parts), whole)
    selector._record(selection, whole, reasons)
    return selector


def deal_rows(whole: Problem, size: int) -> list[np.ndarray]:
    """The ascending rows of each partition. The nth gets the nth stretch of each class's rows.

    So a folder sorted by its target gives mixed partitions too, and each reads few row groups.
    """
    n_parts, strata = math.ceil(whole.n_rows / size), whole.strata
    counts = np.bincount(strata)
    together = np.clip(size // (4 * len(counts)), 1, LEAST_TOGETHER)
    n_stretches = np.clip(counts // together, 1, n_parts)[strata]
    homes = rank_within(strata) * n_stretches // counts[strata] * n_parts // n_stretches
    rare = n_stretches < n_parts
    homes[rare] = (homes[rare] + strata[rare]) % n_parts  # Or all would meet in the first.
    ends = np.cumsum(np.bincount(homes))[:-1]
    return [part for part in np.split(np.argsort(homes, kind="stable"), ends) if len(part)]


def _make_job(whole: Problem, part: np.ndarray, quota: int | None) -> _Job:
    rows, data = part, whole.take(part)
    if whole.task is not None and not np.ptp(data.y, axis=0).any():  # Borrow something to learn.
        differs = (whole.y != data.y[0]).reshape(whole.n_rows, -1).any(axis=1)
        rows = np.union1d(part, np.flatnonzero(differs)[:LEAST_TOGETHER])
    if quota is not None:
        quota = max(quota, int(count_least(data).sum())) + len(rows) - len(part)
    data, own = whole.take(rows), np.isin(rows, part)
    return _Job(data.rows, data.y, data.sample_weight, own, quota, draw_seed(whole.rng))


def _select_partition(
    selector: Selector, folder: ParquetFolder, inputs: list[str], target: Target | None, job: _Job
) -> tuple[Selection, list[dict[str, Any]]]:
    selector, X = make_selector(selector, random_state=job.seed), folder.read(inputs, job.rows)
    try:
        y = None if target is None else job.y
        data = selector._prepare(
            Rows.check(X, y, sample_weight=job.sample_weight, always_keep=~job.own)
        )
        n_classes = 0 if target is None else target.n_classes
        data = replace(data, y=job.y, target=target, n_classes=n_classes, n_keep=job.n_keep)
        selection = select_part(Part(selector, data, job.own))
    except ValueError as error:
        row = r"(?<=\b[Rr]ow )\d+\b(?! of against)"
        raise ValueError(re.sub(row, lambda at: str(job.rows[int(at[0])]), str(error))) from error
    details = dict(selection.details)
    for name in details.keys() & {"duplicate_of", "conflicts_with"}:
        details[name] = details[name].copy()
        here = (details[name] >= 0) & (selection.reasons != "in the test set")
        details[name][here] = job.rows[details[name][here]]
    return replace(selection, details=details), data.searches


def _count_at_once(rows: FolderRows, n_jobs: int | None) -> int:
    """How many partitions this machine may hold at a time. Refuses one that fits nowhere."""
    n_rows = min(rows.partition_size, rows.folder.n_rows)
    need = WORKING_COPIES * n_rows * rows.folder.row_bytes
    have = (find_task_memory() or math.inf) if on_cluster() else psutil.virtual_memory().total
    if need > have:
        holder = "the smallest worker has, for each thread," if on_cluster() else "this machine has"
        raise ValueError(
            f"A partition of {n_rows:,} rows needs about {need / 1e9:,.2f} GB of memory, and "
            f"{holder} {have / 1e9:,.2f} GB. Lower partition_size (--partition-size)."
        )
    return int(np.clip(have / (2 * need), 1, count_jobs(n_jobs)))


def _warn_of_copies(selector: Selector) -> None:
    for step in _list_steps(selector):
        if name_of(step).endswith("duplicates") and getattr(step, "against", None) is None:
            warnings.warn(
                f"{name_of(step)} compares rows within each partition, so copies in different "
                "partitions stay. A larger partition_size (--partition-size) finds more.",
                stacklevel=4,
            )


def _list_steps(selector: Selector) -> list[Selector]:
    return selector.make_steps() if isinstance(selector, Chain) else [selector]


def _is_counter(folder: ParquetFolder, name: str) -> bool:
    head = folder.frame[name]
    seems = head.dtype.kind in "iu" and describe_column(head) == "id"
    return seems and describe_column(folder.read([name])[name]) == "id"


def _as_names(given: Any) -> list[str]:
    if isinstance(given, str):
        return [given]
    if not isinstance(given, list | tuple | None):
        raise ValueError(
            f"A folder's columns go by name, not as {type(given).__name__}. Pass names."
        )
    return list(given or ())
