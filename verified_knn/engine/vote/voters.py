"""Each query's neighbours and their weights: in doubles for speed, and exact for close calls."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from verified_knn._runtime.arguments import brief, is_nonnegative
from verified_knn._runtime.arrays import Array, Bools, Floats, Ints, SmallInts
from verified_knn._runtime.jit import loop
from verified_knn._runtime.memory import require_memory
from verified_knn.engine.exact.surds import Surd, approximate, reciprocal
from verified_knn.engine.float_mode import require_exact_mode
from verified_knn.engine.search.nearest import Nearest
from verified_knn.engine.search.radius import RadiusGraph
from verified_knn.engine.table.convert import require_unmasked
from verified_knn.engine.table.rows import exact, fits_double

# False for one vote each, True for 1 / distance, or a function of the reported distances.
Weighting: TypeAlias = bool | Callable[[Floats], Any]
# From some queries, and a list of rows for each, to their distances up to a common factor.
ExactDistances: TypeAlias = Callable[[Sequence[int], Sequence[Ints]], Iterator[list[Surd]]]
Value = TypeVar("Value")

_NORMAL = sys.float_info.min
_SHRINK = 2.0**-64  # no array holds enough doubles for their sum, times this, to overflow
_TARGETS_AT_A_TIME = 2**20
_NAME = "what the function for `weights` returned"


class Voters:
    """The neighbours of m queries, end to end. Those of query i begin at `starts[i]`.

    Attributes:
        weights: Each voter's weight over the greatest for its query, to within 2**-49. Rows of
            infinite weight, such as those at distance 0, vote alone. None is 1 each.
        rounded: (m,) With `weights`, false where each of them is exactly 0 or 1.
        levels: For weights by distance, `Nearest.levels` if the search gave them.
    """

    def __init__(
        self, found: Nearest | RadiusGraph, weighting: Weighting, exact_distances: ExactDistances
    ) -> None:
        self._exact_distances = exact_distances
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
            self._given = _call_for_weights(weighting, found.distances, self.starts)
            self.weights, self.rounded = self._given_weights(self._given), np.ones(len(self), bool)
        else:
            self.weights, self.rounded = self._distance_weights()
            if isinstance(found, Nearest) and found.levels is not None:
                self.rounded &= found.levels[:, -1] > 0  # elsewhere all K are at one distance
                self.levels = found.levels

    def __len__(self) -> int:
        return len(self.starts) - 1

    def span(self, i: int) -> slice:
        return slice(self.starts[i], self.starts[i + 1])

    def owners(self) -> Ints:
        """Return each voter's query."""
        return np.repeat(np.arange(len(self)), self.starts[1:] - self.starts[:-1])

    def means(self, targets: Array) -> Floats:
        """Return each query's weighted mean of its voters' targets, or NaN if it has none.

        `targets` holds finite floats, (n,) or (n, outputs), and the result is (m,) or (m, outputs).
        A mean lies between the least and the greatest of the targets that have any weight.
        """
        table = targets.reshape(len(targets), math.prod(targets.shape[1:]))
        weights = np.ones(len(self.rows)) if self.weights is None else self.weights
        means = np.empty((len(self), table.shape[1]))
        step = _TARGETS_AT_A_TIME // (len(weights) + 1) + 1
        for start in range(0, table.shape[1], step):
            outputs = slice(start, start + step)
            theirs = np.ascontiguousarray(table[self.rows, outputs], np.float64)
            some = np.empty((len(self), theirs.shape[1]))
            _average(self.starts, weights, theirs, some)
            means[:, outputs] = some
        return means.reshape(len(self), *targets.shape[1:])

    def exact_weights(self, chosen: list[int]) -> Iterator[tuple[list[Surd], list[int]]]:
        """Yield each chosen query's distinct weights, and which of them each of its voters has.

        A query's weights are exact up to a common factor.
        """
        by_distance = self.weights is not None and self._given is None
        distances = self._distances_of([i for i in chosen if by_distance and self.rounded[i]])
        for i in chosen:
            span = self.span(i)
            if self.weights is None:
                yield [Surd(1)], [0] * (span.stop - span.start)
            elif not self.rounded[i]:
                yield [Surd(0), Surd(1)], self.weights[span].astype(int).tolist()
            elif self._given is not None:
                weights, places = _distinct(self._given[span].tolist())
                yield [Surd(exact(weight)) for weight in weights], places
            else:
                lengths, places = _distinct(next(distances))
                yield list(map(reciprocal, lengths)), places

    def depends_on_order(self) -> Bools:
        """Flag the queries for which a function gave two weights to one distance, as by rank."""
        depends = np.zeros(len(self), bool)
        if self._given is not None:
            owners, distances, given = self.owners(), self._distances, self._given
            level = (owners[1:] == owners[:-1]) & (distances[1:] == distances[:-1])
            depends[owners[1:][level & (given[1:] != given[:-1])]] = True
        return depends

    def _distances_of(self, chosen: list[int]) -> Iterator[list[Surd]]:
        return self._exact_distances(chosen, [self.rows[self.span(i)] for i in chosen])

    def _distance_weights(self) -> tuple[Floats, Bools]:
        weights = np.empty(len(self.rows))
        rounded, lost = np.empty(len(self), bool), np.empty(len(self), bool)
        _divide_nearest(self.starts, self._distances, weights, rounded, lost)
        if chosen := lost.nonzero()[0].tolist():
            for i, exactly in zip(chosen, self._distances_of(chosen), strict=True):
                distances = list(map(approximate, exactly))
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


