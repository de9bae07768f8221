"""The radius of a uniform vote for any K, with a proof by cases."""

import json
import re
from collections import Counter
from fractions import Fraction
from itertools import combinations, product
from math import inf
from random import Random

import numpy as np
import pytest

from tests.support.forging import JUNK, REMOVED, as_older, places, replaced
from verified_knn.spec.certificates import (
    InvalidCertificate,
    TrainingData,
    UnsupportedCertificate,
    check,
    parse,
)
from verified_knn.spec.certificates.radius import MAX_STEPS
from verified_knn.spec.certificates.writing import certify_radius

TINY = Fraction(1, 10**30)
# From 1, the vote of three goes to "b" just past 6, where row 4 overtakes row 1.
LINE = TrainingData.from_arrays([[0], [1], [2], [10], [11], [12]], list("aaabbb"))
MARGIN = [{"screen": [1, 2]}, "count"]


def certificate(data=LINE, lower=5, upper=inf, **fields):
    defaults = {
        "metric": "euclidean",
        "k": 3,
        "query": [1],
        "label": "a",
        "example": None,
        "norm": "l2",
        "box": ([-inf] * data.width, [inf] * data.width),
        "scale": [1] * data.width,
        "proof": MARGIN,
    }
    made = certify_radius(data, bracket=(lower, upper), **defaults | fields)
    return parse(json.dumps(made))[0]


def accepts(data=LINE, **fields):
    try:
        return bool(check(certificate(data, **fields), data))
    except InvalidCertificate:
        return False


def conflict(pairs, weights=(1,), walls=()):
    return {
        "conflict": {
            "near": [near for near, _ in pairs],
            "far": [far for _, far in pairs],
            "weights": weights,
            "columns": [column for column, _ in walls],
            "column_weights": [weight for _, weight in walls],
        }
    }


def rows(points, labels):
    return TrainingData.from_arrays(points, list(labels))


def test_the_verdict_names_the_question():
    assert check(certificate(), LINE) == (
        'No l2 perturbation below 5 changes the euclidean 3-NN answer "a".'
    )
    fields = {"metric": "manhattan", "scale": [2], "classes": ["a", "b"], "box": ([0], [inf])}
    assert check(certificate(lower=2, upper=3, example=[7], **fields), LINE) == (
        "No l2 perturbation below 2 (in units of the stated scale) within the bounds changes the "
        'manhattan 3-NN answer "a" (which wins ties with "b"), and one of at most 3 does.'
    )


def test_the_writer_takes_numpy_rows_and_any_labels():
    data = rows([[0], [4]], [0, 1])
    row, weights = np.int64(1), np.array([0.5])
    proof = [{"focus": [(np.int64(1), np.int64(0))]}, {"split": row}, {"split": 0}, "count"]
    proof += [conflict([(row, 0)], weights), "count", "count"]
    made = certificate(data, k=np.int64(1), label=np.int64(0), query=[0], lower=2, proof=proof)
    assert (made["model"]["k"], made["claim"]["label"]) == (1, "0")
    assert made["claim"]["proof"][0] == {"focus": [["1", 0]]}
    check(made, data)
    with pytest.raises(ValueError, match="'guess' is not a step"):
        certificate(proof=["guess"])


# On a line the exact radius is known, and a small prover that shares no code can reach it.


def keeps(claim, labels, near):
    votes = Counter(labels[i] for i in near)
    own = votes.pop(claim["label"], 0)
    beaten = claim["classes"][claim["classes"].index(claim["label"]) + 1 :]
    return all(n < own or (n == own and c in beaten) for c, n in votes.items())


def nearest(xs, k, z):
    return sorted(range(len(xs)), key=lambda i: (abs(xs[i] - z), i))[:k]


def exact_radius(claim, xs, labels):
    """The vote changes only at the middles of pairs, which are halves. A quarter lies between."""
    [x], ([low], [high]), [unit] = claim["query"], claim["box"], claim["scale"]
    quarters = (Fraction(n, 4) for n in range(-40, 41))
    allowed = (z for z in quarters if low <= z <= high)
    losing = (z for z in allowed if not keeps(claim, labels, nearest(xs, claim["k"], z)))
    return min((Fraction(int(2 * abs(z - x)), 2) / unit for z in losing), default=inf)


