"""Finding the columns that an option or another file names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from verified_knn.cli.errors import InputError, listed, quoted
from verified_knn.cli.input.sheet import Sheet

_NUMBERS = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def folded(text: str) -> str:
    """What is left of a name when letter case, spacing and the form of accents don't count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _key(name: str) -> str:
    """R writes a space as a point, and `numpy.savetxt` puts # before its header."""
    return re.sub(r"[ _.]", " ", folded(name).removeprefix("# "))


def words_of(name: str) -> list[str]:
    """
    >>> words_of("PassengerId"), words_of("wine_CLASS"), words_of("Serial No."), words_of("px12")
    (['passenger', 'id'], ['wine', 'class'], ['serial', 'no'], ['px', '12'])
    """
    return re.findall(r"[^\W\d_]+|\d+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


class Names:
    """An index, because a search for each name would be quadratic in a wide file."""

    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._alike: dict[str, list[int]] = {}
        for column, name in enumerate(sheet.names):
            self._alike.setdefault(_key(name), []).append(column)

    def find(self, name: str) -> int | None:
        alike = self._alike.get(_key(name), [])
        found = [column for column in alike if self._sheet.names[column] == name] or alike
        if len(found) > 1:
            raise _same_name(self._sheet, *found[:2])
        return found[0] if found else None

    def one(self, typed: str, option: str) -> int:
        first, *others = self._columns(typed, option)
        if others:
            raise InputError(f"{option} takes one column, and {quoted(typed)} names several.")
        return first

    def many(self, typed: Iterable[str], option: str) -> list[int]:
        """Each text is a name, or a list with commas. The columns come in the file's order."""
        parts = (
            part
            for text in typed
            for part in ([text] if self.find(text) is not None else text.split(","))
        )
        return sorted({column for part in parts for column in self._columns(part, option)})

    def _columns(self, typed: str, option: str) -> Sequence[int]:
        """A name, or else a number from 1, or a range of numbers such as 2-5."""
        if (column := self.find(typed)) is not None:
            return [column]
        if numbers := _NUMBERS.fullmatch(typed.strip()):
            first, last = int(numbers[1]), int(numbers[2] or numbers[1])
            if 1 <= first <= last <= len(self._sheet.names):
                return range(first - 1, last)
        raise InputError(
            f"{self._sheet.path} has no column {quoted(typed)}, which {option} names. "
            f"Its {len(self._sheet.names):,} columns are {listed(self._sheet.names, 20)}."
        )


def require_distinct_names(sheet: Sheet, columns: Iterable[int]) -> None:
    first: dict[str, int] = {}
    for column in columns:
        if first.setdefault(sheet.names[column], column) != column:
            raise _same_name(sheet, first[sheet.names[column]], column)


def _same_name(sheet: Sheet, first: int, second: int) -> InputError:
    return InputError(
        f"{sheet.header_place()}: columns {first + 1} and {second + 1} are "
        f"both named {quoted(sheet.names[second])}. Rename one."
    )
