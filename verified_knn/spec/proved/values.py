"""The values that the generated checkers take. coq_reference/checker/Claims.v says what they mean.

Each class is a record there, with its fields in the same order. A value of a type with several
constructors is a tuple that starts with the constructor's name.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from verified_knn.spec.embedding import Exact

Tagged: TypeAlias = tuple[Any, ...]
Ratio: TypeAlias = tuple[int, int]
Pairs: TypeAlias = Sequence[tuple[int, int]]


class TrainingRecord(NamedTuple):
    width: int
    scale: int
    cells: Tagged
    labels: Sequence[int]


class QuestionRecord(NamedTuple):
    measured_by: Tagged
    query: Pairs
    finer: int
    left_out: Tagged


class PredictionRecord(NamedTuple):
    asked: QuestionRecord
    neighbors: Sequence[int]
    distances: Sequence[Sequence[Tagged]]
    voted: Tagged


class PruningRecord(NamedTuple):
    separated_in: Tagged
    separation: Ratio
    kept: Sequence[int]
    matching: Pairs
    optimality_gap: int


class RadiusRecord(NamedTuple):
    moved_in: Tagged
    refinement: int
    centre: Sequence[int]
    answer: int
    bounds: Sequence[tuple[Tagged, Tagged]]
    lower: Tagged
    example: Tagged


class VoteRadiusRecord(NamedTuple):
    ranked_in: Tagged
    neighbor_count: int
    units: Sequence[int]
    units_over: int
    wins_ties_with: Sequence[int]
    bracket: RadiusRecord
    steps: Sequence[Tagged]


def constant(name: str) -> Tagged:
    """Return the constructor for a metric or a norm, given its name in a certificate."""
    return (name.title().replace("_", ""),)


def option(value: object) -> Tagged:
    return ("None",) if value is None else ("Some", value)


def ratio(number: Exact) -> Ratio:
    return number.numerator, number.denominator
