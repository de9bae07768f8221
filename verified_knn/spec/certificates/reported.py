"""The distances that the search gave its user, as doubles, beside a prediction's exact ones."""

import math
from collections.abc import Sequence

from verified_knn.spec.certificates.fields import Fields
from verified_knn.spec.distances import Distances
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.values import Tagged, constant, ratio

# For each `reported_rounding`, its constructor in Coq and its meaning.
ROUNDINGS = {
    "up": ("RoundedUp", "the true ones rounded up"),
    "near": ("Near", "within four ulps of the true ones"),
}


def read_reported(claim: Fields, k: int) -> list[Tagged]:
    constructor, _ = ROUNDINGS[claim.choice("reported_rounding", ROUNDINGS)]
    stated = claim.array("reported_distances", k)
    numbers = map(stated.number_or_null, range(k))
    return [("Overflow",) if x is None else (constructor, ratio(x)) for x in numbers]


def describe_reported(claim: Fields) -> str:
    return f"The reported distances are {ROUNDINGS[claim.text('reported_rounding')][1]}."


def explain_reported(claim: Fields, distances: Distances, rows: Sequence[int]) -> None:
    """Raise an error that names the first wrong distance, if there is one."""
    metric, stated = constant(claim.text("metric")), claim.array("reported_distances")
    for place, (row, reported) in enumerate(
        zip(rows, read_reported(claim, len(rows)), strict=True)
    ):
        if not generated.check_distance(metric, ratio(distances.exact(row)), reported):
            true = distances.rounded_up(row)
            found = f"rounds up to {true!r}" if math.isfinite(true) else "is above every double"
            raise stated.error(place, f"is wrong: the distance to row {row} {found}")
