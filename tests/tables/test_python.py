"""`read_table` and an estimator give the command's answers, and those are exact as written."""

import json
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.neighbors import KNeighborsClassifier

from verified_knn import KNNIndex, VerifiedKNNClassifier, VerifiedKNNRegressor
from verified_knn.robustness import robustness_radius
from verified_knn.spec import Oracle
from verified_knn.tables import read_table


def flags(options):
    return " ".join(f"--{name} {value}" for name, value in options.items())


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": "minmax"}, {"scale": "standard"}, {"categorical": "petal_width", "id": 1}],
    ids=str,
)
def test_a_classifier_gives_the_commands_answers(run, columns, options):
    out = columns(
        run(f"classify iris_train.csv iris_test.csv -k 4 --neighbors {flags(options)}").stdout
    )
    table = read_table("iris_train.csv", **options)
    queries = read_table("iris_test.csv", like=table)
    model = pickle.loads(pickle.dumps(VerifiedKNNClassifier(4).fit(table.X, table.y)))
    for Q in (queries.X, np.asarray(queries.X)):
        found = model.decide(Q)
        assert [label or "" for label in found.labels] == out["label"]
        assert list(map(json.dumps, found.determined.tolist())) == out["determined"]
        assert list(map(json.dumps, found.distances.tolist())) == out["distances"]
    assert queries.y.tolist() == out["actual"]
    assert {name: cells.tolist() for name, cells in queries.ids.items()}.items() <= out.items()

    run(f"evaluate iris_train.csv -k 4 -o out.csv {flags(options)}")
    right = np.mean(np.array(model.decide(None).labels, object) == table.y)
    assert columns(Path("out.csv").read_text())["accuracy"] == [repr(float(right))]


def test_a_regressor_gives_the_commands_answers(run, columns):
    line = "classify iris_train.csv iris_test.csv --regress --label 4 --ignore 5 --weights distance"
    table = read_table("iris_train.csv", regress=True, label=4, ignore=5)
    model = VerifiedKNNRegressor(weights="distance").fit(table.X, table.y)
    predicted = model.predict(read_table("iris_test.csv", like=table).X)
    assert list(map(repr, predicted.tolist())) == columns(run(line).stdout)["prediction"]


def test_libsvm_queries_with_a_new_index_widen_the_table():
    Path("t").write_text("1 1:1\n2 1:3\n2 1:3 900:1\n")
    Path("q").write_text("2 1:0 901:100\n")
    table = read_table("t")
    queries = read_table("q", like=table)
    model = VerifiedKNNClassifier(3, weights="distance").fit(table.X, table.y)
    assert model.decide(queries.X).labels == ["2"]


short = st.builds("{}e-{}".format, st.integers(-12, 12), st.integers(0, 2))
odd = st.sampled_from([repr(0.1 + 0.2), "0.2000000000000000001", "1e-30", "9" * 20, "1e200"])


@given(
    st.lists(st.tuples(short, short | st.just(str(2**60 + 1))), min_size=3, max_size=6),
    st.lists(st.tuples(short | odd, short), min_size=1, max_size=3),
    st.sampled_from(["euclidean", "manhattan"]),
)
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_answers_are_those_of_the_numbers_as_written(rows, points, metric):
    labels = ["ab"[i % 2] for i in range(len(rows))]
    Path("t.csv").write_text(
        "u,v,class\n" + "".join(f"{u},{v},{c}\n" for (u, v), c in zip(rows, labels, strict=True))
    )
    Path("q.csv").write_text("u,v\n" + "".join(f"{u},{v}\n" for u, v in points))
    table = read_table("t.csv")
    model = VerifiedKNNClassifier(2, metric=metric).fit(table.X, table.y)
    found = model.decide(read_table("q.csv", like=table).X)
    oracle = Oracle([list(map(Decimal, row)) for row in rows], metric)
    expected = [oracle.answer(list(map(Decimal, point)), labels, 2) for point in points]
    assert found.labels == [answer.label for answer in expected]
    assert found.determined.tolist() == [answer.determined for answer in expected]


def test_the_options_of_a_table_read_it_again_with_no_guess():
    Path("t.csv").write_text("Title\n\nid;town;x;class;Notes\n1;Ulm;1,5;a;u\n2;Ely;2,5;b;v\n")
    table = read_table("t.csv", categorical=True, scale="minmax")
    assert table.options.given() == {
        "header": True,
        "delimiter": ";",
        "skip_rows": 2,
        "label": "class",
        "features": ("town", "x"),
        "id": ("id",),
        "categorical": ("town",),
        "scale": "minmax",
    }
    again = read_table("t.csv", **table.options.given())
    assert (again.options, again.summary()) == (table.options, table.summary())


def test_the_points_work_as_an_array():
    table = read_table("iris_train.csv")
    X, doubles = table.X, np.loadtxt("iris_train.csv", delimiter=",", skiprows=1, usecols=range(4))
    assert (X.shape, X[0, 0]) == ((120, 4), Decimal(repr(float(doubles[0, 0]))))
    assert np.asarray(X).tolist() == doubles.tolist()
    assert np.asarray(X[3:5, :2]).tolist() == doubles[3:5, :2].tolist()
    assert KNeighborsClassifier().fit(X, table.y).score(X, table.y) > 0.9
    first, second, y, _ = train_test_split(X, table.y, shuffle=False, test_size=24)
    ours = VerifiedKNNClassifier(4, on_tie="lowest")
    decimal = VerifiedKNNClassifier(4, on_tie="lowest", decimals=1)
    assert (
        ours.fit(first, y).predict(second).tolist()
        == decimal.fit(doubles[:96], y).predict(doubles[96:]).tolist()
    )
    both = [
        cross_val_predict(model, rows, table.y) for model, rows in ((ours, X), (decimal, doubles))
    ]
    assert both[0].tolist() == both[1].tolist()


def test_an_index_of_a_table_reads_all_else_as_written():
    Path("t.csv").write_text("x,c\n0.1,a\n0.3,b\n")
    index = KNNIndex(read_table("t.csv").X)
    other = read_table("t.csv", scale="standard").X  # -1 and 1, in another unit
    for query in ([[0.2]], np.float32([[0.2]]), [[Decimal("0.2")]]):
        assert index.query(query, 2)[0].tolist() == [[0.1, 0.1]]
    assert index.query(other, 1)[0].tolist() == [[1.1], [0.7]]
    assert index.count_within([[0.2]], 0.1).tolist() == [2]
    index.add([[0.1 + 0.2], [7]])
    index.remove(0)
    index = pickle.loads(pickle.dumps(index))
    assert index.query([[0.1 + 0.2]], 3)[1].tolist() == [[2, 1, 3]]
    assert np.array(index.data, float).tolist() == [[0.3], [0.1 + 0.2], [7]]


@pytest.mark.parametrize("scale", [None, "minmax"])
def test_radii_of_a_model_of_a_table(scale):
    Path("t.csv").write_text("x,c\n0,a\n0.3,b\n")
    table = read_table("t.csv", scale=scale)
    Path("q.csv").write_text("x\n0.1\n0.15\n")
    model = VerifiedKNNClassifier(1).fit(table.X, table.y)
    radii = robustness_radius(model, read_table("q.csv", like=table).X)
    assert radii.labels == ["a", "a"]
    assert radii.lower == pytest.approx([0.05 / (0.3 if scale else 1), 0], abs=1e-9)
    assert radii.upper == pytest.approx(radii.lower, abs=1e-9)
    assert model.decide(radii.examples).labels == ["b", "b"]
