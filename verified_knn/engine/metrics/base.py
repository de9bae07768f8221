"""What the engine has to know of any metric.

A metric gives a row a *score*, which is rational and orders the rows. Each score stands for a
*length*, which is reported as a distance. Searches compare scores, so most of the engine never
takes a root.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, Literal, TypeAlias

from attrs import frozen

from verified_knn._runtime.arrays import Bools, Floats
from verified_knn._runtime.jit import inline
from verified_knn._runtime.specialize import CompileTime

Rational: TypeAlias = int | Fraction
_LESS_OVERLAPS = inline(lambda sizes, overlaps: sizes - overlaps)


@frozen(kw_only=True, eq=False, slots=False)
class Metric(CompileTime, ABC):
    """The methods work in Python's unbounded numbers. By default a length is its own score.

    Attributes:
        aliases: scikit-learn's other names for it.
        p: Minkowski's p, if the metric is a norm.
        layout: How its rows are put to a filter; see search/layouts.
        degree: Scaling the data by s scales a length by s ** degree.
        power: What the exact stage estimates is the length to this power.
        is_signed: Whether a length may be negative. If not, no row is nearer to a row than itself.
        overlap: For sparse data, compiled: by how much a score falls when two coordinates are in
            one column, rather than in two. It may round once. Over a range of the row's
            coordinate it is highest, and if ever negative lowest, at an end or at the query's.
            Without it, the data is made dense.
        combine: For sparse data, compiled: the score of two rows, from the sum of their sizes and
            that of their overlaps. It rises with the first and falls with the second, and takes
            numbers, arrays or vectors.
        rounds_up: Whether `to_distance` rounds up, or else to the nearest double.
        to_distance: From lengths and the number of columns, to the distances that are reported.
        to_length: From a radius and the number of columns, to its exact length. None where a
            distance is its own length.
    """

    name: str
    aliases: tuple[str, ...] = ()
    p: float | None = None
    layout: Literal["gaps", "cosine", "product", "sets"] = "gaps"
    degree: Literal[0, 1, 2] = 1
    power: Literal[1, 2] = 1
    is_signed: bool = False
    overlap: Callable[[Any, Any], Any] | None
    combine: Callable[[Any, Any], Any] = _LESS_OVERLAPS
    rounds_up: bool = True
    to_distance: Callable[[Floats, int], Floats] = lambda lengths, dim: lengths
    to_length: Callable[[Fraction, int], Fraction] | None = None

    @abstractmethod
    def score(self, point: Sequence[int], query: Sequence[int]) -> Rational:
        """The score between two points of whole numbers."""

    def score_of(self, length: Rational) -> Rational:
        """The score that stands for this length."""
        return length

    def length_of(self, score: Rational) -> tuple[Rational, int, Rational]:
        """The length that a score stands for, as the a, b and c of a + b√c."""
        return score, 0, 0

    def length_below(self, score: Fraction) -> Fraction:
        """A lower bound on that length, which agrees with it to 60 bits."""
        return score

    def may_differ(self, distances: Floats) -> Bools:
        """For each reported distance, whether it can stand for more than one true distance."""
        return distances > 0
