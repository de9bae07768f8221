"""`verified-knn classify`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from verified_knn._text.spreadsheet import id_headings
from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT
from verified_knn.cli.errors import InputError, library_refusals
from verified_knn.cli.output.files import staged
from verified_knn.cli.terminal import counted, is_terminal, progress, remark_on, say, say_each
from verified_knn.spec.certificates.writing import JsonList
from verified_knn.spec.distances import ALL_METRICS
from verified_knn.tables.options import ModelDescription

if TYPE_CHECKING:
    from verified_knn.cli.output.answers import Columns
    from verified_knn.engine.internal import Nearest, Searcher, Table
    from verified_knn.tables.dataset import Dataset
    from verified_knn.tables.read import QueryFile

BATCH_SIZE = 16_384  # queries between two steps of the progress bar
BATCH_NEIGHBORS = 2**20  # and the most neighbours that they may have together
_HEADINGS = ("actual", "tied", "neighbors", "distances")  # which only some tables have


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("queries_path", metavar="QUERIES", type=INPUT)
@options.regress()
@click.option("--neighbors", is_flag=True, help="Add the neighbours' rows or ids, and distances.")
@click.option(
    "--explain",
    is_flag=True,
    help="Add the neighbours, and the fewest training rows that change or tie each vote.",
)
@click.option("-o", "--output", type=OUTPUT, help="Write the answers to this CSV file.")
@click.option("--certificates", type=OUTPUT, help="Write a certificate of each answer, as JSON.")
@options.threads()
@options.model(ALL_METRICS)
def classify(
    train_path: Path,
    queries_path: Path,
    neighbors: bool,
    explain: bool,
    output: Path | None,
    certificates: Path | None,
    jobs: int,
    model: ModelDescription,
) -> None:
    """Label each row of QUERIES by the vote of its nearest rows in TRAIN.

    The files are CSV, Excel, Parquet, .npy, ARFF or LIBSVM, and - is standard input. A tied vote
    gets no label. An answer is "determined" if every choice among equally near rows gives it.
    """
    if model.table.regress and (certificates or model.on_tie != "abstain"):
        raise InputError("--regress takes no vote, so leave out --certificates and --on-tie.")
    if model.table.regress and explain:
        raise InputError(
            "--regress takes no vote to explain. Use --neighbors in place of --explain."
        )
    neighbors |= explain

    with staged([output, certificates], [train_path, queries_path]) as outputs, library_refusals():
        from verified_knn.tables.read import read_files

        with progress("Reading"):
            train, queries = read_files(train_path, queries_path, model.table, with_ids=neighbors)
        assert queries is not None
        options.require_neighbors(model.k, train)

        # No estimator, since loading scikit-learn would double a small run.
        from verified_knn._certifier import certify_votes
        from verified_knn.cli.commands.predictors import ClassPredictor, TargetPredictor
        from verified_knn.cli.output.answers import AnswerWriter
        from verified_knn.cli.output.certificates import Certifier
        from verified_knn.engine.internal import METRICS, Searcher, read_training

        for_people = output is None and is_terminal()
        with progress("Classifying") as report:
            searcher = Searcher(read_training(train.X), METRICS[model.metric], n_jobs=jobs)
            del train.X  # the searcher has a copy
            predictor = (
                TargetPredictor(searcher, train.y, model.weighted)
                if model.table.regress
                else ClassPredictor(searcher, train, model, for_people)
            )
            writer = AnswerWriter(outputs, output, for_people, is_wide=explain)
            certifier = Certifier(train, searcher.table, options.ON_TIE[model.on_tie])
            listing = JsonList()
            for part, rows, points in _batches(searcher, queries, model.k, report):
                found = predictor.model.search(points, model.k)
                columns = predictor.answer(points, found, part, rows, queries.has_labels)
                if certificates and isinstance(predictor, ClassPredictor):
                    vote = points, model.weighted, predictor.outcome
                    issued = certify_votes(certifier.data, searcher, train.classes, *vote)
                    issued = certifier.described(issued, part, range(len(part))[rows])
                    outputs.write(certificates, listing.lines(issued, is_last=False))
                columns |= _neighbor_columns(found, train) if neighbors else {}
                if explain and isinstance(predictor, ClassPredictor):
                    columns |= predictor.explain(points, _row_names(train))
                writer.write(_with_row_and_ids(columns, part, rows))
            if certificates:
                outputs.write(certificates, listing.lines([]))
        writer.close()

    for line in train.summary():
        say(line)
    setting = f"k = {model.k}, {model.metric}, {model.weights} weights"
    say(f"{predictor.verb} {counted(queries.size, 'row')} ({setting}).")
    if queries.dropped:
        say(f"No answer is given for {counted(queries.dropped, 'row')} with missing values.")
    predictor.summarise()
    remark_on(train, queries.notes, [model.metric])
    if certificates:
        say_each(certifier.how_to_check(train_path, certificates, queries_path, output))


def _batches(
    searcher: "Searcher", queries: "QueryFile", k: int, report: Callable[[int, int], None]
) -> Iterator[tuple["Dataset", slice, "Table"]]:
    """Yield each batch of queries, as some rows of a part of their file, with their points."""
    done, step = 0, max(1, min(BATCH_SIZE, BATCH_NEIGHBORS // k))
    for part in queries.batches():
        points = searcher.schema.read(part.X)
        for start in range(0, len(part), step):
            report(done + start, queries.size)
            rows = slice(start, start + step)
            yield part, rows, points[rows]
        done += len(part)


def _neighbor_columns(found: "Nearest", train: "Dataset") -> "Columns":
    from verified_knn.cli.output.answers import json_lists

    names = _row_names(train)[found.rows]
    return {"neighbors": json_lists(names), "distances": json_lists(found.distances)}


def _row_names(train: "Dataset") -> Any:
    """Each training row's first identifier, or else its number in the file."""
    return next(iter(train.cells.ids), train.rows)


def _with_row_and_ids(columns: "Columns", part: "Dataset", rows: slice) -> "Columns":
    """New columns come last, so that a program which counts columns finds the others as before."""
    columns = {"row": list(map(str, part.rows[rows].tolist())), **columns}
    headings = id_headings(part.id_names, [*columns, *_HEADINGS])
    return columns | {
        name: cells[rows] for name, cells in zip(headings, part.cells.ids, strict=True)
    }
