"""`verified-knn classify`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT
from verified_knn.cli.errors import library_refusals
from verified_knn.cli.input.dataset import Dataset, Layout, read_query_file, read_training_file
from verified_knn.cli.input.reading import Reading, choose_reading
from verified_knn.cli.output.files import csv_lines, json_lines, staged
from verified_knn.cli.terminal import counted, is_terminal, print_table, progress, say
from verified_knn.spec.certificates.prediction import WEIGHTS
from verified_knn.spec.distances import ALL_METRICS

if TYPE_CHECKING:
    from verified_knn.engine.internal import LabeledIndex, Table

BATCH_SIZE = 4096  # queries between two steps of the progress bar


class Prediction(NamedTuple):
    label: str | None
    neighbors: list[int]
    determined: bool


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("queries_path", metavar="QUERIES", type=INPUT)
@options.k(default=5)
@options.metric(ALL_METRICS)
@click.option(
    "--weights",
    type=click.Choice(WEIGHTS, case_sensitive=False),
    default="uniform",
    help="Whether a neighbour's vote counts 1 or 1/distance.",
)
@click.option("-o", "--output", type=OUTPUT, help="Write the answers to this CSV file.")
@click.option("--certificates", type=OUTPUT, help="Write a certificate of each answer, as JSON.")
@click.option("-j", "--jobs", type=click.IntRange(min=1), default=1, help="Threads to search with.")
@options.layout
def classify(
    train_path: Path,
    queries_path: Path,
    k: int,
    metric: str,
    weights: str,
    output: Path | None,
    certificates: Path | None,
    jobs: int,
    layout: Layout,
) -> None:
    """Label each row of QUERIES by the vote of its nearest rows in TRAIN.

    Both are CSV files with a header. A tied vote gets no label. An answer is "determined" if
    every choice among equally near rows gives it.
    """
    with staged([output, certificates], inputs=[train_path, queries_path]) as outputs:
        train = read_training_file(train_path, layout)
        queries = read_query_file(queries_path, train, layout)
        options.require_neighbors(k, train)
        reading = choose_reading(train, queries)
        with library_refusals():
            with progress("Indexing"):
                labeled, points = _index(train, reading, metric, jobs), reading.table(queries)
            answers = _decide(labeled, points, k, weights == "distance", train.classes)
            if certificates:
                from verified_knn.estimators.certificates import certify_answers

                with progress("Certifying"):
                    issued = certify_answers(
                        labeled.searcher, train.labels, points, weights, answers
                    )
                    outputs.write(certificates, json_lines(issued))

        header = ["row", "label", "votes", "determined"] + (["actual"] if queries.classes else [])
        if output is None and is_terminal():
            print_table(header, _cells(train, queries, answers, for_people=True))
        else:
            outputs.write(output, csv_lines(header, _cells(train, queries, answers)))

    say(f"Training data: {train.describe()}.")
    say(reading.describe())
    say(f"Classified {counted(len(queries), 'row')} (k = {k}, {metric}, {weights} weights).")
    _summarise(queries, answers)


def _index(train: Dataset, reading: Reading, metric: str, jobs: int) -> "LabeledIndex":
    """Without the estimator around it, since loading scikit-learn would double a small run."""
    from verified_knn.engine.internal import METRICS, LabeledIndex, Searcher

    searcher = Searcher(reading.table(train), METRICS[metric], n_jobs=jobs)
    return LabeledIndex(searcher, train.codes(), len(train.classes))


def _decide(
    labeled: "LabeledIndex", points: "Table", k: int, weighted: bool, classes: Sequence[str]
) -> list[Prediction]:
    answers: list[Prediction] = []
    with progress("Classifying") as report:
        for start in range(0, len(points), BATCH_SIZE):
            report(start, len(points))
            found = labeled.decide(points[start : start + BATCH_SIZE], k, weighted)
            labels = [classes[code] if code >= 0 else None for code in found.codes.tolist()]
            answers += map(Prediction, labels, found.neighbors.tolist(), found.determined.tolist())
    return answers


def _cells(
    train: Dataset, queries: Dataset, answers: Sequence[Prediction], for_people: bool = False
) -> Iterator[list[str]]:
    labelled = any(queries.labels)
    for row, (answer, actual) in enumerate(zip(answers, queries.labels, strict=True)):
        votes = Counter(train.labels[neighbor] for neighbor in answer.neighbors).most_common()
        if for_people:
            label = answer.label or "(tied)"
            tally = ", ".join(f"{name}: {count}" for name, count in votes)
        else:
            label, tally = answer.label or "", json.dumps(dict(votes), ensure_ascii=False)
        cells = [str(row), label, tally, str(answer.determined).lower()]
        yield [*cells, actual] if labelled else cells


def _summarise(queries: Dataset, answers: Sequence[Prediction]) -> None:
    ties = sum(answer.label is None for answer in answers)
    undetermined = sum(not answer.determined for answer in answers)
    say(f"Ties: {ties:,}. Not determined: {undetermined:,}.")
    if labelled := sum(map(bool, queries.labels)):
        pairs = zip(answers, queries.labels, strict=True)
        right = sum(answer.label == actual for answer, actual in pairs)
        say(
            f"Accuracy: {right / labelled:.1%} ({right:,} of {counted(labelled, 'labelled row')}; "
            "a tie counts as wrong)."
        )
