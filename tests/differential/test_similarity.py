"""Neighbours of hard arrays by inner product and by Jaccard distance, against the extracted Coq.

Coq gets integers. An implementation gets them all times one power of two, which keeps the order.
"""

import numpy as np
import pytest

from tests.support.answers import wide_and_sparse
from verified_knn import VerifiedKNNClassifier, spec
from verified_knn._runtime.jit import compiling


def oracle(X, y, query, K, metric):
    answer = spec.Oracle(X, metric).answer(query, y.tolist(), K)
    return answer.rows, answer.label, answer.determined


def engine(X, y, query, K, metric):
    decisions = VerifiedKNNClassifier(K, metric=metric).fit(X, y).decide(query)
    return decisions.neighbors[0].tolist(), decisions.labels[0], decisions.determined[0]


def draw_vectors(rng):
    """Integers for Coq, and an array of them at some scale. The first is the query."""
    shape = (int(rng.integers(2, 14)), int(rng.integers(1, 6)))
    small = rng.integers(-2, 3, size=shape)
    bits = int(rng.choice([0, 40, 59]))  # large products cancel, and no double holds the largest
    vectors = (rng.integers(-1, 2, size=shape) * 2**bits + small) * (rng.random(shape) < 0.7)
    if bits == 59:
        return vectors, vectors
    return vectors, np.ldexp(vectors, rng.choice([-1074, -540, 0, 0, 500, 980]))


def by_coq(coq, metric, vectors, y, query, K):
    numbered = [[vector, i] for i, vector in enumerate(vectors)]
    neighbors = [i for _, i in coq(["nearest_by_distance", metric, K, numbered, query])]
    outcome, _ = coq(["plurality", [y[i] for i in neighbors]])
    rows = list(zip(vectors, y, strict=True))
    return neighbors, outcome, coq(["is_determined_by_distance", metric, K, rows, query, outcome])


@pytest.mark.parametrize("metric", ["inner_product", "jaccard"])
@pytest.mark.parametrize("store", [np.asarray, wide_and_sparse])
@pytest.mark.parametrize(
    ("implementation", "is_compiled"), [(oracle, False), (engine, False), (engine, True)]
)
def test_the_answers_are_those_of_coq(coq, implementation, is_compiled, store, metric):
    rng, seen = np.random.default_rng(0), set()
    for _ in range(300):
        integers, values = draw_vectors(rng)
        query, *vectors = integers.tolist()
        y, K = rng.integers(3, size=len(vectors)), int(rng.integers(1, len(vectors) + 1))
        expected = by_coq(coq, metric, vectors, y.tolist(), query, K)
        asked = store(values[:1])
        if implementation is oracle and store is np.asarray:
            [asked] = asked
        with compiling(is_compiled):
            found = implementation(store(values[1:]), y, asked, K, metric)
        assert found == expected, (values.tolist(), y, K)
        _, outcome, determined = expected
        seen.add((outcome is None, determined))
    assert len(seen) == 4  # tied votes and winners, each determined and not
