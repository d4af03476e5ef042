"""Each row's nearest rows, and what they tell: how near a copy is, and how far an outlier."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from nnsel.neighbors.distance import Graph
from nnsel.selectors.embeddings.vectors import find_readable, is_embedding, read_vectors, take_cells
from nnsel.selectors.embeddings.words import pair_extended, part_after_preamble
from nnsel.selectors.problem import Problem

N_NEIGHBORS = 20
MAX_AXES, MAX_FITTED_ROWS = 512, 6000
SEARCHED_AXES, MAX_PLAIN_ROWS = 128, 3000  # Larger sets are searched on their first axes.
# Distances between copies are in units of a row's reach: the distance to its last neighbor.
MAX_COPY_SHARE = 0.5
COPY_POWER = 4
LEAST_TABLE_COLUMNS = 16  # In a narrower table, different rows come as close as any copy.
LEAST_RADIUS, MAX_RADIUS = 0.01, 0.5  # Between unit vectors: cosines of 0.99995 and 0.875.
LEAST_ROWS_FOR_OUTLIERS = 50
FENCE, TABLE_FENCE = 1.5, 3.0  # In quartile ranges. A table's columns have long tails.
LEAST_FENCE, LEAST_RANDOM_FENCE = 1.15, 1.25  # Times the median.


class Surroundings:
    """One search, made on first use, for the teacher and for every check.

    An embedding is compared by direction, as the encoder gave it unless `encoded` is set. Any other
    table is compared as it is encoded.
    """

    def __init__(self, data: Problem, encoded: bool = False) -> None:
        self.data, self._encoded = data, encoded

    @cached_property
    def embedded(self) -> bool:
        return is_embedding(self.data)

    @property
    def _bare(self) -> bool:
        """Whether `data.X` has scaled an embedding column by column, which bends its distances."""
        return self.embedded and not self.data.content and not self._encoded

    @cached_property
    def points(self) -> np.ndarray:
        data = self.data
        if self._bare:
            return _normalize(np.nan_to_num(np.asarray(take_cells(data, data.rows), np.float32)))
        return _normalize(data.X.astype(np.float32)) if self.embedded else data.X

    def read(self, others: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Of further rows or their file, the positions of the readable ones, and their points."""
        data = self.data
        if self._bare:
            points = read_vectors(others, take_cells(data, data.rows[:1]), name)
        else:
            points = data.encode_like(others)
        read = find_readable(points, name)
        return read, _normalize(points[read].astype(np.float32)) if self.embedded else points[read]

    @cached_property
    def axes(self) -> np.ndarray:
        """The points, centered, on their principal axes: the widest first."""
        centered = self.points - self.points.mean(axis=0)
        sample = centered[:: 1 + len(centered) // MAX_FITTED_ROWS]
        if len(sample) < sample.shape[1]:
            directions = np.linalg.svd(sample, full_matrices=False).Vh.T
        else:
            directions = np.linalg.eigh(sample.T @ sample).eigenvectors[:, ::-1]
        return centered @ np.ascontiguousarray(directions[:, :MAX_AXES])

    @cached_property
    def directions(self) -> np.ndarray:
        """`axes` at length 1, as probes read them."""
        return _normalize(self.axes)

    @cached_property
    def graph(self) -> Graph:
        """The neighbors, by their distances in all columns."""
        (n_rows, n_columns), points = self.points.shape, self.points
        width = min(N_NEIGHBORS, n_rows - 1)
        if not width:
            return Graph(np.full((1, 1), np.inf), np.zeros((1, 1), np.int64))
        if not self.embedded or n_rows <= MAX_PLAIN_ROWS or n_columns <= SEARCHED_AXES:
            return self.data.search(points, width)
        found = self.data.search(np.ascontiguousarray(self.axes[:, :SEARCHED_AXES]), width).indices
        distances = np.empty(found.shape)
        for start in range(0, n_rows, 32):
            rows = slice(start, start + 32)
            offsets = points[found[rows]] - points[rows, None]
            distances[rows] = np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets))
        order = np.argsort(distances, axis=1, kind="stable")
        return Graph(*(np.take_along_axis(each, order, 1) for each in (distances, found)))

    @cached_property
    def radii(self) -> np.ndarray:
        """For each row, the distance within which another is its copy.

        Where the data has many dimensions, the nearest different row is almost as far as the last
        neighbor, and half of that is already telling. Where it has few, as a classifier's last
        layer does, different rows come much closer, and so must a copy.
        """
        distances = self.graph.distances
        least = LEAST_RADIUS if self.embedded else 1e-9
        reach = distances[:, -1]
        spread = np.isfinite(reach) & (reach > least)
        narrow = not self.embedded and self.points.shape[1] < LEAST_TABLE_COLUMNS
        if narrow or not spread.any() or distances.shape[1] < 3:
            return np.full(len(reach), least)
        shares = distances[spread] / reach[spread, None]
        nearest_other = np.where(shares > 0.4, shares, 1.0).min(axis=1)
        share = min(MAX_COPY_SHARE, np.median(nearest_other) ** COPY_POWER)
        # A row with more copies than neighbors has no reach of its own.
        return np.clip(share * np.maximum(reach, np.median(reach[spread]) / 2), least, MAX_RADIUS)

    @cached_property
    def originals(self) -> np.ndarray:
        """For each row, the first of the rows that are linked to it as copies."""
        graph, n_rows = self.graph, self.data.n_rows
        close = graph.distances <= np.minimum(self.radii[:, None], self.radii[graph.indices])
        pairs = np.array([np.nonzero(close)[0], graph.indices[close]])
        if (texts := self.data.texts) is not None:
            pairs = pairs[:, ~part_after_preamble(*texts[pairs])]
            pairs = np.hstack([pairs, pair_extended(texts, texts)])
        links = sparse.csr_array((np.ones(pairs.shape[1], bool), pairs), shape=(n_rows, n_rows))
        families = connected_components(links, directed=False)[1]
        return np.unique(families, return_index=True)[1][families]

    @cached_property
    def remote(self) -> np.ndarray:
        """The rows whose reach lies beyond Tukey's fence on a log scale, or beyond a random row.

        The last neighbor counts, so that a few outliers of one kind do not hide each other.
        """
        data, none = self.data, np.zeros(self.data.n_rows, bool)
        if data.n_rows < LEAST_ROWS_FOR_OUTLIERS:
            return none
        sizes = np.bincount(data.y)[data.y] if data.n_classes else np.full(data.n_rows, data.n_rows)
        # A small class has few neighbors of its own.
        places = np.clip(sizes // 2, 1, min(N_NEIGHBORS, data.n_rows // 10)) - 1
        gaps = self.graph.distances[np.arange(data.n_rows), places]
        usual = gaps[gaps > self.radii]
        if len(usual) < len(gaps) / 2:  # Most rows have many copies, and say nothing of distances.
            return none
        low, middle, high = np.quantile(usual, [0.25, 0.5, 0.75])
        fence = high * (high / low) ** (FENCE if self.embedded else TABLE_FENCE)
        if self.embedded:
            pairs = self.points[np.random.default_rng(0).integers(data.n_rows, size=(2, 2000))]
            apart = np.median(np.linalg.norm(pairs[0] - pairs[1], axis=1))
            fence = min(fence, max(apart, LEAST_RANDOM_FENCE * middle))
        return (gaps > max(fence, LEAST_FENCE * middle)) & (sizes > 1)


def _normalize(rows: np.ndarray) -> np.ndarray:
    """Rows at length 1. Rows of zeros stay so."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-30))
