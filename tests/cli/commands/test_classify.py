import json
import runpy
import tracemalloc
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support.commands import on_a_terminal, write_two_batches
from tests.support.sources import ROOT
from verified_knn import VerifiedKNNClassifier
from verified_knn.cli import terminal
from verified_knn.cli.commands import options
from verified_knn.cli.commands.predictor import BATCH_SIZE
from verified_knn.estimators import ties
from verified_knn.spec import METRICS, Oracle
from verified_knn.tables.formats import delimited

ONE = "classify train.csv q.csv -k 1"


@pytest.mark.parametrize("metric", METRICS)
def test_iris_matches_exact_brute_force(run, columns, metric):
    copies = write_two_batches("iris_test.csv")
    out = columns(run(f"classify iris_train.csv q.csv -k 4 --metric {metric}").stdout)

    def read(name):
        *features, labels = columns(Path(name).read_text()).values()
        return [list(map(Decimal, row)) for row in zip(*features, strict=True)], labels

    (X, y), (queries, actual) = read("iris_train.csv"), read("iris_test.csv")
    expected = [Oracle(X, metric).answer(query, y, 4) for query in queries] * copies
    assert list(out) == ["row", "label", "votes", "determined", "actual"]
    assert out["row"] == [str(row) for row in range(30 * copies)]
    assert out["label"] == [answer.label or "" for answer in expected]
    assert list(map(json.loads, out["votes"])) == [answer.votes for answer in expected]
    assert list(map(json.loads, out["determined"])) == [answer.determined for answer in expected]
    assert out["actual"] == actual * copies


def test_the_summary_counts_ties_and_only_the_labelled_rows(run):
    train, q = "x,c\n0,a\n1,a\n4,b\n5,b\n", "x,c\n0,a\n2.5,a\n5,z\n5,\n"
    summary = run("classify train.csv q.csv -k 2", train=train, q=q).stderr
    assert "Ties: 1." in summary
    assert "Accuracy: 33.3% (1 of 3 labelled rows" in summary
    assert "Always answering 'a', the commonest class, gives 66.7%." in summary
    assert "pass --on-tie nearest" in summary
    assert "no training row has, and so count as wrong: 'z'" in summary


def test_labels_are_text_and_queries_need_none(run, columns):
    result = run(ONE, train="x,c\n0,07\n1,7\n2,NA\n3,7.0\n", q="x\n3\n2\n1\n0\n")
    assert columns(result.stdout)["label"] == ["7.0", "NA", "7", "07"]
    assert "actual" not in result.stdout
    assert "Accuracy" not in result.stderr


def test_a_query_may_spell_its_class_as_another_number_or_have_none(run, columns):
    result = run(ONE, train="x,c\n0,1\n1,2\n2,02\n", q="x,c\n0,1.0\n1,2.0\n2,?\n")
    assert columns(result.stdout)["actual"] == ["1", "2.0", ""]
    assert "(1 of 2 labelled rows" in result.stderr


