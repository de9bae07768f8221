"""The exact 1/distance vote, against listing every valid nearest set."""

from collections import Counter
from decimal import Decimal, localcontext
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verified_knn.spec import Distances, first_rows
from verified_knn.spec.certificates.weighted import compare, weighted_determined, weighted_vote


def vote_to_sixty_digits(distances, labels, rows):
    keys, totals = distances.keys, Counter()
    touching = [row for row in rows if keys[row] == 0]
    with localcontext(prec=60):
        for row in touching or rows:
            key = Decimal(keys[row] or 1)
            totals[labels[row]] += 1 / (key.sqrt() if distances.squared else key)
        leaders = [c for c in totals if max(totals.values()) - totals[c] < Decimal("1e-50")]
    return leaders[0] if len(leaders) == 1 else None


# 1/√2 = 2/√8 = 3/√18 and 1/2 = 1/3 + 1/6, so these keys tie in many ways.
ROWS = st.lists(
    st.tuples(st.sampled_from([0, 1, 2, 2, 3, 4, 4, 6, 8, 8, 8, 18, 18]), st.sampled_from("abc")),
    min_size=1,
    max_size=8,
)


@settings(max_examples=600)
@given(table=ROWS, k=st.integers(1, 6), squared=st.booleans())
def test_agrees_with_listing_every_nearest_set(table, k, squared):
    keys, labels = zip(*table, strict=True)
    distances, k = Distances(dict(enumerate(keys)), squared=squared), min(k, len(table))
    rows = first_rows(distances, k)
    outcomes = {
        vote_to_sixty_digits(distances, labels, chosen)
        for chosen in combinations(range(len(table)), k)
        if sorted(keys[row] for row in chosen) == sorted(keys)[:k]
    }
    assert weighted_vote(distances, labels, rows) == vote_to_sixty_digits(distances, labels, rows)
    assert weighted_determined(distances, labels, rows) == (len(outcomes) == 1)


@pytest.mark.parametrize(
    ("keys", "labels", "k", "label", "is_determined"),
    [
        ([2, 4, 4], "abb", 3, None, True),
        ([2, 4, 4, 4], "abba", 3, None, False),
        ([3, 3, 3], "abc", 2, None, True),
        ([1, 1, 5, 5], "abcd", 3, None, True),
        ([2, 3, 6, 6], [0, 1, 1, 2], 3, None, False),  # of two equal prospects, only one can win
        ([2, 3, 6, 6], [1, 0, 0, 2], 3, None, False),
        ([0, 0, 0], "aab", 1, "a", False),
        ([0, 1, 1, 1], "abbc", 3, "a", True),
    ],
)
def test_ties(keys, labels, k, label, is_determined):
    distances = Distances(dict(enumerate(keys)))
    rows = first_rows(distances, k)
    assert weighted_vote(distances, labels, rows) == label
    assert weighted_determined(distances, labels, rows) == is_determined


@pytest.mark.parametrize("squared", [False, True])
def test_totals_that_agree_to_ninety_digits_are_told_apart(squared):
    n = 10**45  # a weight is convex, so the pair either side of n outweighs two at n
    pair, two_at_n = Counter([n - 1, n + 1]), Counter([n, n])
    assert compare(pair, two_at_n, squared) == 1
    assert compare(two_at_n, pair, squared) == -1
    distances = Distances(dict(enumerate([n - 1, n, n, n + 1])), squared=squared)
    assert weighted_vote(distances, "abba", range(4)) == "a"


def test_irrational_totals_can_tie():
    assert compare(Counter({2: 1, 27: 3}), Counter({8: 2, 3: 1}), squared=True) == 0


@pytest.mark.parametrize("last", range(16, 40))
def test_a_tie_is_found_however_its_estimates_round(last):
    assert weighted_vote(Distances(dict(enumerate([6, 10, 15, last]))), "abbc", range(4)) is None
