"""`verified-knn classify`."""

from pathlib import Path

import click

from verified_knn._text.words import counted
from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT, OUTPUT, ModelDescription
from verified_knn.cli.output.files import staged
from verified_knn.cli.process import InputError, library_refusals
from verified_knn.cli.terminal import is_terminal, progress, remark_on, say, say_each
from verified_knn.spec.certificates.writing import JsonList
from verified_knn.spec.distances import ALL_METRICS


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("queries_path", metavar="QUERIES", type=INPUT)
@options.regress
@click.option("--neighbors", is_flag=True, help="Add the neighbours' rows or ids, and distances.")
@click.option(
    "--explain",
    is_flag=True,
    help="Add the neighbours, and the fewest training rows that change or tie each vote.",
)
@click.option("-o", "--output", type=OUTPUT, help="Write the answers to this CSV file.")
@click.option("--certificates", type=OUTPUT, help="Write a certificate of each answer, as JSON.")
@options.threads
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

        from verified_knn.cli.commands.predictor import Predictor
        from verified_knn.cli.output.answers import AnswerWriter

        for_people = output is None and is_terminal()
        writer, listing = AnswerWriter(outputs, output, for_people, is_wide=explain), JsonList()
        with progress("Classifying") as report:
            predictor = Predictor(train, queries, model, jobs, for_people)
            for columns, issued in predictor.answers(neighbors, explain, report):
                if certificates:
                    outputs.write(certificates, listing.lines(issued, is_last=False))
                writer.write(columns)
            if certificates:
                outputs.write(certificates, listing.lines([]))
        writer.close()

    for line in train.summary():
        say(line)
    setting = f"k = {model.k}, {model.metric}, {model.weights} weights"
    verb = "Predicted" if model.table.regress else "Classified"
    say(f"{verb} {counted(queries.n_rows, 'row')} ({setting}).")
    if queries.dropped:
        say(f"No answer is given for {counted(queries.dropped, 'row')} with missing values.")
    predictor.score.summarise()
    remark_on(train, queries.notes, [model.metric])
    if certificates:
        say_each(predictor.certifier.how_to_check(train_path, certificates, queries_path, output))
