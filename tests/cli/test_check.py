import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from verified_knn import VerifiedKNNClassifier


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
def test_a_certificate_made_in_python_checks_against_the_file(run, dtype, decimals):
    flowers = pd.read_csv("iris_train.csv")
    X, y = flowers.iloc[:, :-1].astype(dtype), flowers["species"]
    model = VerifiedKNNClassifier(4, weights="distance", decimals=decimals).fit(X, y)
    made = model.certify(X[:3]) + model.certify(None)[::20]
    assert made[0]["data"]["numbers"] == (dtype if decimals is None else "as-written")
    Path("c.json").write_text(json.dumps(made))
    run("check iris_train.csv c.json")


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
    assert ours == {"cli", "spec"}
    assert not {parts[0] for parts in modules} & {"numpy", "numba", "scipy", "sklearn"}
