"""Inputs in Coq's own terms. They meet the hypotheses by construction.

Small numbers make ties and duplicates common. Arrays of floats come from the conformance kit.
"""

from itertools import combinations

from attrs import frozen
from hypothesis import strategies as st

from verified_knn import spec
from verified_knn.reference import chebyshev_dist, hamming_dist, manhattan_dist, sq_euclidean_dist

DISTANCES = {
    "euclidean": sq_euclidean_dist,
    "manhattan": manhattan_dist,
    "chebyshev": chebyshev_dist,
    "hamming": hamming_dist,
}

nats = st.integers(0, 6)
labels = st.integers(0, 3)
dimensions = st.integers(1, 3)


def points(k, coordinates=nats):
    return st.tuples(*[coordinates] * k)


@frozen
class Problem:
    """Labelled rows of `k` dimensions, a query, and 0 < K <= len(rows)."""

    metric: str
    K: int
    k: int
    rows: tuple
    query: tuple

    @property
    def D(self):
        """The mirror's distance, for the code under test."""
        return DISTANCES[self.metric]

    @property
    def exact(self):
        """The checkers' distance, for judging it. Their Hamming distance is a share of Coq's."""
        columns = self.k if self.metric == "hamming" else 1
        return lambda p, q: columns * spec.distance(self.metric, p, q)

    @property
    def data(self):
        return [point for point, _ in self.rows]

    @property
    def y(self):
        return [label for _, label in self.rows]

    @property
    def distances(self):
        return spec.Oracle(self.data, self.metric).distances(self.query)

    def nearest_sets(self):
        """Every valid choice of K row numbers, straight from the definition."""
        key = [self.exact(self.query, point) for point in self.data]
        everything = range(len(key))
        return [
            near
            for near in combinations(everything, min(self.K, len(key)))
            if all(key[i] <= key[j] for i in near for j in everything if j not in near)
        ]

    def outcomes(self):
        """What those sets vote for."""
        y = self.y
        return {winner([y[i] for i in near]) for near in self.nearest_sets()}


@st.composite
def problems(draw, max_rows=20, metrics=tuple(DISTANCES)):
    k = draw(dimensions)
    some_point = points(k, st.integers(0, draw(st.sampled_from([1, 3, 6, 30]))))
    n = draw(st.integers(1, max_rows))
    rows = draw(st.tuples(*[st.tuples(some_point, labels)] * n))
    K = draw(st.integers(1, n))
    return Problem(draw(st.sampled_from(metrics)), K, k, rows, draw(some_point))


def IsPlurality(m, votes):
    """The predicate, word for word."""
    return m in votes and all(votes.count(x) < votes.count(m) for x in votes if x != m)


def winner(votes):
    return next((m for m in votes if IsPlurality(m, votes)), None)
