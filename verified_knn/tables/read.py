"""Reading a training file and its queries, for Python and for the commands."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from attrs import evolve, fields_dict

from verified_knn._text.words import listed
from verified_knn.spec.certificates.preparation import REMEDIES, SCALES
from verified_knn.tables.dataset import Dataset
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
from verified_knn.tables.queries import QueryFile
from verified_knn.tables.source import Source
from verified_knn.tables.training import read_training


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
            every column of text. The others are `regress`, `spellings`, `missing` and `scale`.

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
            return _prepared(read_training(source, tried, faults, with_ids=True), faults)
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
) -> tuple[Dataset, QueryFile | None]:
    """Read a command's files, and refuse the faults of both at once.

    Args:
        with_ids: Whether to keep the training rows' identifiers.
        to_perturb: Whether the queries are test rows for the robustness tools. Each then needs
            its label, and the points are dense.
    """
    sources = [Source(path) for path in (training, queries) if path]

    def job(tried: TableOptions) -> tuple[Dataset, QueryFile | None]:
        faults: list[Fault] = []
        train = read_training(sources[0], tried, faults, with_ids)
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
