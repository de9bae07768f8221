"""The bytes of an input, which can be read more than once: a file, standard input or a pipe."""

import bz2
import csv
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from verified_knn._text.words import quoted
from verified_knn.tables.options import Fault, TableError

STANDARD_INPUT = Path("-")
BYTE_ORDER_MARK = "\ufeff"
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


class Source:
    """A file, a pipe or "-" for standard input, decompressed. Messages call it `path`."""

    def __init__(self, path: Path) -> None:
        self.path = Path("standard input") if path == STANDARD_INPUT else path
        self._open: Callable[..., Any] = open
        with self._reading():
            if path == STANDARD_INPUT:
                self._file = self._spool(sys.stdin.buffer)
            elif path.is_file():
                self._file = path
            else:
                with path.open("rb") as pipe:
                    self._file = self._spool(pipe)
        start = self.start(10)
        self._open = next((f for mark, f in _DECOMPRESSORS.items() if start.startswith(mark)), open)

    def start(self, size: int) -> bytes:
        with self.binary() as file:
            return file.read(size)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with self._reading(), self._open(self._file, "rb") as file:
            yield file

    @contextmanager
    def text(self, encoding: str) -> Iterator[IO[str]]:
        """Open the input as text, with line ends untranslated. Bad bytes are a `TableError`."""
        with self.binary() as file:
            try:
                text = io.TextIOWrapper(file, encoding, newline="")
            except LookupError:
                raise TableError(f"--encoding {quoted(encoding)} is not a text encoding.") from None
            try:
                with text:
                    yield text
            except UnicodeError:
                usual = "utf-16" if self.start(2) in (b"\xff\xfe", b"\xfe\xff") else "cp1252"
                message = (
                    f"{self.path} is not {encoding} text. Save it in UTF-8, or name its encoding "
                    f"with --encoding. Western versions of Windows write such files in {usual}."
                )
                answers = [{"encoding": usual}] * (encoding == "utf-8")
                raise TableError(Fault(message, answers)) from None

    def plain_file(self) -> Path:
        """Return the path of a file of the decompressed bytes, for a reader that must seek."""
        if self._open is not open:
            with self.binary() as file:
                self._file, self._open = self._spool(file), open
        return self._file

    def _spool(self, stream: IO[bytes]) -> Path:
        """Copy a stream to a temporary file, since it may be larger than the memory."""
        with tempfile.NamedTemporaryFile(prefix="verified-knn-", delete=False) as copy:
            weakref.finalize(self, Path(copy.name).unlink, missing_ok=True)
            shutil.copyfileobj(stream, copy)
        return Path(copy.name)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise TableError(f"{self.path} cannot be read: {cause}.") from None


def csv_reader(lines: Iterable[str], separator: str, strict: bool = True) -> Any:
    """Split lines into rows of cells. The separator " " stands for any run of blanks."""
    lines = (line.removeprefix(BYTE_ORDER_MARK) for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
