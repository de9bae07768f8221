"""Rows of a file in memory, as arrays, and the reading of a training file into them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
from attrs import evolve, frozen

from verified_knn.cli.errors import InputError
from verified_knn.cli.input.cells import CellReader
from verified_knn.cli.input.coded import Coded
from verified_knn.cli.input.columns.roles import Roles, assign_roles, describe
from verified_knn.cli.input.formats import open_sheet
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.input.numbers import Digits, Floats
from verified_knn.cli.input.raw import raw_rows
from verified_knn.cli.input.sheet import RowBlock, Sheet, numbered
from verified_knn.cli.terminal import progress
from verified_knn.spec.certificates.preparation import MISSING, RawRow


@frozen(eq=False, slots=False)
class Dataset:
    """The rows of a file, or of one of its blocks, but for those that `--missing` dropped.

    Attributes:
        row_numbers: Each row's number in the file.
        doubles: The numeric features, with NaN for a missing one. They are sparse for LIBSVM.
        digits: Of those features.
        categories: The categorical features.
        label: It is "" where a query has none, and in regression.
        targets: In regression, with NaN where a query has none.
        ids: The cells of each identifier, if they were asked for.
        dropped: How many rows were dropped.
        blocks: Gives the rows' blocks again, each with the number of its first row.
    """

    sheet: Sheet
    roles: Roles
    layout: Layout
    row_numbers: Any
    doubles: Any
    digits: Digits
    categories: list[Coded]
    label: Coded
    targets: Floats | None
    ids: list[Any]
    dropped: int
    blocks: Callable[[], Iterable[tuple[RowBlock, int]]]

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def features(self) -> list[str]:
        return [self.sheet.names[column] for column in self.roles.features]

    @cached_property
    def labels(self) -> list[str]:
        return self.label.cells()

    @cached_property
    def classes(self) -> list[str]:
        """For a training file, `label.codes` are places in this list."""
        return [text for text in self.label.texts if text]

    @cached_property
    def raw_rows(self) -> list[RawRow]:
        """The features exactly as written. This reads the cells again, one by one."""
        reader, kept = (
            CellReader(self.sheet, self.roles, self.layout),
            set(self.row_numbers.tolist()),
        )
        rows = [
            row
            for block, first in self.blocks()
            for number, row in enumerate(raw_rows(reader, block, first), first)
            if number in kept
        ]
        reader.refuse_faults()
        return rows

    def describe(self) -> str:
        classes = None if self.layout.regress else len(self.classes)
        return describe(self.sheet, self.roles, len(self), classes)


class BlockReader:
    """Turns one file's blocks into datasets. `labelled` says whether every row needs its label."""

    def __init__(
        self, sheet: Sheet, roles: Roles, layout: Layout, labelled: bool, with_ids: bool
    ) -> None:
        self._sheet, self._roles, self._layout = sheet, roles, layout
        self._labelled, self._with_ids = labelled, with_ids
        self._cells = CellReader(sheet, roles, layout)

    def read(self, blocks: Iterable[RowBlock]) -> Iterator[Dataset]:
        """It stops giving datasets at the first fault, and refuses all the faults at the end."""
        empty = True
        for block, first in numbered(blocks):
            empty = False
            if (data := self._read_block(block, first)) is not None:
                yield data
        self._cells.refuse_faults()
        if empty:
            raise self._sheet.no_rows_error()

    def _read_block(self, block: RowBlock, first: int) -> Dataset | None:
        roles, remedy = self._roles, self._layout.missing
        doubles, digits = self._cells.numbers(block, first, roles.numeric)
        label, targets = self._label(block, first)
        if self._cells.has_faults:
            return None
        categories = [Coded.read(block, column) for column in roles.categorical]

        gone = np.zeros(len(block), bool)
        if self._labelled:
            unusable = MISSING if remedy else frozenset([""])
            gone = label.is_among(unusable) if targets is None else np.isnan(targets)
            if remedy is None and gone.any():
                self._cells.note_empty_label(first + int(gone.argmax()))
                return None
        if remedy == "drop" and isinstance(doubles, np.ndarray):
            gone |= np.isnan(doubles).any(axis=1)
            for column in categories:
                gone |= column.is_among(MISSING)

        kept = np.flatnonzero(~gone)
        rows = kept if gone.any() else slice(None)
        return Dataset(
            self._sheet,
            roles,
            self._layout,
            row_numbers=first + kept,
            doubles=doubles[rows],
            digits=digits,
            categories=[column.rows(rows) for column in categories],
            label=label.rows(rows),
            targets=None if targets is None else targets[rows],
            ids=[np.array(block.cells(j), object)[rows] for j in roles.ids if self._with_ids],
            dropped=len(block) - len(kept),
            blocks=lambda: [(block, first)],
        )

    def _label(self, block: RowBlock, first: int) -> tuple[Coded, Floats | None]:
        column, none = self._roles.label, Coded([""], np.zeros(len(block), np.int32))
        if not self._layout.regress:
            return none if column is None else Coded.read(block, column), None
        if column is None:
            return none, np.full(len(block), np.nan)
        return none, self._cells.numbers(block, first, [column]).doubles.reshape(-1)


@progress("Reading the training data")
def read_training_file(path: Path, layout: Layout, with_ids: bool = False) -> Dataset:
    sheet = open_sheet(path, layout)
    blocks = list(sheet.blocks())
    if not blocks:
        raise sheet.no_rows_error()
    roles = assign_roles(sheet, blocks, layout)
    # Each block's text is let go as soon as it has been read.
    one_by_one = (blocks.pop(0) for _ in range(len(blocks)))
    return joined(BlockReader(sheet, roles, layout, True, with_ids).read(one_by_one))


def joined(datasets: Iterable[Dataset]) -> Dataset:
    """The datasets of all the blocks of a file, as one."""
    parts = [evolve(part, blocks=list) for part in datasets]
    first = parts[0]
    if not sum(map(len, parts)):
        raise all_dropped_error(first.sheet)
    targets = [part.targets for part in parts if part.targets is not None]
    return evolve(
        first,
        row_numbers=np.concatenate([part.row_numbers for part in parts]),
        doubles=_stacked([part.doubles for part in parts]),
        digits=reduce(Digits.joined, (part.digits for part in parts)),
        categories=list(map(Coded.joined, zip(*(part.categories for part in parts), strict=True))),
        label=Coded.joined([part.label for part in parts]),
        targets=np.concatenate(targets) if targets else None,
        ids=list(map(np.concatenate, zip(*(part.ids for part in parts), strict=True))),
        dropped=sum(part.dropped for part in parts),
        blocks=_blocks_of(first.sheet),
    )


def all_dropped_error(sheet: Sheet) -> InputError:
    return InputError(
        f"{sheet.path} has no row left, since each has a missing value. "
        "Leave out the columns that have most with --ignore, or pass --missing median."
    )


def _blocks_of(sheet: Sheet) -> Callable[[], Iterable[tuple[RowBlock, int]]]:
    return lambda: numbered(sheet.blocks())


def _stacked(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts, out=np.empty((sum(map(len, parts)), parts[0].shape[1])))
    from scipy.sparse import vstack

    return vstack(parts, format="csr")
