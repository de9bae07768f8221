import csv
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from tests.support.report import Page
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import audit
from verified_knn.robustness.defenses import PrunedClassifier


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page_of(result):
    result.to_html("audit.html")
    return Page()


def patients(size, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "ward": random.choice(["=north", "south"], size),
            "dose": random.normal(500, 100, size).round(),
            "name": [f"n{i}" for i in range(size)],
            "ph": random.normal(7, 0.1, size).round(2),
        },
        index=pd.Index([f"p{i}" for i in range(size)], name="patient"),
    )
    return X, np.where(X["dose"] / 100 + 10 * X["ph"] > 75, "high", "low")


@pytest.mark.parametrize(
    "last",
    [
        VerifiedKNNClassifier(3),
        KNeighborsClassifier(3, weights="distance"),
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_pipeline_itself_confirms_the_table(last):
    steps = make_column_transformer((OneHotEncoder(), ["ward"]), (StandardScaler(), ["dose", "ph"]))
    model, (X, y) = make_pipeline(steps, last).fit(*patients(40, 0)), patients(5, 1)
    result = audit(model, X, y, time_limit=0.05, scale={"dose": 20, "ph": 0.05}, count_ties=False)
    result.to_csv("audit.csv")
    table = pd.read_csv("audit.csv", engine="pyarrow")
    examples = table.filter(like="example:").rename(columns=lambda name: name[8:])
    assert examples["ward"].tolist() == [ward.replace("=", "'=") for ward in X["ward"]]
    examples["ward"] = X["ward"].to_numpy()
    assert table["patient"].tolist() == X.index.tolist()
    assert table["label"].tolist() == model.predict(X).tolist()
    assert table["example_label"].tolist() == model.predict(examples).tolist()
    assert (table["label"] != table["example_label"]).all()
    assert result.correct.tolist() == (model.predict(X) == y).tolist()
    text = page_of(result).text
    assert "Tolerances 20 for 'dose'; 0.05 for 'ph' Frozen 'ward', 'name'" in text
    assert "norm='linf' was left at its default" in text


def test_a_flip_leans_on_what_decides_it_and_not_on_what_moves():
    # The boundary has the normal (3, 1, 0), though in L∞ the first two features move alike.
    model = VerifiedKNNClassifier(1).fit([[0, 0, 0], [30, 10, 0]], [0, 1])
    page = page_of(audit(model, [[1, 2, 3], [5, 0, 0]], [0, 0], "linf"))
    listed = page.between("must typically be", "The last column").strip()
    found = re.fullmatch(r"x0 2 of 2 (.*) times as large x1 0 of 2 (.*)% larger", listed)
    shares = [1 - 1 / float(found[1]), 1 - 1 / (1 + float(found[2]) / 100)]
    assert shares == pytest.approx([0.75, 0.25], abs=0.02)


def test_fragile_rows_have_their_verdict_and_plain_numbers():
    model = VerifiedKNNClassifier(1).fit([[0, 1234567], [0.00004, 1234567]], ["a", "b"])
    rows = [[0.000015, 1234567], [0, 1234567]]
    page = page_of(audit(model, rows, ["a", "a"], scale=[0.00001, 0]))
    assert page.between("Change Tolerance", "The wrongly").strip() == (
        "0 Can flip 0.5 a b x0 0.000015 +0.000005 ±0.00001 1 Safe 2 a b x0 0 +0.00002 ±0.00001"
    )


def test_the_map_leaves_out_a_row_with_a_gap():
    model = make_pipeline(SimpleImputer(), VerifiedKNNClassifier(1)).fit([[5, 5], [6, 7]], [0, 1])
    assert len(page_of(audit(model, [[5, 5.5], [np.nan, 5]], [0, 0])).balls) == 1


def test_the_map_of_a_pipeline_is_in_raw_units():
    X, y = [[1000, 1], [3000, 1], [1000, 2]], ["a", "b", "a"]
    model = make_pipeline(MinMaxScaler(), VerifiedKNNClassifier(1)).fit(X, y)
    elements = page_of(audit(model, X, y)).elements
    dots = [f"translate({at['cx']} {at['cy']})" for _, at in elements if "cx" in at]
    assert dots == [at["transform"] for _, at in elements if at.get("class") == "test"]


def test_a_defense_that_has_lost_a_class_keeps_the_labels_apart():
    X, y = [[0], [0.1], [0.2], [9]], [1, 0, 1, 2]
    with pytest.warns(UserWarning, match="class"):
        model = PrunedClassifier(VerifiedKNNClassifier(1), r=1).fit(X, y)
    result = audit(model, X, [1.0, 0.0, 7.0, 2.0])
    result.to_csv("audit.csv")
    with open("audit.csv") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] + row["actual"] for row in rows] == ["11", "10", "17.0", "22"]
    assert "The model is wrong or tied on 2 rows" in page_of(result).text


def test_the_hash_follows_the_rows_and_their_labels():
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    questions = [([[0.0]], [0]), ([[0]], [0]), ([[0]], [1]), ([[0.25]], [0])]
    hashes = [page_of(audit(model, *each)).between("X and y", "Made") for each in questions]
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3


X, Y = [[0, 0], [1, 1]], ["a", "b"]


@pytest.mark.parametrize(
    ("model", "arguments", "error", "cause"),
    [
        (LogisticRegression(), {}, TypeError, "not LogisticRegression"),
        (make_pipeline(PCA(), KNeighborsClassifier(1)), {}, TypeError, "PCA"),
        (KNeighborsClassifier(1), {"y": ["a"]}, ValueError, "one label for each of 2 rows"),
        (KNeighborsClassifier(1), {"y": [0, 1]}, ValueError, "labels like 'a'"),
        (KNeighborsClassifier(1), {"r": -1}, ValueError, "r "),
        (KNeighborsClassifier(1), {"X": np.empty((0, 2)), "y": []}, ValueError, "no rows"),
    ],
)
def test_refusals(model, arguments, error, cause):
    with pytest.raises(error, match=cause):
        audit(model.fit(X, Y), **{"X": X, "y": Y} | arguments)


def test_certificates_must_have_been_asked_for():
    with pytest.raises(ValueError, match="certify=True"):
        audit(VerifiedKNNClassifier(1).fit(X, Y), X, Y).write_certificates("c.json")
