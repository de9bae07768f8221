"""What each column holds, judged from a sample that is spread over the file.

The sample depends only on the table's shape, so every command sees the same one.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise

from verified_knn.spec.certificates.preparation import MISSING
from verified_knn.tables.notation import BARE, BOOLEANS, Amount, Notation, looks_numeric, value_of
from verified_knn.tables.sheet import RowBlock, Sheet

ENOUGH_ROWS = 10  # with fewer, a column may count up or never repeat by chance
FEW_VALUES = 20
YEARS = range(1800, 2201)
_SERIAL_DAYS = range(10_000, 55_000)  # 1927 to 2050
_SAMPLE_ROWS, _FEWEST_ROWS, _CELLS_A_ROW, _EDGE = 2000, 20, 20, 3
_PRIME = 2_654_435_761  # steps of this size cannot fall in with a pattern in the rows
_MOST_ROWS_COUNTED = 200_000
_CELLS_THAT_SHOW_THE_MARK = 200
# Meant as a number, whether or not it can be read: <5, ~3 or 1.2.3.
_QUANTITY = re.compile(r"[-+−(<>~≈\s]*+[.,]?\d[-\d.,:/'’\s]*+(?<!\. )\D{0,12}[23]?")
_YEAR, _MONTH = r"[12]\d{3}", r"(?:\d\d?|[^\W\d_]{3,9})"
_DATE_OR_TIME = re.compile(
    rf"(?:{_YEAR}[-/.]\d\d?[-/.]\d\d?|{_MONTH}[-/. ]{_MONTH},?[-/. ]{_YEAR}|\d\d?/\d\d?/\d\d)"
    r"(?:[ T]\d\d?:\d\d.*)?|\d\d?\.\d\d\.\d\d|\d\d?:\d\d(?::[\d.]+)?(?: ?[aApP][mM])?"
    rf"|{_YEAR}(?:[-/][01]\d|[- ]?[QMW]\d\d?)|[01]?\d[-/]{_YEAR}"  # a month, quarter or week
)
# Each is matched against a name's words, in lower case with spaces between.
SURE_LABEL = r"(class )?labels?|class(es)?|target|outcome|response"
LABEL = (
    rf"y|(.+ )?({SURE_LABEL}|category|type|kind|species|variety|cultivar|diagnosis|digit|letter"
    r"|quality|result|survived)( (name|id|code|value))?"
)
ID = (
    r"(.+ )?(id|uid|uuid|guid|identifier)|id .+|(row|user|sample|patient|customer)id"
    r"|unnamed \d+( \d+)?|index( level \d+)?|idx|level 0|row ?(names?|num(ber)?)?|#"
)
_EVENT = r"(.+ )?(date|dob|day|\w\w+[^e]ed)( .+)?"  # such as joined, or created at


def is_named(name: str, pattern: str) -> bool:
    """Return whether a column's name, split into lower-case words, matches `pattern`.

    >>> [is_named(name, LABEL) for name in ("Class", "wineType", "class label", "Pclass", "y2")]
    [True, True, True, False, False]
    """
    words = re.findall(r"[^\W\d_]+|\d+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return bool(re.fullmatch(pattern, " ".join(words)))


class Column:
    """A sample of one column, and what it suggests about the column's type and role.

    `place` is the column's index. `cells` has the text of each sampled row in `rows`, and `counts`
    says how often each occurs, leaving out missing values.
    """

    def __init__(
        self, name: str, place: int, blocks: Sequence[RowBlock], rows: list[int], cells: list[str]
    ) -> None:
        self.name, self.place, self.rows, self.cells = name, place, rows, cells
        self._blocks, self.is_tiny = blocks, len(cells) < ENOUGH_ROWS
        self.counts = Counter(cell for cell in cells if cell not in MISSING)
        self._others = {text: Amount.of(text) for text in self.counts if not looks_numeric(text)}

    @cached_property
    def kind(self) -> str:
        """The column's type: "empty", "number", "boolean", "date" or "text"."""
        if not self._others:
            return "number" if self.counts or self._whole_file.keys() - MISSING else "empty"
        if all(text.lower() in BOOLEANS for text in self.counts):
            return "boolean"
        if self._share(filter(_DATE_OR_TIME.fullmatch, self._others)) > 0.9:
            return "date"
        words = (x for x, amount in self._others.items() if not (amount or _QUANTITY.fullmatch(x)))
        if self._share(words) > 0.5:
            return "text"
        # Categories may be mostly numbers, as 2, 3, 4 and 5more are. A typing error does not recur.
        odd = [text for text in self.counts if self._unit_of(text) != self.unit]
        recur = self._share(odd) >= 0.05 and all(self.counts[text] > 1 for text in odd)
        return "text" if recur and len(self.counts) <= FEW_VALUES else "number"

    @cached_property
    def unit(self) -> str:
        units = Counter(filter(None, map(self._unit_of, self.counts))) if self._others else None
        return units.most_common(1)[0][0] if units else BARE

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark that most sampled cells show, or `None` if none shows one."""
        marked = (text for text in self.counts if "." in text or "," in text)
        return _commonest_mark(
            filter(None, map(Amount.of, islice(marked, _CELLS_THAT_SHOW_THE_MARK)))
        )

    @cached_property
    def whole_numbers(self) -> list[int]:
        """The distinct sampled values in rising order, or [] unless all are whole numbers."""
        if self._others or any(
            value_of(text) != value_of(text).to_integral() for text in self.counts
        ):
            return []
        return sorted(int(value_of(text)) for text in self.counts)

    @property
    def is_measured(self) -> bool:
        """Whether the column holds numbers with fractions or units."""
        return self.kind == "number" and not self.whole_numbers

    @property
    def is_constant(self) -> bool:
        return len(self.counts) <= 1 and len(self._whole_file.keys() - MISSING) <= 1

    @property
    def could_be_label(self) -> bool:
        """Whether the column has several values that repeat, and is no measurement."""
        if self.is_tiny:
            return not self.is_measured and self.kind != "empty"
        if self.kind == "date" or (self.is_measured and len(self.counts) > FEW_VALUES / 2):
            return False
        counts = self.counts if 2 * len(self.counts) <= self.counts.total() else self._whole_file
        return 2 * len(counts) <= counts.total() and not self.is_constant

    @property
    def numbers_the_rows(self) -> bool:
        """Whether the column counts the rows from 0 or 1, or did before a shuffle or split."""
        if self.is_tiny or not self.is_distinct(1) or not (numbers := self.whole_numbers):
            return False
        offsets = {int(value_of(x)) - row for row, x in zip(self.rows, self.cells, strict=True)}
        if offsets in ({0}, {1}):
            return True
        n_rows, low, high = sum(map(len, self._blocks)), numbers[0], numbers[-1]
        is_dense = n_rows >= 3 * ENOUGH_ROWS and low >= 0 and high - low < 2 * n_rows
        are_years = low in YEARS and high in YEARS
        # Measurements that lie so close together would repeat.
        return is_dense and not are_years and max(self._whole_file.values()) == 1

    @property
    def may_be_dates(self) -> bool:
        """Whether the name and values suit the day numbers in which spreadsheets keep dates."""
        days = self.whole_numbers if is_named(self.name, _EVENT) else []
        return bool(days) and days[0] in _SERIAL_DAYS and days[-1] in _SERIAL_DAYS

    def is_distinct(self, share: float) -> bool:
        """Return whether the distinct values number at least `share` of the sampled rows."""
        return len(self.counts) >= share * len(self.cells)

    def first_text(self) -> tuple[int, str]:
        """Return the row and text of the first sampled cell that is not a bare number."""
        return next(
            pair for pair in zip(self.rows, self.cells, strict=True) if pair[1] in self._others
        )

    @cached_property
    def _whole_file(self) -> Counter[str]:
        """How often each text occurs. The count stops early in a column with very many."""
        counts: Counter[str] = Counter()
        for block in self._blocks:
            texts, codes = block.distinct(self.place)
            if len(texts) == 1:
                counts[texts[0]] += len(block)
            else:
                counts.update(map(texts.__getitem__, codes))
            if counts.total() > _MOST_ROWS_COUNTED and len(counts) > FEW_VALUES:
                break
        return counts

    def _share(self, texts: Iterable[str]) -> float:
        return sum(map(self.counts.__getitem__, texts)) / self.counts.total()

    def _unit_of(self, text: str) -> str | None:
        if text not in self._others:
            return BARE
        return amount.unit if (amount := self._others[text]) and amount.marks else None


def columns_of(sheet: Sheet, blocks: Sequence[RowBlock], most: int = _SAMPLE_ROWS) -> list[Column]:
    """Sample up to `most` rows of every column.

    In a wide file only the outer columns get a full sample, as labels and identifiers stand there.
    """
    starts = list(accumulate(map(len, blocks), initial=0))
    n_rows, width = starts[-1], len(sheet.names)

    def sample(count: int) -> tuple[list[int], list[tuple[RowBlock, list[int]]]]:
        rows = sorted({i * _PRIME % n_rows for i in range(min(n_rows, most, count))})
        shares = (
            (block, [row - at for row in rows[bisect_left(rows, at) : bisect_left(rows, end)]])
            for block, (at, end) in zip(blocks, pairwise(starts), strict=True)
        )
        return rows, [(block, some) for block, some in shares if some]

    full, small = sample(most), sample(max(_FEWEST_ROWS, _CELLS_A_ROW * most // width))
    columns = []
    for place, name in enumerate(sheet.names):
        rows, shares = small if _EDGE <= place < width - _EDGE else full
        cells = [cell for block, some in shares for cell in block.cells(place, some)]
        columns.append(Column(name, place, blocks, rows, cells))
    return columns


def _commonest_mark(amounts: Iterable[Amount]) -> str | None:
    """Return the decimal mark that most amounts show, if any. $1,250 shows one; 1,250 does not."""
    shown = Counter(
        each.marks if each.unit[0] not in "$£¥₹" else each.marks[:1] for each in amounts
    )
    return None if shown["."] == shown[","] == 0 else max(".,", key=shown.__getitem__)


def notations_of(
    sheet: Sheet, columns: Sequence[Column], decimal_comma: bool | None
) -> dict[int, Notation]:
    """Return the notation of each of `columns`, by its index.

    The decimal mark is the one in `decimal_comma`, or else the column's own, or else the one on
    which the other columns agree. Numbers that a program stored always have a point.
    """
    asked = None if decimal_comma is None else ".,"[decimal_comma]
    typed = (each for each in columns if each.kind == "number" and each.place not in sheet.stored)
    shown = {each.mark for each in typed} - {None}
    usual = shown.pop() if len(shown) == 1 else None
    return {
        each.place: Notation(
            each.unit,
            "." if each.place in sheet.stored else asked or each.mark or usual,
            each.kind == "boolean",
        )
        for each in columns
    }
