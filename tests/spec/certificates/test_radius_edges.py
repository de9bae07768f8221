"""The radius checker on claims worked out by hand: each passes at its edge, and not a hair past.

The enemy at (0.6, 0.8) beats the friend at the origin where 0.6 x + 0.8 y >= 0.5. It is the first
row, so it also wins on that line. The query (0.1, 0.2) is 0.28 short of the line.
"""

import math
from fractions import Fraction as F

import pytest

from verified_knn.spec.certificates import InvalidCertificate, TrainingData, check
from verified_knn.spec.certificates.radius import EnemyProof
from verified_knn.spec.certificates.writing import certify_radius

INF, HAIR = math.inf, F(1, 10**30)
FREE = ([-INF, -INF], [INF, INF])
ENEMY, FRIEND, QUERY = [F("0.6"), F("0.8")], [0, 0], [F("0.1"), F("0.2")]


@pytest.fixture(params=[1, -1], ids=["as drawn", "mirrored"])
def judge(request):
    """Check a claim about the picture, or about its mirror image, which uses the low bounds."""
    sign = request.param

    def turned(point):
        return [sign * x for x in point]

    def judge(lower, upper=INF, example=None, *, norm="l2", box=FREE, proof=None, enemy=ENEMY):
        data = TrainingData.from_arrays([turned(enemy), FRIEND], "ba")
        proofs = {}
        if proof:
            weight, walls = proof
            proofs[0] = EnemyProof({1: weight}, {c: sign * w for c, w in walls.items()})
        certificate = certify_radius(
            data=data,
            query=turned(QUERY),
            example=example and turned(example),
            norm=norm,
            box=[turned(side) for side in box[::sign]],
            bracket=(lower, upper),
            proofs=proofs,
        )
        return check(certificate, data)

    return judge


def on_a_line(places, labels, lower, *, proofs=(), low=-INF, high=INF):
    """A certificate about the query 0 among rows of one feature, and its data."""
    data = TrainingData.from_arrays([[x] for x in places], labels)
    options = {"query": [0], "example": None, "norm": "l2", "box": ([low], [high])}
    return certify_radius(data, bracket=(lower, INF), proofs=dict(proofs), **options), data


def refused(complaint):
    return pytest.raises(InvalidCertificate, match=complaint)


@pytest.mark.parametrize("proof", [None, (3, {}), (F(1, 7), {})])
@pytest.mark.parametrize(
    ("norm", "radius", "example"),
    [
        ("l2", "0.28", ["0.268", "0.424"]),
        ("linf", "0.2", ["0.3", "0.4"]),
        ("l1", "0.35", ["0.1", "0.55"]),
    ],
)
def test_both_ends_hold_at_the_radius_and_no_further(judge, proof, norm, radius, example):
    r, example = F(radius), [F(x) for x in example]
    assert judge(r, r, example, norm=norm, proof=proof) == (
        f'No {norm} perturbation below {radius} changes the 1-NN answer "a", '
        f"and one of at most {radius} does."
    )
    with refused("lower is not proved: row 0"):
        judge(r + HAIR, r, example, norm=norm, proof=proof)
    for upper in (r - HAIR, -r):
        with refused("upper is less than the distance"):
            judge(r, upper, example, norm=norm, proof=proof)
    with refused("same answer"):
        judge(r, r, [example[0], example[1] - HAIR], norm=norm, proof=proof)


@pytest.mark.parametrize("weight", [3, F(1, 10)])
def test_a_bound_on_a_feature_makes_the_radius_larger(judge, weight):
    """With y held to 0.3, x has a third to go."""
    r, top = F(1, 3), F("0.3")
    options = {"box": ([-INF, -INF], [INF, top]), "proof": (weight, {1: weight * F("0.8")})}
    assert judge(r, r, [QUERY[0] + r, top], norm="linf", **options).startswith(
        "No linf perturbation below 1/3 within the bounds changes"
    )
    with refused("lower is not proved"):
        judge(r + HAIR, norm="linf", **options)
    with refused("outside the bounds in column 1"):
        judge(r, r, [QUERY[0] + r, top + HAIR], norm="linf", **options)
    with refused("leans on a bound that is not there"):
        judge(r, norm="linf", **options | {"box": ([0, 0], [1, INF])})


