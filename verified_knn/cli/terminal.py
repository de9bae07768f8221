"""What the commands show a person: notes, progress and tables."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from verified_knn._text.words import printable

if TYPE_CHECKING:
    from verified_knn.tables.dataset import Dataset

SECONDS_BETWEEN_LOG_LINES = 30
_UNLIMITED_WIDTH = 10_000


def is_terminal() -> bool:
    return sys.stdout.isatty()


def show(result: str) -> None:
    click.echo(printable(result))


def say(message: str) -> None:
    """Print a message to standard error, since standard output is only for results."""
    print(message, file=sys.stderr, flush=True)  # a progress bar watches it, to stay below the text


def say_each(lines: Mapping[str, str]) -> None:
    for heading, text in lines.items():
        say(f"{heading}: {text}")


def note(message: str) -> None:
    say(f"Note: {message}")


def warn(message: str) -> None:
    say(f"Warning: {message}")


def remark_on(train: "Dataset", more: Iterable[str], metrics: Iterable[str]) -> None:
    """Print the notes and warnings on `train`, and `more` notes. Call it after the results."""
    for text in dict.fromkeys([*train.notes, *more]):
        note(text)
    # Hamming and Jaccard distances count columns, whatever their spread.
    for text in train.warnings + train.dominance * bool(set(metrics) - {"hamming", "jaccard"}):
        warn(text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for name in header:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    # Outside a terminal there is no width to fold the cells into.
    Console(width=None if is_terminal() else _UNLIMITED_WIDTH).print(table)


def print_records(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print each row as a paragraph, with a line for each cell that is not empty."""
    width = max(map(len, header), default=0)
    for row in rows:
        cells = zip(header, row, strict=True)
        lines = [printable(f"{name:<{width}}  {cell}") for name, cell in cells if cell]
        click.echo("\n".join([*lines, ""]))


@contextmanager
def progress(activity: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `report(done, total)`. A terminal gets a bar, and a log a line now and then."""
    console = Console(stderr=True)
    if console.is_terminal:
        count = TaskProgressColumn("{task.completed:,}/{task.total:,}")  # blank without a total
        columns = ("{task.description}", BarColumn(), count, TimeRemainingColumn())
        with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(activity, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    last_line = time.monotonic()

    def log(done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            say(f"{activity}: {done:,} of {total:,}")

    yield log
