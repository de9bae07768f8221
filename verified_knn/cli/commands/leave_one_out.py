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
    LabeledIndex,
    PrefixSearch,
    PrefixVoter,
    Searcher,
    read_training,
)
from verified_knn.tables.dataset import Dataset
from verified_knn.tables.options import ModelDescription

BATCH_SIZE, BATCH_NEIGHBORS = 16_384, 2**20

ByK = dict[int, ModelDescription]


def evaluation(
    train: Dataset, models: Sequence[ModelDescription], jobs: int
) -> ClassEvaluation | TargetEvaluation:
    """The models are in runs that differ only in K, and one search serves each run."""
    runs = (
        (Searcher(read_training(train.X), METRICS[metric], n_jobs=jobs), {it.k: it for it in run})
        for (metric, _), run in groupby(models, lambda model: (model.metric, model.weights))
    )
    return _score_targets(train, runs) if train.asked.regress else _score_classes(train, runs)


def _score_classes(train: Dataset, runs: Iterator[tuple[Searcher, ByK]]) -> ClassEvaluation:
    codes, n_classes = train.cells.labels.codes, len(train.classes)
    scores, answers = {}, {}
    for searcher, models in runs:
        for model in models.values():
            scores[model] = ClassScore(n_classes)
            answers[model] = np.empty(len(train), np.min_scalar_type(-n_classes))
        voter = PrefixVoter(LabeledIndex(searcher, codes, n_classes), model.weighted)
        for rows, search in _searches(searcher, max(models)):
            for k, vote in voter.votes(search, list(models)).items():
                model, place = models[k], f"With k = {k}, {train.sheet.path}"
                answers[model][rows] = answers_of(vote, model.on_tie, place, train.rows[rows])
                scores[model].add_votes(vote.tied, vote.determined)
                scores[model].add_answers(answers[model][rows], codes[rows])
    best = max(scores, key=lambda model: (scores[model].right, -model.k))
    return ClassEvaluation(scores, best, answers[best], train, how_ties_count(best.on_tie))


def _score_targets(train: Dataset, runs: Iterator[tuple[Searcher, ByK]]) -> TargetEvaluation:
    scores: dict[ModelDescription, TargetScore] = {}
    for searcher, models in runs:
        scores |= {model: TargetScore() for model in models.values()}
        for rows, search in _searches(searcher, max(models)):
            for k, model in models.items():
                scores[model].add_answers(search.means(train.y, k, model.weighted), train.y[rows])
    return TargetEvaluation(scores)


def _searches(searcher: Searcher, most: int) -> Iterator[tuple[slice, PrefixSearch]]:
    size, step = len(searcher), max(1, min(BATCH_SIZE, BATCH_NEIGHBORS // most))
    with progress("Evaluating") as report:
        for start in range(0, size, step):
            report(start, size)
            rows = slice(start, min(start + step, size))
            own = np.arange(rows.start, rows.stop)
            yield rows, PrefixSearch(searcher, searcher.table[rows], most, own)
