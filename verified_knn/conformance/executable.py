"""Put cases to a program in any language, over its standard input and output.

`docs/guides/conformance.md` defines the protocol, and `examples/knn.c` speaks it.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import IO, Any

from attrs import frozen

from verified_knn.conformance.adapter import AdapterError, Reply
from verified_knn.conformance.cases import Case, cells
from verified_knn.spec import Violation

_ANSWER = re.compile(
    r"(?:(?P<search>neighbors)(?P<rows>(?: -?\d{1,20})*) ?)?(?:label (?P<label>tie|-?\d{1,20}))?",
    re.ASCII,
)
_LONGEST_LINE = 2**20  # so that a program which prints without end cannot fill the memory
_SECONDS_TO_EXIT = 2


@frozen
class Executable:
    """A program that speaks the kit's line protocol, as a target for `run`.

    `command` is split into words as a shell would split it, but no shell runs it. On Windows it is
    the command line as it stands, which Windows and the program split by their own rules.
    """

    command: str


def request(case: Case) -> str:
    """Return the lines that put a case to a program."""
    (n, width), queries = case.X.shape, len(case.Q)
    lines = [["case", case.metric, case.X.dtype, n, width, queries, case.K]]
    lines += [[label, *row] for label, row in zip(case.y.tolist(), cells(case.X), strict=True)]
    return "".join(" ".join(map(str, words)) + "\n" for words in [*lines, *cells(case.Q)])


class ChildProgram:
    """A running `Executable`. It is started again after a crash, a hang or a garbled answer."""

    def __init__(self, executable: Executable, timeout: float) -> None:
        self._command, self._timeout = executable.command, timeout
        self._process: Any = None

    def start(self) -> None:
        try:
            words = self._command.strip() if sys.platform == "win32" else shlex.split(self._command)
            if not words:
                raise ValueError("it is empty")
            self._process = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            hint = f" Write it as ./{self._command}." if _lies_here(self._command) else ""
            raise AdapterError(f"Cannot run {self._command!r}: {cause}.{hint}") from None

    def ask(self, case: Case) -> Reply:
        if self._process is None:
            self.start()
        # In threads, since either pipe may block for ever.
        reply: Future[Reply] = Future()
        Thread(target=_write, args=(self._process.stdin, request(case)), daemon=True).start()
        Thread(target=_read, args=(self._process.stdout, len(case.Q), reply), daemon=True).start()
        try:
            return reply.result(self._timeout)
        except TimeoutError:
            fault = f"the program gave no full answer in {self._timeout:g} s"
            violation = Violation("hang", f"{fault}; it must print `end` and flush its output")
        except EOFError:
            violation = Violation("died", f"the program {self._ending()}")
        except Violation as garbled:
            violation = garbled
        self._kill()
        raise violation

    def close(self) -> None:
        """End the input, and give the program a moment to leave by itself."""
        if self._process is not None:
            try:
                Thread(target=_close, args=(self._process.stdin,), daemon=True).start()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_SECONDS_TO_EXIT)
            finally:
                self._kill()

    def _ending(self) -> str:
        try:
            status = self._process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            return "closed its output before it had answered"
        if status < 0:
            return f"was killed by signal {-status} ({signal.strsignal(-status)})"
        hint = "" if status else "; it must answer cases until its input ends"
        return f"exited with status {status} before it had answered{hint}"

    def _kill(self) -> None:
        process, self._process = self._process, None
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)  # with whatever a wrapper script started
        process.kill()
        process.wait()
        # Closing a pipe waits for the thread that is using it.
        Thread(target=_close, args=(process.stdin, process.stdout), daemon=True).start()


def _lies_here(command: str) -> bool:
    return not os.path.dirname(command) and os.path.isfile(command)


def _write(pipe: IO[bytes], text: str) -> None:
    with suppress(OSError, ValueError):  # the program has gone, which the reader reports
        pipe.write(text.encode())
        pipe.flush()


def _close(*pipes: IO[bytes]) -> None:
    for pipe in pipes:
        with suppress(OSError):
            pipe.close()


def _read(pipe: IO[bytes], queries: int, reply: Future[Reply]) -> None:
    try:
        reply.set_result(read_reply(pipe, queries))
    except Exception as error:
        reply.set_exception(error)


def read_reply(pipe: IO[bytes], queries: int) -> Reply:
    """Read up to `end`. Raises `NotImplementedError` on `decline`, and `EOFError` if cut short."""
    answers: list[re.Match[str]] = []
    while (line := _next_line(pipe)) != "end":
        if line == "decline" and not answers:
            raise NotImplementedError
        if len(answers) == queries:
            raise Violation("shape", f"`end` was due, but the program printed {line[:60]!r}")
        if not (answer := _ANSWER.fullmatch(line)):
            raise Violation(
                "shape",
                f"query {len(answers)}: the program printed {line[:60]!r}, but an answer is "
                "`neighbors ROW ...`, `label LABEL`, or both in that order",
            )
        answers.append(answer)
    if len(answers) < queries:
        raise Violation("shape", f"the program answered {len(answers)} of {queries} queries")
    rows = [[int(row) for row in a["rows"].split()] for a in answers if a["search"]]
    labels = [None if a["label"] == "tie" else int(a["label"]) for a in answers if a["label"]]
    for word, given in (("neighbors", rows), ("label", labels)):
        if 0 < len(given) < queries:
            raise Violation("shape", f"only {len(given)} of {queries} answers have `{word}`")
    return Reply(rows or None, labels or None)


def _next_line(pipe: IO[bytes]) -> str:
    """Return the next line that is not blank, with single spaces between its words."""
    while line := pipe.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise Violation("shape", "the program printed a line of over a million bytes")
        if words := line.split():
            return b" ".join(words).decode(errors="replace")
    raise EOFError
