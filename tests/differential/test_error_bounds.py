"""The constants and the bounds in coq_reference/floats are the engine's, to the last bit."""

import inspect
import itertools
import math
import re
from fractions import Fraction
from functools import cache, partial

import numpy as np
import pytest

from specs.worst_cases import full_bytes
from tests.support.quantized import in_bytes, lowered_scores
from tests.support.sources import FLOATS, declarations
from tests.support.stages import GAP_METRICS, Search, power_of
from verified_knn.engine import error_bounds
from verified_knn.engine.filters.quantize import LENGTH, OFFSET, PANEL, RESIDUAL, STEP, TILE

ANCHORED = {"anchored_error", "dot_error", "cosine_error"}
COUNTS = [*range(1, 70), 1000, 2**20 - 1, 2**20, 2**20 + 1, 2**31 - 1]
ARGUMENTS = {"dim": COUNTS, "K": COUNTS, "power": [1, 2]}

PRIMITIVES = {
    "two": lambda exponent: Fraction(2) ** exponent,
    "fl": lambda x: Fraction(float(x)),
    "fl32": lambda x: Fraction(float(np.float32(float(x)))),  # of a double, or two singles' sum
    "sqrt": lambda x: Fraction(math.sqrt(x)),  # used only inside `fl`
    "Zceil": math.ceil,
    "ZnearestE": round,
    "IZR": int,
    "Rmin": lambda a: lambda b: min(a, b),
}
DEFINITIONS = {it.name: it for it in declarations(FLOATS) if it.kind == "Definition"}
CONSTANTS = [name for name, it in DEFINITIONS.items() if it.file == "Constants.v"]
APPLICATION = re.compile(r"\b(sqrt|fl32|int8_\w+|X)((?: \w+)+)")


@cache
def evaluate(name, *arguments):
    """A Coq definition, in fractions. With its arguments in brackets, its text is Python too."""
    head, _, body = DEFINITIONS[name].sentence.removesuffix(".").partition(":=")
    body = APPLICATION.sub(lambda found: f"{found[1]}({', '.join(found[2].split())})", body)
    body = body.replace("fun i =>", "lambda i:")
    parameters = " ".join(re.findall(r"\((.*?) :", head)).split()
    values = PRIMITIVES | dict(zip(parameters, arguments, strict=True))
    values |= {it: evaluate(it) for it in re.findall(r"\b[A-Z]\w+", body) if it in CONSTANTS}
    values |= {it: partial(evaluate, it) for it in re.findall(r"\bint8_\w+", body)}
    *bindings, result = re.split(r"\sin\s", body)
    for binding in bindings:
        variable, expression = binding.strip().removeprefix("let ").split(" := ")
        values[variable] = eval(expression, values)
    return eval(result.strip(), values)


def test_each_constant_is_in_both_places():
    engine = {name for name in vars(error_bounds) if not name.startswith("_")} - {"math"}
    assert engine == set(CONSTANTS)


@pytest.mark.parametrize("name", CONSTANTS)
def test_a_constant_has_the_value_in_coq(name):
    engine = getattr(error_bounds, name)
    if callable(engine):
        [parameter] = inspect.signature(engine).parameters
        for argument in ARGUMENTS[parameter]:
            if name in ANCHORED and argument > 2**20 + 1:
                continue  # no row stores so many values
            assert engine(argument) == evaluate(name, argument), argument
    else:
        assert engine == evaluate(name)


def searches_at_each_size(metric, algorithm):
    """The smallest sizes are those at which the floor shows."""
    random = np.random.default_rng(0)
    for exponent in [-360, -350, -340, -45, 0, 100]:
        table = random.normal(size=(4, 3)) * 2.0**exponent
        search = Search(table[:-1], table[-1], metric, algorithm)
        margin, floor = evaluate("filter_margin", 3), evaluate("filter_floor", power_of(metric))
        yield search, margin, floor


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute", "plain"])
@pytest.mark.parametrize("metric", GAP_METRICS)
def test_the_bounds_of_a_search_are_those_in_coq(metric, algorithm):
    for search, margin, floor in searches_at_each_size(metric, algorithm):
        kth = sorted(search.computed_scores())[1]
        assert search.bound(2) == evaluate("nearest_bound", margin, floor, kth)
        for radius in np.abs(search.query):
            score = PRIMITIVES["fl"](Fraction(radius) ** power_of(metric))
            assert search.reach(radius) == evaluate("reach", margin, floor, score)
            assert search.sure(radius) == evaluate("sure", margin, floor, score)


