"""The radius certificate of version 4: the bracket of a uniform vote, for any K.

Its proof is a list of steps that divide and close cases. coq_reference/checker/Cases.v shows why
no point within `lower` loses the answer once all are closed.
"""

from collections import Counter
from typing import Any

from verified_knn.spec.certificates.bracket import (
    Bounds,
    explain_bounds,
    read_bracket,
    read_weights,
    verdict,
)
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, InvalidCertificate, show
from verified_knn.spec.distances import METRIC_OF_NORM
from verified_knn.spec.embedding import scale_up
from verified_knn.spec.points import least_scale
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import Tagged, VoteRadiusRecord, constant, option

MAX_STEPS = 1_000_000
NORM_OF_METRIC = {metric: norm for norm, metric in METRIC_OF_NORM.items()}
STEPS = ("split", "focus", "screen", "conflict")


def check_claim(claim: Fields, data: TrainingData) -> str:
    """Have the generated checker follow the proof of `lower`, and confirm the example."""
    proof = claim.array("proof", limit=MAX_STEPS)
    metric, k = claim.choice("metric", NORM_OF_METRIC), claim.integer("k", 1, len(data))
    bracket = read_bracket(claim, data)
    scale = claim.numbers("scale", data.width)
    for column, unit in enumerate(scale):
        if unit <= 0:
            raise claim.array("scale").error(column, "is not positive")
    listed = claim.array("wins_ties_with")
    ties = [listed.text(place) for place in range(len(listed))]

    denominator = least_scale([scale])
    record = VoteRadiusRecord(
        ranked_in=constant(NORM_OF_METRIC[metric]),
        neighbor_count=k,
        units=scale_up(scale, denominator),
        units_over=denominator,
        wins_ties_with=[data.code(label) for label in ties],
        bracket=bracket,
        steps=[_read_step(proof, place, data, k, bracket.bounds) for place in range(len(proof))],
    )
    if claim.is_null("label"):
        _check_tie(claim, data, record)
        return f"The {metric} {k}-NN vote is tied at the query itself, so its radius is 0."
    if not generated.check_vote_radius(data.records.dense, record):
        _explain(claim, data, record)
        raise claim.refusal()

    answer = f"the {metric} {k}-NN answer {show(claim.text('label'))}"
    if rivals := [show(label) for label in dict.fromkeys(ties)]:
        more = f" and {len(rivals) - 3} more" if len(rivals) > 3 else ""
        answer += f" (which wins ties with {', '.join(rivals[:3])}{more})"
    units = "" if set(scale) == {1} else " (in units of the stated scale)"
    return verdict(claim, bracket, answer, units)


def _check_tie(claim: Fields, data: TrainingData, record: VoteRadiusRecord) -> None:
    """The vote is tied if each of two classes would be the answer, were it to win every tie."""
    table, bracket = data.records.dense, record.bracket
    for name in ("lower", "upper"):
        if claim.number_or_null(name) != 0:
            raise claim.error(name, "must be 0 for a tied vote")
    if claim.numbers("example") != claim.numbers("query"):
        raise claim.error("example", "must be the query for a tied vote")
    for name, items in (("wins_ties_with", record.wins_ties_with), ("proof", record.steps)):
        if items:
            raise claim.error(name, "must be empty for a tied vote")
    key = generated.scores_from(record, generated.places(table, bracket), bracket.centre)
    votes = Counter(table.labels[row] for row in generated.first_rows(table, record, key))
    alone = bracket._replace(example=option(None))
    wins = (
        record._replace(bracket=alone._replace(answer=code), wins_ties_with=list(votes))
        for code, _ in votes.most_common(2)
    )
    if sum(generated.check_vote_radius(table, each) for each in wins) < 2:
        raise claim.error("label", "is null, but the query's vote is not tied")


