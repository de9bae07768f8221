"""Public data files, as they are or with the one option that their refusal names."""

import csv

import numpy as np
import pytest
from scipy.io.arff import loadarff
from sklearn.datasets import load_svmlight_file

from verified_knn import VerifiedKNNClassifier


def from_csv(path, skip, features, label, separator=","):
    rows = list(csv.reader(path.read_text().splitlines(), delimiter=separator))[skip:]
    rows = [row for row in rows if "?" not in row]
    return np.array([row[features] for row in rows], float), [row[label] for row in rows]


def from_arff(path):
    rows = loadarff(path)[0].tolist()
    return np.array([row[:4] for row in rows]), [row[4].decode() for row in rows]


def from_libsvm(path):
    X, y = load_svmlight_file(path)
    return X.toarray(), [str(int(label)) for label in y]


FILES = {
    "Iris.csv": ("", 1, lambda path: from_csv(path, 2, slice(1, 5), 5)),
    "breast-cancer-wisconsin.data": (
        "--missing drop",
        0,
        lambda p: from_csv(p, 1, slice(1, 10), 10),
    ),
    "heart_scale": ("", 8, from_libsvm),
    "iris.arff": ("", 1, from_arff),
    "wine.data": ("--no-header", 6, lambda path: from_csv(path, 0, slice(1, 14), 0)),
    "winequality-red.csv": ("", None, lambda path: from_csv(path, 1, slice(11), 11, ";")),
}


@pytest.mark.parametrize("name", FILES)
def test_the_answers_are_those_of_the_classifier(run, refusal, columns, shared_data, name):
    path, (option, decimals, read) = shared_data / "files" / name, FILES[name]
    line = f"classify '{path}' '{path}'"
    assert not option or option in refusal(line)
    out = columns(run(f"{line} {option}").stdout)
    X, y = read(path)
    expected = VerifiedKNNClassifier(5, decimals=decimals).fit(X, y).decide(X)
    assert out["actual"] == y
    assert out["label"] == [label or "" for label in expected.labels]
    assert out["determined"] == [str(flag).lower() for flag in expected.determined]
