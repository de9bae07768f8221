"""Radii of versions 1 to 3, worked out by hand: each passes at its edge, and not a hair past.

The enemy at (0.6, 0.8) beats the friend at the origin where 0.6 x + 0.8 y >= 0.5. It is the first
row, so it also wins on that line. The query (0.1, 0.2) is 0.28 short of the line.
"""

import math
from fractions import Fraction as F

import pytest

from verified_knn.spec.certificates import InvalidCertificate, TrainingData, check
from verified_knn.spec.certificates.older import as_proof_by_cases
from verified_knn.spec.certificates.writing import certify_radius, write_number

INF, HAIR = math.inf, F(1, 10**30)
FREE = ([-INF, -INF], [INF, INF])
ENEMY, FRIEND, QUERY = [F("0.6"), F("0.8")], [0, 0], [F("0.1"), F("0.2")]


def older(data, label, proofs, **bracket):
    """A certificate with a claim of the older form. `proofs` maps enemies to friends and walls."""
    newer = {"scale": [1] * data.width, "wins_ties_with": [], "proof": []}
    fields = {"metric": "euclidean", "k": 1, "scale": newer["scale"], "proof": []}
    made = certify_radius(data, label=label, **fields, **bracket)
    claim = {name: value for name, value in made["claim"].items() if name not in newer}
    listed = [
        {
            "friends": list(friends),
            "weights": list(map(write_number, friends.values())),
            "columns": list(walls),
            "column_weights": list(map(write_number, walls.values())),
        }
        for friends, walls in proofs.values()
    ]
    return made | {"claim": claim | {"enemies": list(proofs), "proofs": listed}}


def check_older(made, data):
    return check(made | {"claim": as_proof_by_cases(made["claim"], data)}, data)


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
            proofs[0] = ({1: weight}, {c: sign * w for c, w in walls.items()})
        certificate = older(
            data,
            "a",
            query=turned(QUERY),
            example=example and turned(example),
            norm=norm,
            box=[turned(side) for side in box[::sign]],
            bracket=(lower, upper),
            proofs=proofs,
        )
        return check_older(certificate, data)

    return judge


def on_a_line(places, labels, lower, *, proofs=(), low=-INF, high=INF):
    """A certificate and its data: rows of one feature, the first of them nearest to the query 0."""
    data = TrainingData.from_arrays([[x] for x in places], labels)
    options = {"query": [0], "example": None, "norm": "l2", "box": ([low], [high])}
    return older(data, labels[0], bracket=(lower, INF), proofs=dict(proofs), **options), data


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
        f'No {norm} perturbation below {radius} changes the euclidean 1-NN answer "a", '
        f"and one of at most {radius} does."
    )
    with refused("lower is not proved: row 0"):
        judge(r + HAIR, r, example, norm=norm, proof=proof)
    for upper in (r - HAIR, -r):
        with refused("upper is less than the size"):
            judge(r, upper, example, norm=norm, proof=proof)
    with refused("keeps the query's answer"):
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
        'No l2 perturbation within the bounds changes the euclidean 1-NN answer "a".'
    )
    for high in (corner, [corner[0], 1], [corner[0], INF]):
        with refused("lower is not proved"):
            judge(INF, box=(QUERY, high))


def test_a_feature_that_cannot_help_the_enemy_needs_no_bound(judge):
    assert "No l2" in judge(INF, box=(FREE[0], [F("0.4"), INF]), enemy=[1, 0])
    with refused("lower is not proved"):
        judge(INF, box=(FREE[0], [F("0.5"), INF]), enemy=[1, 0])


def test_weights_of_0_prove_nothing_beyond_the_nearest_row(judge):
    assert "below 0 changes" in judge(0, proof=(0, {}))
    assert check_older(*on_a_line([0, 2, 4], "aab", 2, proofs={2: ({1: 0}, {})}))
    with refused("lower is not proved"):
        check_older(*on_a_line([0, 2, 4], "aab", 2 + HAIR, proofs={2: ({1: 0}, {})}))