def refutation(claim, xs, lower, inside, outside):
    """A conflict of one or two inequalities a z <= b, each a pair of rows or a bound."""
    [x], ([low], [high]), [unit] = claim["query"], claim["box"], claim["scale"]
    halves = [
        (2 * (xs[far] - xs[near]), xs[far] ** 2 - xs[near] ** 2, far < near, [(near, far)])
        for near, far in product(inside, outside)
    ]
    for a, b, is_strict, pair in halves:
        is_empty = a == 0 and is_strict
        if is_empty or (a != 0 and a * x - b >= abs(a) * unit * lower):
            return conflict(pair)
        wall = low if a > 0 else high
        if a != 0 and (a * wall > b or (a * wall == b and is_strict)):
            return conflict(pair, [2], [(0, -a)])  # a bound counts twice its weight
    for (a, b, is_strict, pair), (c, d, is_too, other) in combinations(halves, 2):
        total = abs(c) * b + abs(a) * d
        if a * c < 0 and (total < 0 or (total == 0 and (is_strict or is_too))):
            return conflict(pair + other, [abs(c), abs(a)])
    return "count"


def by_every_subset(claim, xs, lower, inside=(), outside=()):
    row = len(inside) + len(outside)
    if row == len(xs):
        return [refutation(claim, xs, lower, inside, outside)]
    with_row = by_every_subset(claim, xs, lower, (*inside, row), outside)
    return [{"split": row}, *with_row, *by_every_subset(claim, xs, lower, inside, (*outside, row))]


def test_on_a_line_the_exact_radius_is_accepted_and_no_more():
    random, radii = Random(0), []
    for _ in range(150):
        xs, labels = random.choices(range(1, 8), k=5), random.choices("aabbc", k=5)
        k, x = random.randint(1, 4), Fraction(random.randint(4, 14), 2)
        votes = Counter(labels[i] for i in nearest(xs, k, x))
        [(label, most)] = votes.most_common(1)
        rivals = sorted(set(labels) - {label})
        beaten = [c for c in rivals if votes[c] == most or random.random() < 0.3]
        claim = {
            "k": k,
            "query": [x],
            "label": label,
            "norm": random.choice(["l2", "l1", "linf"]),
            "box": ([random.choice([-inf, x - 1, x])], [random.choice([inf, inf, x + 1, x])]),
            "scale": [Fraction(random.randint(1, 3), 2)],
            "classes": [*(c for c in rivals if c not in beaten), label, *beaten],
        }
        data, radius = rows([[value] for value in xs], labels), exact_radius(claim, xs, labels)
        proof = by_every_subset(claim, xs, radius) if radius else []
        check(certificate(data, radius, proof=proof, **claim), data)
        if radius < inf:
            bolder = by_every_subset(claim, xs, radius + TINY)
            assert not accepts(data, lower=radius + TINY, proof=bolder, **claim)
        radii.append(radius)
    assert {0, inf} < set(radii)


# Each rule, at the last claim that it may confirm


PLANE = rows([[0, 0], [24, 24]], "ab")
ONE_GUARD = {"k": 1, "query": [0, 0], "proof": [{"screen": [0]}, "count"]}


@pytest.mark.parametrize(
    ("metric", "norm", "radius"),
    [
        # The normal is (48, 48), in units (144, 192), and the query is 1152 from the boundary.
        ("euclidean", "l2", Fraction(1152, 240)),
        ("euclidean", "l1", Fraction(1152, 192)),
        ("euclidean", "linf", Fraction(1152, 336)),
        ("manhattan", "l2", Fraction(48, 2 * 5)),
        ("manhattan", "l1", Fraction(48, 2 * 4)),
        ("manhattan", "linf", Fraction(48, 2 * 7)),
        *[("chebyshev", norm, Fraction(24, 2 * 4)) for norm in ("l2", "l1", "linf")],
    ],
)
def test_a_guard_is_always_before_a_row_up_to_its_bound(metric, norm, radius):
    claim = ONE_GUARD | {"metric": metric, "norm": norm, "scale": [3, 4]}
    assert accepts(PLANE, lower=radius, **claim)
    assert not accepts(PLANE, lower=radius + TINY, **claim)


