"""What `predict` does with a tied vote, and how `score` counts an abstention."""

import warnings
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from verified_knn._runtime.arguments import require_choice
from verified_knn._runtime.arrays import Array, Bools
from verified_knn.engine.internal import Tally, require_unmasked
from verified_knn.estimators.labels import label_columns

ON_TIE = ("warn", "lowest", "nearest", "abstain", "raise")


class TiedVoteWarning(UserWarning):
    """`predict` chose a class where the vote had no winner."""


class TiedVoteError(ValueError):
    """A vote had no winner, and `on_tie="raise"`."""


def settle_ties(
    tallies: Sequence[Tally], classes: Sequence[Array], on_tie: str, abstain: object
) -> list[Array]:
    """Return each output's label for each query, with tied votes treated as `on_tie` says.

    One warning or error covers the ties of all the outputs. It names the caller of `predict`.
    """
    require_choice("on_tie", on_tie, ON_TIE)
    tied = reduce(np.logical_or, [tally.leaders.tied for tally in tallies])
    if on_tie in ("warn", "raise") and (count := np.count_nonzero(tied)):
        ties = f"The vote is tied for {count} of {len(tied)} queries, first at row {tied.argmax()}."
        advice = "`decide` shows which, and `on_tie` sets what `predict` does with them."
        if on_tie == "raise":
            raise TiedVoteError(f"{ties} {advice}")
        warnings.warn(f"{ties} Each got its lowest tied class. {advice}", TiedVoteWarning, 3)
    if on_tie == "abstain":
        if any(abstain in labels.tolist() for labels in classes):
            raise ValueError(
                f"abstain={abstain!r} is also a class, so a tie could not be told from a "
                "prediction. Choose a value that is not a label."
            )
        classes = [with_label(labels, abstain) for labels in classes]
    pairs = zip(classes, tallies, strict=True)
    return [labels[tally.leaders.settle(on_tie)] for labels, tally in pairs]


def accuracy(y: ArrayLike, predicted: Array, classes: Any, weights: ArrayLike | None) -> float:
    """Return the share of queries that are right in every output. An abstention counts as wrong.

    `classes` has the labels that are no abstention or, for several outputs, a list for each.
    """
    require_unmasked(y, "y")
    if predicted.ndim == 1:
        right = _is_right(y, predicted, classes)
    elif np.shape(y) == predicted.shape:
        right = np.all(list(map(_is_right, label_columns(y), predicted.T, classes)), axis=0)
    else:
        raise ValueError(f"y has shape {np.shape(y)}, but the predictions {predicted.shape}.")
    return float(accuracy_score(np.ones_like(right), right, sample_weight=weights))


def _is_right(y: ArrayLike, predicted: Array, classes: Array) -> Bools:
    known = set(classes.tolist())
    answered = np.array([label in known for label in predicted.tolist()], bool)
    labels = np.full(len(predicted), classes[0], classes.dtype)
    labels[answered] = predicted[answered]
    accuracy_score(y, labels)  # for its checks of y
    return np.asarray(answered & (labels == column_or_1d(y)))


def with_label(labels: Array, extra: object) -> Array:
    """Return the labels with `extra` appended, in a dtype that changes none of them."""
    wanted = [*labels.tolist(), extra]
    plain = np.array(wanted)
    unchanged = all(a == b or a != a for a, b in zip(wanted, plain.tolist(), strict=True))
    return plain if unchanged and labels.dtype != object else np.array(wanted, object)
