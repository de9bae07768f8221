"""`KNNIndex.add` and `remove`. search/test_histories.py compares their answers with fresh ones."""

import gc
import pickle
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal
from scipy import sparse

from verified_knn import KNNIndex
from verified_knn.engine.search.part import Part

random = np.random.default_rng(0)
X, Q = random.random((20_000, 2)), random.random((200, 2))


def assert_fresh(index, queries, K=3, **options):
    distances, rows = KNNIndex(index.data, index.metric, **options).query(queries, K)
    assert_equal(index.query(queries, K), (distances, index.ids[rows]))


def test_ids_go_on_from_the_last_one_given_out():
    index = KNNIndex([[0], [1], [2]])
    index.remove([2, 0, 2])
    index = pickle.loads(pickle.dumps(index))
    assert index.add([[2], [0]]).tolist() == [3, 4]
    assert (index.ids.tolist(), index.next_id, len(index), index.shape) == ([1, 3, 4], 5, 3, (3, 1))
    assert index.data.tolist() == [[1], [2], [0]]
    assert index.query(None)[1].tolist() == [[3], [1], [1]]
    assert [it.tolist() for it in index.query_radius([[0]], 1)[1]] == [[4, 1]]
    assert not index.ids.flags.writeable


@pytest.mark.parametrize(
    "ids", [1, np.uint8(1), {1}, range(1, 2), [[1]], pd.Series([1]), iter([1])]
)
def test_ids_come_in_any_collection(ids):
    index = KNNIndex([[0], [1], [2]])
    index.remove(ids)
    assert index.ids.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("add", [[0, 0], [1, np.nan]], "in the added rows, at row 1, column 1"),
        ("add", [[0, 0, 0]], "3 columns in the added rows: 2 expected"),
        ("add", pd.DataFrame({"b": [0], "a": [0]}), "added rows"),
        ("add", [[0, 0.25]], "more than decimals=1"),
        ("remove", [0, 1], "id 1: it has been removed"),
        ("remove", [0, 3], "id 3: the ids given out so far are 0 to 2"),
        ("remove", -1, "id -1"),
        ("remove", [0, 2**70], "No row has the id"),
        ("remove", np.array([2**64 - 1], np.uint64), "id 18446744073709551615"),
        ("remove", [0.0], "whole number, but 0.0"),
        ("remove", np.array([True, False]), "For a mask"),
        ("remove", [2, False], "For a mask"),
        ("remove", "0", "whole number"),
        ("remove", None, "whole number"),
    ],
)
def test_a_refused_change_changes_nothing(method, argument, message):
    index = KNNIndex(pd.DataFrame({"a": [0, 1, 2], "b": [0, 1, 2]}), decimals=1)
    index.remove(1)
    before = pickle.dumps(index)
    with pytest.raises(ValueError, match=message):
        getattr(index, method)(argument)
    assert pickle.dumps(index) == before


def test_an_empty_change_is_none():
    index = KNNIndex(X[:5])
    searcher = index.searcher
    index.remove([])
    assert index.add(X[:0]).tolist() == []
    assert index.searcher is searcher


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("decimals", [None, 1])
def test_an_index_may_lose_all_its_rows(store, decimals):
    index = KNNIndex(store([[0.5, 1], [2, 0]]), decimals=decimals)
    index.remove([0, 1])
    index = pickle.loads(pickle.dumps(index))
    assert (index.shape, index.data.shape, index.ids.tolist()) == ((0, 2), (0, 2), [])
    assert index.radius_graph([[0, 0]], 9).starts.tolist() == [0, 0]
    assert index.count_within(None, 9).tolist() == []
    with pytest.raises(ValueError, match="n_samples = 0"):
        index.query([[0, 0]])
    index.add([[3, 4]])
    assert_equal(index.query([[0, 0]]), ([[5]], [[2]]))


def test_added_rows_are_copied():
    index, more = KNNIndex(X[:1000]), np.full((1, 2), 7.0)
    index.add(more)
    more[:] = 9
    assert index.data[-1].tolist() == [7, 7]


@pytest.mark.parametrize(
    ("first", "more"),
    [
        (np.array([[2**62 + 1, 1]]), np.array([[2**63 + 1, 1]], np.uint64)),
        (np.array([[2**62 + 1, 1]]), np.array([[2.0**62, 0.5]])),
        (np.array([[2**62 + 1, 1]]), np.array([[0.5, 1]])),
        (np.array([[-1, 1]], np.int8), np.array([[2**64 - 1, 255]], np.uint64)),
        (np.array([[1, 0]], np.float16), np.array([[70_000, 2049]])),
        (np.array([[True, False]]), np.array([[Fraction(1, 3), 2]])),
        (pd.DataFrame({"t": [2**62 + 1], "x": [0.1]}), np.array([[2**62 + 3, 1]])),
    ],
)
def test_no_number_is_rounded_to_fit_the_others(first, more):
    index = KNNIndex(first)
    expected = [*index.data.tolist(), *more.tolist()]
    index.add(more)
    assert index.data.tolist() == pickle.loads(pickle.dumps(index)).data.tolist() == expected


