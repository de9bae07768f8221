"""Outside a theorem's hypotheses the mirror names the value and the rule."""

import re

import numpy as np
import pytest

from verified_knn import (
    LabelTable,
    build_kdtree,
    classify,
    knn_search,
    knn_search_near_first,
    plurality,
)
from verified_knn import manhattan_dist as D
from verified_knn.reference.cosine import (
    cosine_is_determined,
    cosine_key,
    cosine_nearest_rows,
    cosine_within,
    dot,
)
from verified_knn.reference.determined import is_determined
from verified_knn.reference.margin import margin_certifies, within_margin
from verified_knn.reference.quick_select import quick_select
from verified_knn.reference.ranking import nearest_rows

DATA = [(0, 0), (1, 1), (9, 9)]
ROWS = list(zip(DATA, [0, 0, 1], strict=True))
TABLE = LabelTable.from_items(ROWS)
TREE = build_kdtree(2, DATA)

REFUSALS = [
    (build_kdtree, (0, []), "k is 0, but the theorems need an integer with 0 < k"),
    (build_kdtree, (2, [(1, 2), (1, 2, 3)]), "data[1] has 3 coordinates, but there are 2"),
    (build_kdtree, (2, [(1,)]), "data[0] has 1 coordinates, but there are 2"),
    (build_kdtree, (2, [(1, -1)]), "data[0][1] is -1, but the theorems speak of natural"),
    (build_kdtree, (2, [(1, 2.5)]), "data[0][1] is 2.5, but"),
    (build_kdtree, (2, [(1.0, 2)]), "data[0][0] is 1.0, but"),
    (build_kdtree, (2, ["12"]), "data[0][0] is '1', but"),
    (build_kdtree, (1, [4, 5]), "data[0] is 4, but a point is a sequence"),
    (knn_search, (D, 0, 2, TREE, (0, 0)), "K is 0, but the theorems need an integer with 0 < K"),
    (knn_search, (D, -1, 2, TREE, (0, 0)), "K is -1, but"),
    (knn_search, (D, 1.5, 2, TREE, (0, 0)), "K is 1.5, but"),
    (knn_search, (D, 1, 0, None, ()), "k is 0, but"),
    (knn_search, (D, 1, 2, TREE, (0,)), "query has 1 coordinates, but there are 2"),
    (knn_search, (D, 1, 2, TREE, (0, -4)), "query[1] is -4, but"),
    (knn_search, (D, 1, 3, TREE, (0, 0, 0)), "root has 2 coordinates, but there are 3"),
    (knn_search, (D, 1, 2, DATA, (0, 0)), "tree is a list, but must come from build_kdtree"),
    (knn_search_near_first, (D, 0, 2, TREE, (0, 0)), "K is 0, but"),
    (classify, (D, 0, 2, DATA, TABLE, (0, 0)), "K is 0, but"),
    (classify, (D, 4, 2, DATA, TABLE, (0, 0)), "K is 4, but the dataset has 3 points"),
    (classify, (D, 1, 2, [], TABLE, (0, 0)), "K is 1, but the dataset has 0 points"),
    (classify, (D, 1, 2, [*DATA, (7,)], TABLE, (0, 0)), "dataset[3] has 1 coordinates"),
    (classify, (D, 1, 2, [*DATA, (50, 50)], TABLE, (0, 0)), "Point 3, (50, 50), has no label"),
    (classify, (D, 1, 2, DATA, dict(ROWS), (0, 0)), "is a dict, but must be a LabelTable"),
    (LabelTable.from_items, ([((1,), 0), ((-1,), 0)],), "pairs[1][0][0] is -1, but"),
    (TABLE.add, ((1, 1), None), "None stands for a tied vote"),
    (TABLE.find, ((0.5, 1),), "point[0] is 0.5, but"),
    (plurality, ([1, None],), "None stands for a tied vote"),
    (quick_select, (-1, [1], int.__le__), "i is -1, but"),
    (nearest_rows, (D, 1, ROWS, (0,)), "rows[0] has 2 coordinates, but there are 1"),
    (is_determined, (D, 0, ROWS, (0, 0), 0), "K is 0, but"),
    (margin_certifies, (within_margin, D, 0, ROWS, 0, (0, 0), (0, 0)), "K is 0, but"),
    (margin_certifies, (within_margin, D, 1, ROWS, 0, (0, 0), (0,)), "z has 1 coordinates"),
    (dot, ((1, 2), (1, 0.5)), "w[1] is 0.5, but these theorems speak of integers and"),
    (cosine_key, ((1, 2), (1,)), "x has 1 coordinates, but there are 2"),
    (cosine_key, (3, (1,)), "q is 3, but a point is a sequence"),
    (cosine_within, ((1,), (1,), 0.5), "r is 0.5, but"),
    (cosine_nearest_rows, (0, ROWS, (1, -1)), "K is 0, but"),
    (cosine_nearest_rows, (1, ROWS, (1,)), "rows[0] has 2 coordinates, but there are 1"),
    (cosine_nearest_rows, (1, [], (1.5,)), "query[0] is 1.5, but"),
    (cosine_is_determined, (0, ROWS, (1, -1), 0), "K is 0, but"),
    (cosine_is_determined, (1, [*ROWS, ((1, 0.5), 0)], (1, 1), 0), "rows[3][1] is 0.5, but"),
]


@pytest.mark.parametrize(("function", "arguments", "message"), REFUSALS)
def test_a_broken_hypothesis_is_named(function, arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        function(*arguments)


def test_an_empty_tree_has_no_neighbours():
    assert knn_search(D, 3, 2, build_kdtree(2, []), (0, 0)) == ()


def test_numpy_integers_become_python_integers_and_cannot_wrap():
    data = np.array([[0, 0], [255, 255]], np.uint8)
    assert D(data[0], data[1]) == 510
    far, near = knn_search(D, np.int8(2), 2, build_kdtree(2, data), data[0])
    assert (far, near) == ((255, 255), (0, 0))
    assert {type(x) for x in far} == {int}
    assert cosine_key(data[1], data[1]) == 2 * 255**2
