"""Accuracy and error, added up a batch of answers at a time."""

import math
from typing import Any

import numpy as np

from verified_knn._text.figures import baseline
from verified_knn.tables.dataset import Dataset


class ClassScore:
    """Counts right answers, ties and undetermined votes. Labels are codes below `n_classes`."""

    def __init__(self, n_classes: int) -> None:
        self.rows = self.ties = self.undetermined = 0
        self._seen, self._right = np.zeros(n_classes, np.int64), np.zeros(n_classes, np.int64)

    def add_votes(self, tied: Any, determined: Any) -> None:
        self.rows += len(tied)
        self.ties += int(tied.sum())
        self.undetermined += int((~determined).sum())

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

    def baseline(self, train: Dataset) -> str:
        """Return a sentence on the accuracy of always answering the commonest training class."""
        code = train.commonest
        return f"{baseline(train.classes[code], self._seen[code] / self.labelled)}."

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the classes' own accuracies."""
        return float(np.mean(self._right[self._seen > 0] / self._seen[self._seen > 0]))


class TargetScore:
    """Adds up the errors of a regressor."""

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
