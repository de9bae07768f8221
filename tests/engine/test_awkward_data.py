"""Data that takes each of the engine's shortcuts, judged by the exact oracle."""

import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import CancelledError
from fractions import Fraction

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

from specs.engine_inputs import nudged, signed_permutations
from tests.support.answers import assert_exact, assert_radii_agree
from tests.support.paths import on_both_paths, uses_python_integers
from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn._runtime import interrupts
from verified_knn.engine.filters.choice import precisions_for, scanning_in
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.vote.tally import Tally

both_searches = pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
every_metric = pytest.mark.parametrize("metric", METRICS)
YEAR = 365 * 86_400 * 10**9


def assert_exact_in_kernels(X, Q, K, metric="euclidean", algorithm="brute"):
    """The compiled path is exact with no help from the general one, which agrees with it."""
    index = assert_exact(X, Q, K, metric, algorithm)
    model = VerifiedKNNClassifier(metric=metric, algorithm=algorithm).fit(X, np.arange(len(X)) % 3)
    for wanted in np.atleast_1d(K).tolist():
        model.set_params(n_neighbors=wanted)
        assert not uses_python_integers(lambda: (model.decide(Q), model.predict_proba(Q)))
    on_both_paths(lambda: model.kneighbors(Q))
    return index


def test_fractions_are_left_to_python_integers():
    assert uses_python_integers(lambda: KNNIndex([[Fraction(1, 3)], [0]]).query([[1]]))


def one_hot(random, n, dim):
    levels = np.eye(dim // 3)
    return np.hstack([levels[random.integers(0, len(levels), n)] for _ in range(3)])


WIDE = {
    "near-ties": signed_permutations,
    "gaussian": lambda random, *size: random.normal(size=size),
    "twins an ulp apart": lambda random, n, dim: nudged(
        random, random.normal(size=(n - 9, dim))[np.arange(n) % (n - 9)]
    ),
    "singles": lambda *given: signed_permutations(*given).astype(np.float32),
    "bytes": lambda random, *size: random.choice([0, 1, 255], size).astype(np.uint8),
    "large whole numbers": lambda random, *size: random.choice([0, 1, 2**25 + 1], size),
    "scaled one-hot": lambda *given: one_hot(*given) / 0.0814,
    "shifted one-hot": lambda *given: (one_hot(*given) - 0.07) / 0.3,
}


@pytest.mark.parametrize("kind", WIDE)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "inner_product"])
def test_wide_rows_at_small_and_large_k(kind, metric, random):
    table = WIDE[kind](random, 160, 39)
    assert_exact(table[:-3], table[-4:], [3, 120], metric)


@pytest.mark.parametrize("precision", precisions_for(METRICS["euclidean"]))
def test_a_scan_for_a_large_share_of_the_rows(precision, random):
    X = random.normal(size=(300, 20))
    with scanning_in(precision):
        assert_exact(X, X[:4] + 0.5, 40)


def test_clusters_far_apart(random):
    centres = random.normal(size=(3, 12)) * 1e6
    X = centres[random.integers(0, 3, 2100)] + random.integers(0, 4, (2100, 12)) * 0.1
    Q = np.vstack([X[:2], centres[:2].mean(axis=0)])
    index = assert_exact(X, Q, 9)
    assert_exact(X, Q[:1], 800)  # more than its own cluster has
    tree = KNNIndex(X, algorithm="kd_tree")
    assert (index.count_within(X[:50], 0.4) == tree.count_within(X[:50], 0.4)).all()


