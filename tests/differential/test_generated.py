"""The generated Python gives the verdicts of the same checkers extracted to OCaml."""

import math
from collections import Counter
from fractions import Fraction
from random import Random

import pytest

from specs import claims, vote_claims
from tests.differential.extracted import make
from tests.support.sources import ROOT
from verified_knn.spec.proved import generated, primitives
from verified_knn.spec.proved.values import PredictionRecord, QuestionRecord, TrainingRecord, ratio

DATA_SETS = 100
KINDS = {
    "check_prediction": (claims.some_training, claims.true_prediction),
    "check_pruning": (claims.some_training, claims.true_pruning),
    "check_vote_radius": (claims.radius_training, vote_claims.boldest_vote_radius),
}


def python(call):
    name, *arguments, claim = call
    if name != "check_pruning":
        arguments = [generated.make_index(*arguments)]
    return getattr(generated, name)(*arguments, claim)


def calls(name):
    """Each call of a checker, after the name of what was altered in it."""
    random, (some_training, some_claim) = Random(0), KINDS[name]
    for _ in range(DATA_SETS):
        data = some_training(random)
        hint = claims.some_layout(random, data)
        cases = list(claims.with_alterations(random, data, some_claim))
        for field, claim in cases:
            yield field, [name, data, hint, claim]
        _, claim = cases[0]
        for _ in range(3):  # which may also leave the data malformed
            yield "data", [name, claims.nudged(random, data), hint, claim]


@pytest.mark.parametrize("name", KINDS)
def test_the_generated_checker_agrees_with_coq(coq, name):
    accepted, rejected = Counter(), Counter()
    for altered, call in calls(name):
        verdict = coq(call)
        assert python(call) is verdict, call
        (accepted if verdict else rejected)[altered] += 1
    assert accepted[None] == DATA_SETS
    assert set(rejected) == {"data", *call[-1]._fields}


THIRDS = TrainingRecord(width=1, scale=3, cells=("Dense", [[1], [2]]), labels=[0, 1])
ORIGIN = QuestionRecord(("Manhattan",), query=[], finer=1, left_out=("None",))
NEAREST = PredictionRecord(ORIGIN, neighbors=[0], distances=[], voted=("Unstated",))
ABOVE_A_THIRD = Fraction(math.nextafter(1 / 3, 1))


def rounded_up_to(distance):
    return NEAREST._replace(distances=[[("RoundedUp", ratio(distance))]])


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (NEAREST, True),
        (NEAREST._replace(neighbors=[]), False),
        (NEAREST._replace(neighbors=[0, 0]), False),
        (NEAREST._replace(asked=ORIGIN._replace(left_out=("Some", 2))), False),
        (rounded_up_to(ABOVE_A_THIRD), True),
        (rounded_up_to(ABOVE_A_THIRD - Fraction(1, 2**60)), False),  # which is no double
    ],
)
def test_the_two_agree_on_claims_that_are_rarely_drawn(coq, claim, verdict):
    call = ["check_prediction", THIRDS, ("Uncut",), claim]
    assert python(call) is coq(call) is verdict


@pytest.mark.parametrize("name", KINDS)
def test_a_fault_in_the_python_is_noticed(coq, monkeypatch, name):
    monkeypatch.setattr(primitives, "forall", lambda test, items: all(map(test, items[1:])))
    assert any(python(call) != coq(call) for _, call in calls(name))


@pytest.mark.usefixtures("coq")
def test_an_edit_to_the_generated_file_makes_it_stale(tmp_path):
    text = (ROOT / "verified_knn/spec/proved/generated.py").read_text(encoding="utf-8")
    copy = tmp_path / "generated.py"
    copy.write_text(text, encoding="utf-8")
    result = make("fresh", f"GENERATED={copy}")
    assert result.returncode == 0, result.stdout

    copy.write_text(text.replace(" <= ", " < ", 1), encoding="utf-8")
    result = make("fresh", f"GENERATED={copy}")
    assert result.returncode != 0
    assert "is stale" in result.stdout
