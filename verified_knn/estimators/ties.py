"""What `predict` does with a tied vote, since it has to return something."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from verified_knn._runtime.arrays import Array, Bools
from verified_knn.engine.internal import Leaders, require_unmasked

ON_TIE = ("warn", "lowest", "nearest", "abstain", "raise")


class TiedVoteWarning(UserWarning):
    """`predict` chose a class where the vote had no winner."""


class TiedVoteError(ValueError):
    """A vote had no winner, and `on_tie="raise"`."""


def settle_ties(leaders: Leaders, classes: Array, on_tie: str, abstain: object) -> Array:
    """One label for each query."""
    report_ties(leaders.tied, on_tie)
    return choose_labels(leaders, classes, on_tie, abstain)


def report_ties(tied: Bools, on_tie: str) -> None:
    """Warn or raise, if `on_tie` asks for it. A warning names the line two calls further out."""
    if on_tie in ("warn", "raise") and (count := np.count_nonzero(tied)):
        ties = f"The vote is tied for {count} of {len(tied)} queries, first at row {tied.argmax()}."
        advice = "`decide` shows which, and `on_tie` sets what `predict` does with them."
        if on_tie == "raise":
            raise TiedVoteError(f"{ties} {advice}")
        warnings.warn(f"{ties} Each got its lowest tied class. {advice}", TiedVoteWarning, 4)


def choose_labels(leaders: Leaders, classes: Array, on_tie: str, abstain: object) -> Array:
    """`settle_ties` for ties that have been reported."""
    labels = _with_abstention(classes, abstain) if on_tie == "abstain" else classes
    return labels[leaders.settle(on_tie)]


def accuracy(y: ArrayLike, predicted: Array, classes: Array, weights: ArrayLike | None) -> float:
    """scikit-learn's accuracy, in which an abstention counts as wrong."""
    return share_right([is_right(y, predicted, classes)], weights)


def is_right(y: ArrayLike, predicted: Array, classes: Array) -> Bools:
    """Where the prediction is one of `classes`, and is y."""
    require_unmasked(y, "y")
    known = set(classes.tolist())
    answered = np.array([label in known for label in predicted.tolist()], bool)
    labels = np.full(len(predicted), classes[0], classes.dtype)
    labels[answered] = predicted[answered]
    accuracy_score(y, labels)  # for its checks of y
    return np.asarray(answered & (labels == column_or_1d(y)))


def share_right(outputs: list[Bools], weights: ArrayLike | None) -> float:
    """The share of queries that are right in every output."""
    right = np.all(outputs, axis=0)
    return float(accuracy_score(np.ones_like(right), right, sample_weight=weights))


def with_label(labels: Array, extra: object) -> Array:
    """The labels and then one more, in a dtype that changes none of them."""
    wanted = [*labels.tolist(), extra]
    plain = np.array(wanted)
    unchanged = all(a == b or a != a for a, b in zip(wanted, plain.tolist(), strict=True))
    return plain if unchanged and labels.dtype != object else np.array(wanted, object)


def _with_abstention(classes: Array, abstain: object) -> Array:
    if abstain in classes.tolist():
        raise ValueError(
            f"abstain={abstain!r} is also a class, so a tie could not be told from a prediction. "
            "Choose a value that is not a label."
        )
    return with_label(classes, abstain)
