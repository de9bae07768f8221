"""The work of `evaluate`: every training row as a query, a batch at a time."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from verified_knn.cli.commands.ties import answers_of, how_ties_count
from verified_knn.cli.output.evaluation import ClassEvaluation, TargetEvaluation
from verified_knn.cli.output.scores import ClassScore, TargetScore
from verified_knn.cli.terminal import progress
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

Runs = Iterator[tuple[Searcher, list[ModelDescription]]]


def evaluation(
    train: Dataset, models: Sequence[ModelDescription], jobs: int
) -> ClassEvaluation | TargetEvaluation:
    """The models are in runs of one metric, and one search serves each run."""
    table = read_training(train.X)
    runs = (
        (Searcher(table, METRICS[metric], n_jobs=jobs), list(run))
        for metric, run in groupby(models, lambda model: model.metric)
    )
    score = _score_targets if train.asked.regress else _score_classes
    return score(train, models, runs)


def _score_classes(
    train: Dataset, models: Sequence[ModelDescription], runs: Runs
) -> ClassEvaluation:
    codes, n_classes = train.cells.labels.codes, len(train.classes)
    scores = {model: ClassScore(n_classes) for model in models}
    answers = {model: np.empty(len(train), np.min_scalar_type(-n_classes)) for model in models}
    for searcher, run in runs:
        voter = Model(searcher, [RowClasses(codes, n_classes)])
        for rows, queries, found in _searches(voter, len(searcher), run):
            for model in run:
                [outcome] = voter.outcomes(queries, found.first(model.k), model.weighted)
                leaders, place = outcome.tally.leaders, f"With k = {model.k}, {train.sheet.path}"
                answers[model][rows] = answers_of(leaders, model.on_tie, place, train.rows[rows])
                scores[model].add_votes(leaders.tied, outcome.determined)
                scores[model].add_answers(answers[model][rows], codes[rows])
    best = max(scores, key=lambda model: (scores[model].right, -model.k))
    return ClassEvaluation(scores, best, answers[best], train, how_ties_count(best.on_tie))


def _score_targets(
    train: Dataset, models: Sequence[ModelDescription], runs: Runs
) -> TargetEvaluation:
    scores = {model: TargetScore() for model in models}
    for searcher, run in runs:
        averager = Model(searcher)
        for rows, queries, found in _searches(averager, len(searcher), run):
            for model in run:
                means = averager.means(queries, found.first(model.k), model.weighted, train.y)
                scores[model].add_answers(means, train.y[rows])
    return TargetEvaluation(scores)


def _searches(
    among: Model, size: int, run: list[ModelDescription]
) -> Iterator[tuple[slice, OwnRows, Nearest]]:
    """Yield each batch of the `size` rows, with enough other rows near each for the whole run."""
    most = max(model.k for model in run)
    step = max(1, min(BATCH_SIZE, BATCH_NEIGHBORS // most))
    with progress("Evaluating") as report:
        for start in range(0, size, step):
            report(start, size)
            rows = slice(start, min(start + step, size))
            queries = OwnRows(np.arange(rows.start, rows.stop))
            yield rows, queries, among.search(queries, most)
