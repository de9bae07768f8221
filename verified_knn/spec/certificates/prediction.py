"""The prediction certificate: these rows are the query's K nearest, and this is their vote."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.certificates.reported import (
    describe_reported,
    explain_reported,
    read_reported,
)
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


class DistanceField(NamedTuple):
    """Where a claim states its distances, and how."""

    name: str = "distances"
    value: Callable[[Distances, int], Fraction | float] = Distances.exact
    constructor: str = "Exact"


_DISTANCE_FIELDS = {
    # A Euclidean distance has no exact decimal, but its square does.
    "euclidean": DistanceField("squared_distances"),
    # The square of a cosine is exact too, but between extreme doubles it is past the size limit.
    "cosine": DistanceField("rounded_distances", Distances.rounded_up, "RoundedUp"),
}


def distance_field(metric: str) -> DistanceField:
    return _DISTANCE_FIELDS.get(metric, DistanceField())


def check_claim(claim: Fields, data: TrainingData) -> str:
    """Have the generated checker confirm the neighbours and their vote."""
    question, left_out = read_question(claim, data), _read_left_out(claim, data)
    field = distance_field(metric := claim.text("metric"))
    k = claim.integer("k", 1, len(data) - (left_out is not None))
    rows = claim.rows("rows", len(data))
    if len(rows) != k:
        raise claim.error("rows", f"has {len(rows)} rows, but k is {k}")
    stated = claim.array(field.name, k)
    distances: list[list[Tagged]] = [
        [(field.constructor, ratio(stated.number(place))) for place in range(k)]
    ]
    if has_reported := "reported_distances" in claim:
        distances.append(read_reported(claim, k))
    voted = _read_vote(claim, data, rows)

    record = PredictionRecord(question, rows, distances, voted)
    if not generated.check_prediction(data.index, record):
        _explain(claim, data, rows, has_reported)
        raise claim.refusal()

    notes = [describe_reported(claim)] if has_reported else []
    if voted[0] == "Unstated":
        _compare_vote(claim, data, _within_reach(data, metric, record), rows)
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
    columns = query.columns("columns", width)
    values = query.numbers("values", len(columns))
    return {column: x for column, x in sorted(zip(columns, values, strict=True)) if x}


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
    """Whether the vote is one that the generated checker leaves to `weighted.py`."""
    is_rational = generated.has_rational_weights(constant(claim.text("metric")))
    return claim.text("weights") == "distance" and not is_rational


def leading_classes(claim: Fields, data: TrainingData, scores: Mapping[int, Ratio]) -> list[str]:
    """Return the classes that no other beats, given a confirmed claim's neighbours in order."""
    if (label := claim.text_or_null("label")) is not None:
        return [label]
    votes = [data.labels[row] for row in scores]
    if claim.text("weights") == "uniform":
        return leaders(votes)
    keys = {row: Fraction(*score) for row, score in scores.items()}
    distances = rule_of(claim.text("metric")).distances(keys, 1)

    def winner(*pair: str) -> str | None:
        voters = [row for row in scores if data.labels[row] in pair]
        return weighted_vote(distances, data.labels, voters)

    classes = dict.fromkeys(votes)
    return [a for a in classes if all(winner(a, b) in (a, None) for b in classes)]


def _within_reach(data: TrainingData, metric: str, record: PredictionRecord) -> Distances:
    """The distances to the rows that are no farther than the last neighbour."""
    score = generated.scores(data.index, record.asked)
    close = generated.rows_within(data.index, record.asked, score, score(record.neighbors[-1]))
    return rule_of(metric).distances({row: Fraction(*score(row)) for row in close}, 1)


def _compare_vote(
    claim: Fields, data: TrainingData, distances: Distances, rows: Sequence[int]
) -> None:
    if claim.text("weights") == "uniform":
        voters = [data.labels[row] for row in rows]
        _compare_counts(claim.object("votes"), Counter(voters))
        winner, is_determined = vote(voters), determined(distances, data.labels, len(rows))
    else:
        winner = weighted_vote(distances, data.labels, rows)
        is_determined = weighted_determined(distances, data.labels, rows)
    if (label := claim.text_or_null("label")) != winner:
        raise claim.error("label", f"is {show(label)}, but the vote {_outcome(winner)}")
    if claim.flag("determined") != is_determined:
        problem = f"is {show(not is_determined)}, but {_choices(is_determined)}"
        raise claim.error("determined", problem)


def _compare_counts(stated: Fields, votes: Counter[str]) -> None:
    for label, count in votes.items():
        claimed = stated.whole(label)
        if claimed != count:
            raise stated.error(
                label, f"is {show(claimed)}, but {count} of the rows have that label"
            )


def _outcome(winner: str | None) -> str:
    return "is tied" if winner is None else f"goes to {show(winner)}"


def _choices(is_determined: bool) -> str:
    if is_determined:
        return "no valid choice of neighbours votes otherwise"
    return "another choice among tied rows votes otherwise"


def _explain(claim: Fields, data: TrainingData, rows: Sequence[int], has_reported: bool) -> None:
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
    field = distance_field(metric)
    stated = claim.array(field.name)
    for place, row in enumerate(rows):
        if stated.number(place) != exact(field.value(distances, row)):
            raise stated.error(place, f"is wrong: the query has {distances.describe(row)}")
    if has_reported:
        explain_reported(claim, distances, rows)
    _compare_vote(claim, data, distances, rows)
