"""Parsing blocks of text into arrays, and reporting together all the cells that are at fault."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from verified_knn._text.words import counted, listed, quoted
from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.notation import AmbiguousMarkError, Notation, composed
from verified_knn.tables.numbers import NumberParser, Numbers
from verified_knn.tables.options import Fault, TableOptions
from verified_knn.tables.roles import Roles
from verified_knn.tables.sheet import RowBlock, Sheet
from verified_knn.tables.spellings import natural_order

_MOST_DESCRIBED = 10
_SHARE_TO_DROP = 0.1  # if more rows than this have gaps, filling them in is suggested


class TextColumn(NamedTuple):
    """A column of text, dictionary-encoded: row i holds `texts[codes[i]]`."""

    texts: list[str]
    codes: Any

    @classmethod
    def read(cls, block: RowBlock, column: int | None) -> "TextColumn":
        """Encode one column of a block. If `column` is `None`, every row holds ""."""
        texts, codes = ([""], np.zeros(len(block))) if column is None else block.distinct(column)
        return cls(list(map(composed, texts)), np.asarray(codes, np.int32))

    @classmethod
    def joined(cls, parts: Sequence["TextColumn"]) -> "TextColumn":
        """Concatenate columns. The result lists each text that occurs once, in `natural_order`."""
        texts = natural_order({text for part in parts for text in part.counts()})
        return cls(texts, np.concatenate([part.places_in(texts) for part in parts]))

    def select(self, rows: Any) -> "TextColumn":
        return TextColumn(self.texts, self.codes[rows])

    def cells(self) -> Any:
        """Return each row's text in an object array, as NumPy's strings pad and drop NULs."""
        return np.array(self.texts, object)[self.codes]

    def counts(self) -> dict[str, int]:
        """Return how often each text occurs. `texts` must hold no text twice."""
        pairs = zip(self.texts, np.bincount(self.codes).tolist(), strict=False)
        return {text: count for text, count in pairs if count}

    def respelled(self, spelling: Callable[[str], str]) -> "TextColumn":
        return TextColumn(list(map(spelling, self.texts)), self.codes)

    def is_among(self, texts: frozenset[str]) -> Any:
        return np.array([text in texts for text in self.texts], bool)[self.codes]

    def places_in(self, texts: Sequence[str]) -> Any:
        """Return the index in `texts` of each row's text, or -1 where it is not there."""
        place = {text: i for i, text in enumerate(texts)}
        return np.array([place.get(text, -1) for text in self.texts], np.int32)[self.codes]


class Cells(NamedTuple):
    """Some rows of a file, by role.

    Attributes:
        rows: Each row's number in the file.
        texts: The labels, and then each categorical feature. A label is "" if there is none.
        targets: The numbers to predict, with NaN where a query has none. `None` in classification.
        ids: The cells of each identifier, if they were asked for.
    """

    rows: Any
    numbers: Numbers
    texts: list[TextColumn]
    targets: Any
    ids: list[Any]

    @property
    def labels(self) -> TextColumn:
        return self.texts[0]

    @property
    def categories(self) -> list[TextColumn]:
        return self.texts[1:]

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        rows, numbers, texts, targets, ids = zip(*parts, strict=True)
        return cls(
            np.concatenate(rows),
            Numbers.joined(numbers),
            list(map(TextColumn.joined, zip(*texts, strict=True))),
            None if targets[0] is None else np.concatenate(targets),
            list(map(np.concatenate, zip(*ids, strict=True))),
        )

    def select(self, kept: Any) -> "Cells":
        """Return the rows where the Boolean mask `kept` is true."""
        if kept.all():
            return self
        return Cells(
            self.rows[kept],
            self.numbers._replace(doubles=self.numbers.doubles[kept]),
            [TextColumn.joined([column.select(kept)]) for column in self.texts],
            None if self.targets is None else self.targets[kept],
            [column[kept] for column in self.ids],
        )