@pytest.mark.parametrize(
    ("metric", "radius"), [("euclidean", 8), ("manhattan", 8), ("chebyshev", 4)]
)
def test_a_frozen_column_has_no_unit(metric, radius):
    claim = ONE_GUARD | {"metric": metric, "scale": [3, 4]}
    assert accepts(PLANE, lower=radius, box=([-inf, 0], [inf, 0]), **claim)
    assert not accepts(PLANE, lower=radius + TINY, box=([-inf, 0], [inf, 0]), **claim)
    assert not accepts(PLANE, lower=radius, box=([-inf, 0], [inf, TINY]), **claim)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_without_lower_the_bounds_must_stop_short_of_the_middle(metric):
    claim = ONE_GUARD | {"metric": metric, "lower": inf}
    assert accepts(PLANE, box=([-1, -1], [12 - TINY] * 2), **claim)
    assert not accepts(PLANE, box=([-1, -1], [12, 12]), **claim)
    assert not accepts(PLANE, box=([-1, -1], [1, inf]), **claim)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_of_equal_points_the_earlier_is_always_before(metric):
    claim = {"metric": metric, "k": 1, "query": [0], "lower": inf}
    assert accepts(rows([[3], [3]], "ab"), proof=[{"screen": [0]}, "count"], **claim)
    assert not accepts(rows([[3], [-3]], "ab"), proof=[{"screen": [0]}, "count"], **claim)
    # Row 2 is a friend at the point of row 1, but comes after it.
    assert not accepts(rows([[0], [3], [3]], "aba"), proof=[{"screen": [2]}, "count"], **claim)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("lower", [1, inf])
def test_a_query_that_cannot_move_needs_no_proof(metric, lower):
    claim = {"metric": metric, "k": 1, "query": [12, 12], "lower": lower, "proof": []}
    assert accepts(PLANE, box=([12, 12], [12, 12]), **claim)  # although the two rows tie there
    assert not accepts(PLANE, box=([12, 12], [12, 12]), label="b", **claim)
    assert not accepts(PLANE, box=([12, 12], [12, 12 + TINY]), **claim)
    assert not accepts(PLANE, box=([12, 12], [inf, 12]), **claim)


def test_a_guard_counts_once():
    assert not accepts(lower=Fraction(11, 2), proof=[{"screen": [2, 2]}, "count"])
    twice = [{"split": 2}, {"split": 2}, "count", "count", {"screen": [2]}, "count"]
    assert not accepts(lower=Fraction(11, 2), proof=twice)


def test_a_guard_that_is_outside_screens_alone():
    proof = [{"split": 2}, {"screen": [1]}, "count", {"screen": [2]}, "count"]
    assert accepts(proof=proof)
    assert not accepts(proof=proof, lower=5 + TINY)


def test_guards_of_any_class_fill_the_seats():
    data = rows([[0], [0], [0], [0], [9]], "aabcb")
    claim = {"k": 4, "query": [0], "lower": 4}
    assert accepts(data, proof=[{"screen": [0, 1, 2, 3]}, "count"], **claim)
    assert not accepts(data, proof=[{"screen": [0, 1, 2]}, "count"], **claim)


def test_a_tie_loses_the_answer_unless_it_wins_ties_with_that_class():
    data = rows([[0], [1], [9]], "aab")
    claim = {"k": 2, "query": [0], "proof": ["count"]}
    assert accepts(data, lower=inf, classes=["a", "b"], **claim)
    assert not accepts(data, lower=inf, classes=["b", "a"], **claim)
    assert accepts(data, lower=0, upper=9, example=[9], **claim)
    assert not accepts(data, lower=0, upper=9, example=[9], classes=["a", "b"], **claim)


@pytest.mark.parametrize(
    ("listed", "is_feasible"),
    [
        ([], False),
        ([["c", 1]], False),
        ([["b", 0]], False),
        ([["b", 1]], True),
        ([[None, 1]], True),
    ],
)
def test_focus_puts_the_listed_threats_first_and_keeps_the_rest(listed, is_feasible):
    data = rows([[0], [1], [2], [10], [11]], "aaabb")  # only ["b", 1] has enough rows
    assert accepts(data, proof=[{"focus": listed}, "count", *MARGIN]) != is_feasible
    assert accepts(data, proof=[{"focus": listed}, *MARGIN, "count"]) == is_feasible


