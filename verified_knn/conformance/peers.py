"""Adapters for other libraries. Each imports what it needs, since snippets copy it out whole."""

from typing import Any

from verified_knn.conformance.tiers import Array


def sklearn_brute(X: Array, y: Array, Q: Array, K: int, metric: str) -> dict[str, Any]:
    from sklearn.neighbors import KNeighborsClassifier

    if metric == "inner_product":
        raise NotImplementedError
    if metric == "jaccard":  # it asks for Booleans
        X, Q = X != 0, Q != 0
    model = KNeighborsClassifier(K, metric=metric, algorithm="brute").fit(X, y)
    return {"neighbors": model.kneighbors(Q)[1], "labels": model.predict(Q)}


def sklearn_kd_tree(X: Array, y: Array, Q: Array, K: int, metric: str) -> dict[str, Any]:
    from sklearn.neighbors import KNeighborsClassifier

    if metric not in ("euclidean", "manhattan", "chebyshev"):
        raise NotImplementedError
    model = KNeighborsClassifier(K, metric=metric, algorithm="kd_tree").fit(X, y)
    return {"neighbors": model.kneighbors(Q)[1], "labels": model.predict(Q)}


def scipy_kd_tree(X: Array, y: Array, Q: Array, K: int, metric: str) -> dict[str, Any]:
    from scipy.spatial import KDTree

    p = {"manhattan": 1, "euclidean": 2, "chebyshev": float("inf")}.get(metric)
    if p is None:
        raise NotImplementedError
    return {"neighbors": KDTree(X).query(Q, K, p=p)[1].reshape(len(Q), K)}


def faiss_flat(X: Array, y: Array, Q: Array, K: int, metric: str) -> dict[str, Any]:
    import faiss

    if metric == "cosine":  # faiss offers it as the inner product of normalised vectors
        X, Q = X.astype("float32", order="C"), Q.astype("float32", order="C")
        faiss.normalize_L2(X)
        faiss.normalize_L2(Q)
    codes = {"manhattan": "METRIC_L1", "euclidean": "METRIC_L2", "chebyshev": "METRIC_Linf"}
    codes["cosine"] = codes["inner_product"] = "METRIC_INNER_PRODUCT"
    if metric not in codes:
        raise NotImplementedError
    index = faiss.IndexFlat(X.shape[1], getattr(faiss, codes[metric]))
    index.add(X)
    return {"neighbors": index.search(Q, K)[1]}


def pykdtree_kd_tree(X: Array, y: Array, Q: Array, K: int, metric: str) -> dict[str, Any]:
    from pykdtree.kdtree import KDTree

    if metric != "euclidean" or X.shape[1] > 127:  # it refuses more columns
        raise NotImplementedError
    return {"neighbors": KDTree(X).query(Q, K)[1].reshape(len(Q), K)}


def napf_kd_tree(X: Array, y: Array, Q: Array, K: int, metric: str) -> dict[str, Any]:
    import napf

    p = {"manhattan": 1, "euclidean": 2}.get(metric)
    if p is None:
        raise NotImplementedError
    return {"neighbors": napf.KDT(X, metric=p).knn_search(Q, K)[1]}
