"""Checkers.v, Ranking.v, Contest.v and Determined.v.

The mirror's checkers and those of `verified_knn.spec` are both held to the definitions, which
`Problem` applies by listing every set of K rows.
"""

from collections import Counter
from contextlib import suppress
from itertools import combinations, combinations_with_replacement, product

from attrs import evolve
from hypothesis import example, given
from hypothesis import strategies as st

from specs.strategies import labels, problems, winner
from verified_knn import spec
from verified_knn.cli.commands.conform import DTYPES
from verified_knn.conformance.strategies import cases
from verified_knn.reference import LabelTable, classify
from verified_knn.reference.checkers import is_nearest_set, is_vote
from verified_knn.reference.contest import can_win, is_forced
from verified_knn.reference.determined import is_determined
from verified_knn.reference.ranking import kth_distance, nearest_rows

small_problems = problems(max_rows=8)
OUTCOMES = [None, 0, 1, 2, 3, 4]


def accepts(checker, *arguments):
    with suppress(spec.Violation):
        checker(*arguments)
        return True
    return False


@given(problems(max_rows=6), st.integers(1, 7))
def test_is_nearest_set_spec(p, K):
    """The checkers accept the valid nearest sets, and no other set of rows."""
    valid = evolve(p, K=K).nearest_sets()
    valid_rows = [Counter(p.rows[i] for i in near) for near in valid]
    distances = p.distances
    for size in range(len(p.rows) + 1):
        for chosen in combinations(range(len(p.rows)), size):
            near = [p.rows[i] for i in reversed(chosen)]
            assert is_nearest_set(p.D, K, p.rows, p.query, near) == (Counter(near) in valid_rows)
            assert accepts(spec.check_nearest_set, distances, K, chosen) == (chosen in valid)


@given(small_problems)
def test_a_nearest_set_cannot_use_a_row_more_often_than_the_data_has_it(p):
    [nearest] = nearest_rows(p.D, 1, p.rows, p.query)
    enough_copies = p.rows.count(nearest) >= p.K
    assert is_nearest_set(p.D, p.K, p.rows, p.query, [nearest] * p.K) == enough_copies


@given(st.lists(labels))
@example([])
def test_is_vote_spec(votes):
    """The checkers accept the plurality, or `None` if there is none, and nothing else."""
    assert spec.vote(votes) == winner(votes)
    for outcome in OUTCOMES:
        assert is_vote(outcome, votes) == (outcome == winner(votes))
        assert accepts(spec.check_vote, votes, outcome) == (outcome == winner(votes))


@given(problems(), st.integers(1, 24))
def test_nearest_rows_correct(p, K):
    """The first K rows by (distance, row) are a valid nearest set."""
    ranked = sorted((p.exact(p.query, point), row) for row, point in enumerate(p.data))
    first = [row for _, row in ranked[:K]]
    assert spec.first_rows(p.distances, K) == first
    spec.check_first_rows(p.distances, K, first)

    near = nearest_rows(p.D, K, p.rows, p.query)
    assert list(near) == [p.rows[row] for row in first]
    assert is_nearest_set(p.D, K, p.rows, p.query, near)
    assert kth_distance(p.D, K, p.rows, p.query) == (ranked[K - 1][0] if len(first) == K else None)


@given(small_problems, st.integers(0, 1))
def test_is_determined_spec(p, extra):
    """An outcome is determined exactly when every valid nearest set votes for it."""
    outcomes = evolve(p, K=p.K + extra).outcomes()  # K may exceed the number of rows
    for outcome in OUTCOMES:
        assert is_determined(p.D, p.K + extra, p.rows, p.query, outcome) == (outcomes == {outcome})
    assert spec.determined(p.distances, p.y, p.K) == (len(p.outcomes()) == 1)


def test_every_small_contest_is_decided_as_by_listing_its_seatings():
    """Three classes, each with up to 2 rows inside the K-th distance and up to 3 at it."""
    for counts in combinations_with_replacement(product(range(3), range(4)), 3):
        inside = [c for c, (sure, _) in enumerate(counts) for _ in range(sure)]
        tied = [c for c, (_, level) in enumerate(counts) for _ in range(level)]
        distances = spec.Distances(dict(enumerate([1] * len(inside) + [2] * len(tied))))
        for seats in range(1, len(tied) + 1):
            seatings = {(*inside, *chosen) for chosen in combinations(tied, seats)}
            outcomes = {winner(votes) for votes in seatings}
            question = distances, inside + tied, len(inside) + seats
            assert spec.possible_outcomes(*question) == outcomes
            for outcome in (None, 0, 1, 2):
                assert is_forced(inside, tied, seats, outcome) == (outcomes == {outcome})
                assert clause_broken(*question, outcome) == clause_due(seatings, outcome)
            assert {c for c in range(3) if can_win(inside, tied, seats, c)} == outcomes - {None}


def clause_broken(*arguments):
    try:
        spec.check_outcome(*arguments)
    except spec.Violation as violation:
        return violation.clause
    return None


def clause_due(seatings, outcome):
    if any(winner(votes) == outcome for votes in seatings):
        return None
    if outcome is None:
        return "missed_winner"
    level = any(votes.count(outcome) == max(map(votes.count, votes)) for votes in seatings)
    return "tied_vote" if level else "IsPlurality"


@given(case=cases(tiers=["small", "hard"], dtypes=DTYPES), random=st.randoms(use_true_random=True))
def test_determined_in_any_order(knn, case, random):
    """A determined outcome is what an implementation returns, however the rows are ordered."""
    order = random.sample(range(len(case.X)), len(case.X))
    shuffled = knn(case.X[order], case.y[order], case.Q, case.K, case.metric)
    for distances, label in zip(case.distances, shuffled["labels"], strict=True):
        expected = spec.answer(distances, case.y.tolist(), case.K)
        assert not expected.determined or label == expected.label


@given(problems(), st.randoms(use_true_random=True))
def test_classify_determined(p, random):
    """`classify` returns a determined outcome, however the points are ordered."""
    table = LabelTable.from_items(p.rows)
    rows = [(point, table.find(point)) for point in p.data]
    outcome = classify(p.D, p.K, p.k, random.sample(p.data, len(rows)), table, p.query)
    for other in set(OUTCOMES) - {outcome}:
        assert not is_determined(p.D, p.K, rows, p.query, other)
