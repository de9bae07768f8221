"""Tables of several shapes, and the oddities that real data puts into their rows and queries.

Until `stored` narrows it, a table is an array of Python's numbers, so that any cell can go in.
"""

from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse


def gaussian(random, n, dim):
    return random.normal(size=(n, dim))


def whole_numbers(random, n, dim):
    return random.integers(0, random.choice([2, 17, 256]), (n, dim))


def ties(random, n, dim):
    """Most rows are at one of a few distances from any other, which no double holds."""
    return (random.random((n, dim)) < 2 / dim) * 0.1 + random.choice([0, 0.3])


def proportional_columns(random, n, dim):
    """Under the cosine, the rows point one way or its opposite, to within rounding."""
    return np.outer(random.normal(size=n), random.choice([1, 2, 0.1, 3], dim))


def one_positive_column(random, n, dim):
    """Under the cosine, all the rows tie."""
    return np.outer(random.random(n), np.arange(dim) == random.integers(dim))


def one_hot(random, n, dim):
    levels = np.eye(4 * dim) / random.choice([1, 0.3])
    return np.hstack([levels[random.integers(0, len(levels), n)] for _ in range(3)])


SHAPES = [gaussian, whole_numbers, ties, proportional_columns, one_positive_column, one_hot]


def fill(values, random, table):
    """In one cell, in much of one column, or here and there."""
    n, dim = table.shape
    rows = random.integers(n, size=random.choice([1, 3, n // 2]))
    columns = random.integers(dim, size=random.choice([1, len(rows)]))
    table[rows, columns] = random.choice(np.array(values, object), len(rows))


def one_tiny_cell(random, table):
    table.flat[random.integers(table.size)] = float(random.choice([5e-324, -1e-300, 1e-130, 1e-40]))


def zeros(random, table):
    table[random.integers(len(table), size=len(table) // 3)] = 0


def fractions(random, table):
    table[random.integers(len(table), size=2), random.integers(table.shape[1])] = Fraction(1, 3)


ODDITIES = {
    "-9999": partial(fill, [-9999]),
    "1e20": partial(fill, [1e20]),
    "1e308": partial(fill, [1e308, 1e308, -1e308]),
    "int64's ends": partial(fill, [-(2**63), 2**63 - 1]),
    "a tiny cell": one_tiny_cell,
    "zeros": zeros,
    "fractions": fractions,
}
PLACED = [f"{name} in the {place}" for name in ODDITIES for place in ("rows", "queries")]


def draw(random, shape, oddities, n, m, dim):
    """n rows, and m queries of which two began as rows. `oddities` are from `PLACED`."""
    table = shape(random, n + m - 2, dim).astype(object)
    tables = {"rows": table[:n].copy(), "queries": table[-m:].copy()}
    for name, place in (it.split(" in the ") for it in oddities):
        ODDITIES[name](random, tables[place])
    return tables["rows"], tables["queries"]


def stored(table, is_sparse=False):
    """As a user would hold it: in one dtype if any holds it, or else in a frame."""
    if (narrow := _narrowed(table)).dtype != object:
        return sparse.csr_array(narrow) if is_sparse else narrow
    return pd.DataFrame(dict(enumerate(map(_narrowed, table.T))))


def _narrowed(cells):
    doubles = cells.astype(float)
    if set(map(type, cells.flat)) != {int} and (doubles == cells).all():
        return doubles
    is_whole = all(x == int(x) and -(2**63) <= x < 2**63 for x in cells.flat)
    return cells.astype(np.int64) if is_whole else cells
