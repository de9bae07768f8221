"""The conformance kit's `engine` target answers on both of the engine's paths."""

import numpy as np
import pytest

from verified_knn import VerifiedKNNClassifier
from verified_knn._runtime.jit import compiles
from verified_knn.cli.commands.own_adapters import engine


@pytest.mark.parametrize("faulty", [True, False])
def test_a_fault_on_one_path_alone_is_a_failure(monkeypatch, faulty):
    X, decide = np.array([[-1], [1]]), VerifiedKNNClassifier.decide
    case = X, np.array([0, 1]), X, 1, "euclidean"
    assert engine(*case) == {"neighbors": [[0], [1]], "labels": [0, 1]}
    monkeypatch.setattr(
        VerifiedKNNClassifier, "decide", lambda it, Q: decide(it, -Q if compiles() is faulty else Q)
    )
    with pytest.raises(AssertionError, match=r"The compiled path gives .* but the general one"):
        engine(*case)
