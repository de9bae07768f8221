"""The work of `evaluate`: every training row as a query, a batch at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from verified_knn.cli.commands.ties import answers_of, how_ties_count, warn_of_ties
from verified_knn.cli.input.dataset import Dataset
from verified_knn.cli.output.evaluation import ClassEvaluation, TargetEvaluation
from verified_knn.cli.output.scores import ClassScore, TargetScore
from verified_knn.cli.terminal import progress
from verified_knn.engine.internal import LabeledIndex, PrefixSearch, PrefixVoter, Searcher

BATCH_SIZE, BATCH_NEIGHBORS = 16_384, 2**20


def score_classes(
    searcher: Searcher, train: Dataset, ks: Sequence[int], weighted: bool, on_tie: str
) -> ClassEvaluation:
    codes, n_classes = train.label.codes, len(train.classes)
    voter = PrefixVoter(LabeledIndex(searcher, codes, n_classes), weighted)
    scores = {k: ClassScore(n_classes) for k in ks}
    answers = {k: np.empty(len(train), np.min_scalar_type(-n_classes)) for k in ks}
    for rows, search in _searches(searcher, max(ks)):
        for k, vote in voter.votes(search, ks).items():
            place = f"With k = {k}, {train.sheet.path}"
            answers[k][rows] = answers_of(vote, on_tie, place, train.row_numbers[rows])
            scores[k].add_votes(vote.tied, vote.determined)
            scores[k].add_answers(answers[k][rows], codes[rows])
    best = max(ks, key=lambda k: scores[k].right)
    warn_of_ties(scores[best].ties, on_tie)
    return ClassEvaluation(scores, best, answers[best], train, how_ties_count(on_tie))


def score_targets(
    searcher: Searcher, train: Dataset, ks: Sequence[int], weighted: bool
) -> TargetEvaluation:
    assert train.targets is not None
    scores = {k: TargetScore() for k in ks}
    for rows, search in _searches(searcher, max(ks)):
        for k, score in scores.items():
            score.add_answers(search.means(train.targets, k, weighted), train.targets[rows])
    return TargetEvaluation(scores)


def _searches(searcher: Searcher, most: int) -> Iterator[tuple[slice, PrefixSearch]]:
    size, step = len(searcher), max(1, min(BATCH_SIZE, BATCH_NEIGHBORS // most))
    with progress("Evaluating") as report:
        for start in range(0, size, step):
            report(start, size)
            rows = slice(start, min(start + step, size))
            own = np.arange(rows.start, rows.stop)
            yield rows, PrefixSearch(searcher, searcher.table[rows], most, own)
