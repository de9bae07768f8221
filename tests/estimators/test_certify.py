"""`certify` reads the training data once for each fit."""

import pickle

import numpy as np

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.spec.certificates import TrainingData, check

X, y = [[0], [1], [5]], [0, 0, 1]


def test_later_calls_make_no_pass_over_the_data(monkeypatch):
    model = VerifiedKNNClassifier(1).fit(X, y)
    size, first = len(pickle.dumps(model)), model.certify([[4]])
    monkeypatch.delattr(TrainingData, "from_arrays")
    monkeypatch.delattr("hashlib.sha256")
    assert model.certify([[4]]) == first
    assert len(pickle.dumps(model)) == size


def test_a_new_fit_or_new_names_are_certified_afresh():
    model = VerifiedKNNClassifier(1).fit(X, y)
    model.certify([[4]])
    moved = np.add(X, 1)
    [certificate] = model.fit(moved, y).certify([[4]])
    assert 'goes to "0"' in check(certificate, TrainingData.from_arrays(moved, y))
    model.classes_ = np.array(["a", "b"])
    renamed = TrainingData.from_arrays(moved, list("aab"))
    assert 'goes to "a"' in check(model.certify([[4]])[0], renamed)
    [radius] = robustness_radius(model, [[4]], certify=True).certificates
    assert 'answer "a"' in check(radius, renamed)
