"""`verified-knn conform`, with each target in a process of its own."""

import json
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.implementations import right
from tests.support.sources import ROOT
from verified_knn import spec
from verified_knn.cli.commands.conform import _resolve, conform
from verified_knn.conformance import runner

MODULE = "tests.support.implementations"
IRIS = "examples/iris_train.csv"


@pytest.fixture(autouse=True)
def _in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def invoke(arguments):
    return CliRunner().invoke(conform, arguments.split(), catch_exceptions=False)


@pytest.mark.parametrize("target", ["reference", "engine"])
def test_our_own_code_conforms(target):
    result = invoke(f"{target} --cases 4 --require batch")
    assert result.exit_code == 0
    assert "Conforms" in result.stdout


@pytest.mark.parametrize("target", ["sklearn-kd-tree", "scipy", "faiss"])
def test_a_peers_adapter_is_right_on_small_integers(target):
    result = invoke(f"{target} --tier small --cases 15 --waive tied-vote --timeout 600")
    assert result.exit_code == 0


def test_a_finding_in_a_peer_reproduces_without_the_kit():
    result = invoke("sklearn-brute --tier small --cases 15 --json --timeout 600")
    assert result.exit_code == 1
    report = json.loads(result.stdout)
    assert report["checks"]["neighbors"]["failed"] == {"small": 0}
    finding = report["checks"]["tied-vote"]["finding"]
    assert (finding["clause"], finding["case"]["K"]) == ("tied_vote", 2)

    case = finding["case"]
    [query], [distances] = case["Q"], finding["distances"]
    assert [Fraction(d) for d in distances] == [
        spec.distance(case["metric"], row, query) for row in case["X"]
    ]
    assert "verified_knn" not in finding["snippet"]
    with pytest.raises(AssertionError):
        exec(finding["snippet"], {})


def test_a_dead_process_is_a_finding_and_the_run_goes_on(monkeypatch):
    monkeypatch.setitem(runner._PATIENCE, "died", 3)
    result = invoke(f"{MODULE}:dies_on_many_rows --tier small --cases 15")
    assert result.exit_code == 1
    assert "Clause died" in result.stdout
    assert "It fails: crash, tied-vote." in result.stdout


def test_a_hang_is_a_finding_and_the_next_tier_still_runs(monkeypatch):
    monkeypatch.setitem(runner._PATIENCE, "hang", 1)
    result = invoke(f"{MODULE}:hangs --tier small --tier hard --timeout 0.1")
    assert result.exit_code == 1
    assert "gave no answer in 0.1 s" in result.stdout
    assert "ended the hard tier after 1 cases" in result.stdout


def test_a_target_may_be_a_path_as_windows_writes_it():
    assert _resolve(r".\adapters\mine.py:knn").adapter == "adapters.mine:knn"


def test_what_a_target_prints_stays_out_of_the_report():
    target = "tests/support/implementations.py:chatters"
    command = [sys.executable, "-m", "verified_knn.cli", "conform", target, "--cases=2", "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["conforms"] is True
    assert "fitting..." in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sklearn", "must be one of reference, engine, sklearn-brute"),
        ("no_such_module:knn", "No module named 'no_such_module'"),
        (f"{MODULE}:missing", "has no attribute 'missing'"),
        (f"{MODULE}:majority", "must be a function of (X, y, Q, K, metric)"),
        (f"{MODULE}:returns_a_pair", 'must return a dict of "neighbors", "labels" or both'),
        ("reference --tier huge", "A tier must be one of small, ordinary, hard, but 'huge'"),
        ("reference --require speed", "but 'speed' was given"),
        ("reference --cases 0", "--cases"),
        ("--cases 1", "Name what to test"),
        ("reference --exec ./knn", "not both"),
        ("--exec ./no-such-program", "Cannot run './no-such-program'"),
        ("scipy --metric cosine --allow-rounding float64", "cannot be allowed under cosine"),
        ("scipy --label species", "need --data"),
        (f"scipy --data {IRIS} --tier hard", "leave out --tier"),
        (f"scipy --data {IRIS} --dtype int32", "holds 5.1 at row 0, column 0"),
        (f"--data {IRIS} --export {IRIS}", "is never overwritten"),
    ],
)
def test_a_usage_error_exits_with_2(arguments, message):
    result = invoke(arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_too_little_to_say_has_a_status_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "shy.py").write_text(
        "def knn(X, y, Q, K, metric):\n"
        "    if len(X) > 1:\n"
        "        raise NotImplementedError\n"
        "    return {'neighbors': [[0]] * len(Q)}\n"
    )
    monkeypatch.chdir(tmp_path)
    result = invoke("shy:knn --cases 20")
    assert result.exit_code == 2
    assert "Too little was tried" in result.stdout


@pytest.mark.parametrize("target", ["reference", "engine"])
def test_hamming_is_tried_when_it_is_asked_for(target):
    assert invoke(f"{target} --cases 5 --metric hamming").exit_code == 0


def test_a_program_is_tried_on_the_users_table(tmp_path):
    subprocess.run(["cc", "examples/knn.c", "-o", tmp_path / "knn", "-lm"], check=True)
    options = f"--data {IRIS} --cases 30 --allow-rounding float32 --json"
    result = invoke(f"--exec {tmp_path / 'knn'} {options}")
    assert result.exit_code == 0
    report = json.loads(result.stdout)
    assert (report["version"], report["dtype"]) == (1, "float32")
    assert report["checks"]["neighbors"]["judged"] == {"data": 30}


def exported(tmp_path, options):
    assert invoke(f"--export {tmp_path / 'vectors.json'} {options}").exit_code == 0
    return json.loads((tmp_path / "vectors.json").read_text())


def test_exported_vectors_hold_the_right_answers(tmp_path):
    vectors = exported(tmp_path, "--tier hard --cases 12")
    assert (vectors["version"], len(vectors["cases"])) == (1, 12)
    for case in vectors["cases"]:
        X, y, Q = (np.array(case[key]) for key in "XyQ")
        answers = right(X, y, Q, case["K"], case["metric"])
        for rows, label, expected in zip(*answers.values(), case["expected"], strict=True):
            assert (expected["neighbors"], expected["label"]) == (rows, label)
            [pair] = expected["allowed_neighbors"]
            assert set(pair["must"]) < set(rows) <= set(pair["may"])
            assert label in expected["allowed_labels"]


def test_vectors_that_allow_rounding_allow_more(tmp_path):
    (tmp_path / "near.csv").write_text("x,kind\n0,a\n1,a\n-1.0000000000000002,b\n")
    options = f"--data {tmp_path / 'near.csv'} --cases 30"
    exact, rounded = (exported(tmp_path, options + o) for o in ("", " --allow-rounding float64"))
    assert {x for case in exact["cases"] for [x] in case["X"]} == {0, 1, -1.0000000000000002}
    pairs = [
        (set(strict["allowed_labels"]), set(lenient["allowed_labels"]))
        for one, other in zip(exact["cases"], rounded["cases"], strict=True)
        for strict, lenient in zip(one["expected"], other["expected"], strict=True)
    ]
    assert all(strict <= lenient for strict, lenient in pairs)
    assert any(strict < lenient for strict, lenient in pairs)
