"""Small problems full of ties and duplicates, and the checks that every bracket must pass."""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from tests.support.brute_force import exact_size, flips, move_between, raised

NORMS = ("l2", "linf", "l1")


class Problem(NamedTuple):
    X: list
    y: list
    K: int
    x: list
    norm: str
    bounds: tuple | None


@st.composite
def problems(draw, ks=(1, 2, 3, 4, 5), widths=(1, 2, 2), most_rows=7):
    width, K = draw(st.sampled_from(widths)), draw(st.sampled_from(ks))
    span = draw(st.sampled_from([2, 4, 20]))
    point = st.lists(st.integers(0, span), min_size=width, max_size=width)
    X = draw(st.lists(point, min_size=min(K + 2, most_rows), max_size=most_rows))
    labels = st.integers(0, draw(st.sampled_from([1, 1, 2, 3])))
    y = draw(st.permutations([0, 1, *(draw(labels) for _ in X[2:])]))
    x = [draw(st.integers(-2, 2 * span + 2)) / 2 for _ in range(width)]
    bounds = None
    if draw(st.booleans()):
        room = st.integers(0, span)
        bounds = [v - draw(room) for v in x], [v + draw(room) for v in x]
    return Problem(X, y, K, x, draw(st.sampled_from(NORMS)), bounds)


def assert_example_is_real(model, radii, x, bounds=None, row=0):
    """The model answers otherwise at the example, which is within the bounds and `upper`."""
    example = radii.examples[row]
    if radii.upper[row] == math.inf:
        assert np.isnan(example).all()
        return
    if hasattr(model, "decide"):
        before, after = model.decide([x, example]).labels
        assert after is None or after != before
        assert (radii.labels[row], radii.example_labels[row]) == (before, after)
    else:
        assert flips(model, [example], x)[0]
    if bounds is not None:
        assert (bounds[0] <= example).all()
        assert (example <= bounds[1]).all()
    assert exact_size(move_between(x, example), radii.norm) <= raised(radii.upper[row], radii.norm)


def assert_brackets(radii, radius):
    """`radius` is exact, and for L2 squared."""
    assert raised(radii.lower[0], radii.norm) <= radius <= raised(radii.upper[0], radii.norm)
