"""Tables with gaps and categories, through pipelines as people write them, to `check`."""

import json
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

from tests.support.commands import run, scratch  # noqa: F401
from tests.support.report import Page
from verified_knn import VerifiedKNNClassifier, certify
from verified_knn.robustness import audit, robustness_radius

# ruff: noqa: F811
pytestmark = pytest.mark.filterwarnings("ignore:Found unknown categories", "ignore:Skipping feat")
NUMBERS, CATEGORIES = ["age", "dose"], ["ward", "grade"]


def patients(count, seed):
    """The ward "?" is a category, though a file might mean a missing value by it."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "ward": random.choice(["?", "b", "c", "d"], count, p=[0.45, 0.45, 0.05, 0.05]),
            "age": random.integers(20, 90, count),
            "name": [f"p{i}" for i in range(count)],
            "grade": random.choice([1, 2, 3], count, p=[0.5, 0.45, 0.05]),
            "dose": random.normal(5000, 900, count).round(1),
            "blank": np.nan,
        }
    )
    y = np.where(X.age / 20 + X.dose / 900 + (X.ward == "b") > 8.8, "ill", "well")
    for row, name in enumerate([*NUMBERS, *CATEGORIES]):
        X[name] = X[name].mask(X.index % 6 == row)
    return X, y


(X, Y), (Q, ACTUAL) = patients(90, 0), patients(6, 1)
Q.loc[4, "ward"], Q.loc[5, "ward"], Q.loc[5, "grade"] = "new", "c", 7
UNKNOWN = {"handle_unknown": "use_encoded_value", "unknown_value": -1}


def by_kind(numbers, categories, **options):
    parts = (make_pipeline(*numbers), NUMBERS), (make_pipeline(*categories), CATEGORIES)
    return make_column_transformer(*parts, **options)


def usual(encoder=None):
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    return by_kind(
        [SimpleImputer(strategy="median"), StandardScaler()],
        [SimpleImputer(strategy="most_frequent"), encoder],
    )


STEPS = {
    "usual": lambda: [usual()],
    "frames": lambda: [
        usual(OneHotEncoder(handle_unknown="ignore", sparse_output=False)).set_output(
            transform="pandas"
        )
    ],
    "gap as a category": lambda: [
        by_kind(
            [MinMaxScaler(), SimpleImputer(add_indicator=True)],
            [OneHotEncoder(handle_unknown="ignore", drop="first")],
        )
    ],
    "pooled and sparse": lambda: [
        by_kind(
            [SimpleImputer(strategy="constant", fill_value=-5)],
            [OneHotEncoder(handle_unknown="infrequent_if_exist", min_frequency=16)],
            sparse_threshold=1,
        ),
        MaxAbsScaler(),
    ],
    "ordinal": lambda: [
        by_kind(
            [SimpleImputer()],
            [OrdinalEncoder(encoded_missing_value=-2, min_frequency=9, **UNKNOWN)],
        ),
        StandardScaler(),
    ],
    "filled in last": lambda: [
        make_column_transformer(
            (OrdinalEncoder(**UNKNOWN | {"unknown_value": np.nan}), CATEGORIES),
            ("drop", ["name"]),
            remainder="passthrough",
        ),
        SimpleImputer(add_indicator=True),
        MinMaxScaler(),
    ],
    "filled in first": lambda: [
        make_column_transformer(
            (SimpleImputer(strategy="constant", fill_value="none"), ["ward"]),
            (SimpleImputer(), NUMBERS),
        ),
        make_column_transformer(
            (make_pipeline(OrdinalEncoder(**UNKNOWN), OneHotEncoder(handle_unknown="ignore")), [0]),
            remainder=StandardScaler(),
        ),
    ],
}


def save(train=X, labels=Y, queries=Q, actual=ACTUAL):
    train.assign(state=labels).to_csv("t.csv", index=False, na_rep="NA")
    queries.assign(state=actual).to_csv("q.csv", index=False)


def command_of(result):
    """Write an audit's files, and return the arguments of the command in its report."""
    files = {"certificates": "-c  <b>$(x).json", "answers": "a.csv"}
    result.write_certificates(files["certificates"])
    result.to_csv(files["answers"])
    result.to_html("audit.html", train="t.csv", queries=Path("q.csv"), **files)
    page = Page()
    [command] = [text for text in page.texts if text.startswith("verified-knn check")]
    return shlex.split(command)[1:]


