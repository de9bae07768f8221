"""What a checker raises when an answer breaks the specification."""

from collections.abc import Iterable


class Violation(AssertionError):
    """An answer that the specification does not allow.

    A question that makes no sense, such as K = 0, raises `ValueError` instead.

    Attributes:
        clause: The part of the theorem that fails.
        reason: How it fails, in words.
        rows: The training rows that show it.
    """

    def __init__(self, clause: str, reason: str, rows: Iterable[int] = ()) -> None:
        super().__init__(clause, reason)
        self.clause = clause
        self.reason = reason
        self.rows = tuple(rows)

    def __str__(self) -> str:
        return f"{self.clause}: {self.reason}"
