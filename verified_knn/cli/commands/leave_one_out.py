"""The work of `evaluate`: answer each training row from the others, and report the scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from verified_knn._text.words import counted
from verified_knn.cli.commands.options import ModelDescription
from verified_knn.cli.commands.predictor import batches, model_of, score_of
from verified_knn.cli.terminal import print_table, progress, show
from verified_knn.engine.internal import METRICS, Model, Nearest, OwnRows, Searcher, read_training
from verified_knn.tables.dataset import Dataset

MOST_CLASSES_SHOWN = 12  # a table with more would not fit a terminal
MOST_MISTAKES_SHOWN = 20
NO_LABEL = -1  # the answer to a tied vote that nothing settles


class Evaluation:
    """The leave-one-out score of each of several models on `train`."""

    def __init__(self, train: Dataset, models: Sequence[ModelDescription]) -> None:
        self._train = train
        self._scores: dict[ModelDescription, Any] = {it: score_of(train, it) for it in models}
        self._figures: dict[str, str] = self._scores[models[0]].FIGURES
        self._answers: dict[ModelDescription, list[Any]] = defaultdict(list)  # for each batch
        # The options beside K in which the models differ.
        self._compared = [
            name for name in ("metric", "weights") if len({getattr(it, name) for it in models}) > 1
        ]

    def run(self, jobs: int) -> None:
        """Score every model. Consecutive models with the same metric share one search."""
        table = read_training(self._train.X)
        for metric, group in groupby(self._scores, lambda model: model.metric):
            models = list(group)
            knn = model_of(Searcher(table, METRICS[metric], n_jobs=jobs), self._train)
            k = max(model.k for model in models)
            with progress("Evaluating") as report:
                for rows in batches(len(table), k):
                    report(rows.start, len(table))
                    queries = OwnRows(np.arange(rows.start, rows.stop))
                    found = knn.search(queries, k)
                    for model in models:
                        self._add_batch(model, knn, rows, queries, found.first(model.k))

    def csv_rows(self) -> Iterator[list[str]]:
        """Yield a header, and then each model's figures at full precision."""
        yield ["k", *self._figures, *self._compared]
        for model, score in self._scores.items():
            figures = (repr(getattr(score, name)) for name in self._figures)
            yield [str(model.k), *figures, *self._options(model)]

    def show(self) -> None:
        """Print each model's figures, and then the best model.

        That has the least root mean squared error, or the most right answers and then the least K.
        """
        scores, rows = self._scores, []
        for model, score in scores.items():
            figures = (format(getattr(score, name), form) for name, form in self._figures.items())
            rows.append([*self._options(model), str(model.k), *figures])
        headings = (name.replace("_", " ") for name in self._figures)
        print_table([*self._compared, "k", *headings], rows)
        show("")
        if self._train.asked.regress:
            best = min(scores, key=lambda model: scores[model].root_mean_squared_error)
            error = scores[best].root_mean_squared_error
            show(f"Best: {self._name(best)}, with root mean squared error {error:.4g}.")
        else:
            best = max(scores, key=lambda model: (scores[model].right, -model.k))
            accuracy = scores[best].describe_accuracy("row")
            show(f"Best: {self._name(best)}, with accuracy {accuracy}.")
            show(scores[best].describe_baseline())
        if len(scores) > 1:
            show("The best was chosen on these rows, so its figures are a little optimistic.")
        if not self._train.asked.regress:
            show("")
            self._show_confusion(best)
            scores[best].warn_of_ties()

    def _add_batch(
        self, model: ModelDescription, knn: Model, rows: slice, queries: OwnRows, found: Nearest
    ) -> None:
        train, score = self._train, self._scores[model]
        if train.asked.regress:
            score.add_answers(knn.means(queries, found, model.weighted, train.y), train.y[rows])
            return
        [outcome] = knn.outcomes(queries, found, model.weighted)
        answers = score.settle(outcome, f"With k = {model.k}, {train.sheet.path}", train.rows[rows])
        score.add_answers(answers, train.cells.labels.codes[rows])
        self._answers[model].append(answers.astype(np.min_scalar_type(-len(train.classes))))

    def _options(self, model: ModelDescription) -> list[str]:
        return [getattr(model, name) for name in self._compared]

    def _name(self, model: ModelDescription) -> str:
        others = (f", --{name} {getattr(model, name)}" for name in self._compared)
        return f"k = {model.k}{''.join(others)}"

    def _show_confusion(self, model: ModelDescription) -> None:
        """Print the confusion matrix or, if there are many classes, the commonest mistakes."""
        given = np.concatenate(self._answers[model])
        counts = Counter(zip(self._train.cells.labels.codes.tolist(), given.tolist(), strict=True))
        names = dict(enumerate(self._train.classes)) | {NO_LABEL: "(tied)"}
        if len(self._train.classes) <= MOST_CLASSES_SHOWN:
            classes = list(range(len(self._train.classes)))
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
