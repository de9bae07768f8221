"""No attack ever beats the lower bound of a radius."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import margin_bound, robustness_radius
from verified_knn.robustness.attacks import (
    BlackBoxKernel,
    BlackBoxNet,
    Direct,
    HardLabel,
    KernelSubstitute,
    PapernotTree,
    RegionBased,
)
from verified_knn.robustness.norms import size_error

MODELS = {
    "1-NN": VerifiedKNNClassifier(1),
    "2-NN": VerifiedKNNClassifier(2),
    "3-NN": VerifiedKNNClassifier(3),
    "Manhattan": VerifiedKNNClassifier(3, metric="manhattan"),
    "Chebyshev": VerifiedKNNClassifier(1, metric="chebyshev"),
    "tree": DecisionTreeClassifier(random_state=0),
    "forest": RandomForestClassifier(2, random_state=0),
}


@st.composite
def problems(draw):
    """Rows on a small grid, so that ties and duplicates are common, and queries among them."""
    rows, width = draw(st.integers(4, 9)), draw(st.integers(1, 3))
    X = draw(arrays(np.int64, (rows, width), elements=st.integers(0, 5), fill=st.nothing()))
    y = [0, 1, *draw(st.lists(st.integers(0, 2), min_size=rows - 2, max_size=rows - 2))]
    Q = draw(arrays(np.int64, (4, width), elements=st.integers(0, 20), fill=st.nothing())) / 4
    return X, y, Q


def attacks_on(name, X):
    yield from [Direct(), KernelSubstitute(steps=2), BlackBoxKernel(X), HardLabel(iterations=2)]
    yield BlackBoxNet(X, hidden=(3,), epochs=2, rounds=0)
    if name == "tree":
        yield PapernotTree()
    if name in ("1-NN", "2-NN", "3-NN", "forest"):
        yield RegionBased(n_regions=3)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=settings().max_examples // 10)
@given(problems(), st.sampled_from(["l2", "linf", "l1"]), st.sampled_from([None, (0, 5)]))
def test_no_attack_beats_a_lower_bound(name, problem, norm, bounds):
    X, y, Q = problem
    model = MODELS[name].fit(X, y)
    lower = robustness_radius(model, Q, norm, time_limit=0.2, bounds=bounds).lower
    if isinstance(model, VerifiedKNNClassifier):
        lower = np.maximum(lower, margin_bound(model, Q, norm))
    for attack in attacks_on(name, X):
        result = attack.run(model, Q, norm=norm, train=(X, y), bounds=bounds)
        sizes = result.sizes * (1 + size_error(X.shape[1]))
        assert (sizes >= lower)[result.worked].all(), attack