@pytest.mark.parametrize("last", [VerifiedKNNClassifier, KNeighborsClassifier])
@pytest.mark.parametrize("steps", STEPS)
def test_predictions_check_against_the_raw_file(run, steps, last):
    model = make_pipeline(*STEPS[steps](), last(3)).fit(X, Y)
    found = certify(model, Q)
    assert [each["claim"]["label"] for each in found] == model.predict(Q).tolist()
    save()
    found.write("c.json")
    said = run(f"check t.csv c.json --queries q.csv --model {found.digest}").output
    assert "6 of 6 certificates valid" in said


@pytest.mark.parametrize("steps", STEPS)
def test_the_reports_own_command_accepts_the_audit(run, steps):
    model = make_pipeline(*STEPS[steps](), KNeighborsClassifier(3)).fit(X, Y)
    scale = {"age": 2, "dose": 0.02 * Q.dose}
    result = audit(model, Q, ACTUAL, scale=scale, bounds=({"age": 18}, None), certify=True)
    save()
    said = run(command_of(result)).output
    assert "Units of change: 2 for 'age'; 2% of the row's value for 'dose'." in said
    assert "Frozen where the pipeline fills the cell in: 'age', 'dose'." in said
    assert "a.csv: all 6 rows agree" in said
    assert "2 missing numbers in 'age', 'dose'" in Page().text

    found = np.isfinite(result.radii.upper)
    examples = pd.DataFrame(result.radii.examples, columns=Q.columns).infer_objects()[found]
    assert found.sum() >= 4
    assert examples.isna().equals(Q[found].isna())
    exact = make_pipeline(*STEPS[steps](), VerifiedKNNClassifier(3)).fit(X, Y)
    assert (exact.predict(examples) != exact.predict(Q[found])).all()


@pytest.mark.parametrize(
    "last", [VerifiedKNNClassifier(1), KNeighborsClassifier(1), DecisionTreeClassifier()]
)
def test_a_filled_cell_does_not_move(last):
    # Moving the second column by 1 from its mean would be the nearest way to the other class.
    model = make_pipeline(SimpleImputer(), last).fit([[0, 0], [0, 6], [0, 0]], [0, 1, 0])
    queries = np.array([[0, np.nan], [0, 2]])
    radii = robustness_radius(model, queries, bounds=(queries - 9, queries + 9))
    assert radii.lower == pytest.approx([np.inf, 1])


def test_a_placeholder_for_missing_values_must_be_out_of_reach(run):
    train = pd.DataFrame({"u": [1.0, 9, -1, 8], "v": [0.0, 0, 5, 1]})
    queries = pd.DataFrame({"u": [2.0, -1], "v": [0.0, 1]})
    model = make_pipeline(SimpleImputer(missing_values=-1), VerifiedKNNClassifier(1))
    model.fit(train, list("abab"))
    with pytest.raises(ValueError, match="missing_values=-1, which a change of column 'u' could"):
        robustness_radius(model, queries)
    radii = robustness_radius(model, queries, bounds=(0, None), certify=True)
    assert radii.examples[1, 0] == -1
    save(train, list("abab"), queries, list("ab"))
    Path("c.json").write_text(json.dumps(radii.certificates))
    assert "The certificates are true" in run("check t.csv c.json --queries q.csv", status=2).output

    radii.certificates[0]["raw"]["low"][0] = -1.0
    Path("c.json").write_text(json.dumps(radii.certificates))
    assert "must hold column 0 still" in run("check t.csv c.json", status=1).output


