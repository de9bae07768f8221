"""The work of `classify`: search for each batch of queries, and vote or take the mean.

It uses no estimator, since loading scikit-learn would double the time of a small run.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from verified_knn._certifier import certify_votes
from verified_knn._fewest import fewest_rows
from verified_knn.cli.commands.options import ON_TIE, ModelDescription
from verified_knn.cli.output.answers import AnswerColumns, Columns, flags, with_row_and_ids
from verified_knn.cli.output.certificates import Certifier
from verified_knn.cli.output.scores import SETTLED, ClassScore, TargetScore
from verified_knn.engine.internal import (
    METRICS,
    Model,
    Nearest,
    Outcome,
    RowClasses,
    Searcher,
    Table,
    read_training,
)
from verified_knn.spec.certificates.checker import Certificate
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.notation import float_as_text
from verified_knn.tables.read import QueryFile

BATCH_SIZE = 16_384  # queries between two steps of the progress bar
BATCH_NEIGHBORS = 2**20  # and the most neighbours that they may have together


def batches(n_rows: int, k: int) -> Iterator[slice]:
    step = max(1, min(BATCH_SIZE, BATCH_NEIGHBORS // k))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def model_of(searcher: Searcher, train: Dataset) -> Model:
    """Return the model of a searcher of `train`, with its labels unless those are numbers."""
    if train.asked.regress:
        return Model(searcher)
    return Model(searcher, [RowClasses(train.cells.labels.codes, len(train.classes))])


def score_of(train: Dataset, model: ModelDescription) -> ClassScore | TargetScore:
    return TargetScore() if train.asked.regress else ClassScore(train, model.on_tie)


class Predictor:
    """Answers a file of queries from the rows of `train`, and keeps the `score`."""

    def __init__(
        self,
        train: Dataset,
        queries: QueryFile,
        model: ModelDescription,
        jobs: int,
        for_people: bool,
    ) -> None:
        self._train, self._queries, self._model = train, queries, model
        self._searcher = Searcher(read_training(train.X), METRICS[model.metric], n_jobs=jobs)
        del train.X  # the searcher has a copy
        self._knn, self._columns = model_of(self._searcher, train), AnswerColumns(train, for_people)
        self.score = score_of(train, model)
        self.certifier = Certifier(train, self._searcher.table, ON_TIE[model.on_tie])

    def answers(
        self, neighbors: bool, explain: bool, report: Callable[[int, int], None]
    ) -> Iterator[tuple[Columns, Iterable[Certificate]]]:
        """Yield each batch's columns, and its certificates, which are made only if iterated."""
        done, model = 0, self._model
        for part in self._queries.batches():
            all_points = self._searcher.schema.read(part.X)
            for rows in batches(len(part), model.k):
                report(done + rows.start, self._queries.n_rows)
                points = all_points[rows]
                found = self._knn.search(points, model.k)
                certificates: Iterable[Certificate] = ()
                if isinstance(self.score, TargetScore):
                    columns = self._means(self.score, part, rows, points, found)
                else:
                    [outcome] = self._knn.outcomes(points, found, model.weighted)
                    columns = self._labels(self.score, part, rows, outcome)
                    certificates = self._certificates(part, rows, points, outcome)
                if neighbors:
                    columns |= self._columns.of_neighbors(found)
                if explain:
                    vote = outcome.tally, model.k, model.weighted
                    fewest = fewest_rows(self._searcher, points, *vote)
                    columns |= self._columns.of_explanation(outcome, fewest)
                yield with_row_and_ids(columns, part, rows), certificates
            done += len(part)

    def _means(
        self, score: TargetScore, part: Dataset, rows: slice, points: Table, found: Nearest
    ) -> Columns:
        means = self._knn.means(points, found, self._model.weighted, self._train.y)
        columns: Columns = {"prediction": list(map(repr, means.tolist()))}
        if self._queries.has_labels:
            columns["actual"] = list(map(float_as_text, part.y[rows].tolist()))
            score.add_answers(means, part.y[rows])
        return columns

    def _labels(self, score: ClassScore, part: Dataset, rows: slice, outcome: Outcome) -> Columns:
        answers = score.settle(outcome, str(part.sheet.path), part.rows[rows])
        columns, classes = self._columns.of_vote(outcome, answers), self._train.classes
        if self._queries.has_labels:
            actual = part.cells.labels.select(rows)
            columns["actual"] = actual.cells().tolist()
            known = ~actual.is_among(frozenset([""]))
            codes = actual.places_in(classes)[known]
            score.add_answers(answers[known], np.where(codes < 0, len(classes), codes))
        if self._model.on_tie in SETTLED:
            columns["tied"] = flags(outcome.tally.leaders.tied)
        return columns

    def _certificates(
        self, part: Dataset, rows: slice, points: Table, outcome: Outcome
    ) -> Iterator[Certificate]:
        vote = self._train.classes, points, self._model.weighted, outcome
        issued = certify_votes(self.certifier.data, self._searcher, *vote)
        yield from self.certifier.described(issued, part, range(len(part))[rows])
