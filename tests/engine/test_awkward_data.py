"""Data that takes each of the engine's shortcuts, judged by the exact oracle."""

import pickle
import threading
import tracemalloc
from concurrent.futures import CancelledError

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special

from specs.engine_inputs import nudged, signed_permutations
from tests.support.answers import assert_exact, assert_radii_agree
from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.engine.filters import (
    brute,
    inverted,
    kd_tree,
    pending,
    rescore,
    scan,
    stored,
    tiles,
)
from verified_knn.engine.runtime import interrupts
from verified_knn.engine.search import batch
from verified_knn.engine.search.segments import dense, out_of_range
from verified_knn.engine.voting import count, tally

both_searches = pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
every_metric = pytest.mark.parametrize(
    "metric", ["euclidean", "manhattan", "chebyshev", "hamming", "cosine"]
)
YEAR = 365 * 86_400 * 10**9


@pytest.fixture
def no_big_integers(monkeypatch):
    monkeypatch.setattr(batch, "BigIntFallback", None)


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
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_wide_rows_at_small_and_large_k(kind, metric, random):
    table = WIDE[kind](random, 160, 39)
    assert_exact(table[:-3], table[-4:], [3, 120], metric)


def test_a_guess_that_is_too_low_only_costs_a_second_scan(random, monkeypatch):
    X, again = random.normal(size=(300, 20)), []

    def too_low(*given):
        waiting = pending.new_pending(*given)
        waiting.limits[pending.GUESS, ::2] = -1
        return waiting

    def rigged(metric, region, queries, ids, lists, may_guess):
        monkeypatch.setattr(scan, "new_pending", too_low if may_guess else pending.new_pending)
        again.extend([] if may_guess else ids.tolist())
        return scan.scan(metric, region, queries, ids, lists, may_guess)

    monkeypatch.setattr(brute, "scan", rigged)
    assert_exact(X, X[:4] + 0.5, 40)
    assert set(again) == {0, 2}


def test_clusters_far_apart_each_get_a_centre(random):
    centres = random.normal(size=(3, 12)) * 1e6
    X = centres[random.integers(0, 3, 2100)] + random.integers(0, 4, (2100, 12)) * 0.1
    Q = np.vstack([X[:2], centres[:2].mean(axis=0)])
    index = assert_exact(X, Q, 9)
    assert len(index.searcher.segment.filter._regions) == 3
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
@pytest.mark.usefixtures("no_big_integers")
def test_doubles_and_integers_of_any_size_stay_in_compiled_code(kind, metric, algorithm, random):
    table = OUT_OF_RANGE[kind](random, 90)
    assert_exact(table[:80], table[78:], 5, metric, algorithm)


@both_searches
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("spread", [2**58, 2**12, 3])
@pytest.mark.usefixtures("no_big_integers")
def test_rounded_integers_are_ordered_where_their_doubles_tie(spread, metric, algorithm, random):
    """Doubles near 2**62 are 512 or 1,024 apart, so they order all, most or none of a burst."""
    bursts = random.integers(-(2**62), 2**62, (6, 20))
    table = bursts[np.arange(130) % 6] + random.integers(0, spread, (130, 20))
    assert_exact(table[:-3], table[-4:], [4, 50], metric, algorithm)


LOOKALIKES = {
    "tiny cells": [0.0, -0.0, 1.0, *(10.0 ** -np.arange(130, 324, 16))],
    "huge cells": [0.0, 1.0, 2.0, 3.0, 4.0, 1e200, 1e300, -1e308],
    "int64": [-(2**62), 0, 1, 2, 3, 4, *range(2**62, 2**62 + 5)],
}


@both_searches
@pytest.mark.parametrize("kind", LOOKALIKES)
@every_metric
def test_rows_that_the_filter_takes_for_equal(kind, metric, algorithm, random, monkeypatch):
    """With true duplicates among them. Lists start short, so that splitting a group overflows."""
    table = random.choice(LOOKALIKES[kind], (700, 3))
    table[::2, 0], table[::3] = table[0, 0], table[-1]
    monkeypatch.setattr(brute.BruteForce, "spare_room", 130)
    with monkeypatch.context() as patch:
        patch.setattr(batch, "BigIntFallback", None)
        index = assert_exact(table[:-4], table[-6:], [1, 9, 300], metric, algorithm)
    assert index.searcher.segment._in_words._lookalikes is not None
    if metric != "hamming" and kind != "huge cells":  # there, radii are shares or infinite
        assert_radii_agree(index, table[-6:], 40)


