"""The pruning certificate: these rows are r-separated, and this matching bounds every such set.

Each pair of the matching is two rows of different classes closer than 2r, and no row is in two
pairs. An r-separated subset must drop a row of each pair, so it has at most n - m rows.
"""

from collections.abc import Sequence
from fractions import Fraction

from verified_knn.spec.certificates.close_pairs import close_pairs
from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.distances import METRIC_OF_NORM, as_score, distance


def check_claim(claim: Fields, data: TrainingData, version: int) -> str:
    """Confirm the separation and the matching, and say what they show."""
    norm = claim.choice("norm", METRIC_OF_NORM)
    r = claim.number("r")
    if r < 0:
        raise claim.error("r", "is negative")
    metric = METRIC_OF_NORM[norm]
    gap = 2 * r * data.scale

    kept = claim.rows("kept", len(data))
    for i, j in close_pairs(data.scaled, data.labels, kept, metric, gap):
        if closer_than(gap, metric, data.scaled[i], data.scaled[j]):
            raise claim.error(
                "kept", f"holds rows {i} and {j}, which differ in label and are closer than 2r"
            )

    bound = len(data) - check_matching(claim.array("matching"), data, metric, gap)
    shortfall = bound - len(kept)
    stated = claim.whole("optimality_gap")
    if stated != shortfall:
        raise claim.error(
            "optimality_gap",
            f"is {show(stated)}, but {len(kept)} rows are kept and the matching allows {bound}",
        )
    largest = "none is larger" if shortfall == 0 else f"none has more than {bound} rows"
    return (
        f"The {len(kept)} kept rows of {len(data)} are an r-separated subset "
        f"({norm}, r = {claim.quote('r')}), and {largest}."
    )


def check_matching(pairs: Fields, data: TrainingData, metric: str, gap: Fraction) -> int:
    """Confirm that the pairs are disjoint conflicts, and count them."""
    seen: set[int] = set()
    for position in range(len(pairs)):
        pair = pairs.array(position, 2)
        i, j = (pair.row(side, len(data)) for side in (0, 1))
        if data.labels[i] == data.labels[j]:
            raise pairs.error(position, f"joins rows {i} and {j}, which have the same label")
        if not closer_than(gap, metric, data.scaled[i], data.scaled[j]):
            raise pairs.error(position, f"joins rows {i} and {j}, which are at least 2r apart")
        if repeated := seen & {i, j}:
            raise pairs.error(position, f"uses row {min(repeated)}, which an earlier pair uses")
        seen |= {i, j}
    return len(pairs)


def closer_than(gap: Fraction, metric: str, p: Sequence[int], q: Sequence[int]) -> bool:
    return distance(metric, p, q) < as_score(metric, gap)