@pytest.mark.parametrize(
    ("path", "value", "blamed"),
    [
        ("raw.example.0", 50.0, "must be null in column 0"),
        ("raw.example.2", None, "must be null in column 2"),
        ("raw.low.0", 0.0, "has bounds in column 0, whose value is missing"),
        ("query.numbers.0", 20.0, "is not what the raw query becomes"),
        ("model.preparation.columns.0.values.0.1", 0.25, "is not the hash"),
        ("model.preparation.columns.0.values", [], "a value is missing"),
        ("model.preparation.columns.0.values", [[None, 0.0], [None, 1.0]], "lists a cell twice"),
        ("model.preparation.columns.2.otherwise", None, "a category is unknown"),
        ("model.preparation.gaps.0", [], "is not the hash"),
    ],
)
def test_a_forged_gap_is_rejected(run, path, value, blamed):
    model = make_pipeline(usual(), VerifiedKNNClassifier(1)).fit(X, Y)
    [certificate] = robustness_radius(model, Q[:1], certify=True).certificates
    *names, last = (int(name) if name.isdigit() else name for name in path.split("."))
    parent = certificate
    for name in names:
        parent = parent[name]
    parent[last] = value
    save()
    Path("c.json").write_text(json.dumps(certificate))
    assert blamed in run("check t.csv c.json", status=1).output


def far_from_the_origin():
    """Expanding the squares loses the gaps between these rows, so scikit-learn takes the first."""
    rows = pd.DataFrame({"t": 1e10 + np.array([0.0, 1, 2])})
    model = KNeighborsClassifier(1, algorithm="brute").fit(rows, list("abc"))
    wrong = {i: (a, b) for i, (a, b) in enumerate(zip("abc", model.predict(rows), strict=True))}
    wrong = {i: answers for i, answers in wrong.items() if answers[0] != answers[1]}
    assert wrong
    save(rows, list("abc"), rows, list("abc"))
    return model, rows, wrong


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_each_other_answer_of_the_deployed_model_is_reported(run, is_wrapped):
    model, rows, wrong = far_from_the_origin()
    model = make_pipeline("passthrough", make_pipeline(model)) if is_wrapped else model
    with pytest.warns(UserWarning, match=f"answers {len(wrong)} quer.* of 3 otherwise"):
        found = certify(model, rows)
    assert found.disagreements == wrong
    assert [each["claim"]["label"] for each in found] == list("abc")
    found.write("c.json")
    run(f"check t.csv c.json --queries q.csv --model {found.digest}")

    result = audit(model, rows, list("abc"), certify=True)
    assert result.disagreements == wrong
    assert f"differently: {', '.join(map(str, wrong))}." in str(result)
    result.to_html("audit.html")
    listed = Page().between("Exact model Deployed model", "Data and settings").split()
    assert listed == [cell for i, (a, b) in wrong.items() for cell in (str(i), a, a, b)]
    assert "Deployed model" not in str(audit(model, rows, list("abc")))


def test_a_tied_vote_that_goes_to_the_lowest_class_is_no_disagreement():
    found = certify(KNeighborsClassifier(2).fit([[0], [1]], ["b", "a"]), [[0]])
    assert (found[0]["claim"]["label"], found[0]["model"]["on_tie"]) == (None, "lowest")
    assert found.disagreements == {}


@pytest.mark.parametrize(
    "options", [{"metric": "cosine"}, {"p": 1, "weights": "distance"}, {"metric": "hamming"}]
)
def test_other_metrics_and_weights(run, options):
    model = make_pipeline(*STEPS["ordinal"](), KNeighborsClassifier(3, **options)).fit(X, Y)
    with warnings.catch_warnings(action="ignore"):  # Hamming distances often tie
        found = certify(model, Q)
    save()
    found.write("c.json")
    said = run(f"check t.csv c.json --model {found.digest}").output
    assert f"k = 3, {options.get('metric', 'manhattan')}" in said


