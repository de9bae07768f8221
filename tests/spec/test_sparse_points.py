"""The oracle gives the same distances from sparse rows as from dense ones."""

import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from verified_knn.spec import Oracle, SparseVectors, first_rows
from verified_knn.spec.distances import ALL_METRICS

rows = st.lists(st.sampled_from([0, 0, 0, 1, -1, 2, 0.1, -0.3, 1e-30]), min_size=4, max_size=4)


@pytest.mark.parametrize("metric", ALL_METRICS)
@given(X=st.lists(rows, min_size=1, max_size=5), query=rows)
def test_every_layout_of_rows_and_query_gives_the_same_distances(metric, X, query):
    dense = Oracle(X, metric)
    as_mapping = dict(reversed(list(enumerate(query))))
    queries = [query, as_mapping, sparse.csr_matrix([query]), sparse.dok_array(np.array(query))]
    for table in (X, sparse.csr_array(X), SparseVectors([dict(enumerate(x)) for x in X], 4)):
        oracle = Oracle(table, metric)
        assert [oracle.distances(form) for form in queries] == [dense.distances(query)] * 4
        assert oracle.leave_one_out(0) == dense.leave_one_out(0)
        assert oracle.embedding == dense.embedding


@pytest.mark.parametrize("metric", ALL_METRICS)
def test_the_width_costs_nothing(metric):
    far = 10**15
    oracle = Oracle(SparseVectors([{far: 3}, {}, {0: Decimal("0.5"), far: 1}], far + 1), metric)
    assert oracle.answer({far: 3}, "abc", 1).rows == [0]


def test_a_long_query_is_not_read_again_for_each_row():
    n = 20_000  # which would take 400 million steps
    for metric in ALL_METRICS:
        distances = Oracle(sparse.eye_array(n, dtype=int), metric).distances(range(1, n + 1))
        all_tie = metric in ("hamming", "manhattan", "jaccard")
        assert first_rows(distances, 1) == [0 if all_tie else n - 1]


@pytest.mark.parametrize("layout", ["coo", "lil"])
def test_repeated_entries_add_up_and_a_long_double_keeps_every_bit(layout):
    third = np.longdouble(1) / 3
    matrix = sparse.coo_array(([third, 1, 2], ([0, 0, 0], [1, 0, 0]))).asformat(layout)
    assert Oracle(matrix).embedding == Oracle([[3, third]]).embedding
    assert Oracle([[3, third]]).distances(matrix).exact(0) == 0


ORACLE = Oracle(sparse.eye_array(2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ORACLE.distances({2: 1}), "the query has column 2, but the columns are 0 to 1"),
        (lambda: ORACLE.distances({-1: 1}), "the query has column -1"),
        (lambda: ORACLE.distances({0: 1, "a": 1}), "the query has column 'a'"),
        (lambda: ORACLE.distances({1.0: 1}), "the query has column 1.0"),
        (lambda: ORACLE.distances({1: np.nan}), "the query, column 1: nan is not a finite"),
        (lambda: ORACLE.distances([1]), "the query has 1 coordinates, but the data has 2"),
        (lambda: ORACLE.distances(sparse.eye_array(2)), "shape (2, 2), but must be one row of 2"),
        (lambda: Oracle(sparse.coo_array([1, 2])), "shape (2,), but must have rows and columns"),
        (lambda: Oracle(sparse.csr_array([[0, 0], [0, np.inf]])), "data row 1, column 1: "),
        (lambda: Oracle(sparse.csr_array([[0, 1j]])), "data row 0, column 1: "),
        (lambda: Oracle(sparse.csr_array([[0, 0.25]]), decimals=1), "column 1: 0.25 has more"),
        (lambda: Oracle(SparseVectors([{}, [1]], 1)), "data row 1 is a list, but must map columns"),
        (lambda: Oracle([{0: 5}]), "data row 0 is a mapping; give sparse rows as SparseVectors"),
        (lambda: SparseVectors([], -1), "width is -1, but must be a number of columns"),
        (lambda: SparseVectors([], 2.0), "width is 2.0"),
    ],
)
def test_bad_sparse_input_is_refused_with_its_place(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()
