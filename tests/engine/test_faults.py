"""One small case for each kind of fault that kNN libraries have, with its answer worked out."""

import math

import numpy as np
import pandas as pd
import pytest

from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.engine.filters.kd_tree import KDTree
from verified_knn.engine.metrics import METRICS

pytestmark = [
    pytest.mark.parametrize("algorithm", ["kd_tree", "brute"]),
    pytest.mark.usefixtures("path"),
]
TIME = 1_800_000_000_000_000_000

NEAREST_FIRST = {
    "a shared gap absorbs the deciding column": ([[1e12, 2], [1e12, 1]], [[0, 0]], [1, 0]),
    "norms cancel": ([[1.8e9 + 3], [1.8e9 - 2], [1.8e9 + 1]], [[1.8e9]], [2, 1, 0]),
    "float32 norms cancel": (np.float32([[4096.5], [4096.25]]), np.float32([[4096]]), [1, 0]),
    "bytes wrap": (np.uint8([[255], [2]]), np.uint8([[0]]), [1, 0]),
    "int64 wraps": (np.int64([[-(2**63)], [0]]), np.int64([[2**63 - 1]]), [1, 0]),
    "int64 above 2**53": (np.int64([[TIME + 2], [TIME - 1]]), np.int64([[TIME]]), [1, 0]),
    "mixed dtypes": (np.uint64([[2**63 + 2], [2**63 - 1]]), np.float32([[2**63]]), [1, 0]),
    "a list of large integers and floats": (
        [[TIME + 2, 0.5], [TIME + 1, 0.5]],
        [[TIME, 0.5]],
        [1, 0],
    ),
    "a frame of large integers and floats": (
        pd.DataFrame({"t": [TIME + 2, TIME + 1], "x": 0.5}),
        pd.DataFrame({"t": [TIME], "x": 0.5}),
        [1, 0],
    ),
    "squares overflow": ([[3e250], [2e250]], [[0]], [1, 0]),
    "differences overflow": ([[1.7e308], [1.6e308]], [[-1.7e308]], [1, 0]),
    "squares underflow": ([[1e-323], [5e-324]], [[0]], [1, 0]),
    "a tiny cell decides": ([[1, 1, 2e-300], [1, 1, 1e-300]], [[0, 0, 0]], [1, 0]),
    "a tie as text is none as stored": ([[0.1], [0.7]], [[0.4]], [1, 0]),
    "column order does not break a tie": ([[0.7, 0.1, 0.4], [0.1, 0.4, 0.7]], [[0, 0, 0]], [0, 1]),
}


@pytest.mark.parametrize("name", NEAREST_FIRST)
def test_the_true_order(name, algorithm):
    X, Q, rows = NEAREST_FIRST[name]
    index = KNNIndex(X, algorithm=algorithm)
    assert index.query(Q, len(rows))[1].tolist() == [rows]
    assert index.query(Q, 1)[1].tolist() == [rows[:1]]


def test_a_distance_is_zero_only_between_equal_points(algorithm):
    point = [731.41, 209.77]
    index = KNNIndex([[731.41, math.nextafter(209.77, 0)], point], algorithm=algorithm)
    assert index.query([point], 2)[0].tolist() == [[0, 2.0**-45]]


def test_a_timestamp_column_does_not_drown_the_others(algorithm):
    random = np.random.default_rng(0)
    table = random.integers(0, 100, (2050, 16))
    table[:, 0] += 1_800_000_000 + 10**7 * random.integers(0, 3, 2050)
    X, Q = table[:2000], table[2000:]
    expected = ((Q[:, None] - X) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :5]
    assert (KNNIndex(X * 1.0, algorithm=algorithm).query(Q * 1.0, 5)[1] == expected).all()


def test_a_tie_at_the_last_seat_matters_only_if_it_can_change_the_vote(algorithm):
    X = [[1], [2], [7], [-7]]
    clf = VerifiedKNNClassifier(3, algorithm=algorithm)
    assert clf.fit(X, list("aabc")).decide([[0]]).determined.tolist() == [True]
    assert clf.fit(X, list("abab")).decide([[0]]).determined.tolist() == [False]


def test_copies_sorted_by_class_are_not_determined(algorithm):
    clf = VerifiedKNNClassifier(5, algorithm=algorithm).fit(
        np.ones((9000, 2)), [0] * 8997 + [1] * 3
    )
    decisions = clf.decide([[1, 1], [0, 5]])
    assert decisions.neighbors.tolist() == [[0, 1, 2, 3, 4]] * 2
    assert (decisions.labels, decisions.determined.tolist()) == ([0, 0], [False, False])
    assert clf.set_params(n_neighbors=7).decide([[0, 5]]).determined.tolist() == [True]


def test_leave_one_out_drops_the_row_itself_and_not_its_twin(algorithm):
    index = KNNIndex([[3], [3], [3], [8]], algorithm=algorithm)
    assert index.query(None, 1)[1].tolist() == [[1], [0], [0], [0]]
    assert [rows.tolist() for rows in index.query_radius(None, 0)[1]] == [
        [1, 2],
        [0, 2],
        [0, 1],
        [],
    ]
    assert index.count_within(None, 5).tolist() == [3, 3, 3, 3]
    assert index.count_within(None, 0, inclusive=False).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("metric", "X"),
    [
        ("manhattan", [[2, 0], [3, 0], [6, 0]]),  # 1/2 = 1/3 + 1/6
        ("euclidean", [[2, 2], [3, 3], [6, 6]]),  # the same, each divided by √2
    ],
)
def test_weights_that_sum_to_a_tie(metric, X, algorithm):
    clf = VerifiedKNNClassifier(3, metric=metric, weights="distance", algorithm=algorithm)
    assert clf.fit(X, [1, 0, 0]).decide([[0, 0]]).labels == [None]
    assert clf.predict_proba([[0, 0]]).tolist() == [[0.5, 0.5]]
    assert clf.decide([[1e-200, 0]]).labels == [1]
    assert clf.predict_proba([[1e-200, 0]]).argmax() == 1


def test_thousands_of_distinct_rows_at_one_distance(algorithm):
    corners = np.unpackbits(np.arange(4096, dtype=">u2").view(np.uint8)).reshape(-1, 16)
    index = KNNIndex(corners, algorithm=algorithm)
    assert index.query(np.full((3, 16), 0.5), 3)[1].tolist() == [[0, 1, 2]] * 3
    assert index.query_radius(np.full((1, 16), 0.5), 2)[1][0].tolist() == list(range(4096))


@pytest.mark.parametrize("column", [np.arange(5000.0)[::-1], 1.05 ** np.arange(5000.0)[::-1]])
def test_sorted_and_skewed_rows(column, algorithm, path):
    index = KNNIndex(column[:, None], algorithm=algorithm)
    assert index.query([[-1]], 3)[1].tolist() == [[4999, 4998, 4997]]
    if (algorithm, path) == ("kd_tree", "compiled"):
        assert KDTree(column[:, None], METRICS["euclidean"], None)._depth <= 10
