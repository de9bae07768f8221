"""A command as a process: its refusals, its signals, its streams and its exit status.

A refusal is one message on standard error, and exit status 2.
"""

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import click
from click.core import ParameterSource

from verified_knn._text.words import command_line
from verified_knn.tables.options import TableError, as_arguments

INTERRUPTED = 130  # as a shell reports Ctrl-C
_REPEAT_SECONDS = 2  # `timeout` and schedulers signal the process, and at once its group too
ARGUMENTS = "verified_knn.arguments"  # the key under which click's context has the command line


class InputError(click.ClickException):
    """A file or an option that the command cannot use."""

    exit_code = 2


def is_default(parameter: str) -> bool:
    """Return whether the user left out the option of this parameter."""
    return click.get_current_context().get_parameter_source(parameter) is ParameterSource.DEFAULT


@contextmanager
def library_refusals() -> Iterator[None]:
    """Turn a `ValueError` from the library, whose message is for users, into an `InputError`."""
    try:
        yield
    except TableError as error:
        offered = {parameter.name for parameter in click.get_current_context().command.params}
        error.suggestions = [each for each in error.suggestions if each.keys() <= offered]
        spelled = error.with_lines(lambda changes: same_command(as_arguments(changes)))
        raise InputError(str(spelled)) from error
    except ValueError as error:
        raise InputError(str(error)) from error


def same_command(more: Sequence[str]) -> str:
    """Return the command line as typed, with `more` options added so that they take precedence."""
    arguments = click.get_current_context().meta[ARGUMENTS]
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return command_line([*arguments[:end], *more, *arguments[end:]])


class Program(click.Group):
    """The group of commands. SIGTERM and SIGHUP act as Ctrl-C; no memory or disk gives status 2."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)

    def main(self, *arguments: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # as standard error already does
        try:
            with _stop_signals_as_ctrl_c():
                return super().main(*arguments, **options)
        except (MemoryError, OSError) as error:
            cause = _describe(error)
        # Out here the error's frames, and all that they held, have been freed.
        with suppress(OSError):
            InputError(cause).show()
        _drop_unwritable_output()
        raise SystemExit(InputError.exit_code)


@contextmanager
def status_1_reserved() -> Iterator[None]:
    """Keep exit status 1 for a command's verdict: a failure gives 2, and Ctrl-C gives 130.

    Left alone, click and Python would end with status 1 in both cases.
    """
    try:
        yield
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
    except (click.ClickException, MemoryError):
        raise
    except Exception as error:
        _drop_unwritable_output()
        raise InputError(_describe(error)) from error


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return str(error) or "The process ran out of memory."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'The output'} cannot be used: {error.strerror}."
    return f"The command failed with {error!r}."


def _drop_unwritable_output() -> None:
    """Point a stream that cannot be flushed at the null device.

    Otherwise Python would try to flush it again at exit, and print a traceback.
    """
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _stop_signals_as_ctrl_c() -> Iterator[None]:
    last = -float("inf")

    def interrupt(number: int, frame: object) -> None:
        nonlocal last
        if time.monotonic() - last > _REPEAT_SECONDS:  # a repeat would cut the clean-up short
            last = time.monotonic()
            raise KeyboardInterrupt

    # Only the main thread may set a handler, and a signal that nohup ignores must stay ignored.
    is_main = threading.current_thread() is threading.main_thread()
    known = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    taken = [number for number in known if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
