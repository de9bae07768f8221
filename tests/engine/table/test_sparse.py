"""Sparse input stays sparse, in whatever form SciPy holds it."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.spec.certificates import TrainingData, check

each_metric = pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])


def hashed_words(n, width=2**20, words=5000, seed=0):
    """Counts of four words in each row, and none in row 0."""
    random = np.random.default_rng(seed)
    columns = random.integers(0, words, 4 * (n - 1)) * (width // words)
    return sparse.csr_array(
        (np.ones(len(columns)), (np.arange(1, n).repeat(4), columns)), shape=(n, width)
    )


def same(ours, theirs):
    return all(map(np.array_equal, ours, theirs))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_every_format_gives_the_dense_answer(layout, dtype):
    X = hashed_words(60, 400, 40).astype(dtype)
    expected = KNNIndex(X.toarray()).query(X.toarray()[:9], 7)
    for kind in (sparse.csr_array, sparse.csr_matrix):
        index = KNNIndex(kind(X).asformat(layout))
        assert same(index.query(kind(X[:9]).asformat(layout), 7), expected)
    assert same(index.query(X.toarray()[:9], 7), expected)
    assert same(KNNIndex(X.toarray()).query(X[:9], 7), expected)
    assert np.array_equal(index.data, X.toarray())


@each_metric
def test_queries_that_touch_few_rows_or_most_give_the_dense_answers(metric):
    X = hashed_words(1003, 900, 900).toarray()
    X[::2, 0] = np.arange(502) % 3 - 1  # a common word, in every other query too
    index, dense, Q = KNNIndex(sparse.csr_array(X), metric), KNNIndex(X, metric), X[:30]
    distances, rows = dense.query(Q, 25)
    assert same(index.query(Q, 25), (distances, rows))
    for radii in distances[:, [1, 24]].T:
        assert same(index.radius_graph(Q, radii), dense.radius_graph(Q, radii))
        assert same(index.count_within(Q, radii, False), dense.count_within(Q, radii, False))


def test_repeats_stored_zeros_and_stale_flags_are_read_as_toarray_reads_them():
    X = sparse.csr_array(([1e16, 0, 1, -1e16, 3, 2], [1, 2, 3, 4, 1, 5], [0, 4, 6]), (2, 99))
    assert X.has_canonical_format
    X.indices[:] = [7, 3, 7, 7, 5, 1]
    before = X.copy()
    assert KNNIndex(X).data.tolist() == X.toarray().tolist()
    assert same((X.indices, X.data), (before.indices, before.data))


def test_a_lil_matrix_keeps_its_long_doubles():
    X = sparse.lil_array((1, 99), dtype=np.longdouble)
    X.rows[0], X.data[0] = [3], [np.longdouble(1) / 3]
    assert KNNIndex(X).data[0, 3] == np.longdouble(1) / 3


@pytest.mark.usefixtures("path")
def test_the_index_keeps_its_own_copy():
    X = hashed_words(50)
    index, Q = KNNIndex(X), X[:5]
    expected = index.query(Q, 3)
    X.data[:], X.indices[:] = 9, 0
    assert same(pickle.loads(pickle.dumps(index)).query(Q, 3), expected)


@each_metric
@pytest.mark.usefixtures("path")
def test_a_matrix_of_zeros_is_searched(metric):
    distances, rows = KNNIndex(sparse.csr_array((3, 99)), metric).query(
        sparse.csr_array((1, 99)), 2
    )
    assert (distances.tolist(), rows.tolist()) == ([2 * [metric == "cosine"]], [[0, 1]])


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (sparse.coo_array(([1, np.nan], ([0, 2], [0, 7]))), {}, "NaN .* row 2, column 7"),
        (sparse.coo_array(([1e308, 1e308], ([1, 1], [4, 4]))), {}, "infinity .* row 1, column 4"),
        (sparse.coo_array(([1, 0.25], ([0, 2], [0, 7]))), {"decimals": 1}, "row 2, column 7"),
        (sparse.coo_array([[1j]]), {}, "Complex"),
        (sparse.coo_array([1, 2]), {}, r"2-D .* shape \(2,\)"),
        (sparse.csr_array((0, 9)), {}, "empty"),
        (sparse.csr_array((1, 2**31 + 1)), {}, "limit is 2,147,483,648"),
        (sparse.csr_array(np.ones((1, 2**20 + 1))), {}, "row 0; the limit for one row"),
        (sparse.csr_array((1, 2**21)), {"metric": "chebyshev"}, "must be dense"),
    ],
)
def test_bad_input_is_refused_with_its_place(X, options, message):
    with pytest.raises(ValueError, match=message):
        KNNIndex(X, **options)


@each_metric
def test_memory_goes_with_the_stored_values(metric):
    X, y = hashed_words(50_000, 2**31), np.arange(50_000) % 3
    model = VerifiedKNNClassifier(metric=metric)
    model.fit(X[:99], y[:99]).decide(X[:9])  # compiling takes memory too
    tracemalloc.start()
    stored = pickle.dumps(model.fit(X, y))
    expected = pickle.loads(stored).decide(X[:9])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200 * X.nnz
    assert len(stored) < 20 * X.nnz
    assert b"engine.table" not in stored
    assert np.array_equal(model.decide(X[:9]).neighbors, expected.neighbors)


@each_metric
def test_rows_that_share_no_column_with_a_query_are_not_listed_one_by_one(metric):
    X = normalize(hashed_words(20_000, words=2**19))
    index, Q = KNNIndex(X, metric), X[:50]
    index.query(Q, 10)
    tracemalloc.start()
    index.query(Q, 10)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50 * len(index)  # less than one query's list of every row would take


@each_metric
@pytest.mark.parametrize("decimals", [None, 1])
def test_a_certificate_is_as_small_as_its_query(metric, decimals):
    X, y = hashed_words(300, words=100) / 10, np.arange(300) % 3
    model = VerifiedKNNClassifier(metric=metric, decimals=decimals).fit(X, y)
    certificates, data = model.certify(X[:5]), TrainingData.from_arrays(X, y, decimals)
    assert all(check(each, data) for each in certificates)
    assert len(str(certificates[1])) < 3000


def test_threads_change_no_answer():
    X = normalize(hashed_words(3000, words=300))
    one, two = (KNNIndex(X, "cosine", n_jobs) for n_jobs in (1, 2))
    assert same(one.query(None, 5), two.query(None, 5))
    assert same(one.radius_graph(X, 0.6), two.radius_graph(X, 0.6))
