"""`verified-knn classify`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from verified_knn.cli import options
from verified_knn.cli.dataset import Dataset, Layout, read_queries, read_training
from verified_knn.cli.errors import library_refusals
from verified_knn.cli.options import INPUT, OUTPUT
from verified_knn.cli.outputs import csv_lines, json_lines, staged
from verified_knn.cli.reading import Reading, choose_reading
from verified_knn.cli.terminal import counted, is_terminal, print_table, progress, say
from verified_knn.spec.certificates import certify_predictions
from verified_knn.spec.certificates.prediction import WEIGHTS

BATCH_SIZE = 4096  # queries between two steps of the progress bar


class Answer(NamedTuple):
    label: str | None
    neighbors: list[int]
    determined: bool


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("queries_path", metavar="QUERIES", type=INPUT)
@options.k(default=5)
@options.metric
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
        train = read_training(train_path, layout)
        queries = read_queries(queries_path, train, layout)
        options.require_neighbors(k, train)
        reading = choose_reading(train, queries)
        with library_refusals():
            answers = _decide(train, queries, reading, k, metric, weights, jobs)

        if certificates:
            with library_refusals(), progress("Certifying"):
                issued = certify_predictions(
                    reading.training_data(train),
                    list(queries.rows(reading.exact)),
                    metric=metric,
                    weights=weights,
                    neighbors=[answer.neighbors for answer in answers],
                    labels=[answer.label for answer in answers],
                    determined=[answer.determined for answer in answers],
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


def _decide(
    train: Dataset, queries: Dataset, reading: Reading, k: int, metric: str, weights: str, jobs: int
) -> list[Answer]:
    import numpy as np

    from verified_knn.engine import KNNIndex
    from verified_knn.engine.vote import Electorate

    classes = train.classes
    answers: list[Answer] = []
    with progress("Classifying") as report:
        index = KNNIndex(reading.for_search(train), metric, jobs)
        electorate = Electorate(index, np.array(train.codes()), len(classes))
        points = reading.for_search(queries)
        for start in range(0, len(points), BATCH_SIZE):
            report(start, len(points))
            batch = points[start : start + BATCH_SIZE]
            found = electorate.decide(batch, k, weighted=weights == "distance")
            labels = [classes[code] if code >= 0 else None for code in found.codes.tolist()]
            answers += map(Answer, labels, found.neighbors.tolist(), found.determined.tolist())
    return answers


def _cells(
    train: Dataset, queries: Dataset, answers: Sequence[Answer], for_people: bool = False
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


def _summarise(queries: Dataset, answers: Sequence[Answer]) -> None:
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