def frame(random, n):
    times = 18 * 10**17 + random.integers(0, 40, n) * (YEAR // 40 | 1)
    return pd.DataFrame({"x": random.normal(size=n), "t": times, "u": random.random(n, "f4")})


def with_cells(random, n, *values):
    table = random.integers(0, 5, (n, 4)) * 0.1 + np.arange(n)[:, None] % 7
    table[:, 0] = random.permutation(n) * 0.1
    table[:, 1:][random.random((n, 3)) < 0.2] = random.choice(values)
    return table


OUT_OF_RANGE = {
    "int64": lambda random, n: random.integers(-(2**63), 2**63, (n, 3)),
    "uint64": lambda random, n: random.integers(0, 2**64, (n, 2), np.uint64),
    "a frame": frame,
    "tiny cells": lambda random, n: with_cells(random, n, 5e-324, -1e-200),
    "huge cells": lambda random, n: with_cells(random, n, 1.79e308, -1e200),
}


@both_searches
@pytest.mark.parametrize("kind", OUT_OF_RANGE)
@every_metric
def test_doubles_and_integers_of_any_size_stay_in_compiled_code(kind, metric, algorithm, random):
    table = OUT_OF_RANGE[kind](random, 90)
    assert_exact_in_kernels(table[:80], table[78:], 5, metric, algorithm)


@both_searches
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("spread", [2**58, 2**12, 3])
def test_rounded_integers_are_ordered_where_their_doubles_tie(spread, metric, algorithm, random):
    """Doubles near 2**62 are 512 or 1,024 apart, so they order all, most or none of a burst."""
    bursts = random.integers(-(2**62), 2**62, (6, 20))
    table = bursts[np.arange(130) % 6] + random.integers(0, spread, (130, 20))
    assert_exact_in_kernels(table[:-3], table[-4:], [4, 50], metric, algorithm)


LOOKALIKES = {
    "tiny cells": [0.0, -0.0, 1.0, *(10.0 ** -np.arange(130, 324, 16))],
    "huge cells": [0.0, 1.0, 2.0, 3.0, 4.0, 1e200, 1e300, -1e308],
    "int64": [-(2**62), 0, 1, 2, 3, 4, *range(2**62, 2**62 + 5)],
}


@both_searches
@pytest.mark.parametrize("kind", LOOKALIKES)
@every_metric
def test_rows_that_the_filter_takes_for_equal(kind, metric, algorithm, random):
    """With true duplicates among them."""
    table = random.choice(LOOKALIKES[kind], (700, 3))
    table[::2, 0], table[::3] = table[0, 0], table[-1]
    index = assert_exact_in_kernels(table[:-4], table[-6:], [1, 9, 300], metric, algorithm)
    if metric != "hamming" and kind != "huge cells":  # there, radii are shares or infinite
        assert_radii_agree(index, table[-6:], 40)


def test_tiny_probabilities_beside_large_ones(random):
    table = special.softmax(300 * random.normal(size=(600, 20)), axis=1)
    assert np.median(table[table > 0]) < 2.0**-500
    assert_exact_in_kernels(table[:-5], table[-5:], 40)


@both_searches
@pytest.mark.parametrize("odd", [0, -(2**63)])
def test_one_odd_row_among_timestamps(odd, algorithm, random):
    X = 18 * 10**17 + 2 * random.integers(0, YEAR // 24, (200, 1)) + 1
    X[7] = odd + 1
    assert_exact(X, np.array([[odd], [9 * 10**17], X[0]]), 2, algorithm=algorithm)
    assert_exact_in_kernels(X, X[10:20] + 1, 5, algorithm=algorithm)


@both_searches
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("fill", [-9999, 1e30, 3.4e38, -1e308])
def test_a_fill_value_in_a_query(fill, metric, algorithm, random):
    X = nudged(random, random.integers(1, 4, (400, 5)) * 0.1)
    Q = random.normal(size=(5, 5))
    Q[[0, 1, 1, 2, 2, 3], [0, 1, 2, 3, 4, 0]] = fill, fill, fill, fill, -fill / 3, fill
    Q[3, 1] = 1e-300
    assert_exact_in_kernels(X, Q, 7, metric, algorithm)


def test_repeated_queries_each_get_their_answer(random):
    X = random.normal(size=(60, 12))
    Q = random.normal(size=(70, 12)) * (np.arange(70) % 3 == 0)[:, None] + 0.0
    assert_exact(X / np.linalg.norm(X, axis=1)[:, None], Q, 4)


def test_auto_goes_by_the_data(random):
    table = random.normal(size=(8000, 24))
    assert KNNIndex(table).algorithm == "brute"
    assert KNNIndex(table * np.append(1e6, np.ones(23))).algorithm == "kd_tree"
    surface = np.sin(table[:, :2] @ table[:2] / 9)
    assert KNNIndex(surface).algorithm == KNNIndex(surface[:1000]).algorithm == "kd_tree"
    assert KNNIndex(surface[:700]).algorithm == KNNIndex(table[:1000, :12]).algorithm == "brute"


@pytest.mark.parametrize(
    ("metric", "dtype", "most"),
    [
        *((metric, "f4", 1.6) for metric in ("euclidean", "cosine")),
        *((metric, "u1", 3.2) for metric in ("euclidean", "cosine")),
        ("manhattan", "u1", 2.2),
    ],
)
def test_narrow_rows_are_not_held_as_doubles(metric, dtype, most, random):
    X = (256 * random.random((4000, 784))).astype(dtype)
    KNNIndex(X, metric).query(X[:1])
    tracemalloc.start()
    index = KNNIndex(X, metric)
    index.query(X[:1])
    assert index.data.dtype == dtype
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < most * X.nbytes


@pytest.mark.parametrize("search", ["kd_tree", "brute", "sparse"])
def test_work_in_short_calls_gives_the_same_answers(search, random, monkeypatch):
    X = random.integers(0, 3, (500, 10)) * 0.1
    if search == "sparse":
        X, search = sparse.csr_array(np.pad(X, ((0, 0), (0, 99)))), "auto"

    def answers():
        index = KNNIndex(X, algorithm=search)
        return index.query(X[:40], 30), index.query(X[:40], 3), index.radius_graph(X[:40], 0.2)

    expected = answers()
    for name, module in list(sys.modules.items()):
        if name.startswith("verified_knn.engine.") and hasattr(module, "WORK_A_CALL"):
            monkeypatch.setattr(module, "WORK_A_CALL", 1)
    np.testing.assert_equal(answers(), expected)


@both_searches
def test_a_thread_stops_once_its_caller_is_interrupted(algorithm):
    index, started = KNNIndex(np.eye(3), algorithm=algorithm), threading.Event()
    stopped = []

    def search():
        started.set()
        try:
            for _ in range(10**6):
                index.query(np.eye(3))
        except CancelledError:
            stopped.append(True)

    def interrupt():
        started.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), interrupts.thread_map(2) as each:
        each(lambda job: job(), [interrupt, search])
    assert stopped


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_many_classes_are_decided_as_few_are(weights, random):
    X, y = random.integers(0, 12, (300, 2)), random.integers(0, 4, 300)
    model = VerifiedKNNClassifier(4, weights=weights).fit(X, y)
    expected = [attrs.asdict(model.decide(Q)) for Q in (None, X[:50] + 0.5)]
    assert 0.1 < expected[0]["determined"].mean() < 0.9
    model = VerifiedKNNClassifier(4, weights=weights).partial_fit(X, y, classes=np.arange(5000))
    found = [pickle.loads(pickle.dumps(model.decide(Q))) for Q in (None, X[:50] + 0.5)]
    found = [attrs.evolve(it, votes=it.votes[:, :4]) for it in found]
    np.testing.assert_equal(list(map(attrs.asdict, found)), expected)


def test_the_table_of_votes_is_made_only_when_it_is_read(random):
    X = random.normal(size=(4000, 2))
    model = VerifiedKNNClassifier(3).fit(X, np.arange(4000) // 2)
    model.decide(X)
    tracemalloc.start()
    decisions = model.decide(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < decisions.votes.nbytes / 4
    assert decisions.votes is decisions.votes
    assert (decisions.votes.sum(axis=1) == 3).all()


@pytest.mark.parametrize("step", [1, 0.1])
@pytest.mark.parametrize("dim", [1, 2])
def test_close_votes_on_a_grid_are_settled_as_exact_sums_settle_them(
    dim, step, random, monkeypatch
):
    X, y = random.integers(0, 99 // dim**3, (150, dim)) * step, random.integers(0, 3, 150)
    model = VerifiedKNNClassifier(6, weights="distance", on_tie="nearest").fit(X, y)

    def answers():
        calls = model.predict, model.predict_proba, lambda Q: model.decide(Q).codes
        return [call(Q) for call in calls for Q in (None, X + step / 2)]

    found = answers()
    assert (found[-1] < 0).any() or step != 1
    monkeypatch.setattr(Tally, "_recount_by_levels", lambda tally, *_: tally._close_calls)
    np.testing.assert_equal(found, answers())


@both_searches
def test_a_query_far_from_identical_rows(algorithm):
    X, Q = np.full((100, 3), 0.5), np.array([[1e9, 0, 0]])
    assert_exact_in_kernels(X, Q, 3, algorithm=algorithm)
    X[1, 0] = 0.75  # a row that a sample of the table may pass over
    assert_exact_in_kernels(X, Q, 3, algorithm=algorithm)


@both_searches
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("cell", [-2, 256, 1e20, Fraction(-5, 2)])
def test_python_numbers_that_doubles_hold_and_bytes_do_not(cell, metric, algorithm):
    """They are what is left of an index whose last row with a third in it has been removed."""
    X = np.array([[Fraction(1, 3), 1]] * 9 + [[cell, 1], [0, 1]], object)
    assert_exact(X[9:], [[1, 1]], 2, metric, algorithm)
    index = KNNIndex(X, metric, algorithm=algorithm)
    index.remove(range(9))
    assert on_both_paths(lambda: index.query([[0, 1]], 2))[1].tolist() == [[10, 9]]