def test_nullable_columns_whose_whole_labels_become_floats(run):
    train, queries = (it[NUMBERS].convert_dtypes() for it in (X, Q))
    labels, actual = (pd.Series(2 * (it == "ill"), dtype="Int64") for it in (Y, ACTUAL))
    model = make_pipeline(SimpleImputer(), KNeighborsClassifier(3)).fit(train, labels)
    result = audit(model, queries, actual, certify=True)
    save(train, labels, queries, actual)
    assert "a.csv: all 6 rows agree" in run(command_of(result)).output


def test_a_tied_vote_on_categories_alone(run):
    wards = pd.DataFrame({"ward": ["a", "a", "b", "b"]})
    model = make_pipeline(OrdinalEncoder(), VerifiedKNNClassifier(2)).fit(wards, list("xyxx"))
    result = audit(model, wards, list("xyxx"), certify=True)
    assert result.radii.upper.tolist() == [0, 0, np.inf, np.inf]
    save(wards, list("xyxx"), wards, list("xyxx"))
    assert "a.csv: all 4 rows agree" in run(command_of(result)).output


def test_polars_has_none_for_a_missing_text(run):
    train, queries = (
        pl.DataFrame(it.astype(object).where(it.notna(), None).to_dict("list")) for it in (X, Q)
    )
    found = certify(
        make_pipeline(*STEPS["gap as a category"](), KNeighborsClassifier(3)).fit(train, Y), queries
    )
    save()
    found.write("c.json")
    run(f"check t.csv c.json --queries q.csv --model {found.digest}")


def test_two_kinds_of_gap_are_refused():
    wards = pd.DataFrame({"ward": pd.Series(["a", None, np.nan, "a"], dtype=object)})
    model = make_pipeline(OneHotEncoder(), VerifiedKNNClassifier(1)).fit(wards, list("xyzx"))
    with pytest.raises(ValueError, match="None and NaN differently in column 'ward'"):
        certify(model, wards)


def test_a_gap_that_nothing_fills_is_refused():
    steps = make_column_transformer((OrdinalEncoder(), ["ward"]), (SimpleImputer(), NUMBERS))
    model = make_pipeline(steps, DecisionTreeClassifier()).fit(X, Y)
    with pytest.raises(ValueError, match=r"Row 2 .* column 'ward', which reaches"):
        robustness_radius(model, Q[:4])


class OwnVote(KNeighborsClassifier):
    def predict(self, X):
        return np.zeros(len(X))


class OwnPipeline(Pipeline):
    predict = OwnVote.predict


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (make_pipeline(PCA(1), KNeighborsClassifier(1)), "has a PCA"),
        (make_pipeline(StandardScaler(), DecisionTreeClassifier()), "not DecisionTreeClassifier"),
        (GridSearchCV(KNeighborsClassifier(1), {}, cv=2), "Pass its best_estimator_"),
        (OwnVote(1), "overrides"),
        (make_pipeline(OwnPipeline([("knn", KNeighborsClassifier(1))])), "OwnPipeline. It overr"),
        (make_pipeline(StandardScaler(), KNeighborsClassifier(1, p=3)), "does not take.*p=3"),
        (KNeighborsClassifier(1, weights=np.ones_like), "a function for weights"),
        (
            make_pipeline(MinMaxScaler(), SimpleImputer(missing_values=0), KNeighborsClassifier(1)),
            "SimpleImputer that looks for certain numbers",
        ),
    ],
)
def test_other_models_are_refused_by_name(model, named):
    rows = np.arange(8.0).reshape(4, 2)
    with pytest.raises((TypeError, ValueError), match=named):
        certify(model.fit(rows, [0, 1, 0, 1]), rows)


def test_no_queries_have_no_certificates():
    assert certify(make_pipeline(usual(), KNeighborsClassifier()).fit(X, Y), Q[:0]) == []
