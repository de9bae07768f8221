"""The prediction certificate: these rows are the query's K nearest, and this is their vote."""

from collections import Counter

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.certificates.weighted import weighted_determined, weighted_vote
from verified_knn.spec.distances import ALL_METRICS, Distances, rule_of
from verified_knn.spec.nearest import check_first_rows
from verified_knn.spec.violation import Violation
from verified_knn.spec.votes import determined, vote

WEIGHTS = ("uniform", "distance")


def check_claim(claim: Fields, data: TrainingData) -> str:
    """Measure the query against every row, and confirm the neighbours and their vote."""
    metric = claim.choice("metric", ALL_METRICS)
    distances = _measure_query(claim, data, metric)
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


def _measure_query(claim: Fields, data: TrainingData, metric: str) -> Distances:
    query = claim.numbers("query", data.width)
    if claim.is_null("left_out"):
        return data.oracle(metric).distances(query)
    row = claim.row("left_out", len(data))
    if query != data.points[row]:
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
    stated = claim.array(distances_field(metric), k)
    for place, row in enumerate(rows):
        if stated.number(place) != distances.exact(row):
            raise stated.error(place, f"is wrong: the query has {distances.describe(row)}")
    return rows


def _check_votes(stated: Fields, votes: Counter[str]) -> None:
    for label, count in votes.items():
        claimed = stated.whole(label)
        if claimed != count:
            raise stated.error(
                label, f"is {show(claimed)}, but {count} of the rows have that label"
            )


def distances_field(metric: str) -> str:
    """A Euclidean distance has no exact decimal, but its square does."""
    return "squared_distances" if rule_of(metric).squared else "distances"
