"""The commands as real processes: odd terminals, full disks, little memory, and signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from verified_knn.check import claims, search
from verified_knn.cli.commands import conform
from verified_knn.tables import read

PROGRAM = [sys.executable, "-m", "verified_knn.cli"]
CATS = "x,animal\n0,猫\n1,猫\n5,犬\n6,犬\n"


def start(line, env=None, **streams):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | streams
    return subprocess.Popen(PROGRAM + line.split(), env=os.environ | (env or {}), **options)


def finish(process):
    out, errors = process.communicate(timeout=300)
    return process.returncode, out, errors


@pytest.fixture(autouse=True)
def issued(scratch, run):
    run("classify cats.csv cats.csv -k 1 --certificates c.json", cats=CATS)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("check cats.csv c.json -v", r'goes to "\u732b"'),
        ("audit cats.csv cats.csv -k 1 --norm linf", r"measured in L\u221e"),
        ("harden cats.csv --test cats.csv -r 1", "Kept 4 of all 4"),
    ],
)
def test_a_terminal_that_lacks_a_character(line, shown):
    status, out, errors = finish(start(line, {"PYTHONIOENCODING": "cp1252"}, errors="replace"))
    assert status == 0, errors
    assert shown in out


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("line", ["classify cats.csv cats.csv -k 1", "check cats.csv c.json -v"])
def test_a_full_disk_is_one_line_and_status_2(line):
    with open("/dev/full", "w") as full:
        status, _, errors = finish(start(line, stdout=full))
        assert status == 2
        assert errors == "Error: The output cannot be used: No space left on device.\n"
        assert finish(start(line, stderr=full))[0] == 2


def test_a_closed_pipe_does_not_mean_invalid():
    reader, writer = os.pipe()
    os.close(reader)
    assert finish(start("check cats.csv c.json -v", stdout=writer))[0] == 2
    os.close(writer)


def failing(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    ("line", "module", "name"),
    [
        ("classify cats.csv cats.csv", read, "read_files"),
        ("check cats.csv c.json", search, "read_training"),
        ("check cats.csv c.json", claims, "confirm"),
    ],
)
def test_running_out_of_memory(refusal, monkeypatch, line, module, name):
    monkeypatch.setattr(module, name, failing(MemoryError))
    assert refusal(line) == "Error: The process ran out of memory."


@pytest.mark.parametrize(
    ("line", "module", "name"),
    [("check cats.csv c.json", claims, "confirm"), ("conform scipy", conform, "_resolve")],
)
@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, 130), (EOFError, 2), (ZeroDivisionError, 2)]
)
def test_no_failure_passes_for_a_verdict(run, monkeypatch, line, module, name, error, status):
    monkeypatch.setattr(module, name, failing(error))
    run(line, status=status)


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def group_is_alive(process):
    try:
        os.killpg(process.pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_sigterm_ends_an_audit_as_ctrl_c_does():
    Path("many.csv").write_text(CATS + "2,猫\n" * 100_000, encoding="utf-8")
    eager = "from verified_knn import cli; cli.terminal.SECONDS_BETWEEN_LOG_LINES = 0; cli.main()"
    command = [sys.executable, "-c", eager, "audit", "cats.csv", "many.csv", "-k1", "-j", "2"]
    with open("log", "w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    wait_until(lambda: "Auditing: 5 of" in Path("log").read_text())
    process.terminate()
    time.sleep(0.02)
    process.terminate()  # as `timeout` sends it twice
    assert process.wait(200) == 130
    assert len(Path("audit.csv").read_text(encoding="utf-8").splitlines()) > 5
    wait_until(lambda: not group_is_alive(process))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_stop_signal_leaves_no_draft_behind(number):
    os.mkfifo("pipe")  # which nobody reads, so the command waits there with its other file written
    process = start("classify cats.csv cats.csv -k 1 --certificates new.json -o pipe")
    wait_until(lambda: any(path.stat().st_size for path in list(Path().glob(".*.part"))))
    process.send_signal(number)
    assert "Aborted!" in finish(process)[2]
    assert not [*Path().glob(".*.part"), *Path().glob("new.json")]
