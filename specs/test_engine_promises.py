"""What the engine promises beyond the theorems, judged by the exact checkers.

Every answer is taken on both of its paths.
"""

import itertools
import math
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import partial
from types import SimpleNamespace

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from specs.engine_inputs import KINDS, problems
from tests.support.answers import assert_as_reported, score_of
from tests.support.paths import on_both_paths
from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.table.rows import SparseRows
from verified_knn.engine.table.table import Table
from verified_knn.spec import Oracle, answer, first_rows

each_kind = pytest.mark.parametrize("kind", KINDS)
a_third = settings(max_examples=settings().max_examples // 3)


def decided(model, Q):
    return SimpleNamespace(**on_both_paths(lambda: fields_of(model.decide(Q))))


def fields_of(decisions):
    return attrs.asdict(decisions) | {"labels": decisions.labels}


def some_k(random, rows):
    return min(rows, int(random.choice([1, 2, 3, 10, 16, 17, 70])))


@each_kind
@a_third
@given(data=st.data())
def test_neighbours_are_the_first_rows_by_true_distance(kind, data):
    X, Q, options, random = data.draw(problems(kind))
    K, oracle = some_k(random, len(X)), Oracle(X, options["metric"])
    distances, rows = on_both_paths(lambda: KNNIndex(X, **options).query(Q, K))
    for query, reported, found in zip(Q, distances.tolist(), rows.tolist(), strict=True):
        truth = oracle.distances(query)
        assert found == first_rows(truth, K)
        for length, row in zip(reported, found, strict=True):
            assert_as_reported(length, truth.exact(row), options["metric"])


@each_kind
@a_third
@given(data=st.data())
def test_a_radius_finds_exactly_the_rows_within_it(kind, data):
    X, Q, options, random = data.draw(problems(kind))
    index, metric = KNNIndex(X, **options), options["metric"]
    lengths, nearest = index.query(Q[-1:], some_k(random, len(X)))
    reported = float(lengths[0, -1])
    assert nearest[0, -1] in on_both_paths(lambda: index.query_radius(Q[-1:], reported))[1][0]

    below = math.nextafter(reported, 0)
    between = (Fraction(below) + Fraction(min(reported, 1e308))) / 2  # not a double
    radii = [[reported, reported, below, between][i] for i in random.integers(4, size=len(Q))]
    radius, inclusive = radii, random.random() < 0.5
    if random.random() < 0.5:  # one radius for all the queries
        radius, radii = radii[0], radii[:1] * len(Q)
    distances, rows = on_both_paths(lambda: index.query_radius(Q, radius, inclusive))
    oracle = Oracle(X, metric)
    for query, own, reported, found in zip(Q, radii, distances, rows, strict=True):
        truth, limit = oracle.distances(query), score_of(own, metric, index.shape[1])
        scores = {row: truth.exact(row) for row in first_rows(truth, len(X))}
        inside = [row for row, s in scores.items() if s < limit or (inclusive and s == limit)]
        assert found.tolist() == inside
        for length, row in zip(reported.tolist()[-3:], inside[-3:], strict=True):
            assert_as_reported(length, scores[row], metric)
    counts = on_both_paths(lambda: index.count_within(Q, radius, inclusive))
    assert counts.tolist() == list(map(len, rows))


@each_kind
@a_third
@given(data=st.data())
def test_decisions_are_those_of_brute_force(kind, data):
    X, Q, options, random = data.draw(problems(kind, most_rows=150))
    y = random.integers(0, random.integers(1, 5), len(X)).tolist()
    oracle, leave_one_out = Oracle(X, options["metric"]), 1 < len(X) <= 40 and random.random() < 0.5
    K = some_k(random, len(X) - leave_one_out)
    clf = VerifiedKNNClassifier(K, **options).fit(X, y)
    decisions = decided(clf, None if leave_one_out else Q)
    truths = map(oracle.leave_one_out, range(len(X))) if leave_one_out else map(oracle.distances, Q)
    for i, truth in enumerate(truths):
        right = answer(truth, y, K)
        assert decisions.neighbors[i].tolist() == right.rows
        assert decisions.labels[i] == right.label
        assert decisions.determined[i] == right.determined
        assert decisions.votes[i].tolist() == [right.votes.get(c, 0) for c in clf.classes_]


def spread_out(table):
    """The same rows among many columns of zeros, in the engine's own sparse form, for any dtype."""
    rows = SparseRows.from_dense(table)
    return Table(SparseRows(rows.starts, 7 * rows.columns, rows.values, 128 * rows.width))


@each_kind
@a_third
@given(data=st.data())
def test_sparse_rows_give_the_answers_of_dense_ones(kind, data):
    X, Q, options, random = data.draw(problems(kind, most_rows=150))
    metric = str(random.choice(["euclidean", "manhattan", "hamming", options["metric"]]))
    kept = random.choice([0.15, 0.4, 0.7, 1])
    X, Q = (np.where(random.random(it.shape) < kept, it, np.zeros_like(it)) for it in (X, Q))
    y, leave_one_out = random.integers(0, 3, len(X)), 1 < len(X) <= 9
    K, inclusive = some_k(random, len(X) - leave_one_out), random.random() < 0.5
    share = 128 if metric == "hamming" else 1

    def answers(read, share):
        model = VerifiedKNNClassifier(K, metric=metric).fit(read(X), y)
        queries = None if leave_one_out else read(Q)
        decisions, searcher = model.decide(queries), model.index_.searcher
        _, _, levels, _, ties = searcher.nearest(queries, K, y)
        within = model.index_.radius_graph(queries, decisions.distances[:, -1], inclusive)
        counts = model.index_.count_within(queries, decisions.distances[:, 0], inclusive)
        lengths = share * decisions.distances, share * within.distances
        found = decisions.neighbors, decisions.determined, within.starts, within.rows, counts
        return [it.tolist() for it in (*lengths, *found, levels, *ties)]

    expected = answers(lambda table: Table.read(table, "X"), 1)
    assert on_both_paths(lambda: answers(spread_out, share)) == expected


def length_of(score, metric):
    if metric == "cosine":  # the score is 1 - c|c|
        return 1 + abs(1 - score).sqrt() if score > 1 else score / (1 + (1 - score).sqrt())
    return score.sqrt() if metric == "euclidean" else score


def weighted_winners(truth, rows, y, metric):
    """The classes with the greatest sum of 1 / distance, in 120-digit arithmetic."""
    scores = {row: truth.exact(row) for row in rows}
    if 0 in scores.values():
        scores = {row: Fraction(1) for row, score in scores.items() if score == 0}
    with localcontext(prec=120):
        sums = dict.fromkeys(sorted({y[row] for row in scores}), Decimal(0))
        for row, score in scores.items():
            sums[y[row]] += 1 / length_of(Decimal(score.numerator) / score.denominator, metric)
        return [
            c for c, total in sums.items() if total > max(sums.values()) * (1 - Decimal("1e-100"))
        ]


@settings(max_examples=4 * settings().max_examples)
@given(seed=st.integers(0, 2**32))
def test_weighted_votes_are_exact_and_every_method_agrees(seed):
    random = np.random.default_rng(seed)
    metric = str(random.choice([name for name, it in METRICS.items() if not it.is_signed]))
    step = random.choice([1, 1, 0.1, 5e-324, 2.0**1021])
    table = random.integers(-3, 4, (12, random.integers(1, 3))) * step
    X, Q, y, K = table[:9], table[9:], random.integers(0, 3, 9).tolist(), int(random.integers(1, 9))
    clf = VerifiedKNNClassifier(K, metric=metric, weights="distance", on_tie="lowest").fit(X, y)
    decisions = decided(clf, Q)
    shares, predicted = on_both_paths(lambda: (clf.predict_proba(Q), clf.predict(Q)))
    nearest = on_both_paths(lambda: clf.set_params(on_tie="nearest").predict(Q))
    for i, truth in enumerate(map(Oracle(X, metric).distances, Q)):
        rows = first_rows(truth, K)
        winners = weighted_winners(truth, rows, y, metric)
        assert decisions.labels[i] == (winners[0] if len(winners) == 1 else None)
        assert clf.classes_[shares[i] == shares[i].max()].tolist() == winners
        assert predicted[i] == winners[0]
        assert nearest[i] == next(y[row] for row in rows if y[row] in winners)

        inside = [row for row in rows if truth.keys[row] < truth.keys[rows[-1]]]
        edge = [row for row, key in truth.keys.items() if key == truth.keys[rows[-1]]]
        choices = itertools.combinations(edge, K - len(inside))
        outcomes = [weighted_winners(truth, [*inside, *choice], y, metric) for choice in choices]
        assert decisions.determined[i] == (
            len({o[0] if len(o) == 1 else None for o in outcomes}) == 1
        )


@given(seed=st.integers(0, 2**32))
def test_decimals_are_read_as_written(seed):
    random = np.random.default_rng(seed)
    places, dtype = int(random.integers(0, 4)), random.choice(["float32", "float64"])
    metric = str(random.choice(list(METRICS)))
    units = random.integers(-6, 7, (43, random.integers(1, 4))) + random.choice([0, 50, 4000])
    table = (units / 10**places).astype(dtype)
    index = KNNIndex(table[:40], metric, decimals=int(places + random.choice([0, 0, 2, 15])))
    distances, rows = on_both_paths(lambda: index.query(table[40:], 7))
    whole_distances, whole_rows = KNNIndex(units[:40], metric).query(units[40:], 7)
    assert rows.tolist() == whole_rows.tolist()
    unit = 10 ** (
        places * {"hamming": 0, "cosine": 0, "jaccard": 0, "inner_product": 2}.get(metric, 1)
    )
    np.testing.assert_allclose(distances, whole_distances / unit, rtol=1e-15)
    for query, lengths, found in zip(table[40:], distances, rows, strict=True):
        _, [within] = on_both_paths(partial(index.query_radius, [query], lengths[-1]))
        assert within[:7].tolist() == found.tolist()