@loop
def _divide_nearest(
    starts: Ints, distances: Floats, weights: Floats, rounded: Bools, lost: Bools
) -> None:
    """Weigh each voter by its query's least distance over its own.

    A query is `lost` if a distance overflowed or is subnormal, so that the ratios are inaccurate.
    """
    for query in range(len(starts) - 1):
        start, stop = starts[query], starts[query + 1]
        for i in range(start, stop):
            weights[i] = distances[start] / distances[i] if distances[i] > 0 else 1.0
        rounded[query] = start < stop and distances[start] > 0
        lost[query] = rounded[query] and (
            distances[start] < _NORMAL or distances[stop - 1] == np.inf
        )


@loop
def _average(starts: Ints, weights: Floats, targets: Floats, means: Floats) -> None:
    """Fill `means` (m, outputs) from `targets` (voters, outputs). No weight is above 1."""
    for query in range(len(starts) - 1):
        for output in range(targets.shape[1]):
            total = shrunk_total = weight = 0.0
            least, greatest = np.inf, -np.inf
            for i in range(starts[query], starts[query + 1]):
                if weights[i] > 0:
                    target = targets[i, output]
                    total += weights[i] * target
                    shrunk_total += weights[i] * target * _SHRINK
                    weight += weights[i]
                    least, greatest = min(least, target), max(greatest, target)
            if weight == 0:
                means[query, output] = np.nan
                continue
            mean = total / weight if abs(total) < np.inf else shrunk_total / weight / _SHRINK
            # Rounding may have carried it past them, as with three targets of 0.1.
            means[query, output] = min(max(mean, least), greatest)


def _call_for_weights(function: Callable[[Floats], Any], distances: Floats, starts: Ints) -> Array:
    """Return the function's weights end to end: doubles if that is exact, or else Python numbers.

    The function gets the distances as (m, K). If they are end to end, it gets each query's as
    (1, k). A query's infinite weights become 1, and then its others 0.
    """
    if distances.ndim == 2:
        tables = [distances] if len(distances) else []
    else:
        tables = [distances[None, a:b] for a, b in pairwise(starts.tolist()) if a < b]
    parts = [_call(function, table) for table in tables]
    if len({part.dtype for part in parts}) > 1:  # numpy would join integers and floats by rounding
        parts = [part.astype(object) for part in parts]
    given = np.concatenate(parts) if parts else np.empty(0)
    require_exact_mode(given, _NAME)

    sizes = np.diff(starts)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    _require_weights(given, owners, starts)
    infinite = given == math.inf
    alone = np.isin(owners, owners[infinite])
    given[alone] = infinite[alone]
    weightless = (sizes > 0) & (np.bincount(owners[given > 0], minlength=len(sizes)) == 0)
    if weightless.any():
        raise ValueError(
            f"The function for `weights` gave 0 to every neighbour of query {weightless.argmax()}, "
            "which leaves nothing to decide by. Give at least one of them some weight."
        )
    if given.dtype != object and fits_double(given):
        return given.astype(np.float64)
    return np.array(list(map(exact, given)), object)


def _call(function: Callable[[Floats], Any], distances: Floats) -> Array:
    returned = function(distances.copy())
    require_unmasked(returned, _NAME)
    # A list is read cell by cell, since numpy rounds large integers that stand beside floats.
    weights = np.asarray(returned, object if isinstance(returned, list | tuple) else None)
    if weights.dtype == object and weights.ndim == 1:  # an array for each query
        weights = np.array(weights.tolist(), object)
    if weights.shape != distances.shape:
        raise ValueError(
            f"The function for `weights` must return one weight for each distance, in shape "
            f"{distances.shape}, but returned shape {weights.shape}."
        )
    return weights.ravel()


def _require_weights(given: Array, owners: Ints, starts: Ints) -> None:
    is_plain = given.dtype.kind in "biuf"
    valid = given >= 0 if is_plain else np.array(list(map(is_nonnegative, given)), bool)
    if not valid.all():
        place = int(valid.argmin())
        raise ValueError(
            f"The function for `weights` returned {brief(given.item(place))} for neighbour "
            f"{place - starts[owners[place]]} of query {owners[place]}. A weight must be a "
            "number, 0 or more."
        )
