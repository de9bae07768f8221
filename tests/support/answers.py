"""Hold the engine's answers to those of the exact oracle."""

import math
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
from scipy import sparse

from specs.claims import as_score
from verified_knn import VerifiedKNNClassifier
from verified_knn.spec import Oracle, answer


def numbers(table):
    return table.astype(object).to_numpy() if isinstance(table, pd.DataFrame) else table


def wide_and_sparse(rows):
    """The rows with so many columns of zeros that the engine keeps them sparse."""
    return sparse.csr_array(np.pad(rows, [(0, 0), (0, 99)]))


def assert_exact(X, Q, K, metric="euclidean", algorithm="brute"):
    """For one K or several. The search differs if it is asked for no votes, or no distances."""
    y, oracle = (np.arange(len(X)) % 3).tolist(), Oracle(numbers(X), metric)
    model = VerifiedKNNClassifier(1, metric=metric, algorithm=algorithm).fit(X, y)
    truths = [oracle.distances(query) for query in numbers(Q)]
    for wanted in np.atleast_1d(K).tolist():
        found = model.set_params(n_neighbors=wanted).decide(Q)
        assert (model.kneighbors(Q, return_distance=False) == found.neighbors).all()
        np.testing.assert_equal(model.kneighbors(Q), (found.distances, found.neighbors))
        for i, truth in enumerate(truths):
            right = answer(truth, y, wanted)
            assert found.neighbors[i].tolist() == right.rows
            assert (found.labels[i], found.determined[i]) == (right.label, right.determined)
            for length, row in zip(found.distances[i].tolist(), right.rows, strict=True):
                assert_as_reported(length, truth.exact(row), metric)
    return model.index_


def assert_as_reported(length, score, metric):
    """A share of columns is its nearest double, and any other distance is rounded up."""
    if metric in ("hamming", "jaccard"):
        assert length == float(score)
        return
    assert length == math.inf or as_score(metric, Fraction(length)) >= score
    lowest = -sys.float_info.max if metric == "inner_product" else 0
    assert length == lowest or as_score(metric, Fraction(math.nextafter(length, -math.inf))) < score
    assert length != 0 or math.copysign(1, length) == 1


def score_of(radius, metric, width):
    """The score that a radius stands for. The nearest double to a share is that share."""
    if math.isinf(radius):
        return radius
    for whole in {"hamming": [width], "jaccard": range(1, width + 1)}.get(metric, []):
        if radius <= 1 and round(radius * whole) / whole == radius:
            return Fraction(round(radius * whole), whole)
    return as_score(metric, Fraction(radius))


def assert_radii_agree(index, Q, K):
    """With the K nearest, once `assert_exact` has judged them. Each radius is one of theirs."""
    lengths, nearest = index.query(Q, K)
    radii = lengths[:, K // 2]
    distances, rows = index.query_radius(Q, radii)
    for i, inside in enumerate(lengths <= radii[:, None]):
        assert rows[i][:K].tolist() == nearest[i, inside].tolist()
        assert distances[i][:K].tolist() == lengths[i, inside].tolist()
    assert index.count_within(Q, radii).tolist() == list(map(len, rows))
