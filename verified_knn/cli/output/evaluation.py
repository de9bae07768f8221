"""What `evaluate` found, as tables for a person and as CSV."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import frozen

from verified_knn.cli.output.scores import NO_LABEL, ClassScore, TargetScore, confusion
from verified_knn.cli.terminal import counted, print_table, show
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.options import ModelDescription

MOST_CLASSES_SHOWN = 12  # a table with more would not fit a terminal
MOST_MISTAKES_SHOWN = 20


@frozen(eq=False)
class ClassEvaluation:
    """`answers` are those of the `best` model."""

    scores: Mapping[ModelDescription, ClassScore]
    best: ModelDescription
    answers: Any
    train: Dataset
    rule_for_ties: str

    def csv_rows(self) -> Iterator[list[str]]:
        compared = _compared(self.scores)
        yield ["k", "accuracy", "balanced_accuracy", "ties", "undetermined", *compared]
        for model, score in self.scores.items():
            figures = score.accuracy, score.balanced_accuracy, score.ties, score.undetermined
            yield [*map(repr, (model.k, *figures)), *_choices(model, compared)]

    def show(self) -> None:
        compared = _compared(self.scores)
        rows = (
            [
                *_choices(model, compared),
                str(model.k),
                f"{score.accuracy:.1%}",
                f"{score.balanced_accuracy:.1%}",
                f"{score.ties:,}",
                f"{score.undetermined:,}",
            ]
            for model, score in self.scores.items()
        )
        print_table(
            [*compared, "k", "accuracy", "balanced accuracy", "ties", "undetermined"],
            rows,
        )
        score = self.scores[self.best]
        show("")
        show(
            f"Best: {_named(self.best, compared)}, with accuracy {score.accuracy:.1%} "
            f"({score.right:,} of {counted(score.rows, 'row')}; {self.rule_for_ties})."
        )
        show(score.baseline(self.train))
        _admit_optimism(self.scores)
        show("")
        self._show_confusion()

    def _show_confusion(self) -> None:
        counts = confusion(self.answers, self.train.cells.labels.codes)
        names = dict(enumerate(self.train.classes)) | {NO_LABEL: "(tied)"}
        if len(self.train.classes) <= MOST_CLASSES_SHOWN:
            classes = list(range(len(self.train.classes)))
            answers = classes + [NO_LABEL] * bool((self.answers == NO_LABEL).any())
            print_table(
                ["actual \\ answer", *(names[answer] for answer in answers)],
                ([names[c], *(f"{counts[c, answer]:,}" for answer in answers)] for c in classes),
            )
            return
        mistakes = [(pair, count) for pair, count in counts.most_common() if pair[0] != pair[1]]
        shown = mistakes[:MOST_MISTAKES_SHOWN]
        show(f"The commonest {len(shown):,} of {counted(len(mistakes), 'kind')} of mistake:")
        rows = ([names[actual], names[answer], f"{count:,}"] for (actual, answer), count in shown)
        print_table(["actual", "answer", "rows"], rows)


@frozen(eq=False)
class TargetEvaluation:
    scores: Mapping[ModelDescription, TargetScore]

    def csv_rows(self) -> Iterator[list[str]]:
        compared = _compared(self.scores)
        yield ["k", "mean_absolute_error", "root_mean_squared_error", *compared]
        for model, score in self.scores.items():
            figures = model.k, score.mean_absolute_error, score.root_mean_squared_error
            yield [*map(repr, figures), *_choices(model, compared)]

    def show(self) -> None:
        compared = _compared(self.scores)
        rows = (
            [
                *_choices(model, compared),
                str(model.k),
                f"{score.mean_absolute_error:.4g}",
                f"{score.root_mean_squared_error:.4g}",
            ]
            for model, score in self.scores.items()
        )
        print_table([*compared, "k", "mean absolute error", "root mean squared error"], rows)
        best = min(self.scores, key=lambda model: self.scores[model].root_mean_squared_error)
        error = self.scores[best].root_mean_squared_error
        show("")
        show(f"Best: {_named(best, compared)}, with root mean squared error {error:.4g}.")
        _admit_optimism(self.scores)


def _compared(models: Iterable[ModelDescription]) -> list[str]:
    """The options beside K in which the models differ."""
    return [name for name in ("metric", "weights") if len({getattr(it, name) for it in models}) > 1]


def _choices(model: ModelDescription, compared: list[str]) -> list[str]:
    return [getattr(model, name) for name in compared]


def _named(model: ModelDescription, compared: list[str]) -> str:
    others = (f", --{name} {getattr(model, name)}" for name in compared)
    return f"k = {model.k}{''.join(others)}"


def _admit_optimism(scores: Mapping[ModelDescription, object]) -> None:
    if len(scores) > 1:
        show("The best was chosen on these rows, so its figures are a little optimistic.")
