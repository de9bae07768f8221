"""Cosine neighbours of hard arrays, against the extracted Coq.

Coq gets integers. An implementation gets each row times a power of two of its own, which leaves
every distance as it is (`cosine_ignores_scale`).
"""

import numpy as np
import pytest
from scipy import sparse

from verified_knn import VerifiedKNNClassifier, plurality, spec
from verified_knn._runtime.jit import compiling
from verified_knn.reference.cosine import cosine_is_determined, cosine_nearest_rows

CLASSES = 3


def mirror(X, y, query, K):
    """The numbers of the first K rows, their vote, and whether that is determined."""
    query, *vectors = ([spec.exact(x) for x in row] for row in (query, *X))
    numbered = [(vector, i) for i, vector in enumerate(vectors)]
    neighbors = [i for _, i in cosine_nearest_rows(K, numbered, query)]
    outcome, _ = plurality(y[neighbors].tolist())
    rows = list(zip(vectors, y.tolist(), strict=True))
    return neighbors, outcome, cosine_is_determined(K, rows, query, outcome)


def oracle(X, y, query, K):
    answer = spec.Oracle(X, "cosine").answer(query, y.tolist(), K)
    return answer.rows, answer.label, answer.determined


def engine(X, y, query, K, store=np.asarray, **options):
    model = VerifiedKNNClassifier(K, metric="cosine", **options).fit(store(X), y)
    decisions = model.decide(store(query[None]))
    return decisions.neighbors[0].tolist(), decisions.labels[0], decisions.determined[0]


def brute_force(X, y, query, K):
    return engine(X, y, query, K, algorithm="brute")


def inverted_lists(X, y, query, K):
    return engine(X, y, query, K, lambda rows: sparse.csr_array(np.pad(rows, [(0, 0), (0, 99)])))


ON_EACH_PATH = [
    *((it, True) for it in (mirror, oracle, engine, brute_force, inverted_lists)),
    *((it, False) for it in (engine, inverted_lists)),
]


def draw_vectors(rng):
    """Integers for Coq, and an array whose rows point the same ways. The first is the query."""
    shape = (int(rng.integers(2, 14)), int(rng.integers(1, 5)))
    small = rng.integers(-2, 3, size=shape)
    multiples = rng.integers(-3, 4, size=(shape[0], 1))  # with zero rows and opposite ones
    match rng.integers(4):
        case 0:
            vectors = small * multiples
        case 1:  # nearly parallel: the cosines differ by less than a double can show
            vectors = (rng.integers(2**40, size=shape[1]) + small) * multiples
        case 2:  # nearly orthogonal: large products cancel
            vectors = rng.integers(-1, 2, size=shape) * 2**40 + small
        case _:  # integers that no double holds
            vectors = (2**59 + small) * multiples
            return vectors, vectors
    exponents = rng.choice([-1074, -540, -30, 0, 0, 0, 500, 980], size=multiples.shape)
    return vectors, np.ldexp(vectors, exponents * rng.integers(2))


def by_coq(coq, vectors, y, query, K):
    numbered = [[vector, i] for i, vector in enumerate(vectors)]
    neighbors = [i for _, i in coq(["cosine_nearest_rows", K, numbered, query])]
    outcome, _ = coq(["plurality", [y[i] for i in neighbors]])
    rows = list(zip(vectors, y, strict=True))
    return neighbors, outcome, coq(["cosine_is_determined", K, rows, query, outcome])


@pytest.mark.parametrize(("implementation", "is_compiled"), ON_EACH_PATH)
def test_cosine_answers_are_those_of_coq(coq, implementation, is_compiled):
    rng, seen = np.random.default_rng(0), set()
    for _ in range(300):
        integers, values = draw_vectors(rng)
        query, *vectors = integers.tolist()
        y, K = rng.integers(CLASSES, size=len(vectors)), int(rng.integers(1, len(vectors) + 1))
        expected = by_coq(coq, vectors, y.tolist(), query, K)
        with compiling(is_compiled):
            found = implementation(values[1:], y, values[0], K)
        assert found == expected, (values.tolist(), y, K)
        _, outcome, determined = expected
        seen.add((outcome is None, determined))
    assert len(seen) == 4  # tied votes and winners, each determined and not
