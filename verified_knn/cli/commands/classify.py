"""`verified-knn classify`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT
from verified_knn.cli.errors import InputError, library_refusals
from verified_knn.cli.input.layout import Layout
from verified_knn.cli.output.files import JsonList, staged
from verified_knn.cli.terminal import counted, is_terminal, progress, say
from verified_knn.spec.distances import ALL_METRICS

if TYPE_CHECKING:
    from verified_knn.cli.input.dataset import Dataset
    from verified_knn.cli.input.preparation.encoder import Encoder
    from verified_knn.cli.input.queries import QueryFile
    from verified_knn.cli.output.answers import Columns
    from verified_knn.engine.internal import PrefixSearch, Searcher

BATCH_SIZE = 16_384  # queries between two steps of the progress bar
BATCH_NEIGHBORS = 2**20  # and the most neighbours that they may have together


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("queries_path", metavar="QUERIES", type=INPUT)
@options.k(default=5)
@options.metric(ALL_METRICS)
@options.weights()
@options.on_tie()
@options.regress()
@click.option("--neighbors", is_flag=True, help="Add the neighbours' rows or ids, and distances.")
@click.option("-o", "--output", type=OUTPUT, help="Write the answers to this CSV file.")
@click.option("--certificates", type=OUTPUT, help="Write a certificate of each answer, as JSON.")
@options.threads()
@options.layout
def classify(
    train_path: Path,
    queries_path: Path,
    k: int,
    metric: str,
    weights: str,
    on_tie: str,
    neighbors: bool,
    output: Path | None,
    certificates: Path | None,
    jobs: int,
    layout: Layout,
) -> None:
    """Label each row of QUERIES by the vote of its nearest rows in TRAIN.

    The files are CSV, Parquet, .npy, ARFF or LIBSVM, and - is standard input. A tied vote gets
    no label. An answer is "determined" if every choice among equally near rows gives it.
    """
    if layout.regress and (certificates or on_tie != "abstain"):
        raise InputError("--regress takes no vote, so leave out --certificates and --on-tie.")

    with staged([output, certificates], inputs=[train_path, queries_path]) as outputs:
        from verified_knn.cli.input.dataset import read_training_file
        from verified_knn.cli.input.queries import QueryFile

        train = read_training_file(train_path, layout, with_ids=neighbors)
        queries = QueryFile(queries_path, train)
        options.require_neighbors(k, train)

        # No estimator, since loading scikit-learn would double a small run.
        from verified_knn.cli.commands.predictors import ClassPredictor, TargetPredictor
        from verified_knn.cli.input.doubts import report_doubts
        from verified_knn.cli.input.preparation.encoder import Encoder
        from verified_knn.cli.output.answers import AnswerWriter
        from verified_knn.cli.output.certificates import Certifier
        from verified_knn.engine.internal import METRICS, Searcher

        for_people, weighted = output is None and is_terminal(), weights == "distance"
        with library_refusals(), progress("Classifying") as report:
            encoder = Encoder(train, [queries.digits])
            searcher = Searcher(encoder.table(train), METRICS[metric], n_jobs=jobs)
            predictor = (
                TargetPredictor(train.targets, weighted)
                if layout.regress
                else ClassPredictor(searcher, train, weighted, on_tie, for_people)
            )
            writer = AnswerWriter(outputs, output, for_people)
            certifier = Certifier(train, encoder, searcher.table) if certificates else None
            issued = JsonList(outputs, certificates) if certificates else None
            for part, rows, search in _searches(searcher, encoder, queries, k, report):
                columns = predictor.answer(search, part, rows, queries.has_labels)
                if issued and certifier and isinstance(predictor, ClassPredictor):
                    issued.extend(certifier.of_votes(search, predictor.vote, weights, part, rows))
                found = _neighbor_columns(search, train, encoder) if neighbors else {}
                writer.write(_with_row_and_ids(columns | found, part, rows))
            if issued:
                issued.close()
        writer.close()

    say(f"Training data: {train.describe()}.")
    say(encoder.describe())
    say(f"{predictor.verb} {counted(queries.size, 'row')} (k = {k}, {metric}, {weights} weights).")
    if queries.dropped:
        say(f"No answer is given for {counted(queries.dropped, 'row')} with missing values.")
    predictor.summarise()
    report_doubts(train, metric)


def _searches(
    searcher: "Searcher",
    encoder: "Encoder",
    queries: "QueryFile",
    k: int,
    report: Callable[[int, int], None],
) -> Iterator[tuple["Dataset", slice, "PrefixSearch"]]:
    """Each batch of queries, as some rows of a part of their file, with its neighbours."""
    from verified_knn.engine.internal import PrefixSearch

    done, step = 0, max(1, min(BATCH_SIZE, BATCH_NEIGHBORS // k))
    for part in filter(len, queries.batches()):
        points = encoder.table(part)
        for start in range(0, len(part), step):
            report(done + start, queries.size)
            rows = slice(start, start + step)
            yield part, rows, PrefixSearch(searcher, points[rows], k)
        done += len(part)


def _neighbor_columns(search: "PrefixSearch", train: "Dataset", encoder: "Encoder") -> "Columns":
    from verified_knn.cli.output.answers import json_lists

    names: Any = train.ids[0] if train.ids else train.row_numbers
    distances = search.distances / encoder.divisor**search.searcher.metric.degree
    return {"neighbors": json_lists(names[search.rows]), "distances": json_lists(distances)}


def _with_row_and_ids(columns: "Columns", part: "Dataset", rows: slice) -> "Columns":
    """New columns come last, so that a program which counts columns finds the others as before."""
    from verified_knn.cli.output.answers import id_headings

    columns = {"row": list(map(str, part.row_numbers[rows].tolist())), **columns}
    headings = id_headings(part.sheet, part.roles, list(columns))
    return columns | {name: cells[rows] for name, cells in zip(headings, part.ids, strict=True)}
