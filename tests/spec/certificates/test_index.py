"""The generated index loses no row that is near, and spares an exact score of most others."""

from random import Random

import pytest

from verified_knn.spec.proved import generated
from verified_knn.spec.proved.layout import UNCUT, suggest_layout
from verified_knn.spec.proved.values import RadiusRecord, TrainingRecord, VoteRadiusRecord, option

ROWS, WIDTH = 2000, 20
VALUES = {
    "bits": lambda random: random.randrange(2),
    "digits": lambda random: random.randrange(10),
    "long": lambda random: round(random.gauss(0, 2**70)),
    "outliers": lambda random: random.randrange(1000) if random.random() < 0.9999 else -(10**30),
}


def drawn(values):
    random = Random(0)
    rows = [[VALUES[values](random) for _ in range(WIDTH)] for _ in range(ROWS + 1)]
    return TrainingRecord(WIDTH, 1, ("Dense", rows[1:]), [0, 1] * (ROWS // 2)), rows[1:], rows[0]


@pytest.mark.parametrize("metric", ["Euclidean", "Manhattan", "Chebyshev", "Hamming"])
@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize("finer", [1, 10**20])
def test_every_row_within_the_limit_is_found(metric, values, finer):
    data, rows, point = drawn(values)
    index = generated.make_index(data, suggest_layout(rows, 500))
    for query in ([finer * x + finer // 3 for x in point], [-(2**200), *point[1:]]):
        scores = [generated.apart((metric,), query, [finer * x for x in row]) for row in rows]
        limit = sorted(scores)[4]
        found = generated.rows_near(index, (metric,), finer, query, limit)
        assert {row for row in range(ROWS) if scores[row] <= limit} <= set(found)


@pytest.mark.parametrize("metric", ["Euclidean", "Manhattan", "Chebyshev", "Hamming"])
@pytest.mark.parametrize("values", VALUES)
def test_few_rows_beyond_the_limit_are_found(metric, values):
    data, rows, query = drawn(values)
    scores = [generated.apart((metric,), query, row) for row in rows]
    limit = sorted(scores)[4]
    found = generated.rows_near(generated.make_index(data, UNCUT), (metric,), 1, query, limit)
    assert sum(scores[row] > limit for row in found) <= 10


@pytest.mark.parametrize("norm", ["L2", "L1", "Linf"])
def test_a_short_move_leaves_few_contenders(norm):
    data, _, centre = drawn("long")
    none, index = option(None), generated.make_index(data, UNCUT)
    bracket = RadiusRecord((norm,), 1, centre, 0, [(none, none)] * WIDTH, option((2**64, 1)), none)
    claim = VoteRadiusRecord(("L2",), 5, [1] * WIDTH, 1, [], bracket, [])
    key = generated.scores_from(claim, generated.places(data, bracket), centre)
    voters = generated.first_rows(index, claim, centre, key)
    assert voters == sorted(range(ROWS), key=key)[:5]
    assert len(generated.contenders(index, claim, key, voters)) <= 20
