"""Reading a training file and its queries, for Python and for the commands."""

import pickle
import tempfile
import weakref
from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, fields_dict

from verified_knn._text.words import listed, quoted
from verified_knn.spec.certificates.preparation import MAX_CATEGORIES, MISSING, REMEDIES, SCALES
from verified_knn.tables.cells import CellReader, Cells, TextColumn
from verified_knn.tables.columns import ENOUGH_ROWS
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.formats import open_sheet
from verified_knn.tables.matching import match_roles, open_queries
from verified_knn.tables.notation import BARE, looks_numeric, value_of
from verified_knn.tables.numbers import largest, shortest_places
from verified_knn.tables.options import (
    EVERY_TEXT_COLUMN,
    LAYOUT,
    SPELLINGS,
    Changes,
    Fault,
    TableError,
    TableOptions,
    gathering_faults,
    separator_of,
)
from verified_knn.tables.roles import assign_roles
from verified_knn.tables.sheet import RowBlock
from verified_knn.tables.source import Source
from verified_knn.tables.spellings import Spellings, is_same_word, usual_spellings

_SAMPLE_CELLS = 2**18
_DOMINANT_SHARE = 0.5  # of the total variance
_DOMINANT_RATIO = 5  # of a column's standard deviation to the median of the others
_MOST_UNSEEN = 1000  # texts to remember for a note
_SPOOLED_FROM = 2**23  # bytes of parsed queries, beyond which they wait in a temporary file


def read_table(
    path: str | PathLike[str], *, like: Dataset | None = None, **options: Any
) -> Dataset:
    """Read a training file, or with `like` a file of queries, just as the commands do.

    Args:
        path: A file of CSV, Excel, Parquet, .npy, ARFF or LIBSVM.
        like: The training table, whose columns and preparation the queries get. If LIBSVM queries
            have indices that it lacks, it gains a column of zeros for each, so read them before
            you fit.
        **options: The commands' options, with `_` for `-`. `header`, `delimiter`, `skip_rows`,
            `sheet`, `encoding` and `decimal_comma` say how the file is laid out, and are the only
            ones that queries take. `label` is a column's name, or its number from 1. `features`,
            `id`, `ignore` and `categorical` are one such or a list, and `categorical=True` takes
            every column of text. `regress=True` reads the labels as numbers. `spellings` is "merge"
            or "keep", for labels or categories that differ only in letter case. `missing` is "drop"
            (the rows with a missing value) or "median". `scale` is "standard" or "minmax".

    Raises:
        TableError: The file cannot be read in this way. The message ends with the call to make.

    Examples:
        >>> from pathlib import Path
        >>> from tempfile import TemporaryDirectory
        >>> from verified_knn import VerifiedKNNClassifier
        >>> temporary = TemporaryDirectory()
        >>> folder = Path(temporary.name)
        >>> _ = (folder / "train.csv").write_text("dose,effect\\n0.1 mg,none\\n0.3 mg,strong\\n")
        >>> _ = (folder / "new.csv").write_text("dose\\n0.2 mg\\n0.25 mg\\n")
        >>> table = read_table(folder / "train.csv")
        >>> queries = read_table(folder / "new.csv", like=table)
        >>> found = VerifiedKNNClassifier(1).fit(table.X, table.y).decide(queries.X)
        >>> found.labels, found.determined.tolist()
        (['none', 'strong'], [False, True])
        >>> temporary.cleanup()
    """
    source = Source(Path(path))
    given = _checked(options, fields_dict(TableOptions) if like is None else LAYOUT)
    asked = evolve(TableOptions() if like is None else like.asked, **given)

    def job(tried: TableOptions) -> Dataset:
        faults: list[Fault] = []
        if like is None:
            return _prepared(_read_training(source, tried, faults, with_ids=True), faults)
        queries = QueryFile(source, like, tried, faults, labelled=False)
        if faults:
            raise TableError(*faults)
        return queries.whole()

    def call(changes: Changes) -> str:
        if like is None:
            return _call(source, asked.with_changes(changes).given())
        own = {name: value for name, value in changes.items() if name in LAYOUT}
        line = _call(source, given | own, ", like=table")
        if others := {name: value for name, value in changes.items() if name not in LAYOUT}:
            return f"table = {_call(like.sheet.source, like.asked.given() | others)}; {line}"
        return line

    try:
        return gathering_faults(job, asked)
    except TableError as error:
        raise error.with_lines(call) from None


def _call(source: Source, keywords: Changes, like: str = "") -> str:
    """Return the source code of a call of `read_table`, for an error to suggest."""
    lists = {
        k: x == (EVERY_TEXT_COLUMN,) or list(x) for k, x in keywords.items() if type(x) is tuple
    }
    texts = (f", {name}={value!r}" for name, value in (keywords | lists).items())
    return f"read_table({str(source.path)!r}{like}{''.join(texts)})"


