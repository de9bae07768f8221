"""The radius certificate: a uniform vote keeps its answer within `lower`, and not within `upper`.

Its proof is a list of steps that divide and close cases. coq_reference/checker/Cases.v shows why
no point within `lower` loses the answer once all are closed.
"""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, InvalidCertificate, show
from verified_knn.spec.distances import METRIC_OF_NORM
from verified_knn.spec.embedding import scale_up
from verified_knn.spec.points import least_scale
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import (
    RadiusRecord,
    Tagged,
    VoteRadiusRecord,
    constant,
    option,
    ratio,
)

MAX_STEPS = 1_000_000
NORM_OF_METRIC = {metric: norm for norm, metric in METRIC_OF_NORM.items()}
STEPS = ("split", "focus", "screen", "conflict")
NO_BOUND = option(None)

Bounds = Sequence[tuple[Tagged, Tagged]]  # the low and high bound of each feature


class Limit(NamedTuple):
    """The unit of change and the bounds of one column of a query."""

    unit: Fraction
    low: Fraction | None
    high: Fraction | None

    @property
    def is_frozen(self) -> bool:
        return self.low is not None and self.low == self.high


def check_radius(claim: Fields, data: TrainingData) -> str:
    """Have the generated checker confirm both ends of the bracket, and say what holds."""
    record = read_record(claim, data)
    vote = f"{claim.text('metric')} {record.neighbor_count}-NN"
    if claim.is_null("label"):
        _check_tie(claim, data, record)
        return f"The {vote} vote is tied at the query itself, so its radius is 0."
    if not generated.check_vote_radius(data.dense_index, record):
        _explain(claim, data, record)
        raise claim.refusal()
    return _verdict(claim, record, vote)


def is_exact(certificate: Fields, data: TrainingData) -> bool:
    """Return whether the bracket of a radius certificate has closed, as the format defines that.

    Its width may be two millionths of `lower`, plus a billionth of the narrowest range that the
    training rows have in a feature that can move. So no other feature can loosen the test.
    """
    lower, upper = map(in_raw_units(certificate).number_or_null, ("lower", "upper"))
    if lower is None or upper is None:
        return lower is None
    columns = zip(data.ranges, read_limits(certificate.object("claim")), strict=True)
    ranges = (size / limit.unit for size, limit in columns if size and not limit.is_frozen)
    return upper - lower <= lower / 500_000 + min(ranges, default=Fraction(0)) / 10**9


def in_raw_units(certificate: Fields) -> Fields:
    """Return the field `raw` if the certificate has one, and otherwise `claim`."""
    return certificate.object("raw" if "raw" in certificate else "claim")


def read_limits(bracket: Fields) -> list[Limit]:
    scale = bracket.numbers("scale")
    sides = (bracket.numbers_or_nulls(side, len(scale)) for side in ("low", "high"))
    return list(map(Limit, scale, *sides))


def example_voters(claim: Fields, data: TrainingData) -> Sequence[int]:
    """Return the K neighbours of a confirmed claim's example, or none if it has no example."""
    if claim.is_null("example"):
        return ()
    record = _read_question(claim, data)
    return _voters_at(data, record, record.bracket.example[1][0])


def _voters_at(data: TrainingData, record: VoteRadiusRecord, point: Sequence[int]) -> list[int]:
    """Return the first K rows by (distance, row) at a point with the centre's denominator."""
    place = generated.places(data.dense_record, record.bracket)
    key = generated.scores_from(record, place, point)
    return list(generated.first_rows(data.dense_index, record, point, key))


def read_record(claim: Fields, data: TrainingData) -> VoteRadiusRecord:
    """Read a claim into the record that the generated checker takes."""
    proof = claim.array("proof", limit=MAX_STEPS)
    record = _read_question(claim, data)
    scale = claim.numbers("scale", data.width)
    for column, unit in enumerate(scale):
        if unit <= 0:
            raise claim.array("scale").error(column, "is not positive")
    denominator, k, bounds = least_scale([scale]), record.neighbor_count, record.bracket.bounds
    return record._replace(
        units=scale_up(scale, denominator),
        units_over=denominator,
        wins_ties_with=[data.code(label) for label in claim.texts("wins_ties_with")],
        steps=[_read_step(proof, place, data, k, bounds) for place in range(len(proof))],
    )


