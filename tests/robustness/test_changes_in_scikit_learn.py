"""A scikit-learn that keeps its models in another way is refused, and gives no wrong radius."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MaxAbsScaler
from sklearn.tree import DecisionTreeClassifier

from verified_knn.robustness import robustness_radius
from verified_knn.robustness.adapters import knn
from verified_knn.robustness.adapters.transformers import StepOutput, follow
from verified_knn.spec.certificates.columns import PreparedColumn

X = np.random.default_rng(0).random((40, 4))
y = (X[:, 0] > X[:, 1]).astype(int)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: delattr(model, "_y"),
        lambda model: setattr(model, "_y", model.classes_[model._y]),
        lambda model: setattr(model, "_fit_X", model._fit_X - model._fit_X.mean(axis=0)),
        lambda model: setattr(model, "_fit_method", model._fit_method.replace("brute", "scan")),
        lambda model: model.algorithm == "auto" and setattr(model, "_fit_method", "graph"),
    ],
)
def test_other_private_attributes_of_a_knn_classifier(monkeypatch, change):
    fit, is_known = KNeighborsClassifier.fit, knn._are_private_names_as_known

    def changed_fit(model, X, y):
        change(fit(model, X, y))
        return model

    monkeypatch.setattr(KNeighborsClassifier, "fit", changed_fit)
    monkeypatch.setattr(knn, "_are_private_names_as_known", is_known.__wrapped__)
    with pytest.raises(ValueError, match="Fit a VerifiedKNNClassifier on the same data"):
        robustness_radius(KNeighborsClassifier(1).fit(X, y), X[:1])


@pytest.mark.parametrize(
    ("method", "change"),
    [
        ("apply", lambda points: np.float32(points) + 1e-6),  # it splits a little elsewhere
        ("predict_proba", lambda points: points[:, ::-1]),
    ],
)
@pytest.mark.parametrize("model", [DecisionTreeClassifier(), RandomForestClassifier(3)])
def test_trees_that_answer_otherwise_than_their_arrays_say(monkeypatch, model, method, change):
    model, original = model.set_params(random_state=0).fit(X, y), getattr(type(model), method)
    monkeypatch.setattr(type(model), method, lambda it, points: original(it, change(points)))
    with pytest.raises(ValueError, match="does not split or vote as verified-knn reads"):
        robustness_radius(model, X[:1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "chosen",
    [
        *([], [3, 0], [-1], ["d", "b"], np.array(["c"]), [True, False, True, False]),
        *(slice(1, 3), slice(-2, None), slice("b", "c"), slice(None, "b"), slice("c", None)),
        make_column_selector("[ad]"),
    ],
)
def test_a_column_transformer_is_followed_by_its_public_attributes(chosen):
    frame = pd.DataFrame([[1.0, 2, 3, 4]], columns=[*"abcd"])
    steps = [("kept", "passthrough", chosen), ("dropped", "drop", [1])]
    transformer = ColumnTransformer(steps, remainder=MaxAbsScaler()).fit(frame)
    expected = transformer.transform(frame + 4)[0].tolist()
    vars(transformer).pop("_transformer_to_input_indices", None)
    columns = follow(transformer, StepOutput([*map(PreparedColumn, range(4))])).columns
    assert [column.of_number(column.source + 5.0) for column in columns] == expected
