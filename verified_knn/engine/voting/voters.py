"""Each query's neighbours and their weights: in doubles for speed, and exact for close calls."""

import math
import sys
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from verified_knn.engine.exact.surds import Surd, approximate, reciprocal
from verified_knn.engine.runtime.arrays import Array, Bools, Floats, Ints, SmallInts
from verified_knn.engine.runtime.jit import kernel
from verified_knn.engine.runtime.memory import require_memory
from verified_knn.engine.search.knn import Nearest
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.table.convert import exact
from verified_knn.engine.voting.function_weights import call_for_weights
from verified_knn.engine.voting.source import NeighborSource

# False for one vote each, True for 1 / distance, or a function of the reported distances.
Weighting: TypeAlias = bool | Callable[[Floats], Any]
Value = TypeVar("Value")

_NORMAL = sys.float_info.min
_SHRINK = 2.0**-64  # no array holds enough doubles for their sum, times this, to overflow


class Voters:
    """The neighbours of m queries, end to end. Those of query i begin at `starts[i]`.

    Attributes:
        weights: Each voter's weight over the greatest for its query, to within 2**-49. Rows of
            infinite weight, such as those at distance 0, vote alone. None is 1 each.
        rounded: (m,) With `weights`, false where each of them is exactly 0 or 1.
        levels: For weights by distance, `Nearest.levels` if the search gave them.
    """

    def __init__(
        self,
        source: NeighborSource,
        queries: Any,
        found: Nearest | RadiusGraph,
        weighting: Weighting,
    ) -> None:
        self._source, self._queries = source, queries
        self.rows, self._distances = found.rows.ravel(), found.distances.ravel()
        if isinstance(found, Nearest):
            self.starts = np.arange(0, len(self.rows) + 1, found.rows.shape[1])
        else:
            self.starts = found.starts
        self.weights: Floats | None = None
        self.rounded: Bools
        self.levels: SmallInts | None = None
        self._given: Array | None = None
        if not weighting:
            return
        require_memory(25 * len(self.rows), "weighing the neighbours")
        if callable(weighting):
            self._given = call_for_weights(weighting, found.distances, self.starts)
            self.weights, self.rounded = self._given_weights(self._given), np.ones(len(self), bool)
        else:
            self.weights, self.rounded = self._distance_weights()
            if isinstance(found, Nearest) and len(found.ties.inside):
                self.rounded &= found.ties.inside > 0  # elsewhere all K are at one distance
                self.levels = found.levels

    def __len__(self) -> int:
        return len(self.starts) - 1

    def span(self, i: int) -> slice:
        return slice(self.starts[i], self.starts[i + 1])

    def owners(self) -> Ints:
        """Each voter's query."""
        return np.repeat(np.arange(len(self)), self.starts[1:] - self.starts[:-1])

    def means(self, targets: Array) -> Floats:
        """Each query's weighted mean of its voters' targets, in doubles, or NaN if it has none.

        `targets` holds finite floats, (n,) or (n, outputs), and the result is (m,) or (m, outputs).
        A mean lies between the least and the greatest of the targets that have any weight.
        """
        table = targets.reshape(len(self._source), math.prod(targets.shape[1:]))
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        means = np.empty((len(self), table.shape[1]))
        _average(self.starts, self.rows, weights, table, means)
        return means.reshape(len(self), *targets.shape[1:])

    def exact_weights(self, i: int) -> tuple[list[Surd], list[int]]:
        """Query i's distinct weights, up to a common factor, and which of them each voter has."""
        span = self.span(i)
        if self.weights is None:
            return [Surd(1)], [0] * (span.stop - span.start)
        if not self.rounded[i]:
            return [Surd(0), Surd(1)], self.weights[span].astype(int).tolist()
        if self._given is not None:
            weights, places = _distinct(self._given[span].tolist())
            return [Surd(exact(weight)) for weight in weights], places
        distances, places = _distinct(self._exact_distances(i))
        return list(map(reciprocal, distances)), places

    def depends_on_order(self) -> Bools:
        """The queries for which a function gave two weights to one distance, as by rank."""
        depends = np.zeros(len(self), bool)
        if self._given is not None:
            owners, distances, given = self.owners(), self._distances, self._given
            level = (owners[1:] == owners[:-1]) & (distances[1:] == distances[:-1])
            depends[owners[1:][level & (given[1:] != given[:-1])]] = True
        return depends

    def _exact_distances(self, i: int) -> list[Surd]:
        return self._source.exact_distances(self._queries, i, self.rows[self.span(i)])

    def _distance_weights(self) -> tuple[Floats, Bools]:
        weights = np.empty(len(self.rows))
        rounded, lost = np.empty(len(self), bool), np.empty(len(self), bool)
        _divide_nearest(self.starts, self._distances, weights, rounded, lost)
        for i in lost.nonzero()[0].tolist():
            distances = list(map(approximate, self._exact_distances(i)))
            weights[self.span(i)] = [float(distances[0] / distance) for distance in distances]
        return weights, rounded

    def _given_weights(self, given: Array) -> Floats:
        starts = np.array([a for a, b in pairwise(self.starts.tolist()) if a < b], np.int64)
        greatest = np.maximum.reduceat(given, starts).repeat(np.diff(starts, append=len(given)))
        if given.dtype == object:
            return np.array(list(map(Fraction, given, greatest)), np.float64)
        with np.errstate(under="ignore"):
            return np.asarray(given / greatest)


def _distinct(values: list[Value]) -> tuple[list[Value], list[int]]:
    seen: dict[Value, int] = {}
    places = [seen.setdefault(value, len(seen)) for value in values]
    return list(seen), places


@kernel
def _divide_nearest(
    starts: Ints, distances: Floats, weights: Floats, rounded: Bools, lost: Bools
) -> None:
    """Distances that overflowed or went subnormal have `lost` their ratios."""
    for query in range(len(starts) - 1):
        start, stop = starts[query], starts[query + 1]
        for i in range(start, stop):
            weights[i] = distances[start] / distances[i] if distances[i] > 0 else 1.0
        rounded[query] = start < stop and distances[start] > 0
        lost[query] = rounded[query] and (
            distances[start] < _NORMAL or distances[stop - 1] == np.inf
        )


@kernel
def _average(starts: Ints, rows: Ints, weights: Floats, targets: Array, means: Floats) -> None:
    """Fill `means` (m, outputs) from `targets` (n, outputs). No weight is above 1."""
    for query in range(len(starts) - 1):
        for output in range(targets.shape[1]):
            total = shrunk_total = weight = 0.0
            least, greatest = np.inf, -np.inf
            for i in range(starts[query], starts[query + 1]):
                if weights[i] > 0:
                    target = np.float64(targets[rows[i], output])
                    total += weights[i] * target
                    shrunk_total += weights[i] * target * _SHRINK
                    weight += weights[i]
                    least, greatest = min(least, target), max(greatest, target)
            mean = total / weight if abs(total) < np.inf else shrunk_total / weight / _SHRINK
            # Rounding may have carried it past them, as with three targets of 0.1.
            means[query, output] = min(max(mean, least), greatest) if weight else np.nan
