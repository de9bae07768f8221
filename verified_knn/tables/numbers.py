"""Columns of numbers as arrays that keep each cell's value as it is written.

A number of up to 15 digits is the shortest decimal of its nearest double, so that double holds it.
A *long* cell is one for which this fails. Its value is listed beside the doubles.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.notation import Notation
from verified_knn.tables.sheet import RowBlock
from verified_knn.tables.units import MAX_PLACES, MAX_UNITS


class Numbers(NamedTuple):
    """The numeric features of some rows.

    Attributes:
        doubles: (n, d) NaN stands for a missing value. For LIBSVM it is a SciPy CSR array.
        long: The value of each long cell, by its row and its place among the features. It is an
            `int` just where the cell spells out a whole number that no double holds. A file that is
            to be read as doubles may leave out the others.
    """

    doubles: Any
    long: Mapping[tuple[int, int], int | Fraction]

    @classmethod
    def joined(cls, parts: Sequence["Numbers"]) -> "Numbers":
        arrays = [part.doubles for part in parts]
        if isinstance(arrays[0], np.ndarray):
            shape = sum(map(len, arrays)), arrays[0].shape[1]
            doubles = np.concatenate(arrays, out=np.empty(shape))
        else:
            from scipy.sparse import vstack

            doubles = vstack(arrays, format="csr")
        return cls(doubles, {at: x for part in parts for at, x in part.long.items()})

    @property
    def has_long_integer(self) -> bool:
        return any(isinstance(x, int) for x in self.long.values())

    @property
    def values(self) -> Any:
        """All the doubles of a dense table, or the stored entries of a sparse one."""
        return self.doubles if isinstance(self.doubles, np.ndarray) else self.doubles.data


class NumberParser:
    """Parses the numeric columns of one file's blocks.

    `as_written` says whether every digit must be kept. With `None`, the cells decide.

    Attributes:
        bad: For each column, the row, text and fault of its first cell that is no number. Such a
            cell is read as 0.
    """

    def __init__(self, as_written: bool | None) -> None:
        self._as_written = as_written
        self.bad: dict[int, tuple[int, str, ValueError]] = {}

    def dense(self, block: RowBlock, first: int, notations: Mapping[int, Notation]) -> Numbers:
        """Parse the columns that `notations` lists, in a block that begins at row `first`."""
        columns, groups = list(notations), dict[Notation, list[int]]()
        for j, notation in enumerate(notations.values()):
            groups.setdefault(notation, []).append(j)
        doubles = np.empty((len(columns), len(block)))
        long: dict[tuple[int, int], int | Fraction] = {}
        for notation, some in groups.items():
            chosen, mark = [columns[j] for j in some], notation.mark
            is_bare = notation == Notation(mark=mark)
            if is_bare and (quick := block.numbers(chosen, mark, self._as_written)) is not None:
                if len(groups) == 1:
                    return Numbers(quick.T, {})  # without a copy
                doubles[some] = quick
                continue
            for j, column in zip(some, chosen, strict=True):
                doubles[j], cells = self._column(block, first, column, notation)
                long |= {(first + row, j): x for row, x in cells.items()}
        if long and self._as_written is None:
            self._as_written = False  # a long cell does not fit
        return Numbers(doubles.T, long)

    def sparse(self, block: Any, first: int, features: Sequence[int]) -> Numbers:
        """Parse these `features` of a LIBSVM block that begins at row `first`, as CSR."""
        from scipy.sparse import csr_array

        earlier, self.bad = self.bad, {}
        values = self.dense(block.values, 0, {0: Notation(mark=".")})
        cells = self.bad.values()
        self.bad = {
            block.columns[i]: (first + block.rows[i], x, why) for i, x, why in cells
        } | earlier
        place = np.full(max(features[-1], block.columns.max(initial=0)) + 1, -1)
        place[features] = np.arange(len(features))
        rows, columns, doubles = block.rows, place[block.columns], values.doubles[:, 0]
        is_kept = doubles != 0
        is_kept[[i for i, _ in values.long]] = True
        is_kept &= columns >= 0
        long = {(first + rows[i], columns[i]): x for (i, _), x in values.long.items() if is_kept[i]}
        stored = doubles[is_kept], (rows[is_kept], columns[is_kept])
        return Numbers(csr_array(stored, (len(block), len(features))), long)

    def _column(
        self, block: RowBlock, first: int, column: int, notation: Notation
    ) -> tuple[Any, dict[int, int | Fraction]]:
        """Parse a column in Python, and return its doubles and its long cells by row."""
        texts, codes = block.distinct(column)
        doubles, long = np.zeros(len(texts)), dict[int, int | Fraction]()
        for code, text in enumerate(texts):
            try:
                number = Decimal("NaN") if text in MISSING else notation.read(text)
            except ValueError as error:
                if column not in self.bad:
                    self.bad[column] = first + list(codes).index(code), text, error
                continue
            doubles[code] = double = float(number)
            has_exponent = "e" in text or "E" in text
            if len(text) <= 15 and not has_exponent:
                continue
            if not has_exponent and number == number.to_integral() and number != double:
                long[code] = int(number)
            elif number != Decimal(repr(double)):
                long[code] = Fraction(number)
        rows = np.flatnonzero(np.isin(codes, list(long))).tolist()
        return doubles[codes], {row: long[codes[row]] for row in rows}


def shortest_places(doubles: Any) -> int | None:
    """Return the fewest decimal places that write all these doubles, ignoring NaN.

    Return `None` if that takes over `MAX_PLACES`, or over `MAX_UNITS` units of the last place.

    >>> [shortest_places(np.array(x)) for x in ([5.1, 0.25], [3.0, np.nan], [0.1 + 0.2])]
    [2, 0, None]
    """
    values, magnitude, places = doubles.ravel("K"), Fraction(largest(doubles)), 0
    # A few values come first, since they are enough to rule most counts out.
    for left in (values[:32], *np.array_split(values, 1 + len(values) // 2**16)):
        while places <= MAX_PLACES and round(magnitude * 10**places) <= MAX_UNITS:
            scale = float(10**places)
            for step in (0, 1, -1):  # a product near the limit can be off by one
                left = left[np.abs((np.rint(left * scale) + step) / scale - left) > 0]
            if not len(left):
                break
            places += 1
        else:
            return None
    return places


def largest(doubles: Any, axis: int | None = None) -> Any:
    """Return the greatest absolute value, ignoring NaN, or 0 if there is none."""
    high, low = (bound.reduce(doubles, axis, initial=0.0) for bound in (np.fmax, np.fmin))
    return np.maximum(high, -low)
