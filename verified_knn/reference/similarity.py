"""Inner product and Jaccard distance. Coq: Similarity.v.

Both are rational, so `key_order.nearest_by_distance` ranks rows by them.
"""

from fractions import Fraction

from verified_knn.reference.cosine import dot
from verified_knn.reference.hypotheses import require_vector
from verified_knn.reference.key_order import Vector


def inner_product_dist(q: Vector, x: Vector) -> Fraction:
    """The inner product negated, so that the row with the greatest product is the nearest.

    Coq: `inner_product_dist`. Refuses vectors of unequal length.

    >>> inner_product_dist((1, 2), (3, 4))
    Fraction(-11, 1)
    """
    q = require_vector(q, "q")
    return -dot(q, require_vector(x, "x", len(q)))


def is_nonzero(a: Fraction) -> bool:
    """Whether a column with this value is in a vector's set.

    Coq: `is_nonzero`.
    """
    return a != 0


def shared_columns(v: Vector, w: Vector) -> int:
    """How many columns are nonzero in both vectors.

    Coq: `shared_columns`. Iterates where Coq recurses.
    """
    pairs = zip(require_vector(v, "v"), require_vector(w, "w"), strict=False)
    return sum(is_nonzero(a) and is_nonzero(b) for a, b in pairs)


def jaccard_dist(q: Vector, x: Vector) -> Fraction:
    """Of the columns that are nonzero in either vector, the share that are so in only one.

    Coq: `jaccard_dist`. Refuses vectors of unequal length.

    >>> jaccard_dist((1, 1, 0), (5, -1, 2)), jaccard_dist((0, 0), (0, 0))
    (Fraction(1, 3), Fraction(0, 1))
    """
    q = require_vector(q, "q")
    x = require_vector(x, "x", len(q))
    both = shared_columns(q, x)
    either = shared_columns(q, q) + shared_columns(x, x) - both
    return Fraction(either - both, either or 1)
