"""Checking a release's stored certificates as their owner would, who does what a message asks."""

import json
import shlex
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner

from verified_knn.cli import main


def check_stored(release, name):
    """Run `check` as that release's docs said. Return the last result, and any option it needed."""
    folder = Path(__file__).with_name(release)
    how = json.loads((folder / "checks.json").read_text())[name]
    words = ["check", how["train"], name, *shlex.split(how["options"])]
    with chdir(folder / "certificates"):
        result, more = CliRunner().invoke(main, words, catch_exceptions=False), []
        if "Pass --on-tie lowest or" in result.stderr:
            more = ["--on-tie", "lowest"]
        elif "If it is the model that you mean" in result.stderr:
            more = shlex.split(result.stderr.splitlines()[-1])[len(words) + 1 :]
        if more:
            result = CliRunner().invoke(main, words + more, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result, more[0] if more else None
