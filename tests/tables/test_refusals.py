"""A refusal gathers every fault, and ends with a command that works."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from verified_knn.tables import TableError, read_table

ROWS = [[f"{i * 0.37:.2f}", ("Köln", "Ulm")[i % 3 == 0], "ab"[i % 2], i % 7] for i in range(30)]


def text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def test_faults_that_hide_each_other_take_one_more_try(run, refusal, suggested):
    train = text([[x, town, "?" if n == 3 else n, c] for x, town, c, n in ROWS], ":")
    files = {"t": train.encode("cp1252"), "q": "?:Ulm:1\n2:Ulm:5\n"}
    error = refusal("classify t.csv q.csv", **files)
    for cause in ("not utf-8", "--delimiter", "is a row of data", "'Ulm' is not a number"):
        assert cause in error
    assert "t.csv, row 3 (line 4), column '3': '?' is a missing value" in error
    assert "q.csv, row 0 (line 1), column '1': '?' is a missing value" in error
    [line] = suggested("classify t.csv q.csv")
    options = "--encoding cp1252 --delimiter : --no-header --categorical 2 --missing median"
    assert line == f"classify t.csv q.csv {options}"
    assert "Classified 2 rows" in run(line).stderr


def test_a_fault_that_no_option_mends_comes_with_those_that_one_does(refusal):
    rows = [["x", "town", "c"], *(row[:3] for row in ROWS), ["1.2.3", "Ulm", "a"]]
    *_, cause, lead, line = refusal("evaluate t.csv", t=text(rows)).splitlines()
    assert "row 30 (line 32), column 'x': '1.2.3' is not a number" in cause
    assert (lead, line) == (
        "Correct the file, and run this:",
        "verified-knn evaluate t.csv --categorical town",
    )


def test_a_doubled_tab_far_down_is_mended_too(run, suggested):
    rows = "x\ty\tc\n" + "1\t2\ta\n3\t4\tb\n" * 200 + "5\t\t6\ta\n"
    [line] = suggested("evaluate t.csv -k 1", t=rows)
    assert "401 rows" in run(line).stdout


@pytest.mark.parametrize("name", ["$(rm x)", "a b", "-k", "it's", "a,b", "2", "\x1b[2J", "a\nb"])
def test_a_name_in_a_command_stays_one_word_and_names_its_column(run, suggested, name):
    rows = [["x", "n", f'"{name}"', "c"], *([x, n, town, c] for x, town, c, n in ROWS)]
    Path("my t.csv").write_text(text(rows), encoding="utf-8")
    [line] = suggested("evaluate -k 1 -- 'my t.csv'")
    assert line.isprintable()
    assert shlex.join(shlex.split(line)) == line
    assert f"The categories of {name!r} make 2 columns" in run(line).stdout


def test_a_column_that_is_mostly_empty_is_named_and_left_out_first(run, refusal, suggested):
    rows = [["x", "rare", "c"], *([x, n if n == 0 else "", c] for x, _, c, n in ROWS)]
    error = refusal("evaluate t.csv -k 1", t=text(rows))
    assert "'rare' (25 rows)" in error
    assert error.index("--ignore") < error.index("--missing")
    assert suggested("evaluate t.csv -k 1") == ["evaluate t.csv -k 1 --ignore rare"]
    said = run("evaluate t.csv -k 1 --missing drop").stderr
    assert "Most rows have no value in 'rare'. Leave that out with --ignore" in said


def test_only_options_that_the_command_has_are_suggested(suggested):
    files = {"t": text([["a", "b", "size"], *([n % 2, c, x] for x, _, c, n in ROWS)])}
    assert any("--regress" in line for line in suggested("evaluate t.csv", **files))
    assert not any("--regress" in line for line in suggested("audit t.csv t.csv"))


def test_in_python_a_refusal_ends_with_the_call_to_make():
    Path("t.csv").write_text(text(row[:3] for row in ROWS), encoding="utf-8")
    Path("q.csv").write_text("?,Ulm\n")
    with pytest.raises(TableError) as refused:
        read_table("t.csv", scale="minmax")
    names = {"read_table": read_table}
    exec(f"table = {str(refused.value).splitlines()[-1]}", names)
    assert names["table"].X.shape == (30, 3)
    with pytest.raises(TableError) as refused:
        read_table("q.csv", like=names["table"])
    first, second = str(refused.value).splitlines()[-1].split("; ")
    exec(first, names)
    assert np.asarray(eval(second, names).X).tolist() == [[0.5, 0, 1]]


@pytest.mark.parametrize(
    ("options", "error"),
    [({"labl": 1}, TypeError), ({"scale": "z"}, ValueError), ({"delimiter": "ab"}, ValueError)],
)
def test_a_wrong_keyword_is_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        read_table("iris_train.csv", **options)
    with pytest.raises(TypeError, match="not scale"):
        read_table("iris_test.csv", like=read_table("iris_train.csv"), scale="minmax")
