"""Public data files, as they are or with the command that their refusal suggests."""

import csv
import re
import shlex
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.io.arff import loadarff
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import OneHotEncoder

from verified_knn import VerifiedKNNClassifier
from verified_knn.tables import TableError, read_table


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


def from_words(path, features, label):
    rows = [shlex.split(line) for line in path.read_text().splitlines() if "?" not in line]
    return np.array([row[features] for row in rows], float), [row[label] for row in rows]


def with_categories(path, skip, categorical):
    """The first columns hold categories, and the last the label."""
    lines = [x for x in path.read_text().splitlines() if x and x[0] not in "%@"]
    rows = np.array(list(csv.reader(lines, quotechar="'"))[skip:])
    ones = OneHotEncoder(sparse_output=False).fit_transform(rows[:, :categorical])
    return np.hstack([rows[:, categorical:-1].astype(float), ones]), rows[:, -1].tolist()


def from_workbook(path):
    """By the worksheet's own XML, in which the label is the number of a shared string."""
    with zipfile.ZipFile(path) as book:
        cells = re.findall(r"<v>(.*?)</v>", book.read("xl/worksheets/sheet1.xml").decode())
        texts = re.findall(r"<t>(.*?)</t>", book.read("xl/sharedStrings.xml").decode())
    rows = np.reshape(cells, (-1, 8))[1:]
    return rows[:, :7].astype(float), [texts[int(i)] for i in rows[:, 7]]


# What the first suggested command adds, the file's decimal places, and another way to read it.
FILES = {
    "Iris.csv": ("", 1, lambda path: from_csv(path, 2, slice(1, 5), 5)),
    "Raisin_Dataset.xlsx": ("", None, from_workbook),
    "abalone.csv": ("--no-header --label 9 --categorical 1", 4, lambda p: with_categories(p, 0, 1)),
    "auto-mpg.data": (
        "--no-header --label 8 --missing drop",
        1,
        lambda p: from_words(p, slice(7), 7),
    ),
    "breast-cancer-wisconsin.data": (
        "--missing drop",
        0,
        lambda p: from_csv(p, 1, slice(1, 10), 10),
    ),
    "car.data": (
        "--categorical buyng,maint,door,persons,lug_boot,safety",
        0,
        lambda path: with_categories(path, 1, 6),
    ),
    "heart_scale": ("", 8, from_libsvm),
    "iris.arff": ("", 1, from_arff),
    "seeds_dataset.txt": ("--no-header", 4, lambda path: from_words(path, slice(7), 7)),
    "teleCust1000t.csv": ("", 0, lambda path: from_csv(path, 1, slice(11), 11)),
    "vote.arff": ("", 0, lambda path: with_categories(path, 0, 16)),
    "wine.data": ("--no-header", 6, lambda path: from_csv(path, 0, slice(1, 14), 0)),
    "winequality-red.csv": ("", None, lambda path: from_csv(path, 1, slice(11), 11, ";")),
}


@pytest.mark.parametrize("name", FILES)
def test_the_answers_are_those_of_the_classifier(run, suggested, columns, shared_data, name):
    path, (options, decimals, read) = shared_data / "files" / name, FILES[name]
    quoted = shlex.quote(str(path))
    if options:
        assert suggested(f"evaluate {quoted}")[0] == f"evaluate {quoted} {options}"
    out = columns(run(f"classify {quoted} {quoted} {options}").stdout)
    X, y = read(path)
    expected = VerifiedKNNClassifier(5, decimals=decimals).fit(X, y).decide(X)
    assert out["actual"] == y
    assert out["label"] == [label or "" for label in expected.labels]
    assert out["determined"] == [str(flag).lower() for flag in expected.determined]


def test_measurements_with_dates_times_and_decimal_commas(shared_data):
    path = shared_data / "files" / "AirQualityUCI.csv"
    with pytest.raises(TableError) as refused:
        read_table(path)
    assert refused.value.suggestions == [{"label": "AH", "regress": True}]
    table, expected = read_table(path, label="AH", regress=True), pd.read_csv(path, decimal=",")
    assert np.asarray(table.X).tolist() == expected.iloc[:, 2:-1].to_numpy().tolist()
    assert table.y.tolist() == expected["AH"].tolist()
    assert "column 'Time' holds dates or times" in str(table)
