"""Radii of pipelines, in the units of their input."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.spec.certificates import InvalidCertificate, RawData, RawRow, check
from verified_knn.spec.embedding import exact

CANCER = load_breast_cancer()
X, Y, Q = CANCER.data[:300], CANCER.target[:300], CANCER.data[300:306]
TOLERANCES = 0.02 * X.mean(axis=0)
SCALERS = [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler]


def patients(count, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "ward": random.choice(["a", "b", "c", "d"], count, p=[0.5, 0.4, 0.05, 0.05]),
            "age": random.integers(20, 90, count),
            "name": [f"p{i}" for i in range(count)],
            "grade": random.integers(1, 4, count),
            "dose": random.normal(5000, 900, count).round(1),
        }
    )
    risk = frame.age / 20 + frame.dose / 900 + (frame.ward == "a") + random.normal(size=count) / 2
    return frame, np.where(risk > 8.8, "ill", "well")


def by_kind(model, **encoding):
    encoder = OneHotEncoder(**({"handle_unknown": "ignore"} | encoding))
    columns = (encoder, ["ward", "grade"]), (StandardScaler(), ["dose", "age"])
    return make_pipeline(make_column_transformer(*columns), model)


def raw_data(frame, labels, numeric, text=()):
    rows = zip(frame[numeric].to_numpy(float).tolist(), frame[list(text)].values, strict=True)
    raw = [RawRow(list(map(exact, numbers)), list(texts)) for numbers, texts in rows]
    return RawData(raw, list(map(str, labels)), tuple(text))


def as_frame(examples, like):
    return pd.DataFrame(examples, columns=like.columns).infer_objects()


@pytest.mark.parametrize("scaler", SCALERS)
@pytest.mark.parametrize(
    "model",
    [
        VerifiedKNNClassifier(3),
        KNeighborsClassifier(1),
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(5, max_depth=3, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_bracket_is_the_last_steps_in_other_units(scaler, model):
    pipeline = make_pipeline(scaler(), model).fit(X, Y)
    radii = robustness_radius(pipeline, Q[:3], "linf", None, scale=TOLERANCES, count_ties=False)
    slopes = np.diff(pipeline[0].transform([0 * TOLERANCES, TOLERANCES]), axis=0)[0]
    scaled = pipeline[0].transform(Q[:3])
    inner = robustness_radius(model, scaled, "linf", None, scale=slopes, count_ties=False)
    assert radii.exact.all()
    assert radii.lower == pytest.approx(inner.lower, rel=1e-5)
    assert (pipeline.predict(radii.examples) != pipeline.predict(Q[:3])).all()
    assert (np.abs((radii.examples - Q[:3]) / TOLERANCES).max(axis=1) <= radii.upper).all()


@settings(max_examples=60)
@given(
    scaler=st.sampled_from(SCALERS),
    is_tree=st.booleans(),
    offset=st.sampled_from([0, 1, -1e6, 1e12, 1e15]),
    gap=st.floats(1, 1000),
    share=st.floats(0, 0.49),
)
def test_lower_allows_for_the_scalers_rounding(scaler, is_tree, offset, gap, share):
    rows, x = np.array([[offset], [offset + gap], [offset + 3 * gap]]), offset + share * gap
    model = DecisionTreeClassifier() if is_tree else VerifiedKNNClassifier(1)
    pipeline = make_pipeline(scaler(), model).fit(rows, [0, 1, 1])
    radii = robustness_radius(pipeline, [[x]], count_ties=False)
    own, kept, flipped = pipeline.predict([[x]]), x, rows[2, 0]
    if pipeline.predict([[flipped]]) == own:
        return  # single precision cannot tell the rows apart
    while kept < (middle := kept + (flipped - kept) / 2) < flipped:
        kept, flipped = (middle, flipped) if pipeline.predict([[middle]]) == own else (kept, middle)
    assert exact(radii.lower[0]) <= exact(flipped) - exact(x) <= exact(radii.upper[0])
    assert radii.exact[0]


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"drop": "first", "sparse_output": False},
        {"min_frequency": 20},
        {"min_frequency": 20, "handle_unknown": "infrequent_if_exist", "drop": "first"},
    ],
)
def test_categories_stay_and_certificates_hold_for_the_raw_rows(encoding):
    (train, labels), (queries, _) = patients(120), patients(4, seed=1)
    queries.loc[0, "ward"], queries.loc[1, "ward"], queries.loc[2, "grade"] = "new", "c", 7
    pipeline = by_kind(VerifiedKNNClassifier(3), **encoding).fit(train, labels)
    radii = robustness_radius(
        pipeline,
        queries,
        "linf",
        None,
        scale={"age": 1, "dose": 0.02 * queries.dose},
        steps={"age": 1},
        bounds=({"age": 18}, None),
        certify=True,
    )
    examples = as_frame(radii.examples, queries)
    for column in ("ward", "name", "grade"):
        assert examples[column].tolist() == queries[column].tolist()
    assert (examples.age % 1 == 0).all()
    assert pipeline.predict(examples).tolist() == radii.example_labels != radii.labels
    data = raw_data(train, labels, ["age", "grade", "dose"], ["ward"])
    for certificate, lower in zip(radii.certificates, radii.lower.tolist(), strict=True):
        assert f"raw numbers, none below {lower} does" in check(json_copy(certificate), data)


def json_copy(certificate):
    return json.loads(json.dumps(certificate))


def test_sparse_steps_weights_selectors_and_nested_pipelines():
    (train, labels), (queries, _) = patients(120), patients(3, seed=1)
    train, queries = train.drop(columns="grade"), queries.drop(columns="grade")
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["ward", "name"]),
        (make_pipeline(RobustScaler(), MinMaxScaler()), make_column_selector("dose")),
        remainder="passthrough",
    ).set_params(transformer_weights={"pipeline": 3})
    last = make_pipeline(MaxAbsScaler(), "passthrough", KNeighborsClassifier(1))
    pipeline = make_pipeline(columns, last).fit(train, labels)
    assert columns.sparse_output_
    radii = robustness_radius(pipeline, queries, scale=train.std(numeric_only=True))
    assert radii.exact.all()
    assert pipeline.predict(as_frame(radii.examples, queries)).tolist() == radii.example_labels
    assert radii.labels == pipeline.predict(queries).tolist()


def test_polars_gives_what_pandas_does():
    (train, labels), (queries, _) = patients(80), patients(2, seed=1)
    theirs = [pl.DataFrame(frame.to_dict("list")) for frame in (train, queries)]
    first = robustness_radius(by_kind(VerifiedKNNClassifier(1)).fit(train, labels), queries)
    second = robustness_radius(by_kind(VerifiedKNNClassifier(1)).fit(theirs[0], labels), theirs[1])
    assert second.lower == pytest.approx(first.lower)


def test_bounds_and_held_features_and_ties():
    pipeline = make_pipeline(MinMaxScaler(), VerifiedKNNClassifier(2))
    rows = pd.DataFrame([[0, 0], [1, 0], [7, 0], [8, 4]], columns=["u", "v"])
    queries = pd.DataFrame([[0.5, 0], [0.5, 0], [0.5, 0], [4, 0]], columns=["u", "v"])
    pipeline.fit(rows, list("aabb"))
    limits = {"scale": [[1, 0], [1, 0], [0, 0], [1, 1]], "bounds": (None, {"u": [9, 3, 9, 9]})}
    radii = robustness_radius(pipeline, queries, certify=True, **limits)
    assert radii.lower == pytest.approx([3, np.inf, np.inf, 0])
    assert radii.labels == ["a", "a", "a", None]
    for certificate in radii.certificates:
        assert check(json_copy(certificate), raw_data(rows, "aabb", ["u", "v"]))


@pytest.fixture(scope="module")
def certified():
    pipeline = make_pipeline(StandardScaler(), VerifiedKNNClassifier(3)).fit(X[:80, :4], Y[:80])
    limits = {"scale": TOLERANCES[:4], "bounds": (0, 5000)}
    [certificate] = robustness_radius(pipeline, Q[:1, :4], certify=True, **limits).certificates
    data = raw_data(pd.DataFrame(X[:80]), Y[:80], [0, 1, 2, 3])
    assert check(certificate, data)
    return certificate, data


@pytest.mark.parametrize(
    ("path", "change", "blamed"),
    [
        ("raw.lower", lambda x: x * (1 + 1e-9), "raw.lower is more than"),
        ("raw.lower", lambda x: None, "raw.lower is more than"),
        ("raw.upper", lambda x: x * (1 - 1e-9), "raw.upper is less than"),
        ("raw.scale.1", lambda x: x * (1 + 1e-9), r"claim.scale\[1\] is less than"),
        ("raw.scale.1", lambda x: x / 2, "raw.upper is less than"),
        ("raw.scale.1", lambda x: -x, "is not positive"),
        ("raw.low.2", lambda x: -1e-9, r"claim.low\[2\] is tighter"),
        ("raw.high.2", lambda x: None, r"claim.high\[2\] is tighter"),
        ("raw.high.2", lambda x: 1, "leave out the query"),
        ("raw.example.0", lambda x: x + 1e-9, "is not what raw.example becomes"),
        ("raw.example.0", lambda x: -1, "outside the bounds"),
        ("raw.example.0", lambda x: "1/3", "is not a double"),
        ("raw.example", lambda x: None, "there is no example"),
        ("query.numbers.0", lambda x: x + 1e-9, "is not what the raw query becomes"),
        ("model.preparation.columns.0.steps.1.1", lambda x: -x, "is not positive"),
        ("model.preparation.columns.0.steps.1.0", lambda x: "add", "must be"),
        ("model.preparation.columns.0.source", lambda x: 1, "must use every cell"),
    ],
)
def test_a_forged_raw_bracket_is_rejected(certified, path, change, blamed):
    certificate = parent = json_copy(certified[0])
    *names, last = (int(name) if name.isdigit() else name for name in path.split("."))
    for name in names:
        parent = parent[name]
    parent[last] = change(parent[last])
    with pytest.raises(InvalidCertificate, match=blamed):
        check(certificate, certified[1])


def test_the_slack_for_rounding_is_required(certified):
    certificate = json_copy(certified[0])
    certificate["raw"]["lower"] = certificate["claim"]["lower"]
    with pytest.raises(InvalidCertificate, match="the scaling's rounding"):
        check(certificate, certified[1])


@pytest.mark.parametrize(
    ("rows", "blamed"), [(X[1:81, :4], "is not the hash"), (X[:80, :5], "4 numeric features")]
)
def test_other_raw_rows_are_rejected(certified, rows, blamed):
    with pytest.raises(InvalidCertificate, match=blamed):
        check(certified[0], raw_data(pd.DataFrame(rows), Y[:80], list(range(rows.shape[1]))))


class OwnScaler(StandardScaler):
    pass


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([PCA(2)], "has a PCA"),
        ([KNNImputer()], "has a KNNImputer"),
        ([FunctionTransformer(np.log1p)], "has a FunctionTransformer"),
        ([OwnScaler()], "has a OwnScaler"),
        ([make_column_transformer((PCA(1), [0, 1]))], "has a PCA"),
        ([MinMaxScaler(clip=True)], "clip=True"),
        ([StandardScaler(), OneHotEncoder(handle_unknown="ignore")], "an earlier step"),
        ([make_column_transformer(("passthrough", [0]), (MinMaxScaler(), [0]))], "0 twice"),
    ],
)
def test_other_steps_are_refused_by_name(steps, named):
    pipeline = make_pipeline(*steps, KNeighborsClassifier(1)).fit(X[:40], Y[:40])
    with pytest.raises((TypeError, ValueError), match=named):
        robustness_radius(pipeline, Q)


@pytest.mark.parametrize(
    ("model", "rows", "arguments", "named"),
    [
        (VerifiedKNNClassifier(class_weight="balanced"), X, {}, "class_weight"),
        (KNeighborsClassifier(), X, {"certify": True}, "needs a VerifiedKNNClassifier"),
        (VerifiedKNNClassifier(), X.astype("float32"), {"certify": True}, "fitted on doubles"),
        (VerifiedKNNClassifier(), X, {"scale": {0: 1}}, "no value for the column 1"),
        (VerifiedKNNClassifier(), X, {"steps": {"age": 1}}, "the queries have no names"),
        (VerifiedKNNClassifier(), X, {"steps": {3: [1, 2]}}, "or one for each query"),
        (VerifiedKNNClassifier(), X, {"bounds": {0: (0, 1)}}, "must be a pair"),
    ],
)
def test_other_arguments_are_refused_by_name(model, rows, arguments, named):
    with pytest.raises(ValueError, match=named):
        robustness_radius(make_pipeline(StandardScaler(), model).fit(rows, Y), Q, **arguments)


def test_a_step_that_computes_otherwise_is_noticed():
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(X, Y)
    scaler = pipeline[0]
    scaler.transform = lambda rows: (rows - scaler.mean_) * (1 / scaler.scale_)
    with pytest.raises(ValueError, match="as their fitted attributes say"):
        robustness_radius(pipeline, Q)


def test_a_timestamp_does_not_spoil_the_example():
    rows = np.column_stack([X[:, :3], 1.7e18 + 1e9 * np.arange(len(X))])
    pipeline = make_pipeline("passthrough", StandardScaler(), VerifiedKNNClassifier(3))
    frame = pd.DataFrame(rows, columns=list("abct"))
    radii = robustness_radius(pipeline.fit(frame[4:], Y[4:]), frame[:4])
    assert radii.upper == pytest.approx(radii.lower, rel=1e-2)


def test_a_missing_column_is_named_before_any_text():
    train, labels = patients(40)
    with pytest.raises(ValueError, match="5 expected"):
        robustness_radius(
            by_kind(KNeighborsClassifier()).fit(train, labels), train[["ward", "age"]]
        )
