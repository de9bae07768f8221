"""The reference cases that break other libraries. test_faults.py has our own case of each kind."""

import json

import numpy as np
import pytest

from verified_knn import VerifiedKNNClassifier

REFUSALS = {
    "nan": "NaN in the training data, at row 2, column 1",
    "inf": "infinity in the training data, at row 1, column 0",
    "k_too_big": "n_neighbors = 6 .* training rows: n_samples = 5",
    "wrong_width": "X has 3 features, but .* is expecting 2",
}


@pytest.mark.usefixtures("path")
@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
def test_every_hard_case_gives_its_answer(shared_data, algorithm):
    cases = json.loads((shared_data / "hard_cases.json").read_text())
    assert len(cases) > 20
    for case in cases:
        X, Q = (np.array(case[key], dtype=case["dtype"]) for key in "XQ")
        clf = VerifiedKNNClassifier(case["K"], metric=case["metric"], algorithm=algorithm)
        if "error" in case:
            with pytest.raises(ValueError, match=REFUSALS[case["name"]]):
                clf.fit(X, case["y"]).decide(Q)
            continue
        clf.fit(X, case["y"])
        for prefix, queries in [("", Q), ("loo_", None)]:
            if prefix + "label" in case:
                decisions = clf.decide(queries)
                assert decisions.neighbors.tolist() == case[prefix + "neighbors"], case["name"]
                assert decisions.labels == case[prefix + "label"], case["name"]
                assert decisions.determined.tolist() == case[prefix + "determined"], case["name"]
        if "weighted_label" in case:
            assert clf.set_params(weights="distance").decide(Q).labels == case["weighted_label"]
