"""Fixtures for the tests that run commands. A `conftest.py` imports them."""

import csv
import io
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.sources import ROOT
from verified_knn.cli import main
from verified_knn.cli.commands.predictor import BATCH_SIZE


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, with copies of the example files."""
    for path in (ROOT / "examples").glob("*.csv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """Run a command line, after writing each keyword's text to KEYWORD.csv."""

    def run(line, status=0, **files):
        for name, text in files.items():
            Path(f"{name}.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        result = CliRunner().invoke(main, line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def refusal(run):
    """The message with which a command refuses its input."""

    def refusal(line, **files):
        result = run(line, status=2, **files)
        assert result.stdout == ""
        assert result.stderr.count("Error: ") == 1
        return result.stderr[result.stderr.index("Error: ") :].rstrip()

    return refusal


@pytest.fixture
def suggested(refusal):
    """The commands with which a refusal ends, without the program's name."""

    def suggested(line, **files):
        lines = refusal(line, **files).splitlines()
        commands = [
            each.removeprefix("verified-knn ") for each in lines if each.startswith("verified-knn ")
        ]
        assert commands
        assert all(each.startswith("verified-knn ") for each in lines[-len(commands) :])
        return commands

    return suggested


@pytest.fixture
def columns():
    """CSV text as a dict of columns."""

    def columns(text):
        header, *rows = csv.reader(io.StringIO(text, newline=""))
        return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))

    return columns


@pytest.fixture
def consenting(run):
    """Run `check`, which must ask about the model, and then the command that it gives."""

    def consenting(line, doubt="", **files):
        asked = run(line, status=2, **files)
        assert "valid" not in asked.output
        *_, advice, command = asked.stderr.splitlines()
        assert "If it is the model that you mean" in advice
        assert doubt in asked.stderr.partition("Error: ")[2]
        return run(command.removeprefix("verified-knn "))

    return consenting


def write_two_batches(name):
    """Repeat a file's rows in q.csv until they overflow a batch, and return how often."""
    header, *rows = Path(name).read_text().splitlines(keepends=True)
    copies = BATCH_SIZE // len(rows) + 1
    Path("q.csv").write_text("".join([header, *rows * copies]))
    return copies


def on_a_terminal(line, **files):
    """Run a command line as `run` does, but in a process whose output is a terminal."""
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text)
    screen, stdout = os.openpty()
    command, shown = [sys.executable, "-m", "verified_knn.cli", *line.split()], b""
    with subprocess.Popen(command, stdout=stdout) as process, open(screen, "rb", 0) as file:
        os.close(stdout)
        with suppress(OSError):  # as Linux reports the end
            while data := file.read(4096):
                shown += data
    assert process.returncode == 0
    return shown.decode().replace("\r\n", "\n")
