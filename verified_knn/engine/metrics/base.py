"""What the engine has to know of a metric.

The *gap* of an axis is the difference of two coordinates. A metric turns each gap into a *term*,
folds the terms into a *score*, takes the score's root to get a *length*, and reports that as a
distance. Searches compare scores, so most of the engine never takes the root.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Literal

from attrs import frozen

from verified_knn.engine.metrics.folds import Fold
from verified_knn.engine.metrics.roots import Root
from verified_knn.engine.runtime.arrays import Floats
from verified_knn.engine.runtime.simd import Lanes
from verified_knn.engine.runtime.specialize import CompileTime


@frozen(kw_only=True, eq=False, slots=False)
class Metric(CompileTime):
    """A metric whose term is 0 for no gap, and never falls as the gap widens.

    The term is given in the arithmetic of each stage. The first three are compiled, and the exact
    ones get the size of the gap as `gap + rest`, where `gap` is that size rounded.

    Attributes:
        aliases: scikit-learn's other names for it.
        p: Minkowski's p, if the metric is a norm.
        term: For the filters, on vectors of singles or doubles. It may round once.
        double_double_term: From `gap`, `rest` and the error so far, to the term's high part, its
            low part, and that error plus whatever the two parts leave out.
        exact_term: From `gap` and `rest`, to a tuple of doubles whose sum is the term.
        integer_term: For gaps that are whole numbers, 0 or more.
        degree: Scaling the data by s scales a length by s ** degree.
        continuous: Whether a tiny change to a coordinate changes a length only by as little.
        precision: How the brute-force filter bounds scores from below: by dot products in
            "int16", which suits sums of squares alone, or by `term` in "float32".
        precision_error: From the number of columns, to that bound's error: see `error_bounds`.
        extra_tree_columns: How many more columns than usual a k-d tree is quicker for.
        to_distance: From lengths and the number of columns, to distances rounded up.
        to_length: From a distance and the number of columns, to its exact length.
    """

    name: str
    aliases: tuple[str, ...] = ()
    p: float | None = None
    fold: Fold
    root: Root
    term: Callable[[Lanes], Lanes]
    double_double_term: Callable[[Lanes, Lanes, Lanes], tuple[Lanes, Lanes, Lanes]]
    exact_term: Callable[[float, float], tuple[float, ...]]
    integer_term: Callable[[int], int]
    degree: Literal[0, 1]
    continuous: bool
    precision: Literal["int16", "float32"]
    precision_error: Callable[[int], float]
    extra_tree_columns: int = 0
    to_distance: Callable[[Floats, int], Floats] = lambda lengths, dim: lengths
    to_length: Callable[[Fraction, int], Fraction] = lambda distance, dim: distance
