"""Defenses: ways of training a classifier whose answers are harder to flip.

Throughout, r is half the gap: an r-separated set keeps different classes at least 2r apart. Each
`Defense` is a scikit-learn classifier, with `fit(X, y)`, whose answers are `defended_model_`'s.
"""

from verified_knn.robustness.defenses.confident import ConfidentLabel, RobustNN
from verified_knn.robustness.defenses.conflicts import TooManyConflictsError
from verified_knn.robustness.defenses.large_k import CappedScheduleWarning, LargeKClassifier
from verified_knn.robustness.defenses.pruned import PrunedClassifier, ROptimalClassifier
from verified_knn.robustness.defenses.pruning import (
    LostClassWarning,
    Pruning,
    adversarial_pruning,
    prune,
)
from verified_knn.robustness.defenses.score import DefenseScore, defense_score
from verified_knn.robustness.defenses.sweep import ClassFigures, Sweep, Trial, sweep_pruning
from verified_knn.robustness.defenses.training import ATNN, AdversarialTraining, ATNNAll

__all__ = [
    "ATNN",
    "ATNNAll",
    "AdversarialTraining",
    "CappedScheduleWarning",
    "ClassFigures",
    "ConfidentLabel",
    "DefenseScore",
    "LargeKClassifier",
    "LostClassWarning",
    "PrunedClassifier",
    "Pruning",
    "ROptimalClassifier",
    "RobustNN",
    "Sweep",
    "TooManyConflictsError",
    "Trial",
    "adversarial_pruning",
    "defense_score",
    "prune",
    "sweep_pruning",
]
