"""`check --queries --answers`: honest outputs pass, and each kind of edit is found."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

BOTH = "--queries q.csv --answers a.csv"


@pytest.fixture(autouse=True)
def files(scratch):
    for name, source in (("t", "iris_train"), ("q", "iris_test")):
        frame = pd.read_csv(f"{source}.csv")
        frame.insert(0, "id", [f"={name}{row}" for row in frame.index])
        frame.to_csv(f"{name}.csv", index=False)


def edit(path, change):
    with open(path, newline="") as file:
        rows = list(csv.reader(file))
    change(rows)
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)


def set_cell(path, row, column, text):
    edit(path, lambda rows: rows[row + 1].__setitem__(rows[0].index(column), text))


def edit_certificates(change):
    Path("c.json").write_text(json.dumps(change(json.loads(Path("c.json").read_text()))))


def classify(run, options=""):
    run(f"classify t.csv q.csv -k 4 --neighbors -o a.csv --certificates c.json {options}")


def audit(run, options=""):
    edit("q.csv", lambda rows: rows.__delitem__(slice(5, None)))
    run(f"audit t.csv q.csv -k 1 -o a.csv --certificates c.json {options}")


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--on-tie lowest",
        "--on-tie nearest --weights distance --metric chebyshev",
        "--metric cosine --weights distance",
        "--metric hamming --on-tie lowest",
        "--scale minmax --metric manhattan",
        "--scale minmax",
        "--scale standard --missing median",
        "--missing drop",
        "--categorical petal_width",
    ],
)
def test_what_classify_writes_is_confirmed_in_every_column(run, options):
    if "--missing" in options:
        set_cell("t.csv", 2, "sepal_width", "?")
        set_cell("q.csv", 1, "sepal_width", "")
    classify(run, options)
    said = run(f"check t.csv c.json {BOTH}").stderr
    size = 29 if "drop" in options else 30
    assert f"cover exactly its {size} rows" in said
    assert f"all {size} rows agree" in said
    assert "nothing was checked" not in said


def test_copies_of_one_certificate_cover_one_row(run):
    classify(run)
    edit_certificates(lambda issued: issued[:1] * 30)
    assert "29 of them repeat another's query" in run("check t.csv c.json").stderr
    lines = run("check t.csv c.json --queries q.csv", status=1).stdout.splitlines()
    assert lines[0] == "q.csv: DOES NOT MATCH. Row 1 has no certificate of its own."
    assert "Row 1, column" in run("check t.csv c.json --answers a.csv", status=1).stdout


def test_order_is_free_but_equal_rows_need_a_certificate_each(run):
    edit("q.csv", lambda rows: rows.append(rows[1]))
    classify(run)
    edit_certificates(lambda issued: issued[::-1])
    run(f"check t.csv c.json {BOTH}")
    edit_certificates(lambda issued: issued[1:])
    assert "Row 30 has no certificate" in run(f"check t.csv c.json {BOTH}", status=1).stdout


def test_a_certificate_too_many_and_a_changed_query_are_found(run):
    classify(run)
    set_cell("q.csv", 3, "sepal_width", "3.0001")
    out = run("check t.csv c.json --queries q.csv", status=1).stdout
    assert "Row 3 has no certificate" in out
    assert "No row is left for c.json, certificate 3" in out


def test_each_row_cannot_choose_its_own_k(run):
    run("classify t.csv q.csv -k 1 --certificates other.json")
    classify(run)
    edit_certificates(lambda issued: issued[:-1] + json.loads(Path("other.json").read_text())[-1:])
    assert "differ in their question" in run(f"check t.csv c.json {BOTH}", status=1).stdout


@pytest.mark.parametrize(
    ("row", "column", "text"),
    [
        (0, "label", "virginica"),
        (0, "label", ""),
        (15, "label", "virginica"),  # a tie, in a table that does not mark ties
        (0, "votes", '{"setosa": 3}'),
        (0, "determined", "false"),
        (0, "actual", "virginica"),
        (0, "neighbors", '["=t1", "=t2", "=t3", "=t4"]'),
        (0, "distances", "[0.1, 0.1, 0.1, 0.1]"),
        (0, "distances", "none"),
        (0, "id", "'=q1"),
    ],
)
def test_an_edited_answer_is_named(run, row, column, text):
    classify(run)
    set_cell("a.csv", row, column, text)
    [line] = run(f"check t.csv c.json {BOTH}", status=1).stdout.splitlines()
    assert line.startswith(f"a.csv: DOES NOT MATCH. Row {row}, column '{column}'")


@pytest.mark.parametrize("label", ["virginica", "setosa", ""])
def test_a_tie_goes_just_where_the_model_sends_it(run, label):
    classify(run, "--on-tie lowest")
    set_cell("a.csv", 15, "label", label)
    assert "give 'versicolor'" in run(f"check t.csv c.json {BOTH}", status=1).stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.pop(4), "Row 3 has no answer"),
        (lambda rows: rows.append(rows[4]), "Row 3 is answered twice"),
        (lambda rows: rows.append(["77", *rows[4][1:]]), "Row 77 is not among the queries"),
    ],
)
def test_the_answers_have_each_row_once(run, change, cause):
    classify(run)
    edit("a.csv", change)
    assert cause in run(f"check t.csv c.json {BOTH}", status=1).stdout
    run("check t.csv c.json --answers a.csv", status=1)


def test_a_table_saved_again_by_a_spreadsheet_still_matches(run):
    classify(run)
    table = pd.read_csv("a.csv", dtype=str).assign(note="seen")[::-1]
    table["determined"] = table["determined"].str.upper()
    table.to_csv("a.csv", sep=";", index=False, encoding="utf-8-sig")
    assert "nothing was checked in 'note'" in run(f"check t.csv c.json {BOTH}").stderr


@pytest.mark.parametrize(
    ("text", "status"), [("1.0", 0), ("1E+00", 0), ("1.5", 2), ("-1", 2), ("one", 2)]
)
def test_a_row_number_is_any_spelling_of_a_natural(run, text, status):
    classify(run)
    set_cell("a.csv", 1, "row", text)
    said = run(f"check t.csv c.json {BOTH}", status=status).stderr
    assert ("is not the number of a row" in said) == bool(status)


def test_another_file_is_no_table_of_answers(run):
    classify(run)
    result = run("check t.csv c.json --answers q.csv", status=2)
    assert "not the table that classify writes" in result.stderr


@pytest.mark.parametrize("form", ["svm", "npy", "parquet"])
def test_other_formats_and_long_numbers(run, form):
    random = np.random.default_rng(0)
    for name in "tq":
        X, y = random.normal(size=(20, 300)) * (random.random((20, 300)) < 0.03), np.arange(20) % 3
        X[0, [0, -1]] = 1
        if form == "svm":
            dump_svmlight_file(X, y, f"{name}.svm")
        elif form == "npy":
            np.save(name, np.column_stack([X, y]))
        else:
            pd.DataFrame(X).add_prefix("x").assign(label=y).to_parquet(f"{name}.parquet")
    label = "--label 301" * (form == "npy")
    run(f"classify t.{form} q.{form} --neighbors -o a.csv --certificates c.json {label}")
    said = run(f"check t.{form} c.json --queries q.{form} --answers a.csv {label}").stderr
    assert "all 20 rows agree" in said
    run(f"check t.{form} c.json --queries t.{form} {label}", status=1)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--norm linf --scale standard",
        "-k 4 --tolerance 5% --freeze sepal_width --bound 0: --time-limit 0.05",
        "-k 3 --metric manhattan --scale minmax --step 0.1 --time-limit 0.05",
        "-k 2 --categorical petal_width --time-limit 0.05",
    ],
)
def test_what_audit_writes_is_confirmed_in_every_column(run, options):
    audit(run, options)
    said = run(f"check t.csv c.json {BOTH}").stderr
    assert "all 4 rows agree" in said
    assert "nothing was checked" not in said


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("lower", "9"),
        ("upper", "inf"),
        ("label", "virginica"),
        ("example_label", "setosa"),
        ("example:petal_width", "0"),
    ],
)
@pytest.mark.parametrize("options", ["", "--scale minmax --tolerance 2%"])
def test_an_edited_audit_is_named(run, options, column, text):
    audit(run, options)
    set_cell("a.csv", 2, column, text)
    assert f"Row 2, column '{column}'" in run(f"check t.csv c.json {BOTH}", status=1).stdout


@pytest.mark.parametrize("scale", ["", "--scale minmax"])
def test_an_edited_category_is_named(run, scale):
    audit(run, f"{scale} --categorical petal_width")
    set_cell("a.csv", 2, "example:petal_width", "1.5")
    assert (
        "Row 2, column 'example:petal_width'" in run(f"check t.csv c.json {BOTH}", status=1).stdout
    )


@pytest.mark.parametrize("scale", ["", "--scale standard"])
@pytest.mark.parametrize(
    "other",
    [
        "--tolerance 2% --tolerance sepal_width=1%",
        "--tolerance 2% --tolerance sepal_width=0.001",
        "--tolerance 2% --freeze sepal_width",
        "--tolerance 2% --bound sepal_width=2:",
    ],
)
def test_each_row_cannot_choose_its_own_tolerance(run, scale, other):
    audit(run, f"{scale} {other}")
    last = json.loads(Path("c.json").read_text())[-1]
    audit(run, f"{scale} --tolerance 2%")
    assert "Units of change: 2% of the row's value for" in run("check t.csv c.json").stderr
    edit_certificates(lambda issued: [*issued[:-1], last])
    assert "differ by certificate for 'sepal_width'." in run("check t.csv c.json").stderr
    out = run("check t.csv c.json --queries q.csv", status=1).stdout
    assert "differ in the unit of change or the bounds of 'sepal_width'." in out


def test_a_tie_at_the_query_or_at_the_example_has_no_label(run):
    files = {"t": "x,c\n0,a\n1,a\n5,b\n6,b\n", "q": "x,c\n0,a\n3,a\n6,b\n"}
    run("audit t.csv q.csv -k 2 -o a.csv --certificates c.json", **files)
    run(f"check t.csv c.json {BOTH}")
    set_cell("a.csv", 0, "example_label", "b")
    set_cell("a.csv", 1, "label", "a")
    out = run(f"check t.csv c.json {BOTH}", status=1).stdout
    assert "Row 0, column 'example_label'" in out
    assert "Row 1, column 'label'" in out


def test_an_open_bracket_is_not_exact(run):
    audit(run)
    issued = json.loads(Path("c.json").read_text())
    issued[0]["claim"]["lower"] *= 0.9999
    edit_certificates(lambda _: issued)
    set_cell("a.csv", 0, "lower", repr(issued[0]["claim"]["lower"]))
    assert "Row 0, column 'exact'" in run(f"check t.csv c.json {BOTH}", status=1).stdout
    set_cell("a.csv", 0, "exact", "false")
    run(f"check t.csv c.json {BOTH}")


@pytest.mark.parametrize("train", ["t.csv", "t.parquet"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.pop(), "but c.json, certificate 0 keeps"),
        (lambda rows: rows[3].__setitem__(-1, "rose"), "Row 2, column 'species'"),
        (lambda rows: rows[0].__setitem__(1, "length"), "Its columns are"),
    ],
)
def test_the_hardened_file_holds_the_kept_rows(run, train, change, cause):
    set_cell("t.csv", 2, "sepal_width", "")
    pd.read_csv("t.csv").replace("=", "", regex=True).to_parquet("t.parquet")
    run(f"harden {train} -r 0.3 --missing drop -o a.csv --certificates c.json")
    assert "it holds exactly the" in run(f"check {train} c.json --answers a.csv").stderr
    edit("a.csv", change)
    assert cause in run(f"check {train} c.json --answers a.csv", status=1).stdout
