"""What `predict` does with a tied vote, since it has to return something."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from verified_knn.engine.internal import Array, Leaders, require_unmasked

ON_TIE = ("warn", "lowest", "nearest", "abstain", "raise")


class TiedVoteWarning(UserWarning):
    """`predict` chose a class where the vote had no winner."""


class TiedVoteError(ValueError):
    """A vote had no winner, and `on_tie="raise"`."""


def settle_ties(leaders: Leaders, classes: Array, on_tie: str, abstain: object) -> Array:
    """One label for each query."""
    if on_tie == "abstain":
        return _with_abstention(classes, abstain)[np.where(leaders.tied, -1, leaders.lowest)]
    if on_tie in ("warn", "raise") and (count := np.count_nonzero(leaders.tied)):
        ties = (
            f"The vote is tied for {count} of {len(leaders.tied)} queries, "
            f"first at row {leaders.tied.argmax()}."
        )
        advice = "`decide` shows which, and `on_tie` sets what `predict` does with them."
        if on_tie == "raise":
            raise TiedVoteError(f"{ties} {advice}")
        warnings.warn(f"{ties} Each got its lowest tied class. {advice}", TiedVoteWarning, 3)
    return classes[leaders.nearest if on_tie == "nearest" else leaders.lowest]


def accuracy(y: ArrayLike, predicted: Array, classes: Array, weights: ArrayLike | None) -> float:
    """scikit-learn's accuracy, in which an abstention counts as wrong."""
    require_unmasked(y, "y")
    known = set(classes.tolist())
    answered = np.array([label in known for label in predicted.tolist()], bool)
    labels = np.full(len(predicted), classes[0], classes.dtype)
    labels[answered] = predicted[answered]
    score = accuracy_score(y, labels, sample_weight=weights)  # which also checks the arguments
    if answered.all():
        return float(score)
    right = answered & (labels == column_or_1d(y))
    return float(np.average(right, weights=None if weights is None else column_or_1d(weights)))


def _with_abstention(classes: Array, abstain: object) -> Array:
    """The classes and then the abstain value, in a dtype that changes none of them."""
    labels = [*classes.tolist(), abstain]
    if abstain in labels[:-1]:
        raise ValueError(
            f"abstain={abstain!r} is also a class, so a tie could not be told from a prediction. "
            "Choose a value that is not a label."
        )
    plain = np.array(labels)
    unchanged = all(a == b or a != a for a, b in zip(labels, plain.tolist(), strict=True))
    return plain if unchanged and classes.dtype != object else np.array(labels, object)
