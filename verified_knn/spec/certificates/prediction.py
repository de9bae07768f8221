"""The prediction certificate: these rows are the query's K nearest, and this is their vote."""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.certificates.weighted import weighted_determined, weighted_vote
from verified_knn.spec.distances import ALL_METRICS, Distances
from verified_knn.spec.embedding import exact
from verified_knn.spec.nearest import check_first_rows
from verified_knn.spec.points import ExactPoint, nonzeros
from verified_knn.spec.violation import Violation
from verified_knn.spec.votes import determined, vote

WEIGHTS = ("uniform", "distance")


class DistanceField(NamedTuple):
    """Where a claim states its distances, how, and since which version of the format."""

    name: str = "distances"
    value: Callable[[Distances, int], Fraction | float] = Distances.exact
    version: int = 1


_DISTANCE_FIELDS = {
    # A Euclidean distance has no exact decimal, but its square does.
    "euclidean": DistanceField("squared_distances"),
    # The square of a cosine is exact too, but between extreme doubles it is past the size limit.
    "cosine": DistanceField("rounded_distances", Distances.rounded_up, version=2),
}


def distance_field(metric: str) -> DistanceField:
    return _DISTANCE_FIELDS.get(metric, DistanceField())


def check_claim(claim: Fields, data: TrainingData, version: int) -> str:
    """Measure the query against every row, and confirm the neighbours and their vote."""
    metric = claim.choice("metric", ALL_METRICS)
    if version < (needed := distance_field(metric).version):
        raise claim.error("metric", f"is {show(metric)}, which needs version {needed}")
    distances = _measure_query(claim, _read_query(claim, data.width, version), data, metric)
    rows = _check_rows(claim, data, distances, metric)

    setting = metric
    if claim.choice("weights", WEIGHTS) == "uniform":
        voters = [data.labels[row] for row in rows]
        _check_votes(claim.object("votes"), Counter(voters))
        winner, is_determined = vote(voters), determined(distances, data.labels, len(rows))
    else:
        setting += ", distance weights"
        winner = weighted_vote(distances, data.labels, rows)
        is_determined = weighted_determined(distances, data.labels, rows)

    outcome = "is tied" if winner is None else f"goes to {show(winner)}"
    label = None if claim.is_null("label") else claim.text("label")
    if label != winner:
        raise claim.error("label", f"is {show(label)}, but the vote {outcome}")
    choices = (
        "no valid choice of neighbours votes otherwise"
        if is_determined
        else "another choice among tied rows votes otherwise"
    )
    if claim.flag("determined") != is_determined:
        raise claim.error("determined", f"is {show(not is_determined)}, but {choices}")
    if not claim.is_null("left_out"):
        setting += f", leaving out row {claim.quote('left_out')}"
    return f"The rows are the {len(rows)} nearest ({setting}), the vote {outcome}, and {choices}."


def _read_query(claim: Fields, width: int, version: int) -> ExactPoint:
    if version == 1 or not claim.is_object("query"):
        return claim.numbers("query", width)
    query = claim.object("query")
    columns = query.columns("columns", width)
    values = query.numbers("values", len(columns))
    return {column: x for column, x in sorted(zip(columns, values, strict=True)) if x}


def _measure_query(claim: Fields, query: ExactPoint, data: TrainingData, metric: str) -> Distances:
    if claim.is_null("left_out"):
        return data.oracle(metric).distances(query)
    row = claim.row("left_out", len(data))
    if nonzeros(query) != nonzeros(data.rows[row]):
        raise claim.error("left_out", f"is {row}, but that training row is not the query")
    return data.oracle(metric).leave_one_out(row)


def _check_rows(
    claim: Fields, data: TrainingData, distances: Distances, metric: str
) -> tuple[int, ...]:
    k = claim.integer("k", 1, len(distances.keys))
    rows = claim.rows("rows", len(data))
    try:
        check_first_rows(distances, k, rows)
    except Violation as violation:
        raise claim.error("rows", f"are not the query's {k} nearest ({violation})") from None
    field = distance_field(metric)
    stated = claim.array(field.name, k)
    for place, row in enumerate(rows):
        if stated.number(place) != exact(field.value(distances, row)):
            raise stated.error(place, f"is wrong: the query has {distances.describe(row)}")
    return rows


def _check_votes(stated: Fields, votes: Counter[str]) -> None:
    for label, count in votes.items():
        claimed = stated.whole(label)
        if claimed != count:
            raise stated.error(
                label, f"is {show(claimed)}, but {count} of the rows have that label"
            )
