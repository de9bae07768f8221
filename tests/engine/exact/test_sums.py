"""Sums whose last bits decide an order or a length, against sums of fractions."""

from itertools import product

import numpy as np
import pytest
from scipy.sparse import block_diag

from specs.engine_inputs import nudged
from tests.support.answers import assert_exact, assert_radii_agree
from tests.support.stages import GAP_METRICS, estimating_in_pieces
from verified_knn import VerifiedKNNClassifier
from verified_knn.engine.error_bounds import MAX_COLUMNS
from verified_knn.engine.exact.stage import exact_levels
from verified_knn.engine.metrics import EUCLIDEAN


@pytest.mark.parametrize("dim", [1, 8, 13, 34, 700])
def test_rows_with_the_same_cells_tie_and_nudged_ones_do_not(dim, random):
    vector = random.uniform(1, 2, dim) * 2.0 ** random.integers(-9, 1, dim)
    rows = random.permuted(np.tile(vector, (12, 1)), axis=1)
    rows[6:] = nudged(random, rows[6:])
    # The gaps from the last two queries are not doubles.
    assert_exact(rows, np.outer([0, 0.1, 2.0**-20 / 3], np.ones(dim)), [3, 12])


def test_bits_far_below_a_double_double_decide_an_order():
    assert_exact(np.array([[1, 2.0**-60], [1, 2.0**-100], [1, 0]]), np.zeros((1, 2)), [1, 2, 3])


def test_a_mass_of_ties_is_settled(random):
    X = random.permuted(np.tile(random.normal(size=37), (200, 1)), axis=1)
    X[::9] = nudged(random, X[::9])
    assert_exact(X, np.outer([0, 0.1, 1e-40], np.ones(37)), [5, 150])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "inner_product"])
def test_short_sparse_rows_tie_after_long_ones_were_compared(metric, random):
    """Each query is nearest to four rows, which have the same cells in columns of their own."""
    sizes = [size for short in range(2, 10) for size in (40, short)]
    # With one tiny cell among them, no estimate is exact.
    vectors = [np.append(random.uniform(1, 2, it - 1), 1e-30) for it in sizes]
    cells = [random.permuted(np.tile(it, (4, 1)), axis=1) for it in vectors]
    X, Q = block_diag(cells, "csr"), block_diag([np.full((1, it), 1.3) for it in sizes], "csr")
    for table in X, Q:  # so that they stay sparse
        table.resize(table.shape[0], 10**4)
    model = VerifiedKNNClassifier(4, metric=metric).fit(X, np.zeros(64, int))
    assert model.kneighbors(Q, return_distance=False).ravel().tolist() == list(range(64))


def test_a_gap_from_a_single_may_need_more_bits_than_a_double_has():
    """All of a single's bits are set, so a gap needs 24 bits more than the ratio of the two."""
    full = 2 - 2.0**-23
    sizes = [0, *(sign * full * 2.0**power for power in range(-32, 33) for sign in (1, -1))]
    values = np.array([*sizes, 1 + 2.0**-52, 0.1, 1e300])
    for column in ([0], [full], [0, -full], [full, full * 2.0**-20], [full * 2.0**20, 0, full]):
        X, Q = np.ones((len(column), 32), np.float32), np.ones((len(values), 32))
        X[:, 3], Q[:, 3] = column, values
        for queries in (Q[:-1], Q[-1:]):  # the last is out of range, which changes a whole call
            assert_exact(X, queries, len(X))


def test_exact_and_rounded_gaps_meet_in_one_anchored_sum(random):
    table = random.normal(size=(20, 43)).astype(np.float32) * (random.random((20, 43)) < 0.8)
    table[:-1:2, 9] *= 2.0**-35
    query = table[-1].astype(np.float64)
    query[[9, 17, 42]] = np.float32(1.7), 0.1, 0.1
    assert_exact(table[:-1], query[None], 19)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8"])
