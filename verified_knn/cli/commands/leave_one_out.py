"""The work of `evaluate`: answer each training row from the others, and report the scores."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import ClassVar, Generic, TypeVar

import numpy as np

from verified_knn.cli.commands.ties import answers_of, how_ties_count, warn_of_ties
from verified_knn.cli.output.scores import ClassScore, TargetScore
from verified_knn.cli.terminal import counted, print_table, progress, show
from verified_knn.engine.internal import (
    METRICS,
    Model,
    Nearest,
    OwnRows,
    RowClasses,
    Searcher,
    read_training,
)
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.options import ModelDescription

BATCH_SIZE, BATCH_NEIGHBORS = 16_384, 2**20
MOST_CLASSES_SHOWN = 12  # a table with more would not fit a terminal
MOST_MISTAKES_SHOWN = 20
NO_LABEL = -1  # the answer to a tied vote that nothing settles

Score = TypeVar("Score")


class Evaluation(ABC, Generic[Score]):
    """The leave-one-out score of each of several models on `train`."""

    FIGURES: ClassVar[Mapping[str, str]]  # the attributes of a score to report, and their formats

    def __init__(self, train: Dataset, scores: Mapping[ModelDescription, Score]) -> None:
        self.train, self.scores = train, scores
        # The options beside K in which the models differ.
        self._compared = [
            name for name in ("metric", "weights") if len({getattr(it, name) for it in scores}) > 1
        ]

    def run(self, jobs: int) -> None:
        """Score every model. Consecutive models with the same metric share one search."""
        table = read_training(self.train.X)
        for metric, group in groupby(self.scores, lambda model: model.metric):
            models = list(group)
            knn = self._fit(Searcher(table, METRICS[metric], n_jobs=jobs))
            for rows, queries, found in _searches(knn, len(table), max(it.k for it in models)):
                for model in models:
                    self._add_batch(model, knn, rows, queries, found.first(model.k))

    def csv_rows(self) -> Iterator[list[str]]:
        """Yield a header, and then each model's figures at full precision."""
        yield ["k", *self.FIGURES, *self._compared]
        for model, score in self.scores.items():
            figures = (repr(getattr(score, name)) for name in self.FIGURES)
            yield [str(model.k), *figures, *self._options(model)]

    def show(self) -> None:
        """Print each model's figures, and then which model is the best."""
        rows = []
        for model, score in self.scores.items():
            figures = (format(getattr(score, name), form) for name, form in self.FIGURES.items())
            rows.append([*self._options(model), str(model.k), *figures])
        headings = (name.replace("_", " ") for name in self.FIGURES)
        print_table([*self._compared, "k", *headings], rows)
        show("")
        self._show_best()

    @abstractmethod
    def _fit(self, searcher: Searcher) -> Model: ...

    @abstractmethod
    def _add_batch(
        self, model: ModelDescription, knn: Model, rows: slice, queries: OwnRows, found: Nearest
    ) -> None: ...

    @abstractmethod
    def _show_best(self) -> None: ...

    def _options(self, model: ModelDescription) -> list[str]:
        return [getattr(model, name) for name in self._compared]

    def _name(self, model: ModelDescription) -> str:
        others = (f", --{name} {getattr(model, name)}" for name in self._compared)
        return f"k = {model.k}{''.join(others)}"

    def _show_selection_bias(self) -> None:
        if len(self.scores) > 1:
            show("The best was chosen on these rows, so its figures are a little optimistic.")


