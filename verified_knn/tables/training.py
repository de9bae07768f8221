"""Reading a training file, and what is worth saying about it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from verified_knn._text.words import listed, quoted
from verified_knn.spec.certificates.preparation import MAX_CATEGORIES, MISSING
from verified_knn.tables.cells import CellReader, Cells, Coded
from verified_knn.tables.columns import ENOUGH_ROWS
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.formats import open_sheet
from verified_knn.tables.notation import BARE, looks_numeric, value_of
from verified_knn.tables.numbers import largest, shortest_places
from verified_knn.tables.options import SPELLINGS, Fault, TableOptions
from verified_knn.tables.roles import assign_roles
from verified_knn.tables.sheet import RowBlock
from verified_knn.tables.source import Source
from verified_knn.tables.spellings import is_slip, usual_spellings

_SAMPLE_CELLS = 2**18
_DOMINANT_SHARE = 0.5  # of the total variance
_DOMINANT_RATIO = 5  # of a column's standard deviation to the median of the others


def read_training(
    source: Source, options: TableOptions, faults: list[Fault], with_ids: bool
) -> Dataset:
    """Read a training file, with its notes and warnings.

    Faults in its cells are added to `faults`, so that they can be raised with those of the queries.
    """
    sheet = open_sheet(source, options)
    if not (blocks := list(sheet.blocks())):
        raise sheet.no_rows_error()
    roles = assign_roles(sheet, blocks, options)

    def read(blocks: Iterator[RowBlock], as_written: bool | None) -> tuple[CellReader, Cells, Any]:
        reader, parts = CellReader(sheet, roles, options, True, as_written), []
        for block in blocks:
            parts.append(reader.read(block, with_ids))
            if parts[-1][0].numbers.has_long_integer and not as_written:
                return read(sheet.blocks(), True)  # every other cell now needs all its digits too
        cells, kept = zip(*parts, strict=True)
        return reader, Cells.joined(cells), np.concatenate(kept)

    # Each block's text is let go as soon as it has been read.
    reader, cells, kept = read((blocks.pop(0) for _ in range(len(blocks))), None)
    faults += reader.faults()
    train = Dataset(sheet, roles, options, cells, reader.size - int(kept.sum()))
    train.places = None if cells.numbers.long else shortest_places(cells.numbers.values)
    train.notes += sheet.notes + roles.notes
    columns = zip([roles.label, *roles.categorical], cells.texts, strict=True)
    texts = [_one_spelling(train, column or 0, coded, faults) for column, coded in columns]
    train.cells = cells._replace(texts=texts).select(kept)
    if not faults:
        faults += map(Fault, _obstacles(train, reader))
    if not faults:
        train.notes += _notes(train, reader)
        train.warnings += _warnings(train, reader)
        train.dominance = [] if options.scale else _dominance(train)
    return train


def _one_spelling(train: Dataset, column: int, coded: Coded, faults: list[Fault]) -> Coded:
    """Return the column with each text in its commonest spelling. A doubt adds to `faults`."""
    sheet, choice = train.sheet, train.asked.spellings
    if not (usual := usual_spellings(coded.counts(), choice, column in sheet.nominal)):
        return coded
    train.spellings[column] = usual
    place = f"{sheet.path}, column {quoted(sheet.names[column])}"
    if doubtful := [pair for pair in usual.items() if choice is None and not is_slip(pair)]:
        message = (
            f"{place}: {listed(doubtful[0])} differ only in letter case. Pass --spellings merge "
            "if they mean the same, or --spellings keep if they do not."
        )
        faults.append(Fault(message, [{"spellings": each} for each in SPELLINGS]))
    train.notes.append(
        f"{place}: {listed(list(usual))} counted as {listed(list(usual.values()))}. To keep such "
        "spellings apart, pass --spellings keep."
    )
    return Coded.joined([coded.respelled(lambda text: usual.get(text, text))])


def _obstacles(train: Dataset, reader: CellReader) -> Iterator[str]:
    """Yield a message for each reason why the rows cannot be prepared."""
    path, names = train.sheet.path, train.sheet.names
    if not len(train):
        yield reader.describe_no_rows()
    elif reader.gaps and not train.sheet.is_sparse:
        for j in np.flatnonzero(np.isnan(train.cells.numbers.doubles).all(axis=0)):
            yield (
                f"{path}: every value of {quoted(train.features[j])} is missing, so there is no "
                "median. Leave it out with --ignore."
            )
    for column, coded in zip(train.roles.categorical, train.cells.categories, strict=True):
        if len(coded.texts) > MAX_CATEGORIES:
            yield (
                f"{path}: column {quoted(names[column])} has {len(coded.texts):,} categories, and "
                f"the limit is {MAX_CATEGORIES:,}. Merge some, or leave it out with --ignore."
            )


def _notes(train: Dataset, reader: CellReader) -> Iterator[str]:
    path, names, classes = train.sheet.path, train.sheet.names, train.classes
    units = ((names[j], each.unit) for j, each in train.roles.notations.items())
    if texts := [f"{quoted(name)} in {quoted(x.strip(BARE))}" for name, x in units if x != BARE]:
        yield f"{path}: numbers were read without their units: {', '.join(texts[:20])}."
    if reader.gaps:
        yield f"{path}: values are missing in {reader.describe_gaps()}."
    if len(train) >= ENOUGH_ROWS and 2 * len(classes) > len(train):
        yield f"{path} has {len(classes):,} classes. To predict a number, pass --regress."
    numbers = [label for label in classes if looks_numeric(label)]
    if len(set(map(value_of, numbers))) < len(numbers):
        yield f"{path}: labels are text, so a number in two spellings (7, 7.0) is two classes."
    if markers := sorted(MISSING.intersection(classes)):
        yield (
            f"{path}: labels are text, so {listed(markers)} is a class. If it means that the "
            "label is missing, pass --missing drop."
        )


def _warnings(train: Dataset, reader: CellReader) -> Iterator[str]:
    if sparse := [train.sheet.names[column] for column in reader.mostly_missing()]:
        yield (
            f"Most rows have no value in {listed(sparse)}. Leave that out with --ignore, and "
            "fewer rows will be dropped or filled in."
        )
    if len(train.classes) == 1:
        yield (
            f"Every training row has the label {quoted(train.classes[0])}, so every answer is "
            "that. If the classes are in another column, name it with --label."
        )


def _dominance(train: Dataset) -> list[str]:
    """Return a warning if one column has most of the variance, and so of the squared distances."""
    doubles = train.cells.numbers.doubles
    size, width = doubles.shape
    if size < ENOUGH_ROWS or width < 2 or (size * width > _SAMPLE_CELLS and width > 10_000):
        return []
    sample = doubles[:: max(1, size * width // _SAMPLE_CELLS)]
    sample = sample if isinstance(sample, np.ndarray) else sample.toarray()
    with np.errstate(all="ignore"):
        present = ~np.isnan(sample := sample / largest(sample))
        variances = np.nan_to_num(sample.var(axis=0, where=present | ~present.any(axis=0)))
    widest = int(variances.argmax())
    others = np.delete(variances, widest)
    if not others.any() or variances[widest] < _DOMINANT_RATIO**2 * np.median(others[others > 0]):
        return []
    share = variances[widest] / variances.sum()
    warning = (
        f"Column {quoted(train.features[widest])} dominates the distances: it has {share:.1%} of "
        "the features' variance. Pass --scale standard to weigh the features alike, or --ignore "
        "it if it is no measurement."
    )
    return [warning] * bool(share > _DOMINANT_SHARE)