def test_many_candidates_are_summed_a_piece_of_the_table_at_a_time(dtype, metric, random):
    X, Q = np.split(random.uniform(0, 256, (155, 35)).astype(dtype), [150])
    Q = np.vstack([Q, Q[0] + 0.1, X[0] * 2.0**-40])
    with estimating_in_pieces(cached_bytes=5000, work=300 * (2 * 35 + 128)):
        assert_radii_agree(assert_exact(X, Q, 120, metric), Q, 120)


@pytest.mark.parametrize("metric", GAP_METRICS)
@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_gaps_between_integers_may_be_nearly_2_to_the_64(dtype, metric, random):
    ends = np.array([-(2**63), -(2**63) + 1, -1, 0, 2**32, 2**63 - 2, 2**63 - 1])
    X, Q = random.choice(ends, (40, 9)), random.choice(ends, (4, 9))
    X[0], X[1], Q[0], Q[1] = ends[0], ends[-1], ends[0], ends[-1]
    assert_exact(X, Q.astype(dtype), [3, 40], metric)


def test_a_tie_is_found_in_sums_whose_limbs_no_double_holds():
    """The products of this gap's parts add over 6 * 2**32 to one limb, on each of 2**19 axes."""
    x, q = 6751975197469303912, -6550515928014446802
    X = np.repeat([[x, q], [q, x]], MAX_COLUMNS // 2, axis=1)
    Q, starts = np.full((1, MAX_COLUMNS), q), np.array([0, 2])
    assert exact_levels(EUCLIDEAN, X, Q, starts, np.arange(2)).tolist() == [0, 0]


@pytest.mark.parametrize("shared", [2.0**-500, 2.0**500])
@pytest.mark.parametrize("dim", [5, 40])
def test_rows_that_are_scaled_into_range_may_have_gaps_of_any_size(dim, shared, random):
    for exponent in range(-400, 401, 200):
        table = np.full((8, dim), shared)
        table[:, :2] = random.normal(size=(8, 2)) * 2.0**exponent
        assert_exact(table[:-1], table[-1:], 7)


@pytest.mark.parametrize("dim", [1, 7, 8, 9, 300])
@pytest.mark.parametrize("spread", [0, 10, 45])
def test_cosines_may_differ_only_in_the_last_bits_of_a_norm(spread, dim, random):
    """From the first query, rows with the same first cell have the same dot product."""
    X = random.uniform(1, 2, (40, dim)) * 2.0 ** random.integers(-spread, spread + 1, (40, dim))
    X[20:] = X[0]
    X[20:, 1:] = nudged(random, random.permuted(X[20:, 1:], axis=1))
    assert_exact(X, np.vstack([np.eye(1, dim), X[0]]), [5, 40], "cosine")


def test_dot_products_may_differ_only_in_their_last_part():
    X = np.array(list(product([1.0, 2.0], [0, 2.0**-60], [0, 2.0**-120], [0, -1, 2.0**-130])))
    assert_exact(X, np.ones((1, 4)), [3, len(X)], "cosine")


ANY_SIZE = {
    "doubles": [0.0, 5e-324, -5e-324, 1e-300, 0.1, -1.0, 3.0, 1e130, 1.79e308, -1.79e308],
    "int64": [-(2**63), -(2**63) + 1, -1, 0, 1, 2**53 + 1, 2**63 - 1],
    "uint64": np.array([0, 1, 2**63 + 1, 2**64 - 2, 2**64 - 1], np.uint64),
}


@pytest.mark.parametrize("kind", ANY_SIZE)
@pytest.mark.parametrize("dim", [1, 2, 9])
def test_cosines_of_any_size_are_exact(kind, dim, random):
    """Among them are zero rows, a zero query, opposite rows, and angles below any double."""
    table = random.choice(ANY_SIZE[kind], (60, dim))
    table[[0, -1]] = 0
    assert_radii_agree(assert_exact(table[:-5], table[-7:], [2, 55], "cosine"), table[-7:], 55)