def test_nothing_may_be_negative(judge):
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
    sentence = check_older(*on_a_line([0, 2, 2], "aab", INF))
    assert sentence == 'No l2 perturbation changes the euclidean 1-NN answer "a".'
    for labels in ("aba", "bab"):
        with refused("row 1 may be the nearest"):
            check_older(*on_a_line([0, 2, 2], labels, 1 + HAIR))


def test_the_query_is_no_example_against_itself(judge):
    with refused("keeps the query's answer"):
        judge(0, 0, QUERY)


def test_a_weight_of_0_on_a_feature_leans_on_its_low_bound():
    made, data = on_a_line([0, 2], "ab", 1, proofs={1: ({0: 1}, {0: 0})}, low=-1)
    assert "below 1 within the bounds" in check_older(made, data)


def test_an_enemy_that_gains_slowly_still_reaches_the_line():
    """The checker's sums are whole, so only a small weight gives a slope between -1 and 0."""
    proofs = {1: ({0: F(1, 10)}, {})}
    with refused("lower is not proved"):
        check_older(*on_a_line([0, 2], "ab", INF, proofs=proofs, low=0, high=5))


@pytest.mark.parametrize("labels", ["abb", "baa"])
def test_labels_are_compared_for_equality_not_order(labels):
    made, data = on_a_line([0, 2, 4], labels, 0, proofs={2: ({1: 1}, {})})
    with refused("friends has a row of another class"):
        check_older(made, data)
    made["claim"]["label"] = labels[1]
    with refused("label is .*, but the nearest row, 0"):
        check_older(made, data)


def test_a_weight_of_one_leans_on_the_high_bound():
    options = {"proofs": {1: ({0: 1}, {0: 1})}, "low": -5, "high": F(1, 2)}
    assert check_older(*on_a_line([0, 2], "ab", F(3, 2), **options))
    with refused("lower is not proved"):
        check_older(*on_a_line([0, 2], "ab", F(3, 2) + HAIR, **options))


def test_an_enemy_behind_an_earlier_row_at_its_point_needs_no_true_weights():
    """Row 2 has row 1 before it, which the bound keeps from being the nearest."""
    proofs = {1: ({0: 1}, {0: 2}), 2: ({0: 0}, {})}
    assert check_older(*on_a_line([0, 2, 2], "abc", 9, proofs=proofs, high=F(1, 2)))


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"metric": "manhattan"}, "claim.metric"),
        ({"k": 2}, "claim.k"),
        ({"label": None}, "claim.label"),
        ({"enemies": [0]}, "claim.enemies has row 0"),
        ({"enemies": [1, 1]}, "repeats row 1"),
        ({"enemies": [], "proofs": []}, "row 2 may be the nearest"),
        ({"proofs": []}, "claim.proofs"),
        ({"proofs": [{"friends": [1]}]}, r"claim.proofs\[0\].columns is missing"),
        ({"scale": [1]}, "claim.scale is not a field"),
        ({"wins_ties_with": []}, "claim.wins_ties_with is not a field"),
        ({"proof": []}, "claim.proof is not a field"),
        ({"exact": True}, "claim.exact is not a field"),
    ],
)
def test_a_malformed_field_is_named(fields, complaint):
    made, data = on_a_line([0, 2, 4], "aab", 3, proofs={2: ({1: 1}, {})})
    assert check_older(made, data)
    with refused(complaint):
        check_older(made | {"claim": made["claim"] | fields}, data)


def test_an_unknown_field_among_the_weights_is_refused():
    made, data = on_a_line([0, 2], "ab", 0, proofs={1: ({0: 1}, {})})
    made["claim"]["proofs"][0]["exact"] = True
    with refused(r"claim.proofs\[0\].exact is not a field"):
        check_older(made, data)
