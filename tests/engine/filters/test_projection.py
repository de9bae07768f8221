"""A scan that has projected its points gives the same answers, and projects only where it pays."""

import numpy as np
import pytest
from numpy.testing import assert_equal

from tests.support.stages import projected_dims
from verified_knn import KNNIndex
from verified_knn.engine.filters.choice import projecting


def factors(random, n, dim, rank=12):
    return random.normal(size=(n, rank)) @ random.normal(size=(rank, dim))


TABLES = {
    "few factors": lambda random: factors(random, 6000, 200) + random.normal(size=(6000, 200)) / 9,
    "bytes with ties": lambda random: (factors(random, 6000, 130, 2) > 0).astype(np.uint8),
    "no factors": lambda random: random.normal(size=(6000, 200)).astype(np.float32),
    "far clusters": lambda random: (
        factors(random, 6000, 200) + 1e6 * (np.arange(6000) % 2)[:, None]
    ),
}


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_no_answer_changes(make, metric):
    random = np.random.default_rng(0)
    Q, X = np.split(make(random), [24])
    Q = np.vstack([Q, X[:3], 0 * X[:1], random.normal(size=X[:2].shape) * 1e3])
    index = KNNIndex(X, metric, algorithm="brute")
    radii, allowed = index.query(Q, 5)[0][:, -1], random.random(len(X)) < 0.7

    def answers():
        singles = [index.query(q[None], K, allowed=it) for K, it in options for q in Q]
        return singles, index.query(Q[:4], 3), index.query(Q, 50), index.radius_graph(Q, radii)

    options = (1, None), (10, None), (2, allowed)
    expected = answers()
    with projecting():
        index.searcher.parts[0].project()
    assert projected_dims(index)
    assert_equal(answers(), expected)


def test_an_index_projects_once_it_has_been_used_or_warmed_up():
    random = np.random.default_rng(0)
    X = factors(random, 17_000, 256, 40).astype(np.float32)
    index = KNNIndex(X, algorithm="brute")
    index.query(X[:1000], 10)
    assert not projected_dims(index)
    for _ in range(5):
        index.query(X[:1000], 10)
    assert projected_dims(index)

    index = KNNIndex(X[:100], algorithm="brute").warm_up()
    index.add(X)
    assert projected_dims(index)


def test_points_with_no_leading_axes_are_not_projected():
    X = np.random.default_rng(0).normal(size=(17_000, 256)).astype(np.float32)
    assert not projected_dims(KNNIndex(X).warm_up())
