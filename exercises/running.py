"""Running a student's Python, and changing the project's functions while it runs."""

import signal
import textwrap
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from hypothesis import HealthCheck, Phase, settings

from exercises.exercise import NoMarks

CPU_SECONDS = 30.0

# The same examples on every run, so that an answer always gets the same marks.
GRADING = settings(
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    report_multiple_bugs=False,
    suppress_health_check=[HealthCheck.too_slow],
)


class OutOfTime(BaseException):
    """It is not an `Exception`, so that it cannot pass for a property that has found a bug."""


@contextmanager
def time_limit() -> Iterator[None]:
    def stop(*_: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    except OutOfTime:
        raise NoMarks(f"It did not finish within {CPU_SECONDS:g} seconds.") from None
    except SystemExit:
        raise NoMarks("It calls exit().") from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


@contextmanager
def replaced(function: FunctionType, by: Callable[..., Any]) -> Iterator[None]:
    """Change what a function does, under every name by which it has been imported."""
    original, function.__code__ = function.__code__, by.__code__
    try:
        yield
    finally:
        function.__code__ = original


@contextmanager
def drawing(examples: int) -> Iterator[None]:
    """Give the properties that are defined meanwhile our settings."""
    settings.register_profile("before grading", settings())
    settings.register_profile("grading", GRADING, max_examples=examples)
    settings.load_profile("grading")
    try:
        yield
    finally:
        settings.load_profile("before grading")


def load(file: str, answer: str) -> dict[str, Any]:
    """What a student's file defines."""
    module = ModuleType("answer")
    try:
        exec(compile(answer, file, "exec"), vars(module))
    except Exception as error:
        raise NoMarks(f"It does not load.\n{described(error, file)}") from None
    return vars(module)


def described(error: Exception, file: str) -> str:
    """The error, the last line of `file` that it came through, and Hypothesis's example."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f"Line {frame.lineno}: " for frame in frames if frame.filename == file]
    return "".join([*lines[-1:], *traceback.format_exception_only(error)]).rstrip()


def docstring(*paragraphs: str) -> str:
    return '"""' + "\n\n".join(textwrap.fill(each, 97) for each in paragraphs) + '\n"""\n'


def commented(code: str) -> str:
    return "".join(f"# {line}".rstrip() + "\n" for line in textwrap.dedent(code).splitlines())
