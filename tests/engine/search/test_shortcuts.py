"""Single queries that keep coming, and repeats within a batch, are answered as any other."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.float_mode import mode, needs_glibc
from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn._runtime.jit import compiling
from verified_knn.engine.internal import METRICS, Searcher, Table
from verified_knn.engine.search.knn import PreparedSearch
from verified_knn.engine.search.pipeline import Pipeline

SINGLES = 16  # from this one on, the search is prepared


@pytest.fixture
def prepared(spy):
    """Whether a prepared search has answered, for each query that one was given since last time."""
    calls = spy(PreparedSearch, "find")

    def outcomes():
        answered = [found is not None for _, found in calls]
        calls.clear()
        return answered

    return outcomes


def tree_after_singles(X, metric="euclidean"):
    index = KNNIndex(X, metric, algorithm="kd_tree")
    for _ in range(SINGLES - 1):
        index.query(np.zeros((1, X.shape[1])))
    return index


def singly(index, Q, K):
    """Joined only at the end, so an answer that a later query overwrites would show."""
    answers = [index.query(query[None], K) for query in Q]
    return tuple(map(np.vstack, zip(*answers, strict=True)))


def assert_as_in_a_batch(index, Q, K):
    for found, expected in zip(singly(index, Q, K), index.query(Q, K), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_single_queries_are_prepared_from_the_sixteenth_on(metric, dtype, random, prepared):
    index = KNNIndex(random.normal(size=(500, 3)), metric, algorithm="kd_tree")
    assert_as_in_a_batch(index, random.normal(size=(40, 3)).astype(dtype), 5)
    assert prepared() == [True] * (40 - SINGLES + 1)


def test_a_table_of_singles_and_a_strided_query_change_nothing(random):
    index = tree_after_singles(random.normal(size=(500, 3)).astype(np.float32))
    assert_as_in_a_batch(index, random.normal(size=(6, 20)).T[:, ::-2], 5)


@pytest.mark.parametrize("cell", [1e300, -1e200, 1e-300, 5e-324])
def test_a_query_out_of_range_is_left_to_the_usual_search(cell, random, prepared):
    index, Q = tree_after_singles(random.normal(size=(500, 3))), random.normal(size=(6, 3))
    Q[::2, 1] = cell
    assert_as_in_a_batch(index, Q, 4)
    assert prepared() == [False, True] * 3


@pytest.mark.parametrize("query", [[0, np.nan, 0], [np.inf, 0, 0], [0.5], [0.5] * 4], ids=str)
def test_a_bad_query_is_still_refused(query, random):
    index = tree_after_singles(random.normal(size=(500, 3)))
    assert_as_in_a_batch(index, random.normal(size=(2, 3)), 1)
    with pytest.raises(ValueError, match=r"NaN|inf|feature|column"):
        index.query(np.array([query]))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "hamming"])
@pytest.mark.parametrize("step", [1, 0.1])
def test_ties_and_copies_go_by_row(metric, step, random, prepared):
    index = tree_after_singles(random.integers(0, 6, (400, 3)) * float(step), metric)
    for K in (1, 7, 30):
        assert_as_in_a_batch(index, random.integers(0, 12, (25, 3)) * (step / 2), K)
    assert len(prepared()) == 75 or metric == "hamming"


def test_a_list_that_overflows_is_left_to_the_usual_search(random, prepared):
    """From the centre of a circle, no row can be ruled out in doubles."""
    angles = random.random(3000) * 2 * np.pi
    index = tree_after_singles(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert_as_in_a_batch(index, np.array([[0.9, 0.1], [0, 0], [0.2, 0.7], [0, 0]]), 3)
    assert prepared() == [True, False] * 2


def test_each_k_has_its_own_search(random, prepared):
    index = tree_after_singles(random.normal(size=(200, 2)))
    for K in (1, 9, 128, 1, 129, 200, 9):
        assert_as_in_a_batch(index, random.normal(size=(3, 2)), K)
        assert prepared() == [True] * 3 * (K <= 128)


def test_a_changed_index_answers_from_its_present_rows(random, prepared):
    index, Q = tree_after_singles(random.normal(size=(500, 3))), random.normal(size=(40, 3))
    gone = np.unique(singly(index, Q, 3)[1])
    assert any(prepared())
    index.remove(gone)
    assert not np.isin(singly(index, Q, 3)[1], gone).any()
    assert_as_in_a_batch(index, Q, 3)
    assert any(prepared())
    added = index.add(Q)
    assert singly(index, Q, 3)[1][:, 0].tolist() == added.tolist()
    assert_as_in_a_batch(index, Q, 3)


def test_two_threads_do_not_share_a_search(random, prepared):
    index = tree_after_singles(random.normal(size=(5000, 6)))
    batches = random.normal(size=(2, 1500, 6))
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda Q: singly(index, Q, 8), batches))
    assert sum(prepared()) > 2900
    np.testing.assert_equal(found, [index.query(Q, 8) for Q in batches])


@needs_glibc
@pytest.mark.parametrize(
    ("name", "words"), [("up", "rounding mode"), ("down", "rounding mode"), ("flush", "flush-to")]
)
def test_a_changed_float_mode_is_still_refused(name, words, random, prepared):
    index, Q = tree_after_singles(random.normal(size=(500, 2))), random.normal(size=(2, 2))
    query = np.array([[0.5, 1e-310 if name == "flush" else 0.25]])
    assert_as_in_a_batch(index, Q, 1)
    with pytest.raises(ValueError, match=words), mode(name):
        index.query(query)
    assert_as_in_a_batch(index, Q, 1)
    assert prepared() == [True] * 4


def with_repeats(random, kind, count):
    """Rows, and queries of which 20 are distinct. Some of those agree in their first columns."""
    table = random.integers(-2, 3, (170, 12))
    table[-5:, :8] = table[-1, :8]
    if kind == "rounded":  # doubles cannot tell these apart
        table = table + 2**60
    elif kind != "whole":
        table = (table / 10).astype(kind)
    return table[:-20], table[-20:][random.permutation(count) % 20]


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("kind", ["float64", "float32", "whole", "rounded"])
def test_each_repeated_query_gets_its_answer(metric, kind, random):
    X, Q = with_repeats(random, kind, 70)
    searcher, queries = Searcher(Table(X), METRICS[metric], "brute"), Table(Q)
    with compiling(False):
        some = [searcher.nearest(Table(it), 6, with_levels=True) for it in np.split(Q, 2)]
    distances, rows, levels = (np.vstack([it[field] for it in some]) for field in range(3))
    for with_distances in (False, True):
        for with_levels in (False, True):
            found = searcher.nearest(queries, 6, None, with_distances, with_levels)
            assert (found[1] == rows).all()
            assert not with_distances or (found[0] == distances).all()
            assert not with_levels or (found.levels == levels).all()


@pytest.mark.parametrize(("count", "searched"), [(63, 63), (64, 20), (300, 20)])
def test_a_batch_of_64_is_scanned_once_for_each_distinct_query(count, searched, random, spy):
    X, Q = with_repeats(random, "float64", count)
    model = VerifiedKNNClassifier(4, algorithm="brute").fit(X, np.arange(len(X)) % 3)
    runs = spy(Pipeline, "run")
    found = model.kneighbors(Q)
    [((_, ids, *_), _)] = runs
    assert len(Q if ids is None else ids) == searched
    np.testing.assert_equal(found, singly(model.index_, Q, 4))
    assert (model.kneighbors(Q, return_distance=False) == found[1]).all()
    assert model.decide(Q).labels == [model.decide(query[None]).labels[0] for query in Q]
