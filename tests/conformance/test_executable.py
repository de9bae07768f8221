"""The line protocol, and programs that do not keep to it."""

import io
import shlex
import subprocess
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from verified_knn.conformance import AdapterError, Case, Executable, executable, run
from verified_knn.conformance.adapter import Reply
from verified_knn.conformance.executable import ChildProgram, read_reply, request
from verified_knn.spec import Violation

CASE = Case(np.array([[0.1, 2], [-3, 1e300]]), np.array([7, 0]), np.ones((1, 2)), 1, "manhattan")
# More than a pipe holds, so that writing it to a program which does not read would block.
LONG_CASE = Case(np.full((9000, 1), 1 / 3), np.zeros(9000, int), np.ones((1, 1)), 1, "manhattan")


def shell(script):
    return Executable(f"sh -c {shlex.quote(script)}")


def test_windows_is_given_the_command_line_with_its_quotes_as_typed(monkeypatch):
    """`Popen` passes text on as it is there, and would escape the quotes within a list's words."""
    command, started = r'"C:\Program Files\knn.exe" --data="my rows"', []
    monkeypatch.setattr(executable, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(subprocess, "Popen", lambda words, **options: started.append(words))
    ChildProgram(Executable(command), 1).start()
    assert started == [command]
    with pytest.raises(AdapterError, match="it is empty"):
        ChildProgram(Executable(" "), 1).start()


def test_a_request():
    assert request(CASE) == "case manhattan float64 2 2 1 1\n7 0.1 2.0\n0 -3.0 1e+300\n1.0 1.0\n"


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        (b"neighbors 3 1 label 4\nneighbors 0 2 label tie\nend\n", ([[3, 1], [0, 2]], [4, None])),
        (b"\r\n neighbors\t3  1 \r\nneighbors -1\r\nend", ([[3, 1], [-1]], None)),
        (b"label 0\nlabel tie\nend\n", (None, [0, None])),
    ],
)
def test_a_reply(text, reply):
    assert read_reply(io.BytesIO(text), 2) == Reply(*reply)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"loading...\n", "query 0: the program printed 'loading...'"),
        (b"label 0\nneighbors 1.5\n", "query 1: the program printed 'neighbors 1.5'"),
        (b"\xff\x1b[2J\n", "printed '\ufffd\\x1b[2J'"),
        (b"label 0\nend\n", "answered 1 of 2 queries"),
        (b"label 0\n" * 3, "`end` was due"),
        (b"label 0\nneighbors 1 label 0\nend\n", "only 1 of 2 answers have `neighbors`"),
        pytest.param(b"0" * 2**21, "a line of over a million bytes", id="endless"),
    ],
)
def test_nonsense_is_quoted(text, reason):
    with pytest.raises(Violation) as caught:
        read_reply(io.BytesIO(text), 2)
    assert caught.value.clause == "shape"
    assert reason in caught.value.reason


@pytest.mark.parametrize(
    ("script", "timeout", "message"),
    [
        ("kill -SEGV $$", 120, "died: the program was killed by signal 11"),
        ("exit 3", 120, "died: the program exited with status 3"),
        ("exit 0", 120, "must answer cases until its input ends"),
        ("yes", 120, "shape: query 0: the program printed 'y'"),
        ("sleep 3600; :", 0.05, "hang: the program gave no full answer in 0.05 s"),
    ],
)
def test_a_program_that_fails_is_started_again(script, timeout, message):
    with closing(ChildProgram(shell(script), timeout)) as child:
        for case in (CASE, LONG_CASE):
            with pytest.raises(Violation, match=message):
                child.ask(case)


def test_a_program_that_always_fails_is_wrong():
    report = run(shell("exit 3"), tiers=["small"], cases=3)
    assert (report.verdict, report.broken) == ("wrong", ["crash"])
    assert report.findings["crash"].case.X.shape == (1, 1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("./no-such-program", "Cannot run './no-such-program': No such file"),
        ("'knn", "No closing quotation"),
        ("", "it is empty"),
        ("""sh -c 'while read a b; do [ $a = case ] && echo decline; done'""", "answered no case"),
    ],
)
def test_a_program_that_cannot_be_judged_is_an_error(command, message):
    with pytest.raises(AdapterError, match=message):
        run(Executable(command), tiers=["small"], cases=2)
