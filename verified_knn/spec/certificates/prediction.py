"""The prediction certificate: these rows are the query's K nearest, and this is their vote."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.certificates.weighted import weighted_determined, weighted_vote
from verified_knn.spec.distances import ALL_METRICS, Distances, rule_of
from verified_knn.spec.embedding import exact
from verified_knn.spec.nearest import check_first_rows
from verified_knn.spec.points import ExactPoint, least_scale, nonzeros
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import (
    PredictionRecord,
    QuestionRecord,
    Ratio,
    Tagged,
    constant,
    option,
    ratio,
)
from verified_knn.spec.violation import Violation
from verified_knn.spec.votes import determined, leaders, vote

WEIGHTS = ("uniform", "distance")
HAND_WRITTEN_VOTE = "vote compares sums of square roots, and was checked by hand-written code"
# For each `reported_rounding`, its constructor in Coq and its meaning.
ROUNDINGS = {
    "up": ("RoundedUp", "the true ones rounded up"),
    "near": ("Near", "within four ulps of the true ones"),
}


class DistanceField(NamedTuple):
    """A claim's field of distances, what it holds for a row, and that value's tag in Coq."""

    name: str = "distances"
    value: Callable[[Distances, int], Fraction | float] = Distances.exact
    constructor: str = "Exact"


DISTANCE_FIELDS = dict.fromkeys(ALL_METRICS, DistanceField()) | {
    # A Euclidean distance has no exact decimal, but its square does.
    "euclidean": DistanceField("squared_distances"),
    # The square of a cosine is exact too, but between extreme doubles it is past the size limit.
    "cosine": DistanceField("rounded_distances", Distances.rounded_up, "RoundedUp"),
}


def check_prediction(claim: Fields, data: TrainingData) -> str:
    """Have the generated checker confirm the neighbours and their vote, and say what holds."""
    question, left_out = read_question(claim, data), _read_left_out(claim, data)
    field = DISTANCE_FIELDS[metric := claim.text("metric")]
    k = claim.integer("k", 1, len(data) - (left_out is not None))
    rows = claim.distinct("rows", len(data))
    if len(rows) != k:
        raise claim.error("rows", f"has {len(rows)} rows, but k is {k}")
    distances = [[(field.constructor, ratio(x)) for x in claim.each(field.name, Fields.number, k)]]
    notes = []
    if "reported_distances" in claim:
        distances.append(_read_reported(claim, k))
        notes.append(f"The reported distances are {ROUNDINGS[claim.text('reported_rounding')][1]}.")
    voted = _read_vote(claim, data, rows)

    record = PredictionRecord(question, rows, distances, voted)
    if not generated.check_prediction(data.index, record):
        _explain(claim, data, rows)
        raise claim.refusal()
    if voted[0] == "Unstated":
        score = generated.scores(data.index, question)
        close = generated.rows_within(data.index, question, score, score(rows[-1]))
        _compare_vote(claim, data, _as_distances(metric, {row: score(row) for row in close}), rows)
        notes.append(f"The {HAND_WRITTEN_VOTE}.")

    setting = metric if voted[0] == "Uniform" else f"{metric}, distance weights"
    if left_out is not None:
        setting += f", leaving out row {left_out}"
    outcome, choices = _outcome(claim.text_or_null("label")), _choices(claim.flag("determined"))
    sentence = f"The rows are the {k} nearest ({setting}), the vote {outcome}, and {choices}."
    return " ".join([sentence, *notes])


def read_question(claim: Fields, data: TrainingData) -> QuestionRecord:
    metric, query = claim.choice("metric", ALL_METRICS), read_query(claim, data.width)
    scale = math.lcm(data.scale, least_scale([query]))
    values = [(column, int(x * scale)) for column, x in nonzeros(query).items()]
    left_out = option(_read_left_out(claim, data))
    return QuestionRecord(constant(metric), values, scale // data.scale, left_out)


def _read_left_out(claim: Fields, data: TrainingData) -> int | None:
    return None if claim.is_null("left_out") else claim.row("left_out", len(data))


def read_query(claim: Fields, width: int) -> ExactPoint:
    if not claim.is_object("query"):
        return claim.numbers("query", width)
    query = claim.object("query")
    columns = query.distinct("columns", width, "column")
    values = query.numbers("values", len(columns))
    return {column: x for column, x in sorted(zip(columns, values, strict=True)) if x}


def _read_reported(claim: Fields, k: int) -> list[Any]:
    """Read the doubles that the search gave its user, which stand beside the exact distances."""
    constructor, _ = ROUNDINGS[claim.choice("reported_rounding", ROUNDINGS)]
    numbers = claim.each("reported_distances", Fields.number_or_null, k)
    return [("Overflow",) if x is None else (constructor, ratio(x)) for x in numbers]


def _read_vote(claim: Fields, data: TrainingData, rows: Sequence[int]) -> Tagged:
    label, is_determined = claim.text_or_null("label"), claim.flag("determined")
    outcome = option(None if label is None else data.code(label))
    if claim.choice("weights", WEIGHTS) == "uniform":
        stated = claim.object("votes")
        voters = dict.fromkeys(data.labels[row] for row in rows)
        counts = [(data.code(voter), stated.whole(voter)) for voter in voters if voter in stated]
        return ("Uniform", outcome, is_determined, counts)
    if rule_of(metric := claim.text("metric")).is_signed:
        raise claim.error("weights", f'is "distance", but {metric} distances may be negative')
    if has_irrational_weights(claim):
        return ("Unstated",)
    return ("Weighted", outcome, is_determined)


def has_irrational_weights(claim: Fields) -> bool:
    """Return whether the vote is one that the generated checker leaves to `weighted.py`."""
    is_rational = generated.has_rational_weights(constant(claim.text("metric")))
    return claim.text("weights") == "distance" and not is_rational


def leading_classes(claim: Fields, data: TrainingData, scores: Mapping[int, Ratio]) -> list[str]:
    """Return the classes that no other beats, given a confirmed claim's neighbours in order."""
    if (label := claim.text_or_null("label")) is not None:
        return [label]
    votes = [data.labels[row] for row in scores]
    if claim.text("weights") == "uniform":
        return leaders(votes)
    distances = _as_distances(claim.text("metric"), scores)

    def winner(*pair: str) -> str | None:
        voters = [row for row in scores if data.labels[row] in pair]
        return weighted_vote(distances, data.labels, voters)

    classes = dict.fromkeys(votes)
    return [a for a in classes if all(winner(a, b) in (a, None) for b in classes)]


