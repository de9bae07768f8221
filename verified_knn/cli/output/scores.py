"""What `classify` and `evaluate` add up, a batch at a time: ties, accuracy and error."""

import math
from typing import Any, ClassVar

import numpy as np

from verified_knn._text.figures import baseline
from verified_knn._text.words import counted
from verified_knn.cli.process import InputError
from verified_knn.cli.terminal import note, say, warn
from verified_knn.engine.internal import Outcome
from verified_knn.tables.dataset import Dataset

# The choices of `--on-tie` that give a tied vote a label.
SETTLED = {
    "warn": "the lowest tied class",
    "lowest": "the lowest tied class",
    "nearest": "the tied class with the nearest row",
}


def refuse_ties(tied: Any, place: str, row_numbers: Any) -> None:
    if tied.any():
        raise InputError(
            f"{place}, row {row_numbers[tied.argmax()]}: the vote is tied, and --on-tie is raise. "
            "Choose another -k or --on-tie."
        )


class ClassScore:
    """Counts a classifier's right answers, ties and undetermined votes.

    A label is its index in `train.classes`, or their number if it is no class.
    """

    # The attributes that `evaluate` reports, and their formats.
    FIGURES: ClassVar = {
        "accuracy": ".1%",
        "balanced_accuracy": ".1%",
        "ties": ",",
        "undetermined": ",",
    }

    def __init__(self, train: Dataset, on_tie: str) -> None:
        self._train, self._on_tie = train, on_tie
        self.ties = self.undetermined = 0
        self._seen, self._right = np.zeros((2, len(train.classes) + 1), np.int64)

    def settle(self, outcome: Outcome, place: str, row_numbers: Any) -> Any:
        """Count a batch's ties, and return each query's label as `--on-tie` says, or -1 for none.

        Under "raise", the error names `place` and the first tied query's entry in `row_numbers`.
        """
        leaders = outcome.tally.leaders
        if self._on_tie == "raise":
            refuse_ties(leaders.tied, place, row_numbers)
        self.ties += int(leaders.tied.sum())
        self.undetermined += int((~outcome.determined).sum())
        return leaders.settle(self._on_tie)

    def add_answers(self, answers: Any, actual: Any) -> None:
        np.add.at(self._seen, actual, 1)
        np.add.at(self._right, actual[answers == actual], 1)

    @property
    def labelled(self) -> int:
        return int(self._seen.sum())

    @property
    def right(self) -> int:
        return int(self._right.sum())

    @property
    def accuracy(self) -> float:
        return self.right / self.labelled

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' own accuracies."""
        return float(np.mean(self._right[self._seen > 0] / self._seen[self._seen > 0]))

    def describe_accuracy(self, noun: str) -> str:
        """Return the accuracy, with the counts behind it. `noun` is the word for a query."""
        rule = f"gets {SETTLED[self._on_tie]}" if self._on_tie in SETTLED else "counts as wrong"
        counts = f"{self.right:,} of {counted(self.labelled, noun)}"
        return f"{self.accuracy:.1%} ({counts}; a tie {rule})"

    def describe_baseline(self) -> str:
        """Return a sentence on the accuracy of always answering the commonest training class."""
        code = self._train.commonest
        return f"{baseline(self._train.classes[code], self._seen[code] / self.labelled)}."

    def summarise(self) -> None:
        is_settled = self.ties and self._on_tie in SETTLED
        settled = f" (each got {SETTLED[self._on_tie]})" if is_settled else ""
        say(f"Ties: {self.ties:,}{settled}. Not determined: {self.undetermined:,}.")
        if self.labelled:
            say(f"Accuracy: {self.describe_accuracy('labelled row')}. {self.describe_baseline()}")
        self.warn_of_ties()

    def warn_of_ties(self) -> None:
        tied = f"The vote is tied for {counted(self.ties, 'row')}"
        if self.ties and self._on_tie == "abstain":
            note(
                f"{tied}, and a tied vote gets no label. To give it one, pass --on-tie nearest or "
                "--on-tie lowest."
            )
        if self.ties and self._on_tie == "warn":
            warn(f"{tied}. Each got its lowest tied class.")


class TargetScore:
    """Adds up the errors of a regressor."""

    FIGURES: ClassVar = {"mean_absolute_error": ".4g", "root_mean_squared_error": ".4g"}

    def __init__(self) -> None:
        self.labelled = 0
        self._absolute = self._squared = 0.0

    def add_answers(self, answers: Any, actual: Any) -> None:
        """Add a batch of predictions. A row whose `actual` value is NaN is left out."""
        with np.errstate(over="ignore"):
            errors = (answers - actual)[~np.isnan(actual)]
            self.labelled += len(errors)
            self._absolute += float(np.abs(errors).sum())
            self._squared += float(np.square(errors).sum())

    @property
    def mean_absolute_error(self) -> float:
        return self._absolute / self.labelled

    @property
    def root_mean_squared_error(self) -> float:
        return math.sqrt(self._squared / self.labelled)

    def summarise(self) -> None:
        if self.labelled:
            say(
                f"Mean absolute error: {self.mean_absolute_error:.4g}. Root mean squared error: "
                f"{self.root_mean_squared_error:.4g} ({counted(self.labelled, 'labelled row')})."
            )
