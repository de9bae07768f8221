"""What may be wrong with training data that could be read. It goes at the end of the summary."""

from collections.abc import Iterator

import numpy as np

from verified_knn.cli.errors import listed, quoted
from verified_knn.cli.input.columns.names import folded
from verified_knn.cli.input.columns.profile import ENOUGH_ROWS, MOST_CLASSES
from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.input.numerals import looks_numeric, value_of
from verified_knn.cli.terminal import note, warn
from verified_knn.spec.certificates.preparation import MISSING

_SAMPLE_CELLS = 2**20
_DOMINANT_SHARE = 0.5  # of the total variance
_DOMINANT_RATIO = 5  # of its standard deviation to the median of the others


def report_doubts(train: Dataset, metric: str) -> None:
    for remark in _on_labels(train):
        note(f"{train.sheet.path}: {remark}")
    for doubt in train.roles.doubts:
        warn(doubt)
    if len(train.classes) == 1:
        warn(
            f"Every training row has the label {quoted(train.classes[0])}, so every answer is "
            "that. If the classes are in another column, name it with --label."
        )
    if train.layout.scale is None and metric != "hamming" and (remedy := _dominance(train)):
        warn(remedy)


def _on_labels(train: Dataset) -> Iterator[str]:
    classes = train.classes
    assert train.roles.label is not None
    rows_each = 10 if all(map(looks_numeric, classes)) else 2  # numbers may be measurements
    seldom_repeat = len(train) >= ENOUGH_ROWS and 2 * len(classes) > len(train)
    if seldom_repeat or len(classes) > max(MOST_CLASSES, len(train) / rows_each):
        yield (
            f"column {quoted(train.sheet.names[train.roles.label])} has {len(classes):,} labels in "
            f"{len(train):,} rows. If the classes are in another column, name it with --label. "
            "To predict a number, pass --regress."
        )
    spellings: dict[object, list[str]] = {}
    for label in classes:
        meaning = value_of(label) if looks_numeric(label) else folded(label).rstrip(".")
        spellings.setdefault(meaning, []).append(label)
    if alike := [label for group in spellings.values() if len(group) > 1 for label in group]:
        yield f"labels are text, so these are all different classes: {listed(alike)}."
    if markers := sorted(MISSING.intersection(classes)):
        yield (
            f"labels are text, so {listed(markers)} is a class. If it means that the label is "
            "missing, pass --missing drop."
        )


def _dominance(train: Dataset) -> str | None:
    """A column's share of the variance is its share of the mean squared distance between rows."""
    size, width = train.doubles.shape
    if size < ENOUGH_ROWS or width < 2 or (size * width > _SAMPLE_CELLS and width > 10_000):
        return None
    sample = train.doubles[:: max(1, size * width // _SAMPLE_CELLS)]
    sample = sample if isinstance(sample, np.ndarray) else sample.toarray()
    with np.errstate(all="ignore"):
        scaled = np.ma.masked_invalid(sample / train.digits.largest.max())
        variances = scaled.var(axis=0).filled(0)
    widest = int(variances.argmax())
    others = np.delete(variances, widest)
    if not others.any():
        return None
    share = variances[widest] / variances.sum()
    typical = np.median(others[others > 0])
    if share <= _DOMINANT_SHARE or variances[widest] < _DOMINANT_RATIO**2 * typical:
        return None
    return (
        f"Column {quoted(train.features[widest])} dominates the distances: it has {share:.1%} of "
        "the features' variance. Pass --scale standard to weigh the features alike, or --ignore "
        "it if it is no measurement."
    )
