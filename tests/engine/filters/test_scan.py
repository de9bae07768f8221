"""Each path through the brute-force scan is taken, and gives the exact oracle's answers."""

import pickle

import numpy as np
import pytest

from specs.engine_inputs import nudged
from tests.support.answers import assert_exact, assert_radii_agree
from tests.support.stages import (
    GAP_METRICS,
    kth_lowest,
    precisions,
    scanned_dtype,
    scanning_in,
    scanning_in_order,
)
from verified_knn import KNNIndex
from verified_knn._runtime.products import HAS_QUICK_QUADS
from verified_knn._runtime.simd import WIDTH


@pytest.mark.parametrize("count", [1, 7, 8, 9, 100])
def test_the_kth_lowest_has_a_rank_in_the_range_asked_for(count, random):
    for values in (
        random.normal(size=count),
        random.integers(0, 3, count) * 1.0,
        1 + random.integers(0, 4, count) * 2.0**-52,  # no double lies between these
        2.0 ** random.integers(-900, 900, count),
    ):
        ranked = np.sort(values)
        for wanted in range(1, count + 1):
            for spare in (0, 3):
                room = np.append(values, np.full(WIDTH, -9.0))
                assert kth_lowest(room, count, wanted, spare) in ranked[wanted - 1 :][: spare + 1]
                assert (room[:count] == values).all()


def awkward_rows(random, n, dim, dtype):
    """Near a space of few dimensions, with copies, near-copies, zeros and outliers among them."""
    table = random.normal(size=(n, 4)) @ random.normal(size=(4, dim)) + random.random((n, dim))
    if dtype == "uint8":
        table = (20 * table + 100).clip(0, 255).astype(dtype)
        table[20:30] = 255 * random.integers(0, 2, (10, dim))
    else:
        table = table.astype(dtype)
        table[20:25] *= 1e6
        table[25:30, -1] = 1e25
        table[30:40] = nudged(random, table[[-1] * 10])
    table[:10], table[10:20] = table[-1], 0
    return random.permutation(table[:-4]), np.vstack([table[-4:], table[[10, 20, 25]]])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("dtype", "dim"), [("float32", 67), ("uint8", 130), ("float64", 29), ("float64", 64)]
)
def test_answers_through_the_8_bit_filter(dtype, dim, metric, random):
    X, Q = awkward_rows(random, 1100, dim, dtype)
    with scanning_in("int8"):
        index = assert_exact(X, Q, [1, 17, 300], metric)
    assert set(precisions(index)) == {"int8"}
    assert scanned_dtype(index) == dtype
    assert_radii_agree(index, Q, 300)
    np.testing.assert_equal(index.query(Q[:1], 17), [it[:1] for it in index.query(Q, 17)])


def test_8_bits_are_chosen_for_enough_wide_rows_that_they_tell_apart(random):
    def chosen(X, metric="euclidean"):
        return set(precisions(KNNIndex(X, metric, algorithm="brute")))

    X = random.normal(size=(1024, 4)) @ random.normal(size=(4, 200))
    assert chosen(X) == chosen(X, "cosine") == {"int8" if HAS_QUICK_QUADS else "int16"}
    assert chosen(X[np.arange(2000) % 1023]) == chosen(X[:, :20]) == {"int16"}
    assert chosen(np.eye(1024) + X[:, :1] / 1000) == {"int16"}  # all about as far from each other
    assert chosen(X, "manhattan") == {"float32"}


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "hamming"])
def test_a_table_of_bytes_is_scanned_in_bytes_whatever_the_queries(metric, random):
    X, Q = awkward_rows(random, 300, 21, "uint8")
    X[:, 0] |= 128  # a column whose centre is not 0
    index = assert_exact(X, np.vstack([Q, Q[:2] - 300.1, Q[:2] + 1e-9]), [1, 40], metric)
    assert set(precisions(index)) == {"uint8"}