def read_files(
    training: Path,
    queries: Path | None,
    options: TableOptions,
    with_ids: bool = False,
    to_perturb: bool = False,
) -> tuple[Dataset, "QueryFile | None"]:
    """Read a command's files, and refuse the faults of both at once.

    Args:
        with_ids: Whether to keep the training rows' identifiers.
        to_perturb: Whether the queries are test rows for the robustness tools. Each then needs
            its label, and the points are dense.
    """
    sources = [Source(path) for path in (training, queries) if path]

    def job(tried: TableOptions) -> tuple[Dataset, QueryFile | None]:
        faults: list[Fault] = []
        train = _read_training(sources[0], tried, faults, with_ids)
        train.is_dense = to_perturb
        file = QueryFile(sources[1], train, tried, faults, to_perturb) if queries else None
        return _prepared(train, faults), file

    return gathering_faults(job, options)


def _prepared(train: Dataset, faults: Sequence[Fault]) -> Dataset:
    """Raise the `faults` if there are any. Otherwise compute `train.X`, and return `train`."""
    if faults:
        raise TableError(*faults)
    train.X  # noqa: B018  # a preparation can be refused too
    if not train.sheet.is_sparse:  # which may yet gain columns
        train.cells = train.cells._replace(numbers=train.cells.numbers._replace(doubles=None))
    return train


def _checked(options: Changes, allowed: Collection[str]) -> Changes:
    """Validate the keywords of `read_table`, and return them as `TableOptions` holds them."""
    for name in sorted(options.keys() - allowed):
        raise TypeError(f"read_table takes {', '.join(allowed)} here, and not {name}.")
    given = {name: value for name, value in options.items() if value is not None}
    for name, choices in (("scale", SCALES), ("missing", REMEDIES), ("spellings", SPELLINGS)):
        if given.get(name, choices[0]) not in choices:
            raise ValueError(f"{name} is {given[name]!r}, but must be one of {listed(choices)}.")
    for name in given.keys() & {"features", "id", "ignore", "categorical"}:
        if isinstance(value := given[name], bool):
            value = [EVERY_TEXT_COLUMN] * value
        given[name] = tuple(map(str, [value] if isinstance(value, str | int) else value))
    conversions: dict[str, Any] = {"label": str, "sheet": str, "delimiter": separator_of}
    return given | {name: to(given[name]) for name, to in conversions.items() if name in given}


