"""Outputs are whole or absent, never over an input, and users' text stays text."""

import os
import stat
from pathlib import Path

import pytest

from verified_knn.cli.output.files import staged

COMMANDS = [
    "classify moons_train.csv moons_test.csv -o",
    "classify moons_train.csv moons_test.csv --certificates",
    "audit moons_train.csv moons_test.csv -o",
    "audit moons_train.csv moons_test.csv --report",
    "harden moons_train.csv -o",
    "harden moons_train.csv --certificates",
    "harden moons_test.csv --test moons_train.csv -o",
]


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["./moons_train.csv", "soft.csv", "hard.csv"])
def test_an_input_is_never_overwritten(refusal, command, name):
    Path("soft.csv").symlink_to("moons_train.csv")
    Path("hard.csv").hardlink_to("moons_train.csv")
    before = folder()
    assert "is an input" in refusal(f"{command} {name}")
    assert folder() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--certificates ./old.csv", "named for two outputs"),
        ("--certificates missing/c.json", "cannot be written: No such file"),
        ("--certificates c.json -k 999", "-k is 999"),
    ],
)
def test_a_failed_run_changes_nothing(refusal, options, cause):
    Path("old.csv").write_text("an earlier result")
    before = folder()
    assert cause in refusal(f"classify iris_train.csv iris_test.csv -o old.csv {options}")
    assert folder() == before


def test_ctrl_c_while_writing_leaves_no_part_of_any_output():
    def cut_short():
        yield "half"
        raise KeyboardInterrupt

    def write_both():
        with staged([Path("a"), Path("b")], inputs=[]) as outputs:
            outputs.write(Path("a"), ["whole"])
            outputs.write(Path("b"), cut_short())

    before = folder()
    with pytest.raises(KeyboardInterrupt):
        write_both()
    assert folder() == before


def test_replacing_a_file_keeps_its_permissions_and_links_to_it(run):
    Path("private.csv").touch(mode=0o600)
    Path("link.csv").symlink_to("private.csv")
    assert run("classify iris_train.csv iris_test.csv -o link.csv").stdout == ""
    assert Path("private.csv").read_text().startswith("row,label,")
    assert stat.S_IMODE(Path("private.csv").stat().st_mode) == 0o600


def test_a_pipe_is_written_to_and_not_replaced(run):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        run("classify iris_train.csv iris_test.csv -o pipe")
        assert pipe.read().startswith(b"row,label,")


def test_formulas_stay_text_and_ordinary_labels_stay_as_they_are(run, columns):
    ordinary = ["-1", "+1", "-0.5", "+", "-", "<=50K", "'tis", "a\rb", "a\nb", "定距"]
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)", "'=1+1"]
    rows = "".join(f'{x},"{label}"\n' for x, label in enumerate(ordinary + formulas))
    out = columns(run("classify t.csv t.csv -k 1", t="x,label\n" + rows).stdout)
    assert out["label"] == out["actual"] == ordinary + [f"'{label}" for label in formulas]
