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
        labeled, ks = LabeledIndex(searcher, codes, n_classes), sorted({model.k for model in run})
        voters = {each: PrefixVoter(labeled, each) for each in {model.weighted for model in run}}
        for rows, search in _searches(searcher, ks[-1]):
            votes = {weighted: voter.votes(search, ks) for weighted, voter in voters.items()}
            for model in run:
                vote = votes[model.weighted][model.k]
                place = f"With k = {model.k}, {train.sheet.path}"
                answers[model][rows] = answers_of(vote, model.on_tie, place, train.rows[rows])
                scores[model].add_votes(vote.tied, vote.determined)
                scores[model].add_answers(answers[model][rows], codes[rows])
    best = max(scores, key=lambda model: (scores[model].right, -model.k))
    return ClassEvaluation(scores, best, answers[best], train, how_ties_count(best.on_tie))


def _score_targets(
    train: Dataset, models: Sequence[ModelDescription], runs: Runs
) -> TargetEvaluation:
    scores = {model: TargetScore() for model in models}
    for searcher, run in runs:
        for rows, search in _searches(searcher, max(model.k for model in run)):
            for model in run:
                means = search.means(train.y, model.k, model.weighted)
                scores[model].add_answers(means, train.y[rows])
    return TargetEvaluation(scores)


def _searches(searcher: Searcher, most: int) -> Iterator[tuple[slice, PrefixSearch]]:
    size, step = len(searcher), max(1, min(BATCH_SIZE, BATCH_NEIGHBORS // most))
    with progress("Evaluating") as report:
        for start in range(0, size, step):
            report(start, size)
            rows = slice(start, min(start + step, size))
            own = np.arange(rows.start, rows.stop)
            yield rows, PrefixSearch(searcher, searcher.table[rows], most, own)