def _read_step(proof: Fields, place: int, data: TrainingData, k: int, bounds: Bounds) -> Tagged:
    if not proof.is_object(place):
        proof.choice(place, ["count"])
        return ("Count",)
    step = proof.object(place)
    if "split" in step:
        return ("Split", step.row("split", len(data)))
    if "screen" in step:
        return ("Screen", step.rows_with_repeats("screen", len(data)))
    if "focus" in step:
        listed = step.array("focus")
        threats = (listed.array(position, 2) for position in range(len(listed)))
        return ("Focus", [_read_threat(threat, data, k) for threat in threats])
    if "conflict" in step:
        conflict = step.object("conflict")
        near = conflict.rows_with_repeats("near", len(data))
        far = conflict.rows_with_repeats("far", len(data), len(near))
        weights, walls = read_weights(conflict, len(near), bounds)
        pairs = zip(near, far, strict=True)
        return ("Conflict", list(zip(pairs, weights, strict=True)), walls)
    raise proof.error(place, f"has none of the fields {', '.join(map(show, STEPS))}")


def _read_threat(threat: Fields, data: TrainingData, k: int) -> tuple[Tagged, int]:
    rival = None if threat.is_null(0) else data.code(threat.text(0))
    return option(rival), threat.integer(1, 0, k)


def _explain(claim: Fields, data: TrainingData, record: VoteRadiusRecord) -> None:
    """Raise an error that names the false field."""
    table, bracket = data.records.dense, record.bracket
    place = generated.places(table, bracket)
    key = generated.scores_from(record, place, bracket.centre)
    if not generated.keeps_answer(table, record, key):
        votes = Counter(data.labels[row] for row in generated.first_rows(table, record, key))
        own = votes.pop(claim.text("label"), 0)
        rival = max(votes, key=lambda c: (votes[c], data.code(c) not in record.wins_ties_with))
        problem = f"has {own} of the query's votes, and {show(rival)} has {votes[rival]}"
        raise claim.error("label", f"is {show(claim.text('label'))}, which {problem}")
    for example, upper in bracket.example[1:]:
        explain_bounds(claim, bracket, example)
        if not generated.is_within_units(data.scale * bracket.refinement, record, example, upper):
            raise claim.error("upper", "is less than the size of the move to the example")
        if generated.keeps_answer(table, record, generated.scores_from(record, place, example)):
            raise claim.error("example", "keeps the query's answer")

    proof, cases = claim.array("proof"), generated.all_cases(table, record)
    next_cases = generated.next_cases(table, record, place, key)
    for position, step in enumerate(record.steps):
        if cases == ("Proved",):
            raise proof.error(position, "comes after the last case is closed")
        _, case, _ = cases
        cases = next_cases(cases, step)
        if cases == ("Stuck",):
            if step == ("Count",):
                raise proof.error(position, _why_feasible(data, record, case))
            raise _why_no_conflict(proof, position, record, case)
    if cases != ("Proved",):
        raise claim.error("proof", "ends with a case still open, so lower is not proved")


def _why_feasible(data: TrainingData, record: VoteRadiusRecord, case: Any) -> str:
    feasible = generated.feasible(
        record.neighbor_count,
        data.records.dense.labels.__getitem__,
        record.bracket.answer,
        generated.is_in(record.wins_ties_with),
        case,
    )
    *_, threats = case
    friends, code = next((threat[0], code) for threat in threats for code in feasible(threat))
    rival = show(data.labels[data.records.dense.labels.index(code)])
    return f"does not close its case: the threat [{rival}, {friends}] is still feasible"


def _why_no_conflict(
    proof: Fields, position: int, record: VoteRadiusRecord, case: Any
) -> InvalidCertificate:
    if record.ranked_in != constant("l2"):
        return proof.error(position, "is a conflict, which needs the euclidean metric")
    conflict, (inside, outside, *_) = proof.object(position).object("conflict"), case
    for (near, far), _ in record.steps[position][1]:
        if near not in inside:
            return conflict.error("near", f"has row {near}, which is not inside in this case")
        if far not in outside:
            return conflict.error("far", f"has row {far}, which is not outside in this case")
    return proof.error(position, "does not close its case: the weighted sum is within reach")