def test_decimals_of_singles_and_doubles_tie_as_written():
    index = KNNIndex(np.array([[500.1], [900]], np.float32), decimals=1)
    index.add([[499.9]])
    for each in (index, pickle.loads(pickle.dumps(index))):
        assert_equal(each.query([[500]], 2), ([[0.1, 0.1]], [[0, 2]]))


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("decimals", [None, 3])
def test_removed_rows_are_gone_from_a_pickle(store, decimals):
    rows, secret = X[:2000].round(3), 123.456
    rows[7, 0] = secret
    index = KNNIndex(store(rows), decimals=decimals)
    assert np.float64(secret).tobytes() in pickle.dumps(index)
    index.remove([7, *index.add(store(rows[7:9]))[:1]])
    for trace in (secret, 1000 * secret):
        assert np.float64(trace).tobytes() not in pickle.dumps(index)


def test_only_a_pickle_with_gaps_in_its_ids_needs_the_new_format():
    index = KNNIndex(X[:5])
    index.add(X[5:9])
    assert pickle.dumps(index) == pickle.dumps(KNNIndex(X[:9]))
    index.remove(8)
    assert index.__getstate__()["format"] == 4


@pytest.mark.parametrize("options", [{}, {"decimals": 3}])
def test_many_queries_meet_few_changes(options):
    index = KNNIndex(X.round(3), **options)
    index.remove(range(0, len(X), 100))
    index.add(random.random((200, 2)).round(3))
    index.add(Q[:2].round(3))
    assert len(index.searcher.parts) > 1
    assert_fresh(index, Q.round(3), 10, **options)


@pytest.mark.parametrize("spread", [0, 1e-6])
@pytest.mark.parametrize("ask", [KNNIndex.query, lambda *it: KNNIndex.query_radius(*it, 0.001)])
def test_removed_rows_around_the_queries_are_not_listed_for_each(spread, ask, monkeypatch):
    index = KNNIndex(np.vstack([0.5 + spread * X[:300], X]))
    index.remove(range(299))
    listed = []

    def counting(search):
        return lambda *it: listed.append((found := search(*it)).rows.size) or found

    for name in ("nearest", "within"):
        monkeypatch.setattr(Part, name, counting(getattr(Part, name)))
    queries = np.full((1000, 2), 0.5)
    assert [rows.tolist() for rows in ask(index, queries)[1]] == 1000 * [[299]]
    assert 0 < sum(listed) < 30 * len(queries)


def test_only_a_change_rebuilds():
    index = KNNIndex(X)
    index.remove(5)
    index.add(Q[:50])
    parts = index.searcher.parts
    for query in Q[:30]:
        index.query([query])
    assert_equal(index.count_within(None, 0), 0)
    assert index.searcher.parts == parts
    assert_fresh(index, Q)
    index.remove(range(6, 3000))
    [part] = index.searcher.parts
    assert len(part.removed) == 0
    assert_fresh(index, Q)


def test_large_integers_among_floats_make_no_table_of_objects(monkeypatch):
    index, rows = KNNIndex(X[:300]), X[:300].tolist()
    for step in range(30):
        for more in (np.array([[2**60 + 1 + 2 * step, 0]]), Q[5 * step : 5 * step + 5]):
            index.add(more)
            rows += more.tolist()
    index.remove(range(100))
    assert len(index.searcher.parts) < 6
    assert all(part.rows.dtype != object for part in index.searcher.parts)
    assert index.data.tolist() == rows[100:]
    assert_fresh(index, np.array([[2**60 + 4, 0], [0, 0]]), 40)
    distances, positions = KNNIndex(index.data).query(None, 2)
    monkeypatch.setattr("verified_knn.engine.table.rows.OBJECT_BYTES", 2**50)
    assert_equal(index.query(None, 2), (distances, index.ids[positions]))


def test_memory_is_bounded_under_churn():
    index, held = KNNIndex(X[:4000]), []
    tracemalloc.start()
    for step in range(120):
        index.remove(index.add(Q) - 4000)
        if step in (19, 119):
            gc.collect()
            traces = tracemalloc.take_snapshot().traces
            held.append(sum(it.size for it in traces if it.domain == np.lib.tracemalloc_domain))
    tracemalloc.stop()
    assert X[:4000].nbytes < held[1] < 1.1 * held[0]


def test_threads_see_whole_changes_and_lose_none():
    """Rows at the origin come and go two at a time."""
    index, origin = KNNIndex(X[:3000] + 1), np.zeros((2, 2))

    def write():
        given = []
        for _ in range(40):
            given += (ids := index.add(origin)).tolist()
            index.remove(ids)
        return given

    def read():
        for _ in range(80):
            distances, ids = index.query(origin[:1], 6)
            assert_equal(ids >= 3000, distances == 0)
            assert np.count_nonzero(distances == 0) % 2 == 0

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            results = [job.result() for job in list(map(pool.submit, (write, write, read, read)))]
    finally:
        sys.setswitchinterval(interval)
    assert sorted(results[0] + results[1]) == list(range(3000, 3160))
    assert len(index) == 3000
