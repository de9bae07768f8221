"""Another library may change how the processor rounds, before a build or after it."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from tests.support.float_mode import mode, needs_glibc
from verified_knn import KNNIndex

pytestmark = [needs_glibc, pytest.mark.usefixtures("path")]
SUBNORMAL = [[3e-310], [1e-310]]


@pytest.mark.parametrize("name", ["flush", "results"])
@pytest.mark.parametrize(
    "X",
    [
        SUBNORMAL,
        [[3e-308], [2.9e-308]],
        np.float32([[3e-40], [1e-40]]),
        [[3e-310, 2**70], [1e-310, 2**70]],
        [[Fraction(3, 10**310)], [Fraction(1, 10**310)]],
    ],
)
def test_flushing_is_refused_where_it_would_matter(name, X):
    index, zero = KNNIndex(X), np.zeros((1, np.shape(X)[1]))
    assert index.query(zero, 2)[1].tolist() == [[1, 0]]
    for call in (lambda: KNNIndex(X), lambda: index.query(zero), lambda: KNNIndex(zero).query(X)):
        with pytest.raises(ValueError, match="flush-to-zero"), mode(name):
            call()


def test_so_is_a_subnormal_that_a_frame_would_lose_in_widening():
    frame = pd.DataFrame({"x": np.float32([3e-40, 1e-40]), "n": 0})
    with pytest.raises(ValueError, match="flush-to-zero"), mode("flush"):
        KNNIndex(frame)


def test_so_is_a_subnormal_radius():
    index = KNNIndex([[0.0]])
    with pytest.raises(ValueError, match=r"the radius.*flush-to-zero"), mode("flush"):
        index.count_within([[0.0]], 1e-310, inclusive=False)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("decimals", [None, 4])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_ordinary_data_is_answered_alike_while_flushing(algorithm, decimals, dtype):
    X = (np.random.default_rng(0).integers(-4, 5, (300, 3)) / 10_000).astype(dtype)

    def answers():
        return KNNIndex(X, algorithm=algorithm, decimals=decimals).query(None, 9)

    expected = answers()
    with mode("flush"):
        found = answers()
    assert [part.tobytes() for part in found] == [part.tobytes() for part in expected]


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_cosine_and_sparse_rows_are_answered_alike_or_refused(metric, form):
    X = np.zeros((200, 90))
    random = np.random.default_rng(0)
    X[:, :3] = random.integers(-2, 3, (200, 3)) * 2.0 ** random.choice([-390, -190, 0], (200, 3))
    expected = KNNIndex(X, metric).query(None, 9)
    with mode("flush"):
        found = KNNIndex(form(X), metric).query(None, 9)
    assert [part.tobytes() for part in found] == [part.tobytes() for part in expected]
    X[0, 0] = 1e-310
    subnormal = form(X)
    with pytest.raises(ValueError, match="flush-to-zero"), mode("flush"):
        KNNIndex(subnormal, metric)


@pytest.mark.parametrize("name", ["up", "down"])
def test_another_rounding_is_always_refused(name):
    index = KNNIndex([[0.1], [0.7]])
    with pytest.raises(ValueError, match="rounding mode"), mode(name):
        index.query(None)


@pytest.mark.parametrize(
    ("column", "decimals"), [([0.1, 0.2], 1), ([5e-324, 1.5e-323], None), ([1e300, 2e300], None)]
)
def test_a_harmless_underflow_is_no_error_where_numpy_is_told_to_raise(column, decimals):
    X = np.array(column)[:, None]
    with np.errstate(all="raise"):
        index = KNNIndex(X, decimals=decimals)
        assert index.query(X, 1)[0].tolist() == [[0], [0]]
        assert index.count_within(X, 0).tolist() == [1, 1]
