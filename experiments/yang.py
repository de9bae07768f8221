"""The protocol of Yang, Rashtchian, Wang and Chaudhuri (2020): split, models, attacked rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier

from experiments.data import Labels, Points, Split
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import measures
from verified_knn.robustness.attacks import Attack, ProjectedGradient, RegionBased

DATA_SETS = ("australian", "cancer", "diabetes", "fourclass", "halfmoon")
NORM = "linf"
TEST_ROWS = 200


def shuffled_rows(count: int) -> tuple[NDArray[np.intp], np.random.RandomState]:
    """The published row order, and the random stream as it stands after drawing that order."""
    stream = np.random.RandomState(0)
    return stream.permutation(count), stream


def split(X: Points, y: Labels, *reductions: Any) -> Split:
    """Hold out 200 shuffled rows, then fit any `reductions` and a min-max scale on the rest."""
    order, _ = shuffled_rows(len(X))
    train, test = order[:-TEST_ROWS], order[-TEST_ROWS:]
    scale = make_pipeline(*reductions, MinMaxScaler()).fit(X[train])
    return Split(scale.transform(X[train]), y[train], scale.transform(X[test]), y[test])


def model(name: str) -> Any:
    """An unfitted model with the published settings."""
    return {
        "1-NN": VerifiedKNNClassifier(1),
        "3-NN": VerifiedKNNClassifier(3),
        "tree": DecisionTreeClassifier(criterion="entropy", max_depth=5, random_state=0),
        "forest": RandomForestClassifier(100, criterion="entropy", max_depth=5, random_state=0),
        "logistic": LogisticRegression(),
        "MLP": MLPClassifier((128,), max_iter=2000, random_state=0),
    }[name]


def strongest_attack(name: str) -> Attack:
    """The attack by which the defense scores of that model are published."""
    return {
        "1-NN": RegionBased(),
        "3-NN": RegionBased(n_regions=50),
        "tree": RegionBased(),
        "forest": RegionBased(n_regions=100),
        "logistic": ProjectedGradient(),
        "MLP": ProjectedGradient(),
    }[name]


def attacked_rows(model: Any, split: Split, count: int = 100) -> NDArray[np.intp]:
    """The first `count` correctly classified test rows, shuffled by the stream that split them."""
    _, stream = shuffled_rows(len(split.X_train) + len(split.X_test))
    correct = np.flatnonzero(measures.correctly_classified(model, split.X_test, split.y_test))
    return stream.permutation(correct)[:count]


def empirical_robustness(
    model: Any,
    split: Split,
    attack: Attack,
    count: int = 100,
    train: tuple[Points, Labels] | None = None,
) -> float:
    """The attack's mean L∞ size on the attacked rows.

    `train` is what the model was fitted on, if that is not the split's training set.
    """
    rows = attacked_rows(model, split, count)
    return measures.empirical_robustness(
        model, split.X_test[rows], split.y_test[rows], attack, norm=NORM, train=train or split.train
    )