@pytest.mark.parametrize(
    ("first", "second", "query", "label", "determined", "reading"),
    [
        ("0.1", "0.3", "0.2", "a", "false", "as written (1 decimal place)"),
        ("0.1", "0.3", "2.000000000000000111e-01", "b", "true", "as written (1 decimal place)"),
        (2**53 + 3, 2**53, 2**53 + 1, "b", "true", "as written (0 decimal places)"),
        (10**30 + 3, 10**30, 10**30 + 1, "b", "true", "as written (0 decimal places)"),
        (-(2**63) - 2, -(2**63) + 1, -(2**63), "b", "true", "as written (0 decimal places)"),
        (2**60 + 1, 2**60, f"{2**60}.25", "b", "true", "as written (0 decimal places)"),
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


def test_a_terminal_gets_a_table_with_no_markup_or_codes_obeyed():
    table = on_a_terminal(ONE, train="x,c\n0,[bold]a\x1b[2J\n", q="x\n0\n")
    assert r"[bold]a\x1b[2J: 1" in table
    assert "row,label" not in table


def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(run, monkeypatch):
    line, total = "classify iris_train.csv q.csv", 30 * write_two_batches("iris_test.csv")
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LOG_LINES", 0)
    logged = run(line)
    assert f"Classifying: {BATCH_SIZE:,} of {total:,}\n" in logged.stderr
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    drawn = run(line)
    assert f"{BATCH_SIZE:,}/{total:,}" in drawn.stderr
    assert drawn.stdout == logged.stdout


def test_the_demo_prints_predictions_ties_and_accuracy(capsys):
    runpy.run_path(ROOT / "examples" / "demo.py", run_name="__main__")
    printed = capsys.readouterr().out
    assert printed.count("(tied)") == 1
    assert "Ties: 1, in rows [15]" in printed
    assert "Accuracy: 93.3% (28 of 30" in printed


TIED = {"train": "x,c\n0,10\n3,9\n7,9\n", "q": "x,c\n1,10\n6,9\n"}


@pytest.mark.parametrize("rule", ["warn", "lowest", "nearest"])
def test_a_tie_is_settled_as_the_classifier_settles_it(run, columns, rule):
    result = run(f"classify train.csv q.csv -k 2 --on-tie {rule} --certificates c.json", **TIED)
    model = VerifiedKNNClassifier(2, on_tie=rule.replace("warn", "lowest"))
    expected = model.fit([[0], [3], [7]], [10, 9, 9]).predict([[1], [6]])
    out = columns(result.stdout)
    assert (out["label"], out["tied"]) == (list(map(str, expected)), ["true", "false"])
    assert "Ties: 1 (each got the" in result.stderr
    assert ("Warning: The vote is tied" in result.stderr) == (rule == "warn")
    assert "the vote is tied" in run("check train.csv c.json -v").stdout


def test_a_tie_can_stop_the_run_and_leave_the_old_answers(refusal):
    assert tuple(options.ON_TIE) == ties.ON_TIE
    Path("old.csv").write_text("earlier")
    line = "classify train.csv q.csv -k 2 --on-tie raise -o old.csv"
    message = refusal(line, train=TIED["train"], q="x\n" + "6\n" * BATCH_SIZE + "1\n")
    assert f"q.csv, row {BATCH_SIZE}: the vote is tied" in message
    assert Path("old.csv").read_text() == "earlier"


def test_neighbours_are_rows_of_the_file_or_ids(run, columns):
    files = {"train": "key,x,c\nu,?,a\nv,0.1,a\nw,0.5,b\n", "q": "x\n0.4\n"}
    line = "classify train.csv q.csv -k 2 --missing drop --neighbors"
    out = columns(run(f"{line} --ignore key", **files).stdout)
    assert (out["neighbors"], out["distances"]) == (["[2, 1]"], ["[0.1, 0.3]"])
    assert columns(run(f"{line} --id key").stdout)["neighbors"] == ['["w", "v"]']


@pytest.mark.parametrize(("weights", "means"), [("uniform", [2, 2]), ("distance", [1.5, 1])])
def test_regression(run, refusal, columns, weights, means):
    files = {"train": "x,price\n0,1\n4,3.0\n99,1e3\n", "q": "x,price\n1,2.5\n0,\n"}
    line = f"classify train.csv q.csv -k 2 --regress --weights {weights}"
    result = run(line, **files)
    out = columns(result.stdout)
    assert list(out) == ["row", "prediction", "actual"]
    assert list(map(float, out["prediction"])) == pytest.approx(means)
    assert f"Mean absolute error: {2.5 - means[0]:g}." in result.stderr
    assert "takes no vote" in refusal(f"{line} --certificates c.json")
    assert "column 'price': 'low' is not" in refusal(line, train=files["train"] + "7,low\n")


@pytest.mark.parametrize("options", ["", "--scale standard", "--scale minmax", "--missing median"])
@pytest.mark.parametrize("other", [0.1 + 0.2, "0.123456", "1e300", 2**60 + 1, "1e-400"])
def test_no_query_bears_on_the_answer_of_another(run, columns, options, other):
    line = f"{ONE} --neighbors --certificates c.json {options} -o a.csv"
    run(line, train="x,c\n0.1,a\n0.3,b\n", q="x\n0.2\n")
    alone = Path("a.csv").read_text()
    assert (columns(alone)["label"], columns(alone)["determined"]) == (["a"], ["false"])
    run(line, q=f"x\n0.2\n{other}\n")
    assert Path("a.csv").read_text().startswith(alone)
    run("check train.csv c.json --queries q.csv --answers a.csv")


def test_a_whole_number_of_a_query_is_not_rounded_for_a_table_of_doubles(run, columns):
    files = {
        "train": f"x,c\n{2**60},a\n{2**60 + 256},b\n",
        "q": f"x\n{2**60 + 128}\n{2**60 + 129}\n",
    }
    result = run(f"{ONE} --certificates c.json", **files)
    assert "nearest doubles" in result.stderr
    out = columns(result.stdout)
    assert (out["label"], out["determined"]) == (["a", "b"], ["false", "true"])
    run("check train.csv c.json --queries q.csv")


def test_a_fault_in_a_late_block_of_queries_comes_before_any_answer(run, refusal):
    rows = 2 + delimited.BLOCK_SIZE // 10_000
    first_block = "x,padding\n" + f"0.2,{'p' * 10_000}\n" * rows
    run(ONE, train="x,c\n0.1,a\n0.3,b\n", q=first_block + "0.3,p\n")
    message = refusal(ONE, q=first_block + "z,p\n")  # and no answer has been printed
    assert f"row {rows} (line {rows + 2})" in message


def test_neither_queries_nor_classes_are_held_in_a_table(run, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 2**16)
    train = "x,class\n" + "".join(f"{2 * (c // 2)},c{c}\n" for c in range(10_000))
    queries = "x,padding\n" + "".join(f"{x},{'p' * 10_000}\n" for x in range(3000))
    line = "classify train.csv q.csv -k 1 -o out.csv"
    run(line, train=train, q=queries[:100_000])  # loads the kernels
    Path("q.csv").write_text(queries)
    tracemalloc.start()
    try:
        summary = run(line).stderr
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "Not determined: 3,000." in summary
    assert peak < len(queries) / 2
