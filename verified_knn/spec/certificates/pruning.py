"""The pruning certificate: these rows are r-separated, and this matching bounds every such set.

Each pair of the matching is two rows of different classes closer than 2r, and no row is in two
pairs. An r-separated subset must drop a row of each pair, so it has at most n - m rows.
"""

from verified_knn.spec.certificates.data import TrainingData
from verified_knn.spec.certificates.fields import Fields, show
from verified_knn.spec.distances import METRIC_OF_NORM
from verified_knn.spec.proved import generated
from verified_knn.spec.proved.layout import suggest_layout
from verified_knn.spec.proved.values import PruningRecord, Tagged, constant, ratio

LEAF_SIZE = 16


def check_pruning(claim: Fields, data: TrainingData) -> str:
    """Have the generated checker confirm the separation and the matching, and say what holds."""
    norm = claim.choice("norm", METRIC_OF_NORM)
    r = claim.number("r")
    if r < 0:
        raise claim.error("r", "is negative")
    kept = claim.distinct("kept", len(data))
    matching = [
        (pair.row(0, len(data)), pair.row(1, len(data))) for pair in claim.pairs("matching")
    ]
    gap = claim.whole("optimality_gap")

    record = PruningRecord(constant(norm), ratio(r), kept, matching, gap)
    # A part costs more to enclose the more columns it has, so it has to hold more rows.
    layout = suggest_layout([data.scaled[row] for row in kept], max(LEAF_SIZE, 2 * data.width))
    if gap < 0 or not generated.check_pruning(data.dense_record, layout, record):
        _explain(claim, data, layout, record)
        raise claim.refusal()
    largest = "none is larger" if gap == 0 else f"none has more than {len(kept) + gap} rows"
    return (
        f"The {len(kept)} kept rows of {len(data)} are an r-separated subset "
        f"({norm}, r = {claim.quote('r')}), and {largest}."
    )


def _explain(claim: Fields, data: TrainingData, layout: Tagged, record: PruningRecord) -> None:
    """Raise an error that names the false field."""
    table = data.dense_record
    for row in generated.conflicts(table, layout, record):
        other = next(j for j in record.kept if generated.is_conflict(table, record, (row, j)))
        i, j = sorted([row, other])
        raise claim.error(
            "kept", f"holds rows {i} and {j}, which differ in label and are closer than 2r"
        )
    pairs, seen = claim.array("matching"), set[int]()
    for position, (i, j) in enumerate(record.matching):
        if data.labels[i] == data.labels[j]:
            raise pairs.error(position, f"joins rows {i} and {j}, which have the same label")
        if not generated.is_conflict(table, record, (i, j)):
            raise pairs.error(position, f"joins rows {i} and {j}, which are at least 2r apart")
        if repeated := seen & {i, j}:
            raise pairs.error(position, f"uses row {min(repeated)}, which an earlier pair uses")
        seen |= {i, j}
    kept, bound = len(record.kept), len(data) - len(record.matching)
    if record.optimality_gap != bound - kept:
        stated = show(record.optimality_gap)
        problem = f"is {stated}, but {kept} rows are kept and the matching allows {bound}"
        raise claim.error("optimality_gap", problem)
