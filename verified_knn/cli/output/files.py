"""Writing a command's files: whole or not at all, and never over an input."""

import gzip
import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from verified_knn.cli.process import InputError, is_default
from verified_knn.tables.source import STANDARD_INPUT


class Outputs:
    """A command's files. Each is written beside its target, and all move into place at the end."""

    def __init__(self) -> None:
        self._drafts: dict[Path, Path] = {}
        self._files: dict[Path, IO[str]] = {}

    def reserve(self, path: Path) -> None:
        """Check that `path` can be written, and choose the temporary file that will replace it."""
        if path.exists() and not path.is_file():
            return  # a device or a pipe, such as /dev/null, must not be replaced
        draft = path.resolve().with_name(f".{secrets.token_hex(8)}.part")
        with _writing(path):
            draft.touch(exist_ok=False)
            draft.unlink()  # only a trial, so that a run which is killed leaves nothing behind
        self._drafts[path] = draft

    def write(self, path: Path | None, pieces: Iterable[str], encoding: str = "utf-8") -> None:
        """Append text to a reserved path, or to standard output if `path` is None."""
        if path is None:
            sys.stdout.buffer.writelines(piece.encode(encoding) for piece in pieces)
            sys.stdout.buffer.flush()
            return
        with _writing(path):
            if path not in self._files:
                self._files[path] = self._open(path, "wt", encoding=encoding, newline="")
            self._files[path].writelines(pieces)
            self._files[path].flush()

    def write_binary(self, path: Path, save: Callable[[IO[bytes]], object]) -> None:
        """Have `save` write the whole of a reserved path."""
        with _writing(path), self._open(path, "wb") as file:
            save(file)

    def publish(self) -> None:
        for path, file in self._files.items():
            with _writing(path):
                file.close()
        for path, draft in self._drafts.items():
            with _writing(path):
                os.replace(draft, path.resolve())

    def discard(self) -> None:
        for file in self._files.values():
            with suppress(OSError):
                file.close()
        for draft in self._drafts.values():
            draft.unlink(missing_ok=True)

    def _open(self, path: Path, mode: str, **settings: str) -> Any:
        draft = self._drafts.get(path, path)
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        file = opener(draft, mode, **settings)
        if path.is_file():
            shutil.copymode(path, draft)
        return file


@contextmanager
def staged(paths: Iterable[Path | None], inputs: Iterable[Path | None]) -> Iterator[Outputs]:
    """Yield the `Outputs` for `paths`, and move them into place only if the block succeeds.

    A path that cannot be written, is named twice or is one of `inputs` is refused before the block.
    """
    sources = [Path("/dev/stdin") if path == STANDARD_INPUT else path for path in inputs if path]
    if sources.count(Path("/dev/stdin")) > 1:
        raise InputError("Only one file can come from standard input.")
    targets = [path for path in paths if path]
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


def require_ours(parameter: str, path: Path, is_ours: Callable[[Path], bool]) -> None:
    """Refuse to replace a file that the user did not name, unless this command wrote it."""
    with _writing(path):
        if is_default(parameter) and path.is_file() and not is_ours(path):
            raise InputError(
                f"{path} is there already, and is not an earlier output of this command. "
                f"Name another file with --{parameter}, or this one if it may be replaced."
            )


def begins_with(pattern: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(pattern, file.read(2**16)))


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