def test_the_example_is_measured_in_units():
    for norm, size in (("l2", 10), ("l1", 14), ("linf", 8)):
        claim = ONE_GUARD | {"norm": norm, "scale": [3, 4], "example": [24, 24], "lower": 0}
        assert accepts(PLANE, upper=size, **claim)
        assert not accepts(PLANE, upper=size - TINY, **claim)


# Rejections

OPEN = [{"split": 4}, {"split": 1}, {"screen": [2]}, "count"]  # leaves 4 inside, and 1 outside


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"metric": "cosine"}, 'metric is "cosine", but must be'),
        ({"scale": [0]}, "scale[0] is not positive"),
        ({"label": "b"}, 'label is "b", which has 0 of the query\'s votes, and "a" has 3'),
        ({"k": 6}, 'label is "a", which has 3 of the query\'s votes, and "b" has 3'),
        ({"example": [6], "upper": 5}, "example keeps the query's answer"),
        ({"example": [7], "upper": 5}, "upper is less than the size of the move"),
        ({"example": [7], "upper": 6, "box": ([0], [6])}, "example is outside the bounds"),
        ({"proof": []}, "proof ends with a case still open"),
        ({"proof": [*MARGIN, "count"]}, "proof[2] comes after the last case is closed"),
        ({"lower": 5 + TINY}, 'proof[1] does not close its case: the threat ["b", 1] is still'),
        ({"proof": [{"split": 6}]}, "proof[0].split is 6, but must be"),
        ({"proof": [*OPEN, conflict([(5, 1)])]}, "proof[4].conflict.near has row 5, which is not"),
        ({"proof": [*OPEN, conflict([(4, 0)])]}, "proof[4].conflict.far has row 0, which is not"),
        ({"proof": [*OPEN, conflict([(4, 1)], [0])]}, "proof[4] does not close its case: the wei"),
        ({"proof": [*OPEN, conflict([(4, 1)], [-1])]}, "proof[4].conflict.weights has a negative"),
        ({"proof": [conflict([], [], [(0, 1)])]}, "proof[0].conflict.column_weights leans on a"),
        (
            {"metric": "chebyshev", "lower": 4, "proof": [*OPEN, conflict([(4, 1)])]},
            "proof[4] is a conflict, which needs the euclidean metric",
        ),
    ],
)
def test_a_rejection_names_the_field_and_the_reason(fields, message):
    with pytest.raises(InvalidCertificate, match=re.escape(f"claim.{message}")):
        check(certificate(**fields), LINE)


def test_k_may_not_pass_the_number_of_rows():
    with pytest.raises(InvalidCertificate, match="k is 7, but must be a whole number from 1 to 6"):
        check(certificate(k=7), LINE)


def test_any_field_malformed_missing_or_unknown_is_rejected():
    closing = conflict([(4, 1)], [1], [(0, 0)])
    proof = [{"focus": [["b", 0]]}, *MARGIN, *OPEN, closing, *MARGIN]
    true = certificate(upper=6, example=[7], box=([0], [9]), classes=["a", "b"], proof=proof)
    check(true, LINE)
    malformed = [junk for junk in JUNK if junk not in (None, -1, 10**30, [])]
    for path, value in places(true):
        is_label = isinstance(value, str) and {"focus", "wins_ties_with"} & set(path)
        others = [junk for junk in malformed if not (is_label and isinstance(junk, str))]
        others += [REMOVED] if isinstance(path[-1], str) else []
        others += [value | {"unchecked": 1}] if isinstance(value, dict) else []
        for other in others:
            with pytest.raises(InvalidCertificate):
                check(replaced(true, path, other), LINE)


def test_a_step_is_of_one_kind():
    forged = replaced(certificate(lower=0), ("claim", "proof", 0), {"split": 0, "screen": []})
    with pytest.raises(InvalidCertificate, match=r"proof\[0\].screen is not a field"):
        check(forged, LINE)


def test_earlier_versions_do_not_have_this_form():
    with pytest.raises(InvalidCertificate, match=r"claim\.k is 3"):
        check(as_older(certificate()) | {"version": 3}, LINE)


def test_a_proof_past_the_limit_is_refused():
    forged = replaced(certificate(), ("claim", "proof"), ["count"] * (MAX_STEPS + 1))
    with pytest.raises(UnsupportedCertificate, match="1,000,001 items, and the limit is 1,000,000"):
        check(forged, LINE)