def test_tiny_probabilities_are_not_scaled_until_the_large_ones_are_out_of_range(random, spy):
    table = special.softmax(300 * random.normal(size=(600, 20)), axis=1)
    assert np.median(table[table > 0]) < 2.0**-500
    scored = spy(out_of_range, "score_words")
    assert_exact(table[:-5], table[-5:], 40)
    assert max(candidates.starts[-1] for (*_, candidates), _ in scored) < 5 * 595


@both_searches
@pytest.mark.parametrize("odd", [0, -(2**63)])
def test_one_odd_row_slows_only_the_queries_that_meet_it(odd, algorithm, random, monkeypatch):
    X = 18 * 10**17 + 2 * random.integers(0, YEAR // 24, (200, 1)) + 1
    X[7] = odd + 1
    assert_exact(X, np.array([[odd], [9 * 10**17], X[0]]), 2, algorithm=algorithm)
    monkeypatch.setattr(dense, "WordGapSegment", None)
    assert_exact(X, X[10:20] + 1, 5, algorithm=algorithm)


@both_searches
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("fill", [-9999, 1e30, 3.4e38, -1e308])
@pytest.mark.usefixtures("no_big_integers")
def test_a_fill_value_in_a_query(fill, metric, algorithm, random):
    X = nudged(random, random.integers(1, 4, (400, 5)) * 0.1)
    Q = random.normal(size=(5, 5))
    Q[[0, 1, 1, 2, 2, 3], [0, 1, 2, 3, 4, 0]] = fill, fill, fill, fill, -fill / 3, fill
    Q[3, 1] = 1e-300
    assert_exact(X, Q, 7, metric, algorithm)


def test_repeated_queries_are_answered_once(random):
    X = random.normal(size=(60, 12))
    Q = random.normal(size=(70, 12)) * (np.arange(70) % 3 == 0)[:, None] + 0.0
    index = assert_exact(X / np.linalg.norm(X, axis=1)[:, None], Q, 4)
    assert batch.Batch(index.searcher.segment, Q, 1).distinct()[0].size == 25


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
    X = (256 * random.random((2000, 784))).astype(dtype)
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
    for module in (scan, rescore, tiles, stored, kd_tree, inverted):
        monkeypatch.setattr(module, "WORK_A_CALL", 1)
    monkeypatch.setattr(dense, "_CELLS_AT_A_TIME", 5000)
    np.testing.assert_equal(answers(), expected)


@both_searches
def test_a_thread_stops_once_its_caller_is_interrupted(algorithm):
    index, started = KNNIndex(np.eye(3), algorithm=algorithm), threading.Event()

    def search():
        started.set()
        for _ in range(10**6):
            index.query(np.eye(3))

    def interrupted(futures):
        with interrupts.thread_pool(1) as pool:
            futures.append(pool.submit(search))
            started.wait()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted(futures := [])
    assert isinstance(futures[0].exception(), CancelledError)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_many_classes_are_decided_as_few_are(weights, random, monkeypatch):
    X, y = random.integers(0, 12, (300, 2)), random.integers(0, 4, 300)
    model = VerifiedKNNClassifier(4, weights=weights).fit(X, y)
    expected = [attrs.asdict(model.decide(Q)) for Q in (None, X[:50] + 0.5)]
    assert 0.1 < expected[0]["determined"].mean() < 0.9
    monkeypatch.setattr(count, "_FEW_CLASSES", 0)
    monkeypatch.setattr(count, "_TABLE_CELLS", 100)
    found = [pickle.loads(pickle.dumps(model.decide(Q))) for Q in (None, X[:50] + 0.5)]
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
    monkeypatch.setattr(tally, "recount_by_levels", lambda chosen, *_: chosen)
    np.testing.assert_equal(found, answers())


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_no_query_counts_as_far_from_identical_rows(algorithm):
    X, Q = np.full((100, 3), 0.5), np.array([[1e9, 0, 0]])
    segment = KNNIndex(X, algorithm=algorithm).searcher.segment
    assert segment.far_view(Q, segment.place(Q)) is None
    X[1, 0] = 0.75  # a row that the sample of the table passes over
    segment = KNNIndex(X, algorithm=algorithm).searcher.segment
    assert segment.far_view(Q, segment.place(Q))[1].all()