def _read_question(claim: Fields, data: TrainingData) -> VoteRadiusRecord:
    """Read the vote and the bracket into a record that has no units, ties or steps yet."""
    metric, k = claim.choice("metric", NORM_OF_METRIC), claim.integer("k", 1, len(data))
    norm = claim.choice("norm", METRIC_OF_NORM)
    answer = 0 if claim.is_null("label") else data.code(claim.text("label"))  # null is a tie
    query = claim.numbers("query", data.width)
    box = _read_box(claim, query)
    lower = claim.number_or_null("lower")
    if lower is not None and lower < 0:
        raise claim.error("lower", "is negative")
    example = () if claim.is_null("example") else claim.numbers("example", data.width)
    if not example and not claim.is_null("upper"):
        raise claim.error("upper", "is stated, but there is no example")

    limits = tuple(side for sides in box for side in sides if side is not None)
    scale = math.lcm(data.scale, least_scale([query, example, limits]))
    sides = [[None if x is None else int(x * scale) for x in sides] for sides in box]
    bracket = RadiusRecord(
        moved_in=constant(norm),
        refinement=scale // data.scale,
        centre=scale_up(query, scale),
        answer=answer,
        bounds=[(option(low), option(high)) for low, high in sides],
        lower=option(None if lower is None else ratio(lower)),
        example=option(
            (scale_up(example, scale), ratio(claim.number("upper"))) if example else None
        ),
    )
    return VoteRadiusRecord(constant(NORM_OF_METRIC[metric]), k, (), 1, (), bracket, ())


def _read_box(
    claim: Fields, query: Sequence[Fraction]
) -> list[tuple[Fraction | None, Fraction | None]]:
    lows, highs = (claim.numbers_or_nulls(side, len(query)) for side in ("low", "high"))
    for column, (low, x, high) in enumerate(zip(lows, query, highs, strict=True)):
        if low is not None and low > x:
            raise claim.array("low").error(column, "is above the query")
        if high is not None and high < x:
            raise claim.array("high").error(column, "is below the query")
    return list(zip(lows, highs, strict=True))


def read_weights(
    proof: Fields, count: int, bounds: Bounds
) -> tuple[Sequence[int], list[tuple[int, int]]]:
    """Read the weights of `count` half-spaces, and those of bounds by column, as integers."""
    columns = proof.distinct("columns", len(bounds), "column")
    weights = proof.numbers("weights", count)
    if any(weight.numerator < 0 for weight in weights):
        raise proof.error("weights", "has a negative number")
    bound_weights = proof.numbers("column_weights", len(columns))
    if any(bounds[j][w > 0] == NO_BOUND for j, w in zip(columns, bound_weights, strict=True)):
        raise proof.error("column_weights", "leans on a bound that is not there")
    unit = least_scale([weights, bound_weights])  # only the ratios of the weights matter
    return scale_up(weights, unit), list(zip(columns, scale_up(bound_weights, unit), strict=True))


def _read_step(proof: Fields, place: int, data: TrainingData, k: int, bounds: Bounds) -> Tagged:
    if not proof.is_object(place):
        proof.choice(place, ["count"])
        return ("Count",)
    step = proof.object(place)
    if "split" in step:
        return ("Split", step.row("split", len(data)))
    if "screen" in step:
        return ("Screen", step.rows("screen", len(data)))
    if "focus" in step:
        return ("Focus", [_read_threat(threat, data, k) for threat in step.pairs("focus")])
    if "conflict" in step:
        conflict = step.object("conflict")
        near = conflict.rows("near", len(data))
        far = conflict.rows("far", len(data), len(near))
        weights, bound_weights = read_weights(conflict, len(near), bounds)
        pairs = zip(near, far, strict=True)
        return ("Conflict", list(zip(pairs, weights, strict=True)), bound_weights)
    raise proof.error(place, f"has none of the fields {', '.join(map(show, STEPS))}")


def _read_threat(threat: Fields, data: TrainingData, k: int) -> tuple[Tagged, int]:
    rival = None if threat.is_null(0) else data.code(threat.text(0))
    return option(rival), threat.integer(1, 0, k)


