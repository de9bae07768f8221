"""Coq recurses as deep as its lists are long. The mirror must not."""

import pickle
from random import Random

from verified_knn import LabelTable, build_kdtree, classify, knn_search, manhattan_dist, spec


def random_points(n):
    random = Random(0)
    return [(random.randrange(10**6), random.randrange(10**6)) for _ in range(n)]


def assert_works_as_a_value(value):
    twin = pickle.loads(pickle.dumps(value))
    assert twin == value
    assert hash(twin) == hash(value)
    assert repr(twin).startswith(type(value).__name__)


def test_100_000_random_points():
    data, query = random_points(100_000), (500_000, 500_000)
    tree = build_kdtree(2, data)
    result = knn_search(manhattan_dist, 5, 2, tree, query)
    spec.check_search(manhattan_dist, 5, data, query, result)
    assert_works_as_a_value(tree)


def test_3_000_sorted_points():
    data = [(x, x) for x in range(3000)]
    table = LabelTable.from_items((point, point[0] // 1000) for point in data)
    assert classify(manhattan_dist, 3, 2, data, table, (2500, 2500)) == 2
    assert_works_as_a_value(table)


def test_5_000_neighbours():
    data, query = random_points(5050), (0, 0)
    table = {point: point[0] % 3 for point in data}
    outcome = classify(manhattan_dist, 5000, 2, data, LabelTable.from_items(table.items()), query)
    spec.check_classify(manhattan_dist, 5000, data, table, query, outcome)
