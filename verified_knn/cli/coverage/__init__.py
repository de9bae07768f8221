"""Whether valid certificates cover the files that came with them: `check --queries --answers`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from verified_knn.cli.coverage.answers import compare_answers
from verified_knn.cli.coverage.changes import change_rules, uneven_features
from verified_knn.cli.coverage.claims import Claim, Mismatch
from verified_knn.cli.coverage.kept_rows import compare_kept_rows
from verified_knn.cli.coverage.queries import match_queries
from verified_knn.cli.errors import InputError, listed
from verified_knn.cli.terminal import counted
from verified_knn.tables.options import TableOptions


def confirm_files(
    claims: Sequence[Claim],
    queries: Path | None,
    answers: Path | None,
    options: TableOptions,
    allow_rounding: bool,
) -> Iterator[str]:
    """Sentences that say what was confirmed. Raises `Mismatch` at the first file that differs."""
    first = claims[0]
    # Otherwise each row could be given the K, or the reading, that suits its answer.
    for other in claims:
        if other.setting != first.setting:
            raise Mismatch(
                queries or answers,
                [f"{first.name} and {other.name} differ in their question or reading of the data"],
            )
    if first.kind == "pruning":
        if queries or not answers or len(claims) > 1:
            raise InputError("Check one pruning at a time, with its kept rows as --answers.")
        yield compare_kept_rows(answers, first, options)
        return
    if first.kind == "radius" and (uneven := _uneven(claims)):
        raise Mismatch(queries or answers, [f"The certificates differ in {uneven}"])
    matched = None
    if queries:
        matched = match_queries(queries, claims, options, allow_rounding)
        yield f"{queries}: the certificates cover exactly its {counted(len(claims), 'row')}."
        if skipped := matched.dropped:
            yield f"{queries}: --missing left out {counted(skipped, 'more row')}."
    if answers:
        yield from compare_answers(answers, claims, matched)


def _uneven(claims: Sequence[Claim]) -> str | None:
    """What the radius claims do not have in common, though they must."""
    if names := uneven_features(change_rules(claims)):
        return f"the unit of change or the bounds of {listed(names)}"
    ties = {(claim["label"], frozenset(claim["wins_ties_with"] or ())) for claim in claims}
    if len(ties) > len({label for label, _ in ties}):
        return "the ties that an answer wins"
    return None