class ClassEvaluation(Evaluation[ClassScore]):
    """Compares classifiers. The best is the most accurate, and of equals that with the least K."""

    FIGURES: ClassVar = {
        "accuracy": ".1%",
        "balanced_accuracy": ".1%",
        "ties": ",",
        "undetermined": ",",
    }

    def __init__(self, train: Dataset, models: Sequence[ModelDescription]) -> None:
        self._codes, self._n_classes = train.cells.labels.codes, len(train.classes)
        super().__init__(train, {model: ClassScore(self._n_classes) for model in models})
        dtype = np.min_scalar_type(-self._n_classes)
        self._answers = {model: np.empty(len(train), dtype) for model in models}

    def _fit(self, searcher: Searcher) -> Model:
        return Model(searcher, [RowClasses(self._codes, self._n_classes)])

    def _add_batch(
        self, model: ModelDescription, knn: Model, rows: slice, queries: OwnRows, found: Nearest
    ) -> None:
        [outcome] = knn.outcomes(queries, found, model.weighted)
        leaders, place = outcome.tally.leaders, f"With k = {model.k}, {self.train.sheet.path}"
        answers = answers_of(leaders, model.on_tie, place, self.train.rows[rows])
        self._answers[model][rows] = answers
        self.scores[model].add_votes(leaders.tied, outcome.determined)
        self.scores[model].add_answers(answers, self._codes[rows])

    def _show_best(self) -> None:
        best = max(self.scores, key=lambda model: (self.scores[model].right, -model.k))
        score = self.scores[best]
        show(
            f"Best: {self._name(best)}, with accuracy {score.accuracy:.1%} "
            f"({score.right:,} of {counted(score.rows, 'row')}; {how_ties_count(best.on_tie)})."
        )
        show(score.baseline(self.train))
        self._show_selection_bias()
        show("")
        self._show_confusion(best)
        warn_of_ties(score.ties, best.on_tie)

    def _show_confusion(self, model: ModelDescription) -> None:
        """Print the confusion matrix or, if there are many classes, the commonest mistakes."""
        given = self._answers[model]
        counts = Counter(zip(self._codes.tolist(), given.tolist(), strict=True))
        names = dict(enumerate(self.train.classes)) | {NO_LABEL: "(tied)"}
        if self._n_classes <= MOST_CLASSES_SHOWN:
            classes = list(range(self._n_classes))
            answers = [*classes, NO_LABEL] if NO_LABEL in given else classes
            print_table(
                ["actual \\ answer", *(names[answer] for answer in answers)],
                ([names[c], *(f"{counts[c, answer]:,}" for answer in answers)] for c in classes),
            )
            return
        mistakes = [pair for pair in counts if pair[0] != pair[1]]
        shown = sorted(mistakes, key=lambda pair: (-counts[pair], pair))[:MOST_MISTAKES_SHOWN]
        show(f"The commonest {len(shown):,} of {counted(len(mistakes), 'kind')} of mistake:")
        rows = ([names[c], names[answer], f"{counts[c, answer]:,}"] for c, answer in shown)
        print_table(["actual", "answer", "rows"], rows)


class TargetEvaluation(Evaluation[TargetScore]):
    """Compares regressors. The best has the least root mean squared error."""

    FIGURES: ClassVar = {"mean_absolute_error": ".4g", "root_mean_squared_error": ".4g"}

    def __init__(self, train: Dataset, models: Sequence[ModelDescription]) -> None:
        super().__init__(train, {model: TargetScore() for model in models})

    def _fit(self, searcher: Searcher) -> Model:
        return Model(searcher)

    def _add_batch(
        self, model: ModelDescription, knn: Model, rows: slice, queries: OwnRows, found: Nearest
    ) -> None:
        means = knn.means(queries, found, model.weighted, self.train.y)
        self.scores[model].add_answers(means, self.train.y[rows])

    def _show_best(self) -> None:
        best = min(self.scores, key=lambda model: self.scores[model].root_mean_squared_error)
        error = self.scores[best].root_mean_squared_error
        show(f"Best: {self._name(best)}, with root mean squared error {error:.4g}.")
        self._show_selection_bias()


def _searches(knn: Model, n_rows: int, k: int) -> Iterator[tuple[slice, OwnRows, Nearest]]:
    """Yield each batch of training rows, as a slice and as queries, with their k nearest others."""
    step = max(1, min(BATCH_SIZE, BATCH_NEIGHBORS // k))
    with progress("Evaluating") as report:
        for start in range(0, n_rows, step):
            report(start, n_rows)
            rows = slice(start, min(start + step, n_rows))
            queries = OwnRows(np.arange(rows.start, rows.stop))
            yield rows, queries, knn.search(queries, k)