def _read_training(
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
    train = Dataset(sheet, roles, options, cells, reader.n_rows - int(kept.sum()))
    train.places = None if cells.numbers.long else shortest_places(cells.numbers.values)
    train.notes += sheet.notes + roles.notes
    columns = zip([roles.label, *roles.categorical], cells.texts, strict=True)
    texts = [_merge_spellings(train, column or 0, coded, faults) for column, coded in columns]
    train.cells = cells._replace(texts=texts).select(kept)
    if not faults:
        faults += map(Fault, _preparation_errors(train, reader))
    if not faults:
        train.notes += _training_notes(train, reader)
        train.warnings += _training_warnings(train, reader)
        train.dominance = [] if options.scale else _dominance(train)
    return train


def _merge_spellings(
    train: Dataset, column: int, coded: TextColumn, faults: list[Fault]
) -> TextColumn:
    """Return the column with each text in its commonest spelling. A doubt adds to `faults`."""
    sheet, choice = train.sheet, train.asked.spellings
    if not (usual := usual_spellings(coded.counts(), choice, column in sheet.nominal)):
        return coded
    train.spellings[column] = usual
    place = f"{sheet.path}, column {quoted(sheet.names[column])}"
    if doubtful := [pair for pair in usual.items() if choice is None and not is_same_word(pair)]:
        message = (
            f"{place}: {listed(doubtful[0])} differ only in letter case. Pass --spellings merge "
            "if they mean the same, or --spellings keep if they do not."
        )
        faults.append(Fault(message, [{"spellings": each} for each in SPELLINGS]))
    train.notes.append(
        f"{place}: {listed(list(usual))} counted as {listed(list(usual.values()))}. To keep such "
        "spellings apart, pass --spellings keep."
    )
    return TextColumn.joined([coded.respelled(lambda text: usual.get(text, text))])


def _preparation_errors(train: Dataset, reader: CellReader) -> Iterator[str]:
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


def _training_notes(train: Dataset, reader: CellReader) -> Iterator[str]:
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


def _training_warnings(train: Dataset, reader: CellReader) -> Iterator[str]:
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
    n_rows, width = doubles.shape
    if n_rows < ENOUGH_ROWS or width < 2 or (n_rows * width > _SAMPLE_CELLS and width > 10_000):
        return []
    sample = doubles[:: max(1, n_rows * width // _SAMPLE_CELLS)]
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


class QueryFile:
    """A file of queries, parsed by the columns and spellings of `train`.

    All of it is parsed at once, so that every fault is found before any answer is given, and a
    large one then waits in a temporary file. Faults in its cells are added to `faults`. With
    `labelled`, every row needs its label.

    Attributes:
        n_rows: The rows that get an answer.
        dropped: The rows that `--missing` leaves out.
        has_labels: Whether any row has a label or a target.
    """

    def __init__(
        self,
        source: Source,
        train: Dataset,
        options: TableOptions,
        faults: list[Fault],
        labelled: bool,
    ) -> None:
        self._train, self._options = train, options
        self.sheet = sheet = open_queries(source, train.sheet, options)
        if sheet.is_sparse and len(sheet.names) > len(train.sheet.names) and not options.features:
            self._add_indices()
        blocks = sheet.blocks()
        if (first := next(blocks, None)) is None:
            raise sheet.no_rows_error()
        self.roles = match_roles(sheet, first, train.sheet, train.roles, options)
        if labelled and self.roles.label is None:
            name = quoted(train.sheet.names[train.roles.label or 0])
            raise TableError(f"{sheet.path} has no column {name} with the true labels.")

        self.n_rows, self.has_labels, self._n_batches = 0, False, 0
        self._spool = tempfile.SpooledTemporaryFile(_SPOOLED_FROM)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)
        merges = options.spellings != "keep"
        self._spellings = [Spellings(column.texts, merges) for column in train.cells.texts]
        self._unseen: list[set[str]] = [set() for _ in self._spellings]
        as_written = train.places is not None or train.cells.numbers.has_long_integer
        reader = CellReader(sheet, self.roles, options, labelled, as_written)
        for block in chain([first], blocks):
            cells, kept = reader.read(block, with_ids=True)
            if kept.any():
                self._keep(cells.select(kept), labelled)
        self.dropped = reader.n_rows - self.n_rows
        faults += reader.faults()
        if not (faults or self.n_rows):
            raise TableError(reader.describe_no_rows())
        self.notes = [*sheet.notes, *self.roles.notes, *self._notes_on_unseen()]

    def batches(self) -> Iterator[Dataset]:
        """Yield the rows a few megabytes at a time."""
        self._spool.seek(0)
        for _ in range(self._n_batches):
            yield self._dataset(pickle.load(self._spool))

    def whole(self) -> Dataset:
        return self._dataset(Cells.joined([part.cells for part in self.batches()]))

    def _dataset(self, cells: Cells) -> Dataset:
        return Dataset(
            self.sheet, self.roles, self._options, cells, self.dropped, self.notes, self._train
        )

    def _keep(self, cells: Cells, labelled: bool) -> None:
        """Respell a block's texts as in training, note those that are new, and spool it."""
        labels, *categories = map(TextColumn.respelled, cells.texts, self._spellings)
        if not labelled:  # a marker that is no class says that the query has no label
            markers = MISSING - self._spellings[0].known
            labels = labels.respelled(lambda text: "" if text in markers else text)
        cells = cells._replace(texts=[labels, *categories])
        pickle.dump(cells, self._spool, pickle.HIGHEST_PROTOCOL)
        self.n_rows, self._n_batches = self.n_rows + len(cells.rows), self._n_batches + 1
        self.has_labels |= (
            any(labels.counts()) if cells.targets is None else not np.isnan(cells.targets).all()
        )
        for unseen, coded, spellings in zip(
            self._unseen, cells.texts, self._spellings, strict=True
        ):
            if len(unseen) < _MOST_UNSEEN:
                unseen |= coded.counts().keys() - spellings.known

    def _notes_on_unseen(self) -> Iterator[str]:
        path, (labels, *categories) = self.sheet.path, map(sorted, self._unseen)
        if labels := list(filter(None, labels)):
            shown = listed(labels)
            yield f"{path} has labels that no training row has, and so count as wrong: {shown}."
        for column, texts in zip(self.roles.categorical, categories, strict=True):
            if texts:
                yield (
                    f"{path}, column {quoted(self.sheet.names[column])}: no training row has "
                    f"{listed(texts)}, which is taken as equally far from every category."
                )

    def _add_indices(self) -> None:
        """Give LIBSVM training rows a column of zeros for each index that only the queries have."""
        train, new = self._train, range(len(self._train.sheet.names), len(self.sheet.names))
        train.sheet.share_indices(self.sheet)
        train.roles = evolve(train.roles, numeric=[*train.roles.numeric, *new])
        train.cells.numbers.doubles.resize(len(train), len(train.roles.numeric))
        for name in ("encoder", "X"):
            vars(train).pop(name, None)