@pytest.mark.parametrize("precision", ["int8", "int16"])
def test_a_single_query_may_be_at_the_centre_on_most_axes(precision, random):
    table = random.integers(1, 256, (1100, 70)) * (random.random((1100, 70)) < 0.1)
    with scanning_in(precision):
        index = assert_exact(table[:-1], table[-1:], [1, 17])
    assert set(precisions(index)) == {precision}


def test_a_guess_fails_where_the_nearest_rows_are_scanned_first(random):
    X = random.normal(size=(1500, 5))
    X = X[np.argsort((X * X).sum(axis=1))]
    with scanning_in_order() as passes:
        assert_exact(X, np.array([np.zeros(5), X[-1]]), 200)
    assert passes == {(True, 0, 1), (False, 0)}


def test_no_guess_fails_within_a_radius_where_rows_would_be_counted_again(random):
    X = random.normal(size=(700, 5))
    assert KNNIndex(X, algorithm="brute").count_within(X[:2], [1e30, 0]).tolist() == [700, 1]


@pytest.mark.parametrize("n", [255, 256])
@pytest.mark.parametrize("precision", ["int8", "int16"])
def test_regions_begin_at_256_distinct_points(n, precision, random):
    X = random.normal(size=(n, 21)) + 1e7 * (np.arange(n) % 2)[:, None]
    X, Q = np.vstack([X, X[:9]]), np.vstack([X[:2] + 0.1, X.mean(axis=0)])
    with scanning_in(precision):
        index = assert_exact(X, Q, [3, 200])
    assert (len(precisions(index)) > 1) == (n == 256)
    assert_radii_agree(index, Q, 200)


def three_ones(random, n, dim):
    return random.permuted(np.tile(np.arange(dim) < 3, (n, 1)), axis=1).astype(np.uint8)


@pytest.mark.parametrize(
    ("metric", "precision"),
    [("euclidean", "int8"), ("euclidean", "int16"), *((it, "float32") for it in GAP_METRICS[1:])],
)
def test_whole_scores_tie_by_row(metric, precision, random):
    X, Q = 2 * three_ones(random, 2000, 32), np.zeros((2, 32), np.uint8)
    X[-3:], Q[1, 0] = np.eye(3, 32), 1  # the nearest rows come last, and so must not be skipped
    X[900:905] = X[1]
    with scanning_in(precision):
        assert_exact(X, Q, [2, 9], metric)


def test_a_row_that_is_nearer_by_1_is_never_skipped_as_a_tie(random):
    X = three_ones(random, 2000, 32)
    X[-40:] = np.eye(32, dtype=np.uint8)[:2].sum(axis=0)[random.random((40, 32)).argsort()]
    for metric in ("euclidean", "manhattan", "hamming"):
        assert_exact(X, np.zeros((1, 32)), 45, metric)


@pytest.mark.parametrize("size", [2**20, 2**24, 2**26, 2**26.5, 2**27])
def test_whole_scores_too_large_to_hold_a_row_still_tie_by_row(size, random):
    X = random.integers(-2, 3, (400, 5)) * 1.0
    X[:, 0] = random.choice([-1, 1], 400) * int(size)
    assert_exact(X, np.zeros((1, 5)), [1, 30])


def test_ties_go_by_row_only_if_the_queries_are_whole_too(random):
    X = three_ones(random, 300, 32)
    assert_exact(X, random.random((2, 32)) / 1000, 9)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("cell", "fits"), [(255, True), (-0.0, False), (256, False), (0.5, False), (-1, False)]
)
def test_floats_are_stored_as_bytes_only_if_they_come_back_unchanged(cell, fits, dtype, random):
    X = random.integers(0, 256, (2100, 33)).astype(dtype)
    X[-1, -1] = cell  # beyond the first part of the table that is looked at
    index = KNNIndex(X, algorithm="brute")
    assert (scanned_dtype(index) == np.uint8) == fits
    for copy in (index, pickle.loads(pickle.dumps(index))):
        assert (copy.data.dtype, copy.data.tobytes()) == (X.dtype, X.tobytes())
        assert [it.item() for it in copy.query(X[-1:], 1)] == [0, len(X) - 1]
    assert_exact(X[-30:], X[-2:] + 0.25, 4)
