"""The exact 1/distance vote, against listing every valid nearest set."""

from collections import Counter
from decimal import Decimal, localcontext
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verified_knn.spec import Distances, first_rows
from verified_knn.spec.certificates.weighted import weighted_determined, weighted_vote
from verified_knn.spec.distances import CosineDistances


def length(distances, row):
    score = Decimal(distances.exact(row).numerator) / distances.exact(row).denominator
    if isinstance(distances, CosineDistances):
        return 1 - abs(1 - score).sqrt().copy_sign(1 - score)
    return score.sqrt() if distances.squared else score


def vote_to_sixty_digits(distances, labels, rows):
    keys, totals = distances.keys, Counter()
    touching = [row for row in rows if keys[row] == 0]
    with localcontext(prec=60):
        for row in touching or rows:
            totals[labels[row]] += 1 / (length(distances, row) or Decimal(1))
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
    assert_agrees_with_listing(Distances(dict(enumerate(keys)), squared=squared), labels, k)


# The weights are 3, 2, 3/2, 1, 2/3, 1/2 and 2 ± √2, 4 ± 2√3, and (3 ± √3) / 2.
SIGNED_SQUARES = [
    *("1", "4/9", "1/4", "1/9", "0", "0", "-1/4", "-1", "-1"),
    *("1/2", "-1/2", "3/4", "-3/4", "1/3", "-1/3"),
]


def at_cosines(signed_squares):
    return CosineDistances({row: 1 - Fraction(c) for row, c in enumerate(signed_squares)})


@settings(max_examples=600)
@given(
    table=st.lists(
        st.tuples(st.sampled_from(SIGNED_SQUARES), st.sampled_from("abc")), min_size=1, max_size=8
    ),
    k=st.integers(1, 6),
)
def test_agrees_with_listing_every_nearest_set_under_cosine(table, k):
    signed_squares, labels = zip(*table, strict=True)
    assert_agrees_with_listing(at_cosines(signed_squares), labels, k)


def assert_agrees_with_listing(distances, labels, k):
    keys, k = list(distances.keys.values()), min(k, len(labels))
    rows = first_rows(distances, k)
    outcomes = {
        vote_to_sixty_digits(distances, labels, chosen)
        for chosen in combinations(range(len(labels)), k)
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
    distances = Distances(dict(enumerate([n - 1, n, n, n + 1])), squared=squared)
    assert weighted_vote(distances, "abba", range(4)) == "a"
    assert weighted_vote(distances, "abba", [1, 2, 0, 3]) == "a"


def test_irrational_totals_can_tie():
    distances = Distances(dict(enumerate([2, 27, 27, 27, 8, 8, 3])), squared=True)
    assert weighted_vote(distances, "aaaabbb", range(7)) is None


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["1/2", "-1/2"], ["1/4", "1/4"]),  # (2 + √2) + (2 − √2) = 2 + 2
        (["3/4", "-1/3", "-1/3"], ["1/3", "1/3", "0", "4/9"]),  # both are 7 + √3
        (["0"], ["-1", "-1"]),
    ],
)
def test_cosine_totals_tie_and_the_least_change_breaks_the_tie(ours, theirs):
    labels = "a" * len(ours) + "b" * len(theirs)
    tiny = Fraction(1, 10**200)
    for change, winner in ((0, None), (tiny, "a"), (-tiny, "b")):
        distances = at_cosines([Fraction(ours[0]) + change, *ours[1:], *theirs])
        assert weighted_vote(distances, labels, range(len(labels))) == winner


@pytest.mark.parametrize("last", range(16, 40))
def test_a_tie_is_found_however_its_estimates_round(last):
    assert weighted_vote(Distances(dict(enumerate([6, 10, 15, last]))), "abbc", range(4)) is None
