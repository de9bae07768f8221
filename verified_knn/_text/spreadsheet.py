"""Writing CSV in which a spreadsheet cannot take a user's text for a formula."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

LONGEST_CELL = 32_767  # characters, in Excel
# The columns that `classify --explain` adds to those of `--neighbors`.
EXPLANATION_HEADINGS = (
    "neighbor_labels",
    "lead",
    "runner_up",
    "n_removals",
    "removals",
    "n_relabelings",
    "relabelings",
    "note",
)
# Leading apostrophes count too, so that two labels never come out alike.
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+]([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+−]?[0-9]{1,3})?")
# It returns the cell. With its own line end, a writer quotes both \r and \n.
_ONE_CELL: Any = csv.writer(SimpleNamespace(write=lambda line: line.removesuffix("\r\n")))


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula.

    >>> [as_text(cell) for cell in ("=1+1", "-A1", "-1", "+1", "+", "a=b")]
    ["'=1+1", "'-A1", '-1', '+1', '+', 'a=b']
    """
    harmless = not _FORMULA.match(cell) or _SIGNED_NUMBER.fullmatch(cell) or not cell.strip("+-")
    return cell if harmless else f"'{cell}"


def csv_cell(cell: str) -> str:
    """Return a cell as CSV, passed through `as_text` and quoted if it needs to be."""
    return cell if cell.isalnum() or not cell else _ONE_CELL.writerow([as_text(cell)])


def csv_lines(rows: Iterable[Iterable[str]]) -> Iterator[str]:
    return (",".join(map(csv_cell, row)) + "\n" for row in rows)


def csv_of_columns(columns: Iterable[Sequence[str]]) -> str:
    """Return the CSV of these columns. A text that recurs in a column is escaped only once."""
    spelled = (map(cache(csv_cell), cells) for cells in columns)
    return "\n".join(map(",".join, zip(*spelled, strict=True))) + "\n"


def id_headings(names: Iterable[str], taken: Sequence[str]) -> list[str]:
    """Return headings for identifiers. Each keeps its name, unless it has none or that is taken."""
    headings: list[str] = []
    for name in names:
        heading = name or "id"
        while heading in taken or heading in headings:
            heading = f"id:{heading}"
        headings.append(heading)
    return headings