def test_an_example_may_stop_short_of_a_bound(judge):
    assert "at most 2 does" in judge(0, 2, [1, 1], box=([0, 0], [3, 3]))


def test_bounds_that_stop_short_of_the_line_leave_nothing_to_flip(judge):
    corner = [F("0.3"), F("0.4")]  # on the line
    assert judge(INF, box=(FREE[0], [corner[0], corner[1] - HAIR])) == (
        'No l2 perturbation within the bounds changes the 1-NN answer "a".'
    )
    for high in (corner, [corner[0], 1], [corner[0], INF]):
        with refused("lower is not proved"):
            judge(INF, box=(QUERY, high))


def test_a_feature_that_cannot_help_the_enemy_needs_no_bound(judge):
    assert "No l2" in judge(INF, box=(FREE[0], [F("0.4"), INF]), enemy=[1, 0])
    with refused("lower is not proved"):
        judge(INF, box=(FREE[0], [F("0.5"), INF]), enemy=[1, 0])


def test_a_radius_of_0_needs_no_proof_and_any_other_does(judge):
    nothing = (0, {})
    assert "below 0 changes" in judge(0, proof=nothing)
    with refused("lower is not proved"):
        judge(HAIR, proof=nothing)
    with refused("lower is negative"):
        judge(-HAIR)
    with refused("weights has a negative number"):
        judge(0, proof=(-HAIR, {}))


def test_the_bounds_may_touch_the_query_but_not_pass_it(judge):
    assert "No l2" in judge(INF, box=(QUERY, QUERY))
    with refused(r"\[1\] is (above|below) the query"):
        judge(0, box=(QUERY, [QUERY[0], QUERY[1] - HAIR]))


@pytest.mark.parametrize(
    ("upper", "shown"),
    [(2.1, "2.1"), (F("2.1"), "2.1"), (F(7, 3), "7/3"), (2 + HAIR, f"2.{1:030}")],
)
def test_a_number_is_shown_without_rounding(judge, upper, shown):
    assert f"at most {shown} does" in judge(0, upper, [1, 1])


def test_only_the_first_row_at_a_point_is_an_enemy():
    sentence = check(*on_a_line([0, 2, 2], "aab", INF))
    assert sentence == 'No l2 perturbation changes the 1-NN answer "a".'
    for labels in ("aba", "bab"):
        with refused("row 1 may be the nearest"):
            check(*on_a_line([0, 2, 2], labels, 1 + HAIR))


def test_the_query_is_no_example_against_itself(judge):
    with refused("same answer"):
        judge(0, 0, QUERY)


def test_a_weight_of_0_on_a_feature_leans_on_its_low_bound():
    made, data = on_a_line([0, 2], "ab", 1, proofs={1: EnemyProof({0: 1}, {0: 0})}, low=-1)
    assert "below 1 within the bounds" in check(made, data)


def test_an_enemy_that_gains_slowly_still_reaches_the_line():
    """The checker's sums are whole, so only a small weight gives a slope between -1 and 0."""
    proofs = {1: EnemyProof({0: F(1, 10)}, {})}
    with refused("lower is not proved"):
        check(*on_a_line([0, 2], "ab", INF, proofs=proofs, low=0, high=5))


@pytest.mark.parametrize("labels", ["abb", "baa"])
def test_labels_are_compared_for_equality_not_order(labels):
    made, data = on_a_line([0, 2, 4], labels, 0, proofs={2: EnemyProof({1: 1}, {})})
    with refused("friends has a row of another class"):
        check(made, data)
    made["claim"]["label"] = labels[1]
    with refused("label is .*, but the nearest row, 0"):
        check(made, data)


def test_a_weight_of_one_leans_on_the_high_bound():
    options = {"proofs": {1: EnemyProof({0: 1}, {0: 1})}, "low": -5, "high": F(1, 2)}
    assert check(*on_a_line([0, 2], "ab", F(3, 2), **options))
    with refused("lower is not proved"):
        check(*on_a_line([0, 2], "ab", F(3, 2) + HAIR, **options))
