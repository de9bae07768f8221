"""The answers to one batch of queries, for `classify`: a class each, or a number."""

from typing import Any

import numpy as np

from verified_knn._fewest import fewest_rows
from verified_knn._text.spreadsheet import EXPLANATION_HEADINGS, LONGEST_CELL
from verified_knn.cli.commands.ties import SETTLED, answers_of, how_ties_count, warn_of_ties
from verified_knn.cli.output.answers import Columns, VoteTexts, flags, json_lists, row_sets
from verified_knn.cli.output.scores import ClassScore, TargetScore
from verified_knn.cli.terminal import counted, say
from verified_knn.engine.internal import Model, Nearest, Outcome, RowClasses, Searcher, Table
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.notation import float_as_text
from verified_knn.tables.options import ModelDescription

_TOO_LONG = "The removals do not fit a cell. They are the n_removals nearest rows with this label."


class ClassPredictor:
    """`outcome` is that of the last batch."""

    verb = "Classified"

    def __init__(
        self, searcher: Searcher, train: Dataset, model: ModelDescription, for_people: bool
    ) -> None:
        self._train, self._on_tie, self._weighted = train, model.on_tie, model.weighted
        self.model = Model(searcher, [RowClasses(train.cells.labels.codes, len(train.classes))])
        self._for_people = for_people
        self._votes = VoteTexts(train.classes, for_people)
        self._labels = np.array([*train.classes, "(tied)" if for_people else ""], object)
        self._score = ClassScore(len(train.classes) + 1)  # the last is any label that is no class
        self.outcome: Outcome

    def answer(
        self, points: Table, found: Nearest, queries: Dataset, rows: slice, labelled: bool
    ) -> Columns:
        [self.outcome] = self.model.outcomes(points, found, self._weighted)
        leaders, determined = self.outcome.tally.leaders, self.outcome.determined
        answers = answers_of(leaders, self._on_tie, str(queries.sheet.path), queries.rows[rows])
        self._score.add_votes(leaders.tied, determined)
        columns: Columns = {
            "label": self._labels[answers].tolist(),
            "votes": self._votes.cells(self._train.cells.labels.codes[found.rows]),
            "determined": flags(determined),
        }
        if labelled:
            actual = queries.cells.labels.select(rows)
            columns["actual"] = actual.cells().tolist()
            known = ~actual.is_among(frozenset([""]))
            places = actual.places_in(self._train.classes)[known]
            places[places < 0] = len(self._train.classes)
            self._score.add_answers(answers[known], places)
        if self._on_tie in SETTLED:
            columns["tied"] = flags(leaders.tied)
        return columns

    def explain(self, points: Table, row_names: Any) -> Columns:
        """The columns of `--explain` for the last batch, whose queries are `points`."""
        tally, shape = self.outcome.tally, self.outcome.neighbors.shape
        fewest = fewest_rows(self.model.searcher, points, tally, shape[1], self._weighted)
        labels = np.array([*self._train.classes, ""], object)
        sizes, removals = row_sets(fewest.removals, row_names, self._for_people)
        for i, cell in enumerate(removals):
            if len(cell) > LONGEST_CELL:
                removals[i], fewest.notes[i] = "", _TOO_LONG
        columns = [
            json_lists(labels[tally.codes.reshape(shape)]),
            list(map(repr, fewest.leads.tolist())),
            labels[fewest.runners_up].tolist(),
            sizes,
            removals,
            *row_sets(fewest.relabelings, row_names, self._for_people),
            fewest.notes,
        ]
        return dict(zip(EXPLANATION_HEADINGS, columns, strict=True))

    def summarise(self) -> None:
        score = self._score
        settled = f" (each got {SETTLED[self._on_tie]})" if self._on_tie in SETTLED else ""
        ties = f"{score.ties:,}{settled if score.ties else ''}"
        say(f"Ties: {ties}. Not determined: {score.undetermined:,}.")
        if score.labelled:
            say(
                f"Accuracy: {score.accuracy:.1%} ({score.right:,} of "
                f"{counted(score.labelled, 'labelled row')}; {how_ties_count(self._on_tie)}). "
                f"{score.baseline(self._train)}"
            )
        warn_of_ties(score.ties, self._on_tie)


class TargetPredictor:
    verb = "Predicted"

    def __init__(self, searcher: Searcher, targets: Any, weighted: bool) -> None:
        self.model = Model(searcher)
        self._targets, self._weighted, self._score = targets, weighted, TargetScore()

    def answer(
        self, points: Table, found: Nearest, queries: Dataset, rows: slice, labelled: bool
    ) -> Columns:
        means = self.model.means(points, found, self._weighted, self._targets)
        columns: Columns = {"prediction": list(map(repr, means.tolist()))}
        if labelled:
            columns["actual"] = list(map(float_as_text, queries.y[rows].tolist()))
            self._score.add_answers(means, queries.y[rows])
        return columns

    def summarise(self) -> None:
        if (score := self._score).labelled:
            say(
                f"Mean absolute error: {score.mean_absolute_error:.4g}. Root mean squared error: "
                f"{score.root_mean_squared_error:.4g} ({counted(score.labelled, 'labelled row')})."
            )
