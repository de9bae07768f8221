import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.spec.certificates.checker import VERSION


@pytest.fixture
def issued(run):
    run("classify iris_train.csv iris_test.csv -k 4 --certificates c.json")
    return json.loads(Path("c.json").read_text())


def test_valid_certificates(run, issued):
    Path("one.json").write_text(json.dumps(issued[15], indent=2))
    assert "31 of 31 certificates valid" in run("check iris_train.csv c.json one.json").stderr
    assert "the vote is tied" in run("check iris_train.csv one.json").stdout
    assert run("check iris_train.csv c.json -v").stdout.count(": valid.") == 30


def test_each_false_certificate_is_named(run, issued):
    issued[3]["claim"]["label"], issued[7] = "virginica", None
    Path("c.json").write_text(json.dumps(issued))
    result = run("check iris_train.csv c.json", status=1)
    assert result.stdout.splitlines() == [
        "c.json, certificate 3: INVALID. "
        'claim.label is "virginica", but the vote goes to "setosa".',
        "c.json, certificate 7: INVALID. a certificate is a JSON object, but this is null.",
    ]
    assert "28 of 30" in result.stderr


def test_other_training_data_is_rejected_but_another_spelling_is_not(run, issued):
    text = Path("iris_train.csv").read_text()
    run("check same.csv c.json", same=text.replace(",", "0;").replace(".", ","))
    result = run("check other.csv c.json", status=1, other=text.replace("5.1", "5.2", 1))
    assert result.stdout.count("is not the hash of this training data") == len(issued)


@pytest.mark.parametrize("decimals", [None, 1])
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16"])
def test_a_certificate_made_in_python_checks_against_the_file(run, consenting, dtype, decimals):
    flowers = pd.read_csv("iris_train.csv")
    X, y = flowers.iloc[:, :-1].astype(dtype), flowers["species"]
    model = VerifiedKNNClassifier(4, weights="distance", decimals=decimals).fit(X, y)
    made = model.certify(X[:3]) + model.certify(None)[::20]
    assert made[0]["data"]["numbers"] == (dtype if decimals is None else "as-written")
    Path("c.json").write_text(json.dumps(made))
    if decimals is None:
        consenting("check iris_train.csv c.json", f"it reads numbers as {dtype}")
    run("check iris_train.csv c.json" + " --allow-rounding" * (decimals is None))


def test_so_does_one_with_long_integers_and_integer_labels(run):
    X = np.array([[2**62], [2**62 + 1], [2**62 + 3]])
    Path("c.json").write_text(json.dumps(VerifiedKNNClassifier(1).fit(X, [-1, 1, 1]).certify(None)))
    run("check t.csv c.json", t=f"x,c\n{2**62},-1\n{2**62 + 1},1\n{2**62 + 3},1\n")


def test_unreadable_files(refusal, issued):
    assert "comes first" in refusal("check c.json iris_train.csv")
    assert "cannot be read as JSON" in refusal("check iris_train.csv iris_test.csv")


def test_checking_loads_none_of_the_code_that_it_judges(issued):
    script = (
        "import sys; from verified_knn.cli import main\n"
        "main(['check', 'iris_train.csv', 'c.json'], standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "30 of 30 certificates valid" in result.stderr
    modules = [name.split(".") for name in result.stdout.split()]
    ours = {parts[1] for parts in modules if parts[0] == "verified_knn" and parts[1:]}
    assert ours == {"_text", "check", "cli", "spec", "tables"}
    assert not {parts[0] for parts in modules} & {"numpy", "numba", "scipy", "sklearn"}


def test_a_certificate_cannot_round_the_file_to_suit_itself(run):
    rounded = VerifiedKNNClassifier(1).fit(
        np.float16([[1000.1], [1000.2], [1005]]), ["approve", "deny", "approve"]
    )
    [forged] = robustness_radius(rounded, np.float16([[1000.2]]), certify=True).certificates
    assert (forged["claim"]["label"], forged["claim"]["lower"]) == ("approve", None)
    Path("c.json").write_text(json.dumps(forged))
    loans = "x,c\n1000.1,approve\n1000.2,deny\n1005,approve\n"
    for text in (loans, loans.replace("1000.2", "999.9")):
        assert "reads numbers as float16" in run("check t.csv c.json", status=2, t=text).stderr
    summary = run("check t.csv c.json --allow-rounding").stderr
    assert "read as float16, which turns 1000.1 (row 0, column 'x') into 1000" in summary


def test_the_summary_names_each_question_that_was_answered(consenting):
    X = pd.DataFrame({"t": 1_700_000_000 * 10**9 + np.arange(1, 4), "x": [0.1, 0.2, 0.7]})
    X.assign(c=list("aab")).to_csv("t.csv", index=False)
    weighted = VerifiedKNNClassifier(2, weights="distance").fit(X, list("aab"))
    doubles = VerifiedKNNClassifier(1).fit(X.astype(float), list("aab"))
    x = X.to_numpy()[:1]
    still = robustness_radius(doubles, x, bounds=(x, x), certify=True).certificates
    Path("c.json").write_text(json.dumps(weighted.certify(None) + still))
    result = consenting("check t.csv c.json -v")
    assert "(euclidean, distance weights, leaving out row 2)" in result.stdout
    lines = [x for x in result.stderr.splitlines() if not x.startswith(("Model", "Train", "SHA"))]
    assert lines == [
        "Numbers are read as int64-float64, which turns 0.1 (row 0, column 'x') into "
        "≈0.10000000000000000555, and rounds 2 more of the numbers.",
        "Confirmed: 3 of kind prediction (k = 2, euclidean, distance weights, leave-one-out).",
        "In 3 certificates the vote compares sums of square roots, and was checked by "
        "hand-written code.",
        "Numbers are read as float64, which turns 1700000000000000001 (row 0, column 't') into "
        "1700000000000000000, and rounds 5 more of the numbers.",
        "Confirmed: 1 of kind radius (k = 1, euclidean, norm l2).",
        "Frozen: 't', 'x'.",
        "4 of 4 certificates valid.",
    ]


def test_what_could_not_be_checked_is_not_called_invalid(run, issued):
    issued[0]["version"] = VERSION + 1
    issued[1]["claim"]["query"] = [f"1/{10**3900 + 2 * i + 1}" for i in range(4)]
    Path("c.json").write_text(json.dumps(issued))
    assert run("check iris_train.csv c.json", status=2).stdout.count("NOT CHECKED") == 2
    Path("c.json").write_text(json.dumps([*issued, None]))
    run("check iris_train.csv c.json", status=1)


def test_hamming_answers_are_certified_and_checked(run):
    train = "a,b,c,kind\n1,0,7,x\n1,2,9,y\n"
    line = "classify t.csv q.csv -k 1 --metric hamming --certificates c.json"
    assert "0,y," in run(line, t=train, q="a,b,c\n1,1,9\n").stdout
    [certificate] = json.loads(Path("c.json").read_text())
    assert certificate["claim"]["distances"] == ["1/3"]
    assert "nearest (hamming)" in run("check t.csv c.json").stdout
