"""What the three kinds of exercise have in common."""

from typing import Protocol


class NoMarks(Exception):
    """The answer earns nothing. The message says why."""


class Exercise(Protocol):
    points: int

    @property
    def file(self) -> str:
        """The name of the student's file."""

    @property
    def task(self) -> str:
        """What to do, in Markdown."""

    def blank(self) -> str:
        """The file as the student gets it."""

    def solution(self) -> str:
        """The file with the project's own code as the answer."""

    def check(self, answer: str) -> str:
        """A remark on a right answer. A wrong one raises `NoMarks`."""
