"""Conformance adapters for the mirror and the engine, which the kit itself may not import.

A report's snippet copies an adapter's source whole, so each has its own imports.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verified_knn.conformance.tiers import Array


def reference(X: Array, y: Array, Q: Array, K: int, metric: str) -> dict[str, Any]:
    from verified_knn import reference, spec

    if metric in ("cosine", "inner_product", "jaccard"):
        from functools import partial

        from verified_knn.reference import cosine, key_order, similarity

        # The tree's theorems do not cover these, so every row is ranked.
        nearest: Any = cosine.cosine_nearest_rows
        if metric != "cosine":
            nearest = partial(key_order.nearest_by_distance, getattr(similarity, f"{metric}_dist"))
        numbered = [(point, row) for row, point in enumerate(spec.exact_rows(X))]
        ranked = [nearest(K, numbered, query) for query in spec.exact_rows(Q)]
        rows = [[row for _, row in near] for near in ranked]
        return {"neighbors": rows, "labels": [reference.plurality(y[r].tolist())[0] for r in rows]}
    D = getattr(reference, "sq_euclidean_dist" if metric == "euclidean" else f"{metric}_dist")
    points = spec.embed([*X, *Q]).points
    data, queries, k = points[: len(X)], points[len(X) :], X.shape[1]
    tree = reference.build_kdtree(k, data)
    found = [reference.knn_search(D, K, k, tree, query) for query in queries]
    rows = [spec.rows_of(data, reversed(near)) for near in found]
    table = reference.LabelTable.from_items(zip(data, y.tolist(), strict=True))
    if list(reference.lookup_labels(table, data)) == y.tolist():
        # Each call builds a tree, and the batch check repeats its queries.
        label_of = {q: reference.classify(D, K, k, data, table, q) for q in set(queries)}
        labels = [label_of[query] for query in queries]
    else:  # equal points have different labels, which no label table can hold
        labels = [reference.plurality(y[near].tolist())[0] for near in rows]
    return {"neighbors": rows, "labels": labels}


def engine(X: Array, y: Array, Q: Array, K: int, metric: str) -> dict[str, Any]:
    from verified_knn import VerifiedKNNClassifier
    from verified_knn._runtime.jit import compiling

    answers = []
    for is_compiled in True, False:  # left to itself, it would compile nothing for small tables
        with compiling(is_compiled):
            decisions = VerifiedKNNClassifier(K, metric=metric).fit(X, y).decide(Q)
        answers.append({"neighbors": decisions.neighbors.tolist(), "labels": decisions.labels})
    compiled, general = answers
    if compiled != general:
        raise AssertionError(f"The compiled path gives {compiled}, but the general one {general}.")
    return compiled
