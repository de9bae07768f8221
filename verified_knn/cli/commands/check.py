"""`verified-knn check`. It loads the checkers, and none of the code that they judge."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from verified_knn._text.words import counted
from verified_knn.cli.commands import options
from verified_knn.cli.commands.options import INPUT
from verified_knn.cli.process import InputError, library_refusals, same_command, status_1_reserved
from verified_knn.cli.terminal import progress, say, show, warn
from verified_knn.spec.certificates import InvalidCertificate, UnsupportedCertificate, parse
from verified_knn.spec.certificates.prediction import WEIGHTS
from verified_knn.spec.distances import ALL_METRICS
from verified_knn.tables.options import TableOptions
from verified_knn.tables.source import Source

_MOST_LISTED = 40  # names in a line, without -v
# These have no defaults, since one that is left out binds nothing.
_VOTE_OPTIONS = [
    click.option(flag, type=kind, help="What the model must have.")
    for flag, kind in [
        ("-k", options.COUNT),
        ("--metric", click.Choice(ALL_METRICS, case_sensitive=False)),
        ("--weights", click.Choice(WEIGHTS, case_sensitive=False)),
        ("--on-tie", click.Choice(options.ON_TIE, case_sensitive=False)),
    ]
]


def _required_vote(k: Any, metric: Any, weights: Any, on_tie: Any) -> dict[str, Any]:
    """Return those of the options that were given, as a certificate's model states them."""
    vote = {"k": k, "metric": metric, "weights": weights, "on_tie": options.ON_TIE.get(on_tie)}
    return {name: value for name, value in vote.items() if value}


@click.command()
@click.argument("train_path", metavar="TRAIN", type=INPUT)
@click.argument("paths", metavar="CERTIFICATES...", type=INPUT, nargs=-1, required=True)
@click.option("--queries", type=INPUT, help="Confirm that the certificates cover just these rows.")
@click.option("--answers", type=INPUT, help="Confirm this output of classify, audit or harden.")
@click.option(
    "--model", "digests", metavar="DIGEST", multiple=True, help="Accept this model, and no other."
)
@click.option("--allow-rounding", is_flag=True, help="Accept a reading that changes numbers.")
@click.option("-v", "--verbose", is_flag=True, help="Say what each shows, and list every column.")
@options.processes
@options.bundled("vote", _required_vote, _VOTE_OPTIONS)
@options.table
@status_1_reserved()
@library_refusals()
def check(
    train_path: Path,
    paths: tuple[Path, ...],
    queries: Path | None,
    answers: Path | None,
    digests: tuple[str, ...],
    allow_rounding: bool,
    verbose: bool,
    jobs: int,
    vote: dict[str, Any],
    table: TableOptions,
) -> None:
    """Verify certificates against the training data, in exact arithmetic.

    The checker's core is generated from code proved in Coq, and the rest is tested. The verdict
    states the model that it is about, and each option that you give must hold of that model. A
    model that classify would not build from TRAIN needs --model.

    Exit status: 0 if all are valid, 1 if any is invalid or does not match --queries or --answers,
    2 if something could not be checked, or the model needs --model.
    """
    from verified_knn.check.compare import Mismatch
    from verified_knn.check.expectations import Expectations
    from verified_knn.check.proposals import Proposals
    from verified_knn.check.verdict import Verdict

    if train_path.suffix.lower() == ".json":
        raise InputError(f"The training CSV file comes first, and then {train_path}.")
    entries = [entry for path in paths for entry in _read_certificates(path)]
    proposals, most = Proposals(train_path, table), sys.maxsize if verbose else _MOST_LISTED
    accepted = [digest.lower() for digest in digests]
    verdict = Verdict(proposals, Expectations(proposals, vote, accepted, allow_rounding))
    with progress("Checking") as report:
        verdict.check(entries, answers is not None, jobs, report)

    claims, compared, mismatches = verdict.claims, [], ()
    are_true = len(claims) == len(entries)
    count = f"{len(claims):,} of {counted(len(entries), 'certificate')}"
    if are_true and (queries or answers):
        try:
            compared = verdict.compare(queries, answers, most)
        except Mismatch as mismatch:
            mismatches = mismatch.args
    has_doubts = any(verdict.doubts.values())
    for line in [*_refusals([name for name, _ in entries], verdict.results), *mismatches]:
        show(line)
    for claim in claims if (verbose or len(entries) == 1) and not has_doubts else ():
        show(f"{claim.name}: valid. {claim.sentence}")
    for line in verdict.describe(most):
        say(line)
    if not are_true:
        say(
            f"{count} valid."
            + f" So {queries or answers} was not compared." * bool(queries or answers)
        )
    if mismatches or any(map(_is_invalid, verdict.results)):
        raise SystemExit(1)
    if not are_true:
        raise SystemExit(InputError.exit_code)
    if has_doubts:
        raise _question(verdict.doubts)

    for line in [f"{count} valid.", *compared]:
        say(line)
    topics = {(it.model.digest, it.question, it.query) for it in claims}
    if not queries and (repeats := len(claims) - len(topics)):
        warn(f"{repeats:,} of them repeat another's query. --queries shows which rows they cover.")


def _question(doubts: dict[str, list[str]]) -> InputError:
    """Return the refusal of models that need consent, with the command that accepts them all."""
    lines = [
        f"Model {digest} is not one that classify would build from this file: {'; '.join(some)}."
        for digest, some in doubts.items()
        if some
    ]
    command = same_command([word for digest in doubts for word in ("--model", digest)])
    advice = "The certificates are true of it. If it is the model that you mean, run this:"
    return InputError("\n".join([*lines, advice, command]))


def _refusals(names: Sequence[str], results: Sequence[object]) -> Iterator[str]:
    """Yield a line for each invalid certificate, and one for each reason not to check some."""
    unchecked = Counter(str(it) for it in results if isinstance(it, UnsupportedCertificate))
    for name, result in zip(names, results, strict=True):
        if _is_invalid(result):
            yield f"{name}: INVALID. {result}."
        elif isinstance(result, Exception) and (count := unchecked.pop(str(result), 0)):
            yield f"{name}{f' and {count - 1:,} more' * (count > 1)}: NOT CHECKED. {result}."


def _is_invalid(result: object) -> bool:
    return isinstance(result, InvalidCertificate) and not isinstance(result, UnsupportedCertificate)


def _read_certificates(path: Path) -> list[tuple[str, Any]]:
    try:
        found = parse(Source(path).start(-1))
    except InvalidCertificate as error:
        raise InputError(f"{path}: {error}.") from None
    return [(f"{path}, certificate {i}", certificate) for i, certificate in enumerate(found)]
