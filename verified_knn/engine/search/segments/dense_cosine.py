"""Dense rows under the cosine, behind a Euclidean filter on their directions."""

from functools import cached_property
from typing import Any

import numpy as np

from verified_knn.engine.error_bounds import COSINE_TOP, UNIT_FLOOR, UNIT_MARGIN, UNIT_TAG
from verified_knn.engine.exact.cosine import score_cosines, unscored_pairs
from verified_knn.engine.exact.dots import HIGH, PARTS, anchored_dots, norms_of, to_unit_length
from verified_knn.engine.exact.scores import Scores
from verified_knn.engine.exact.sort import Ranking, rank
from verified_knn.engine.filters.brute import BruteForce
from verified_knn.engine.filters.candidates import Candidates, Request
from verified_knn.engine.filters.duplicates import group_duplicates
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.filters.stored import Stored, StoredPoints
from verified_knn.engine.metrics import euclidean
from verified_knn.engine.metrics.base import Metric
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, pieces
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.segments.base import Block, Queries
from verified_knn.engine.search.segments.dense import DenseSegment, choose_search, copy_rows
from verified_knn.engine.search.segments.out_of_range import WordCosineSegment
from verified_knn.engine.table.convert import Rows, dense, fits_double
from verified_knn.engine.table.directions import scale_rows
from verified_knn.engine.table.mixed import MixedRows
from verified_knn.engine.table.refusals import QUERIES, TRAINING
from verified_knn.engine.table.sparse import SparseRows
from verified_knn.engine.table.words import fits_words, nearest_doubles


class DenseCosineSegment(DenseSegment):
    """Between rows of length 1, the squared Euclidean distance is twice the cosine distance.

    The filter gets such rows, with one more axis. A zero row lies along it, square to every
    query. In a tree any other has a tiny tag there, so that its duplicates are true multiples.
    """

    def __init__(
        self, rows: Array | MixedRows, metric: Metric, algorithm: str, leaf_size: int | None
    ) -> None:
        super().__init__(rows, metric)
        self._rows = copy_rows(rows)
        self._scaled, norms, out_of_range = _scaled(self._rows)
        table, factors = self._scaled.table, to_unit_length(norms) * (norms[:, HIGH] > 0)
        if len(self._scaled.factors):
            factors *= self._scaled.factors
        units = Stored.of(table, factors, spare_axis=True)
        self.algorithm = choose_search(algorithm, table, euclidean.METRIC, units.points)
        if self.algorithm == "kd_tree":
            require_memory(16 * self.size * units.dim, f"the directions of {self.size:,} rows")
            points, (order, heads) = units.points(slice(None)), group_duplicates(table)
            points[order, -1] += np.repeat(np.arange(len(heads) - 1) * UNIT_TAG, np.diff(heads))
            self.filter = KDTree(points, euclidean.METRIC, leaf_size)
        else:
            self.filter = BruteForce(units, euclidean.METRIC)
        self._norms = norms[self.filter.rows]
        self.margin, self.floor = UNIT_MARGIN, UNIT_FLOOR
        self._mark_out_of_range(out_of_range)

    @property
    def rows(self) -> Rows:
        return self._rows

    def place(self, queries: Rows) -> Queries:
        if isinstance(queries, SparseRows):
            queries = queries.toarray(QUERIES)
        units, coordinates, norms, out_of_range = _directions(queries)
        # A zero query has no direction for the filter, and `groups` answers it at once.
        return Queries(units, coordinates, out_of_range | (norms[:, HIGH] == 0), norms)

    def filter_scores(self, lengths: Floats, queries: Queries) -> Floats:
        return 2 * lengths

    def score(self, block: Block) -> tuple[Any, Scores]:
        dots = self.quick_sums(block) if block.sums is None else block.sums
        return score_cosines(*self._pairs(block), dots)

    def quick_sums(self, block: Block) -> Floats | None:
        return anchored_dots(*self._pairs(block))

    def order(self, block: Block, wanted: int) -> Ranking:
        if block.candidates.starts[-1] > (wanted + 1) * len(block.ids):
            return self.rank(block, wanted)  # ties are common
        pairs = unscored_pairs(*self._pairs(block))
        return rank(self.metric, pairs, block.candidates, self._rough_scores(block), wanted)

    def groups(self, query: Queries, request: Request) -> list[Ints]:
        return super().groups(query, request) if query.coordinates.any() else [np.arange(self.size)]

    @cached_property
    def _in_words(self) -> WordCosineSegment:
        return WordCosineSegment(self)

    def _pairs(self, block: Block) -> tuple[StoredPoints, Floats, Floats, Floats, Candidates]:
        assert block.queries.norms is not None
        queries, norms = block.queries.coordinates[block.ids], block.queries.norms[block.ids]
        points = StoredPoints.of(self._scaled, self.filter.rows)
        return points, self._norms, queries, norms, block.candidates


def _scale(rows: Array | MixedRows) -> tuple[Floats, Floats, Bools]:
    """The rows as scaled; their norms; those out of range."""
    (n, dim), rounded = rows.shape, np.zeros(len(rows), bool)
    if fits_words(rows) and not (isinstance(rows, np.ndarray) and fits_double(rows)):
        rows, rounded = nearest_doubles(rows)
    starts = np.arange(0, (n + 1) * dim, dim, dtype=np.int64)
    flat, out_of_range = scale_rows(dense(rows, TRAINING).reshape(-1), starts)
    return flat.reshape(n, dim), norms_of(flat, starts), out_of_range | rounded


def _scaled(table: Array | MixedRows) -> tuple[Stored, Floats, Bools]:
    """`_scale`. Singles and bytes stay as they are, beside each row's power of two."""
    if isinstance(table, np.ndarray) and table.dtype in (np.float32, np.uint8):
        n = len(table)
        factors, norms, out_of_range = np.empty(n), np.empty((n, PARTS)), np.empty(n, bool)
        for part in pieces(table):
            _, norms[part], out_of_range[part] = _scale(table[part])
            largest = np.abs(table[part]).max(axis=1).astype(np.float64)
            factors[part] = np.ldexp(1.0, COSINE_TOP - np.frexp(largest)[1])
        if not out_of_range.any():
            return Stored.of(table, factors), norms, out_of_range
    coordinates, norms, out_of_range = _scale(table)
    return Stored.of(coordinates), norms, out_of_range


def _directions(table: Array | MixedRows) -> tuple[Floats, Floats, Floats, Bools]:
    """The rows at length 1, with a spare axis; and then what `_scale` gives."""
    n, dim = table.shape
    require_memory(8 * n * (3 * dim + 6), f"the directions of {n:,} rows")
    (coordinates, norms, out_of_range), units = _scale(table), np.zeros((n, dim + 1))
    np.multiply(coordinates, to_unit_length(norms)[:, None], out=units[:, :-1])
    return units, coordinates, norms, out_of_range
