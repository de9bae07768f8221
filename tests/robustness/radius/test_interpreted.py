"""The loops of the k-NN radii give the same numbers interpreted as compiled."""

import numpy as np
import pytest

from tests.support.paths import on_both_paths
from tests.support.processes import output
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.adapters import adapt
from verified_knn.robustness.radius.bracket import QueryBracket
from verified_knn.robustness.radius.euclidean import constraints, one_neighbor
from verified_knn.robustness.radius.neighbors import Neighbors

SIZES = [1.0, 2.0**-540, 2.0**520]  # squares underflow at the second, and overflow at the third


def points_of(random, is_grid):
    """On a grid, rows repeat and lie in lines, so there are quotients of 0 by 0."""
    shape = 14, random.integers(1, 5)
    return random.integers(0, 3, shape).astype(float) if is_grid else random.normal(size=shape)


def box_around(random, x):
    box = np.zeros((constraints.BOX_ROWS, len(x)))
    box[constraints.QUERY], box[constraints.UNIT] = x, random.choice([0, 1, 1, 0.3], len(x))
    box[constraints.LOW], box[constraints.HIGH] = x - 1, x + random.choice([0, 2, np.inf], len(x))
    return box


def results_of_each_loop(seed, is_grid, size):
    random = np.random.default_rng(seed)
    table = points_of(random, is_grid) * size
    points, x, (n, width) = table[1:], table[0], table[1:].shape
    box, error = box_around(random, x), np.array([1e-7, 1, 1e-9]) * (seed % 2)
    order, margins = [1.0, 2.0, np.inf][seed % 3], (1e-3 * (seed % 2), 0.0)
    frame = constraints.Frame(points, box, error, order)

    distances, bounds = np.empty(n), np.empty((n, n))
    constraints.measure_distances(points, x, distances)
    rows, scratch = np.arange(n), (np.empty((1, 2), np.int64), np.ones(1))
    constraints.single_bounds(frame, rows, rows[None], *scratch, bounds)

    pairs, move = np.zeros((40, 2), np.int64), random.normal(size=width) * size
    among = rows[:3], distances.argsort(), rows % 5 == 0
    count = constraints.add_violated(
        points, box, distances, *among, move, margins, pairs, 1, np.zeros(2)
    )
    A, b, lengths = np.empty((count, width)), np.empty(count), np.empty(count)
    constraints.write_rows(points, box, pairs[:count], margins, A, b, lengths)
    weights = random.random(count)
    bound = constraints.dual_bound_from_python(frame, pairs[:count], weights)

    model = VerifiedKNNClassifier(1).fit(points, rows % 2)
    rule = adapt(model).neighbor_rule()._replace(model_error=error[0])
    bracket = QueryBracket(adapt(model), x, 0, "l2", (x - np.inf, x + np.inf), np.ones(width))
    with np.errstate(all="ignore"):
        guesses = one_neighbor.nearest_cells(Neighbors(rule), [bracket])
    return distances, bounds, pairs, A, b, lengths, bound, bracket.lower, guesses


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("is_grid", [False, True])
def test_each_loop_agrees_to_the_last_bit(is_grid, size):
    on_both_paths(lambda: [results_of_each_loop(seed, is_grid, size) for seed in range(24)])


@pytest.mark.parametrize(
    ("K", "norm"), [(1, "l2"), (1, "l1"), (2, "l2"), (2, "linf"), (5, "l2"), (5, "l1")]
)
@pytest.mark.parametrize("is_grid", [False, True])
def test_so_do_the_radii(is_grid, K, norm):
    table = points_of(np.random.default_rng(K), is_grid)
    model = VerifiedKNNClassifier(K).fit(table[3:], np.arange(11) % 2)

    def radii():
        found = robustness_radius(model, table[:3] + 0.25, norm, time_limit=None)
        return found.lower, found.upper

    on_both_paths(radii)


def test_a_larger_job_compiles_the_loops_before_any_clock_starts(tmp_path):
    code = """
import os, pathlib, numpy as np
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import robustness_radius
from verified_knn.robustness.radius.euclidean.search import EuclideanSearch

def count_compiled(*arguments):
    print(len(list(pathlib.Path(os.environ["NUMBA_CACHE_DIR"]).rglob("*constraints*.nbi"))))
    raise SystemExit

EuclideanSearch.narrow = count_compiled
X = np.random.default_rng(0).normal(size=(200, 4))
robustness_radius(VerifiedKNNClassifier(1).fit(X, X[:, 0] > 0), X[:2] + 0.1, "l1")
"""
    assert output(code, tmp_path, VERIFIED_KNN_COMPILE="") == "5"
