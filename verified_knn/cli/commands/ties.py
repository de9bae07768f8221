"""What `--on-tie` does with tied votes, as the classifier's `on_tie` does."""

from typing import Any

from verified_knn.cli.errors import InputError
from verified_knn.cli.terminal import counted, note, warn
from verified_knn.engine.internal import Leaders

SETTLED = {
    "warn": "the lowest tied class",
    "lowest": "the lowest tied class",
    "nearest": "the tied class with the nearest row",
}


def answers_of(leaders: Leaders, on_tie: str, place: str, row_numbers: Any) -> Any:
    """Return each query's class code, with tied votes handled as `on_tie` says.

    Under "raise", the error names `place` and the first tied query's entry in `row_numbers`.
    """
    if on_tie == "raise":
        refuse_ties(leaders.tied, place, row_numbers)
    return leaders.settle(on_tie)


def refuse_ties(tied: Any, place: str, row_numbers: Any) -> None:
    if tied.any():
        raise InputError(
            f"{place}, row {row_numbers[tied.argmax()]}: the vote is tied, and --on-tie is raise. "
            "Choose another -k or --on-tie."
        )


def how_ties_count(on_tie: str) -> str:
    return f"a tie gets {SETTLED[on_tie]}" if on_tie in SETTLED else "a tie counts as wrong"


def warn_of_ties(ties: int, on_tie: str) -> None:
    if ties and on_tie == "abstain":
        note(
            f"The vote is tied for {counted(ties, 'row')}, and a tied vote gets no label. To give "
            "it one, pass --on-tie nearest or --on-tie lowest."
        )
    if ties and on_tie == "warn":
        warn(f"The vote is tied for {counted(ties, 'row')}. Each got its lowest tied class.")
