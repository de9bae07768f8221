"""The mirror, answering the same calls as the extracted Coq and in the same form."""

import json
from fractions import Fraction
from functools import partial
from operator import itemgetter

from verified_knn import reference, spec
from verified_knn.reference import (
    box,
    checkers,
    contest,
    cosine,
    determined,
    fewest,
    kd_tree,
    key_order,
    margin,
    merge,
    poisoning,
    queue,
    quick_select,
    ranking,
    separation,
    similarity,
)

DISTANCES = {
    "manhattan": reference.manhattan_dist,
    "sq_euclidean": reference.sq_euclidean_dist,
    "chebyshev": reference.chebyshev_dist,
    "hamming": reference.hamming_dist,
}
NAMED = {
    **DISTANCES,
    "inner_product": similarity.inner_product_dist,
    "jaccard": similarity.jaccard_dist,
    "within_margin": margin.within_margin,
    "within_sq_margin": margin.within_sq_margin,
}
table = reference.LabelTable.from_items
key = itemgetter(0)  # a queue's items are (key, tag)


def read(argument):
    """Lists become tuples, and a name becomes the function of that name."""
    if isinstance(argument, list | tuple):
        return tuple(map(read, argument))
    return NAMED[argument] if isinstance(argument, str) else argument


def write(value):
    """The form of the results that JSON has none for."""
    match value:
        case reference.Node():
            return [value.axis, value.point, value.left, value.right]
        case reference.avl.AVLNode():
            return [value.left, value.point, value.label, value.right]
        case box.BBox():
            return [value.lower, value.upper]
        case Fraction():
            return value.as_integer_ratio()
    raise TypeError(f"no Coq function returns a {type(value).__name__}")


def as_json(value):
    return json.loads(json.dumps(value, default=write))


def tree(nested):
    if nested is None:
        return None
    axis, point, left, right = nested
    return reference.Node(axis, point, tree(left), tree(right))


def search(function, D, K, k, nested, query):
    return function(D, K, k, tree(nested), query)


def exact(metric, v, w):
    distance = spec.distance(metric, [Fraction(*x) for x in v], [Fraction(*x) for x in w])
    return (distance * len(v) if metric == "hamming" else distance).as_integer_ratio()


def rational(x):
    """An integer, or a numerator and a denominator."""
    return Fraction(x) if isinstance(x, int) else Fraction(*x)


def vector(v):
    return tuple(map(rational, v))


def labelled(read_point, rows):
    return [(read_point(point), label) for point, label in rows]


FUNCTIONS = {
    **{f"{name}_dist": D for name, D in DISTANCES.items()},
    "bb_split": lambda bb, axis, v: box.bb_split(box.BBox(*bb), axis, v),
    "closest_edge_point": lambda q, bb: box.closest_edge_point(q, box.BBox(*bb)),
    "quick_select": lambda i, points, axis: quick_select.quick_select(
        i, points, partial(kd_tree.ith_leb, axis)
    ),
    "build_kdtree": reference.build_kdtree,
    "contents": lambda nested: kd_tree.contents(tree(nested)),
    "delete_max": partial(queue.delete_max, key),
    "peek_max": partial(queue.peek_max, key),
    "insert_bounded": lambda K, x, pq: queue.insert_bounded(K, key, x, pq),
    "pq_to_list": partial(queue.pq_to_list, key),
    "knn_search": partial(search, reference.knn_search),
    "knn_search_near_first": partial(search, reference.knn_search_near_first),
    "from_items": lambda pairs: table(pairs).root,
    "lookup_labels": lambda pairs, points: reference.lookup_labels(table(pairs), points),
    "plurality": reference.plurality,
    "classify": lambda D, K, k, data, pairs, q: reference.classify(D, K, k, data, table(pairs), q),
    "is_nearest_set": checkers.is_nearest_set,
    "is_vote": checkers.is_vote,
    "nearest_rows": ranking.nearest_rows,
    "kth_distance": ranking.kth_distance,
    "is_forced": contest.is_forced,
    "is_determined": determined.is_determined,
    "exact_manhattan": partial(exact, "manhattan"),
    "exact_sq_euclidean": partial(exact, "euclidean"),
    "exact_chebyshev": partial(exact, "chebyshev"),
    "exact_hamming": partial(exact, "hamming"),
    "rank": lambda keys, x: key_order.rank(vector(keys), rational(x)),
    "nearest_by_key": lambda K, rows: key_order.nearest_by_key(
        Fraction, K, labelled(rational, rows)
    ),
    "is_determined_by_key": lambda K, rows, outcome: key_order.is_determined_by_key(
        Fraction, K, labelled(rational, rows), outcome
    ),
    "entries_of": merge.entries_of,
    "first_entries": merge.first_entries,
    "summarize": merge.summarize,
    "merge_summaries": merge.merge_summaries,
    "summary_is_determined": merge.summary_is_determined,
    "dot": lambda v, w: cosine.dot(vector(v), vector(w)),
    "cosine_key": lambda q, x: cosine.cosine_key(vector(q), vector(x)),
    "cosine_within": lambda q, x, r: cosine.cosine_within(vector(q), vector(x), rational(r)),
    "cosine_nearest_rows": lambda K, rows, q: cosine.cosine_nearest_rows(
        K, labelled(vector, rows), vector(q)
    ),
    "cosine_is_determined": lambda K, rows, q, outcome: cosine.cosine_is_determined(
        K, labelled(vector, rows), vector(q), outcome
    ),
    "inner_product_dist": lambda q, x: similarity.inner_product_dist(vector(q), vector(x)),
    "jaccard_dist": lambda q, x: similarity.jaccard_dist(vector(q), vector(x)),
    "nearest_by_distance": lambda D, K, rows, q: key_order.nearest_by_distance(
        D, K, labelled(vector, rows), vector(q)
    ),
    "is_determined_by_distance": lambda D, K, rows, q, outcome: key_order.is_determined_by_distance(
        D, K, labelled(vector, rows), vector(q), outcome
    ),
    "margin_certifies": margin.margin_certifies,
    "vote_lead": poisoning.vote_lead,
    "fewest_removals": lambda labels, *rest: fewest.fewest_removals(labels.__getitem__, *rest),
    "fewest_relabelings": lambda labels, *rest: fewest.fewest_relabelings(
        labels.__getitem__, *rest
    ),
    "is_separated": separation.is_separated,
    "is_matching": separation.is_matching,
}


def mirror(call):
    name, *arguments = call
    return as_json(FUNCTIONS[name](*read(arguments)))