def test_the_radius_is_widened_as_in_coq_around_a_rounded_query_alone():
    margin, floor = evaluate("filter_margin", 2), evaluate("filter_floor", 1)
    for first, radius in (2**60 + 1, evaluate("widened", 5, 3 * 2**60)), (2**60, 5):
        search = Search(np.ones((1, 2)), np.array([first, -(2**61)]), "manhattan", "brute")
        assert search.reach(5.0) == evaluate("reach", margin, floor, radius)


@pytest.mark.parametrize(
    ("metric", "error"),
    [("euclidean", "INT16_ERROR"), ("manhattan", "float32_error"), ("chebyshev", "float32_error")],
)
@pytest.mark.parametrize("bound", [0.0, 0.3, 1e6])
def test_the_quantized_limit_is_that_in_coq(metric, error, bound):
    rows = np.array([[-40.0, 9], [0, 0], [40, -9]])
    for query in np.array([[0.0, 0], [7, 1]]):
        search = Search(rows, query, metric, "brute")
        scale, offset, computed, lowered = search.first_scan(bound)
        factor = Fraction(scale) ** power_of(metric)
        share = evaluate(error) if error.isupper() else evaluate(error, 2)
        limit = evaluate("limit", share, factor, Fraction(bound), Fraction(offset))
        assert computed == limit
        # A score that is lowered much further would be safe, but would skip no row.
        scores = [float(factor * score) for score in sorted(search.true_scores())]
        assert np.sort(lowered) + offset == pytest.approx(scores, abs=1e-3)


@pytest.mark.parametrize(("dim", "size"), [(3, 1), (65, 1), (203, 0.1), (9, 2.0**-57)])
def test_the_8_bit_scores_are_those_in_coq(dim, size):
    """Coq allows the two sums of squares any order. It would show in one single in 2**25 or so."""
    fl, fl32 = PRIMITIVES["fl"], PRIMITIVES["fl32"]
    table = full_bytes(np.random.default_rng(dim), dim) * size
    (steps, facts), as_queries = in_bytes(table, PANEL), in_bytes(table, TILE)
    np.testing.assert_equal(as_queries, (steps, facts))
    points = []
    for point, a, own in zip(table, steps.tolist(), facts.T.tolist(), strict=True):
        X, step = list(map(Fraction, point)), Fraction(own[STEP])
        in_steps = evaluate("int8_steps", X.__getitem__, step)
        assert a == [in_steps(i) if i < dim else 0 for i in range(len(a))]
        squares = fl(sum(x * x for x in X))
        missed = fl(sum(fl(x - step * whole) ** 2 for x, whole in zip(X, a, strict=False)))
        assert own[OFFSET] == evaluate("int16_offset", evaluate("INT16_ERROR"), squares)
        assert own[RESIDUAL] == evaluate("int8_residual", missed)
        assert own[LENGTH] == evaluate("int8_length", squares, missed)
        points.append((step, (squares, missed)))
    dots, lowered = (steps @ steps.T).tolist(), lowered_scores(table, table).tolist()
    assert lowered_scores(table, table[:1]).tolist() == lowered[:1]
    for (row, (σ, of_x)), (query, (τ, of_q)) in itertools.product(enumerate(points), repeat=2):
        product = evaluate("int8_product", dots[query][row], σ, τ, *of_x, *of_q)
        assert lowered[query][row] == fl32(Fraction(facts[OFFSET, row]) - fl32(product + product))