class CellReader:
    """Parses one file's blocks in order. With `labelled`, every row needs its label.

    Attributes:
        n_rows: The rows read so far.
        gaps: For each column, how many of the values that a row needs were missing.
    """

    def __init__(
        self,
        sheet: Sheet,
        roles: Roles,
        options: TableOptions,
        labelled: bool,
        as_written: bool | None,
    ) -> None:
        self._sheet, self._roles, self._options = sheet, roles, options
        self._labelled, self._parser = labelled, NumberParser(as_written)
        self.n_rows = self._incomplete = 0
        self.gaps: Counter[int] = Counter()
        self._first_gap: dict[int, tuple[int, str]] = {}

    def read(self, block: RowBlock, with_ids: bool) -> tuple[Cells, Any]:
        """Return the block's parsed cells, and a mask of the rows that `--missing` keeps."""
        roles, first, parser = self._roles, self.n_rows, self._parser
        if self._sheet.is_sparse:
            numbers = parser.sparse(block, first, roles.numeric)
        else:
            numbers = parser.dense(block, first, {j: roles.notations[j] for j in roles.numeric})
        label, targets = roles.label, None
        if self._options.regress:
            label, targets = None, np.full(len(block), np.nan)
            if roles.label is not None:
                notation = roles.notations.get(roles.label, Notation(mark="."))
                targets = parser.dense(block, first, {roles.label: notation}).doubles[:, 0]
        texts = [TextColumn.read(block, column) for column in (label, *roles.categorical)]
        ids = [np.array(block.cells(column), object) for column in roles.ids if with_ids]
        cells = Cells(np.arange(first, first + len(block)), numbers, texts, targets, ids)
        self.n_rows += len(block)
        return cells, self._kept(block, cells)

    def faults(self) -> Iterator[Fault]:
        """Yield a fault for each column with a bad number so far, and one for missing values."""
        bad = sorted(self._parser.bad, key=lambda column: (self._parser.bad[column][0], column))
        yield from map(self._bad_cell_fault, bad[:_MOST_DESCRIBED])
        if more := [self._sheet.names[column] for column in bad[_MOST_DESCRIBED:]]:
            yield Fault(
                f"{self._sheet.path}: some cells of {listed(more, 40)} are no numbers either."
            )
        # A footer or a row of units has gaps too, which go with it.
        rows = {row for row, _, _ in self._parser.bad.values()}
        gaps = (self.gaps[j] > 1 or row not in rows for j, (row, _) in self._first_gap.items())
        if self._options.missing is None and any(gaps):
            yield self._missing_values_fault()

    def describe_gaps(self) -> str:
        """Name the columns with the most missing values, each with its count."""
        most = self.gaps.most_common(_MOST_DESCRIBED)
        texts = [f"{quoted(self._sheet.names[j])} ({counted(n, 'row')})" for j, n in most]
        more = len(self.gaps) - len(most)
        return ", ".join(texts) + f" and {counted(more, 'more column')}" * bool(more)

    def describe_no_rows(self) -> str:
        return (
            f"{self._sheet.path} has no row left, since values are missing in "
            f"{self.describe_gaps()}. Leave out some with --ignore, or pass --missing median."
        )

    def mostly_missing(self) -> list[int]:
        """Return the features that most rows lack, or none if that is every feature."""
        sparse = [j for j, n in self.gaps.items() if 2 * n > self.n_rows and j != self._roles.label]
        return sparse if len(sparse) < len(self._roles.features) else []

    def _kept(self, block: RowBlock, cells: Cells) -> Any:
        """Count the block's missing values, and return a mask of the rows to keep."""
        roles, remedy = self._roles, self._options.missing
        is_nan = np.isnan(cells.numbers.doubles) if not self._sheet.is_sparse else np.zeros((0, 0))
        absent = {roles.numeric[j]: is_nan[:, j] for j in np.flatnonzero(is_nan.any(axis=0))}
        categories = [column.is_among(MISSING) for column in cells.categories]
        is_incomplete = np.any([np.zeros(len(block), bool), *absent.values(), *categories], axis=0)
        self._incomplete += int(is_incomplete.sum())
        is_gone = is_incomplete & (remedy == "drop")
        if remedy == "drop":
            absent |= zip(roles.categorical, categories, strict=True)
        if self._labelled and roles.label is not None:
            no_label = cells.labels.is_among(MISSING if remedy else frozenset([""]))
            absent[roles.label] = no_label if cells.targets is None else np.isnan(cells.targets)
            is_gone |= absent[roles.label]
        for column, is_absent in absent.items():
            for row in np.flatnonzero(is_absent)[:1].tolist():
                self.gaps[column] += int(is_absent.sum())
                self._first_gap.setdefault(column, (cells.rows[row], block.cells(column, [row])[0]))
        return ~is_gone

    def _bad_cell_fault(self, column: int) -> Fault:
        row, text, error = self._parser.bad[column]
        message = f"{self._sheet.place(row, column)}: {quoted(text)} {error}."
        if isinstance(error, AmbiguousMarkError):
            advice = "Pass --decimal-point if 1,250 is 1250, or --decimal-comma if it is 1.25."
            return Fault(f"{message} {advice}", [{"decimal_comma": each} for each in (False, True)])
        rows = {j: first[0] for j, first in (self._first_gap | self._parser.bad).items()}
        if len(rows) > 1 and all(rows.get(j) == row for j in self._roles.numeric):
            return Fault(
                f"{message} If this line is a second header, units or a footer, remove it."
            )
        return Fault(f"{message} Correct the cell, or leave the column out with --ignore.")

    def _missing_values_fault(self) -> Fault:
        column, (row, text) = min(self._first_gap.items(), key=lambda item: item[1])
        empty = f"the {'label' if column == self._roles.label else 'cell'} is empty, which"
        cause = (
            f"{self._sheet.place(row, column)}: {quoted(text) if text else empty} is a missing "
            f"value. Values are missing in {self.describe_gaps()}."
        )
        advice = (
            "--missing drop to leave such rows out, or --missing median to fill in the numbers."
        )
        if self._labelled and not self._options.features and (sparse := self.mostly_missing()):
            names = listed([self._sheet.names[j] for j in sparse])
            message = (
                f"{cause} Leave out {names} with --ignore, as most rows lack it. Or pass {advice}"
            )
            return Fault(message, [{"ignore": tuple(map(self._sheet.typed, sparse))}])
        drops_few = self._labelled and self._incomplete <= _SHARE_TO_DROP * self.n_rows
        return Fault(f"{cause} Pass {advice}", [{"missing": "drop" if drops_few else "median"}])
