"""Both paths of the engine against the exact oracle, on pairs of oddities and on large tables.

`--hypothesis-profile=thorough` draws twenty tables for each case, and not one, and answers the
large ones in every way.
"""

import zlib
from functools import partial
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import settings

from tests.differential import oddities
from tests.differential.oddities import PLACED, SHAPES, draw, stored
from tests.support.answers import assert_as_reported, score_of
from tests.support.paths import PATHS
from verified_knn import VerifiedKNNClassifier
from verified_knn._runtime.jit import compiling
from verified_knn.engine.filters.choice import precisions_for, scanning_in
from verified_knn.engine.metrics import METRICS
from verified_knn.spec import Oracle, answer, first_rows

COSINE_SHAPES = oddities.proportional_columns, oddities.one_positive_column


@pytest.fixture
def generators(request):
    """One for each table to draw, seeded by the name of the case."""
    seed = zlib.crc32(request.node.name.encode())
    return np.random.default_rng(seed).spawn(settings().max_examples // 100)


def fresh(model, X, y, kept, store):
    return model.fit(store(X[kept]), y[kept])


def changed(model, X, y, kept, store):
    """With the same rows, in three lots that may differ in dtype, and with others removed."""
    for lot in np.split(np.arange(len(X)), [len(X) * 3 // 4, len(X) - 3]):
        model.partial_fit(store(X[lot]), y[lot])
    return model.forget(np.flatnonzero(~kept))


def answers(model, Q, radii):
    """With positions for ids, so that they are the same whether or not the index has changed."""
    index, decisions = model.index_, model.decide(Q)
    position, (distances, ids) = index.ids.searchsorted, index.query(Q, model.n_neighbors)
    np.testing.assert_equal((decisions.distances, decisions.neighbors), (distances, ids))
    np.testing.assert_equal(model.kneighbors(Q, return_distance=False), ids)
    return {
        "distances": distances,
        "rows": position(ids),
        "labels": decisions.labels,
        "determined": decisions.determined,
        "within": [position(it).tolist() for it in index.query_radius(Q, radii)[1]],
        "counts": index.count_within(Q, radii),
        "counts inside": index.count_within(Q, radii, inclusive=False),
    }


OTHER_WAYS = ("compiled", changed), ("general", fresh), ("general", changed)


def assert_exact(random, X, Q, K, is_sparse, others=OTHER_WAYS, **options):
    """The oracle judges a fresh index on the compiled path, with which the `others` must agree.

    Each query's radius is its K-th distance, or the double below that.
    """
    y, kept = random.integers(3, size=len(X)), random.random(len(X)) < 0.9
    kept[-2], metric, store = False, options["metric"], partial(stored, is_sparse=is_sparse)
    queries, (_, width) = store(Q), X.shape

    def fitted(history):
        return history(VerifiedKNNClassifier(K, **options), X, y, kept, store)

    with compiling(True):
        model = fitted(fresh)
        radii = model.kneighbors(queries)[0][:, -1].copy()
        radii[::3] = np.nextafter(radii[::3], 0)
        found = answers(model, queries, radii)
    for path, history in others:
        with compiling(PATHS[path]):
            theirs = answers(fitted(history), queries, radii)
        np.testing.assert_equal(theirs, found, f"On the {path} path, {history.__name__}.")

    oracle, labels = Oracle(X[kept].tolist(), metric), y[kept].tolist()
    for i, (query, radius) in enumerate(zip(Q.tolist(), radii.tolist(), strict=True)):
        truth = oracle.distances(query)
        right = answer(truth, labels, K)
        assert found["rows"][i].tolist() == right.rows
        assert (found["labels"][i], found["determined"][i]) == (right.label, right.determined)
        for length, row in zip(found["distances"][i].tolist(), right.rows, strict=True):
            assert_as_reported(length, truth.exact(row), metric)
        limit, within, inside = score_of(radius, metric, width), [], 0
        for row in first_rows(truth, len(labels)):
            if (score := truth.exact(row)) > limit:
                break
            within.append(row)
            inside += score < limit
        assert found["within"][i] == within
        assert (found["counts"][i], found["counts inside"][i]) == (len(within), inside)


def assert_exact_on_a_small_table(random, shape, placed):
    is_sparse = shape is oddities.one_hot
    dim = 4 if is_sparse else int(random.choice([3, 6, 18, 35]))
    metrics = [*METRICS, "euclidean", *["cosine"] * (12 if shape in COSINE_SHAPES else 1)]
    metric, algorithm = str(random.choice(metrics)), str(random.choice(["kd_tree", "brute"]))
    X, Q = draw(random, shape, placed, n=60, m=5, dim=dim)
    K = int(random.choice([1, 4, 20]))
    # The other two are only for tables of their own dtype.
    precisions = [it for it in precisions_for(METRICS[metric]) if it not in ("float16", "uint8")]
    with scanning_in(str(random.choice(precisions))):
        assert_exact(random, X, Q, K, is_sparse, metric=metric, algorithm=algorithm)


@pytest.mark.parametrize(("first", "second"), list(combinations(PLACED, 2)))
def test_two_oddities(first, second, generators):
    for random in generators:
        assert_exact_on_a_small_table(random, random.choice(SHAPES), [first, second])


@pytest.mark.parametrize(("shape", "oddity"), list(product(SHAPES[2:], PLACED)))
def test_an_oddity_among_ties(shape, oddity, generators):
    for random in generators:
        assert_exact_on_a_small_table(random, shape, [oddity])


@pytest.mark.parametrize(
    ("shape", "dim", "metric", "placed", "ways"),
    [
        (oddities.gaussian, 200, "euclidean", ["1e20 in the rows"], 2),
        (oddities.whole_numbers, 300, "manhattan", ["-9999 in the rows"], 3),
        (oddities.one_hot, 20, "euclidean", ["-9999 in the queries"], 2),
        # Here every row is a candidate, which takes the general path seconds.
        (oddities.whole_numbers, 200, "euclidean", ["1e20 in the queries"], 1),
        (oddities.ties, 200, "cosine", ["zeros in the queries"], 1),
        (oddities.gaussian, 200, "inner_product", ["-9999 in the rows"], 2),
        (oddities.one_hot, 20, "jaccard", ["zeros in the queries"], 2),
    ],
)
def test_thousands_of_rows_and_hundreds_of_columns(shape, dim, metric, placed, ways, generators):
    others = OTHER_WAYS[: ways if len(generators) == 1 else None]
    for random in generators:
        X, Q = draw(random, shape, placed, n=2300, m=3, dim=dim)
        assert_exact(random, X, Q, 7, shape is oddities.one_hot, others, metric=metric)