def _check_tie(claim: Fields, data: TrainingData, record: VoteRadiusRecord) -> None:
    """Confirm a tied vote: each of two classes would be the answer, were it to win every tie."""
    table, bracket = data.dense_record, record.bracket
    for name in ("lower", "upper"):
        if claim.number_or_null(name) != 0:
            raise claim.error(name, "must be 0 for a tied vote")
    if claim.numbers("example") != claim.numbers("query"):
        raise claim.error("example", "must be the query for a tied vote")
    for name, items in (("wins_ties_with", record.wins_ties_with), ("proof", record.steps)):
        if items:
            raise claim.error(name, "must be empty for a tied vote")
    votes = Counter(table.labels[row] for row in _voters_at(data, record, bracket.centre))
    alone = bracket._replace(example=option(None))
    wins = (
        record._replace(bracket=alone._replace(answer=code), wins_ties_with=list(votes))
        for code, _ in votes.most_common(2)
    )
    if sum(generated.check_vote_radius(data.dense_index, each) for each in wins) < 2:
        raise claim.error("label", "is null, but the query's vote is not tied")


def _verdict(claim: Fields, record: VoteRadiusRecord, vote: str) -> str:
    """Return the sentence that says what a confirmed bracket shows."""
    moves = f"{claim.text('norm')} perturbation"
    if not claim.is_null("lower"):
        moves += f" below {claim.quote('lower')}"
    if set(record.units) != {record.units_over}:
        moves += " (in units of the stated scale)"
    if any(side != NO_BOUND for sides in record.bracket.bounds for side in sides):
        moves += " within the bounds"
    answer = f"the {vote} answer {show(claim.text('label'))}"
    if rivals := [show(label) for label in dict.fromkeys(claim.texts("wins_ties_with"))]:
        more = f" and {len(rivals) - 3} more" if len(rivals) > 3 else ""
        answer += f" (which wins ties with {', '.join(rivals[:3])}{more})"
    if claim.is_null("example"):
        return f"No {moves} changes {answer}."
    return f"No {moves} changes {answer}, and one of at most {claim.quote('upper')} does."


def _explain(claim: Fields, data: TrainingData, record: VoteRadiusRecord) -> None:
    """Raise an error that names the false field."""
    table, bracket = data.dense_record, record.bracket
    voters = _voters_at(data, record, bracket.centre)
    if not generated.keeps_answer(table, record, voters):
        votes = Counter(data.labels[row] for row in voters)
        own = votes.pop(claim.text("label"), 0)
        rival = max(votes, key=lambda c: (votes[c], data.code(c) not in record.wins_ties_with))
        problem = f"has {own} of the query's votes, and {show(rival)} has {votes[rival]}"
        raise claim.error("label", f"is {show(claim.text('label'))}, which {problem}")
    for example, upper in bracket.example[1:]:
        for column, (sides, x) in enumerate(zip(bracket.bounds, example, strict=True)):
            if not generated.is_between(sides, x):
                raise claim.error("example", f"is outside the bounds in column {column}")
        if not generated.is_within_units(data.scale * bracket.refinement, record, example, upper):
            raise claim.error("upper", "is less than the size of the move to the example")
        if generated.keeps_answer(table, record, _voters_at(data, record, example)):
            raise claim.error("example", "keeps the query's answer")

    proof, place = claim.array("proof"), generated.places(table, bracket)
    key = generated.scores_from(record, place, bracket.centre)
    cases = generated.all_cases(data.dense_index, record, key, voters)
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
        data.dense_record.labels.__getitem__,
        record.bracket.answer,
        generated.is_in(record.wins_ties_with),
        case,
    )
    *_, threats = case
    friends, code = next((threat[0], code) for threat in threats for code in feasible(threat))
    rival = show(data.labels[data.dense_record.labels.index(code)])
    return f"does not close its case: the threat [{rival}, {friends}] is still feasible"


def _why_no_conflict(
    proof: Fields, position: int, record: VoteRadiusRecord, case: Any
) -> InvalidCertificate:
    if record.ranked_in != constant("l2"):
        return proof.error(position, "is a conflict, which needs the euclidean metric")
    conflict, (inside, *_) = proof.object(position).object("conflict"), case
    for (near, far), _ in record.steps[position][1]:
        if near not in inside:
            return conflict.error("near", f"has row {near}, which is not inside in this case")
        if not generated.is_outside(case, far):
            return conflict.error("far", f"has row {far}, which is not outside in this case")
    return proof.error(position, "does not close its case: the weighted sum is within reach")