def _as_distances(metric: str, scores: Mapping[int, Ratio]) -> Distances:
    return rule_of(metric).distances({row: Fraction(*score) for row, score in scores.items()}, 1)


def _compare_vote(
    claim: Fields, data: TrainingData, distances: Distances, rows: Sequence[int]
) -> None:
    """Refuse a claim whose vote is wrong. `distances` has every row as near as the K-th."""
    if claim.text("weights") == "uniform":
        voters, stated = [data.labels[row] for row in rows], claim.object("votes")
        for voter, count in Counter(voters).items():
            if (claimed := stated.whole(voter)) != count:
                problem = f"is {show(claimed)}, but {count} of the rows have that label"
                raise stated.error(voter, problem)
        winner, is_determined = vote(voters), determined(distances, data.labels, len(rows))
    else:
        winner = weighted_vote(distances, data.labels, rows)
        is_determined = weighted_determined(distances, data.labels, rows)
    if (label := claim.text_or_null("label")) != winner:
        raise claim.error("label", f"is {show(label)}, but the vote {_outcome(winner)}")
    if claim.flag("determined") != is_determined:
        problem = f"is {show(not is_determined)}, but {_choices(is_determined)}"
        raise claim.error("determined", problem)


def _outcome(winner: str | None) -> str:
    return "is tied" if winner is None else f"goes to {show(winner)}"


def _choices(is_determined: bool) -> str:
    if is_determined:
        return "no valid choice of neighbours votes otherwise"
    return "another choice among tied rows votes otherwise"


def _explain(claim: Fields, data: TrainingData, rows: Sequence[int]) -> None:
    """Raise an error that names the false field, which the oracle finds by brute force."""
    metric, query = claim.text("metric"), read_query(claim, data.width)
    left_out = _read_left_out(claim, data)
    if left_out is not None and nonzeros(query) != nonzeros(data.row(left_out)):
        raise claim.error("left_out", f"is {left_out}, but that training row is not the query")
    oracle = data.oracle(metric)
    distances = oracle.distances(query) if left_out is None else oracle.leave_one_out(left_out)
    try:
        check_first_rows(distances, len(rows), rows)
    except Violation as violation:
        problem = f"are not the query's {len(rows)} nearest ({violation})"
        raise claim.error("rows", problem) from None
    field = DISTANCE_FIELDS[metric]
    stated = claim.array(field.name)
    for place, row in enumerate(rows):
        if stated.number(place) != exact(field.value(distances, row)):
            raise stated.error(place, f"is wrong: the query has {distances.describe(row)}")
    reported = _read_reported(claim, len(rows)) if "reported_distances" in claim else []
    for place, distance in enumerate(reported):
        row = rows[place]
        if not generated.check_distance(constant(metric), ratio(distances.exact(row)), distance):
            true = distances.rounded_up(row)
            found = f"rounds up to {true!r}" if math.isfinite(true) else "is above every double"
            problem = f"is wrong: the distance to row {row} {found}"
            raise claim.array("reported_distances").error(place, problem)
    _compare_vote(claim, data, distances, rows)
