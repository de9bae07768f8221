import json
import runpy
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support.sources import ROOT
from verified_knn.cli import terminal
from verified_knn.cli.commands import classify
from verified_knn.spec import METRICS, Oracle

ONE = "classify train.csv q.csv -k 1"


@pytest.mark.parametrize("metric", METRICS)
def test_iris_matches_exact_brute_force(run, columns, monkeypatch, metric):
    monkeypatch.setattr(classify, "BATCH_SIZE", 7)
    out = columns(run(f"classify iris_train.csv iris_test.csv -k 4 --metric {metric}").stdout)

    def read(name):
        *features, labels = columns(Path(name).read_text()).values()
        return [list(map(Decimal, row)) for row in zip(*features, strict=True)], labels

    (X, y), (queries, actual) = read("iris_train.csv"), read("iris_test.csv")
    expected = [Oracle(X, metric).answer(query, y, 4) for query in queries]
    assert list(out) == ["row", "label", "votes", "determined", "actual"]
    assert out["row"] == [str(row) for row in range(30)]
    assert out["label"] == [answer.label or "" for answer in expected]
    assert list(map(json.loads, out["votes"])) == [answer.votes for answer in expected]
    assert list(map(json.loads, out["determined"])) == [answer.determined for answer in expected]
    assert out["actual"] == actual


def test_the_summary_counts_ties_and_only_the_labelled_rows(run):
    train, q = "x,c\n0,a\n1,a\n4,b\n5,b\n", "x,c\n0,a\n2.5,a\n5,z\n5,\n"
    summary = run("classify train.csv q.csv -k 2", train=train, q=q).stderr
    assert "Ties: 1." in summary
    assert "Accuracy: 33.3% (1 of 3 labelled rows" in summary
    assert "no training row has, and so count as wrong: 'z'" in summary


def test_labels_are_text_and_queries_need_none(run, columns):
    result = run(ONE, train="x,c\n0,07\n1,7\n2,NA\n3,7.0\n", q="x\n3\n2\n1\n0\n")
    assert columns(result.stdout)["label"] == ["7.0", "NA", "7", "07"]
    assert "actual" not in result.stdout
    assert "Accuracy" not in result.stderr


@pytest.mark.parametrize(
    ("first", "second", "query", "label", "determined", "reading"),
    [
        ("0.1", "0.3", "0.2", "a", "false", "as written (1 decimal place)"),
        ("0.1", "0.3", "2.000000000000000111e-01", "b", "true", "nearest doubles"),
        (2**53 + 3, 2**53, 2**53 + 1, "b", "true", "as written (0 decimal places)"),
        (10**30 + 3, 10**30, 10**30 + 1, "b", "true", "as written (0 decimal places)"),
        (-(2**63) - 2, -(2**63) + 1, -(2**63), "b", "true", "as written (0 decimal places)"),
        (2**60 + 1, 2**60, f"{2**60}.25", "b", "true", "as written (2 decimal places)"),
        (f"{2**60 + 3}.0", f"{2**60}.0", f"{2**60 + 1}.0", "b", "true", "as written"),
        ("-1e308", "1e308", "5e-324", "b", "true", "nearest doubles"),
    ],
)
def test_readings(run, columns, first, second, query, label, determined, reading):
    files = {"train": f"x,c\n{first},a\n{second},b\n", "q": f"x\n{query}\n"}
    result = run(f"{ONE} --certificates c.json", **files)
    out = columns(result.stdout)
    assert (out["label"], out["determined"]) == ([label], [determined])
    assert reading in result.stderr
    run("check train.csv c.json")


def test_distance_weights(run, columns):
    files = {"train": "x,c\n1,a\n-2,b\n2,b\n", "q": "x\n0\n0.9\n"}
    result = run("classify train.csv q.csv -k 3 --weights distance --certificates c.json", **files)
    assert columns(result.stdout)["label"] == ["", "a"]
    run("check train.csv c.json")


def test_a_terminal_gets_a_table_with_no_markup_or_codes_obeyed(run, monkeypatch):
    monkeypatch.setattr(classify, "is_terminal", lambda: True)
    table = run(ONE, train="x,c\n0,[bold]a\x1b[2J\n", q="x\n0\n").stdout
    assert r"[bold]a\x1b[2J: 1" in table
    assert "row,label" not in table


def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(run, monkeypatch):
    line = "classify iris_train.csv iris_test.csv"
    monkeypatch.setattr(classify, "BATCH_SIZE", 20)
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LOG_LINES", 0)
    logged = run(line)
    assert "Classifying: 20 of 30\n" in logged.stderr
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    drawn = run(line)
    assert "20/30" in drawn.stderr
    assert drawn.stdout == logged.stdout


def test_the_demo_prints_predictions_ties_and_accuracy(capsys):
    runpy.run_path(ROOT / "examples" / "demo.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.count("(tied)") == 1
    assert "Ties: 1, in rows [15]" in printed
    assert "Accuracy: 93.3% (28 of 30" in printed
