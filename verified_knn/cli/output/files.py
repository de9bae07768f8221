"""Writing results: whole or not at all, never over an input, and with text staying text."""

import csv
import io
import json
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from verified_knn.cli.errors import InputError
from verified_knn.cli.input.numerals import looks_numeric

# Leading apostrophes count too, so that two labels never come out alike.
_FORMULA = re.compile(r"'*[-=+@\t\r]")


class Outputs:
    """A command's files. Each is written beside its target, and all move into place at the end."""

    def __init__(self) -> None:
        self._drafts: dict[Path, Path] = {}

    def reserve(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            return  # a device or a pipe, such as /dev/null, must not be replaced
        draft = path.resolve().with_name(f".{secrets.token_hex(8)}.part")
        with _writing(path):
            draft.touch(exist_ok=False)
            draft.unlink()  # only a trial, so that a run which is killed leaves nothing behind
        self._drafts[path] = draft

    def write(self, path: Path | None, pieces: Iterable[str], encoding: str = "utf-8") -> None:
        """Write to a reserved path, or to standard output for `None`."""
        if path is None:
            for piece in pieces:
                sys.stdout.buffer.write(piece.encode(encoding))
            sys.stdout.buffer.flush()
            return
        draft = self._drafts.get(path, path)
        with _writing(path), draft.open("w", encoding=encoding, newline="") as file:
            if path.is_file():
                shutil.copymode(path, draft)
            file.writelines(pieces)

    def publish(self) -> None:
        for path, draft in self._drafts.items():
            with _writing(path):
                os.replace(draft, path.resolve())

    def discard(self) -> None:
        for draft in self._drafts.values():
            draft.unlink(missing_ok=True)


@contextmanager
def staged(paths: Iterable[Path | None], inputs: Iterable[Path | None]) -> Iterator[Outputs]:
    """Refuse a bad path now, before the work. Publish the files only if the block succeeds."""
    sources, targets = [path for path in inputs if path], [path for path in paths if path]
    for position, path in enumerate(targets):
        if any(_same_file(path, source) for source in sources):
            raise InputError(f"{path} is an input, and is never overwritten. Name another file.")
        if any(_same_file(path, other) for other in targets[:position]):
            raise InputError(f"{path} is named for two outputs. Give each its own file.")
    outputs = Outputs()
    try:
        for path in targets:
            outputs.reserve(path)
        yield outputs
        outputs.publish()
    finally:
        outputs.discard()


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.is_file() and first.samefile(second)
    return first.resolve() == second.resolve()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula.

    >>> [as_text(cell) for cell in ("=1+1", "-A1", "-1", "+1", "+", "a=b")]
    ["'=1+1", "'-A1", '-1', '+1', '+', 'a=b']
    """
    harmless = not _FORMULA.match(cell) or looks_numeric(cell) or not cell.strip("+-")
    return cell if harmless else f"'{cell}"


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for row in chain([header], rows):
        line = io.StringIO()
        csv.writer(line).writerow(map(as_text, row))  # which quotes both \r and \n in a cell
        yield line.getvalue().removesuffix("\r\n") + "\n"


def json_lines(certificates: Iterable[dict[str, Any]]) -> Iterator[str]:
    """A JSON list with one certificate on each line."""
    yield "["
    for position, certificate in enumerate(certificates):
        yield f"{',' if position else ''}\n{json.dumps(certificate, allow_nan=False)}"
    yield "\n]\n"
