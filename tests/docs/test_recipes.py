"""Uses that the guides describe in words."""

import pickle

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.defenses import prune
from verified_knn.spec.certificates import TrainingData, is_about


def changed_model():
    return VerifiedKNNClassifier(1).fit([[0], [1], [5], [6]], ["a", "a", "b", "b"]).forget(0)


def rows_of(model):
    return model.index_.data, model.classes_[model.label_codes_]


def test_a_restart_keeps_the_ids_and_drops_a_forgotten_class():
    model = changed_model().partial_fit([[9]], ["c"]).forget(4)
    model = pickle.loads(pickle.dumps(model))
    assert model.classes_.tolist() == ["a", "b"]
    assert model.partial_fit([[2]], ["a"]).index_.ids.tolist() == [1, 2, 3, 5]


def test_a_certificate_names_positions_in_one_state():
    model = changed_model()
    [certificate] = model.certify([[7]])
    assert certificate["claim"]["rows"] == [2]
    model.partial_fit([[4]], ["a"])
    assert not is_about(certificate, TrainingData.from_arrays(*rows_of(model)))


def test_a_changed_model_is_pruned_in_place():
    model = changed_model().partial_fit([[4]], ["a"])
    assert robustness_radius(model, [[6]]).lower.round(6).tolist() == [1.5]
    pruning = prune(*rows_of(model), r=1, favor="b")
    assert model.forget(model.index_.ids[pruning.removed]).index_.ids.tolist() == [1, 2, 3]
    assert robustness_radius(model, [[6]]).lower.round(6).tolist() == [3.0]
