"""Each library as `build(X, workload) -> search(Q)`, or None where it has no fit search."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import faiss
import napf
import numpy as np
import pykdtree.kdtree
import scipy.spatial
from sklearn.neighbors import NearestNeighbors

from benchmarks.speed_workloads import Workload
from verified_knn import KNNIndex

Search = Callable[[np.ndarray], Any]
_P = {"manhattan": 1, "euclidean": 2, "chebyshev": np.inf}


def ours(X: np.ndarray, job: Workload) -> Search:
    index = KNNIndex(X, job.metric)
    return lambda Q: index.query(Q, job.n_neighbors)


def with_scipy(X: np.ndarray, job: Workload) -> Search:
    tree = scipy.spatial.cKDTree(X, 16, balanced_tree=False, compact_nodes=False)  # its quickest
    return lambda Q: tree.query(Q, job.n_neighbors, p=_P[job.metric])


def with_pykdtree(X: np.ndarray, job: Workload) -> Search:
    tree = pykdtree.kdtree.KDTree(X)
    return lambda Q: tree.query(Q, job.n_neighbors)


def with_napf(X: np.ndarray, job: Workload) -> Search:
    tree = napf.KDT(X, metric=_P[job.metric], nthread=1)
    return lambda Q: tree.knn_search(Q, job.n_neighbors, nthread=1)


def with_faiss(X: np.ndarray, job: Workload) -> Search:
    index = faiss.IndexFlatL2(X.shape[1])
    index.add(X.astype(np.float32))
    return lambda Q: index.search(Q.astype(np.float32, copy=False), job.n_neighbors)


def with_sklearn(X: np.ndarray, job: Workload) -> Search:
    return NearestNeighbors(n_neighbors=job.n_neighbors, metric=job.metric).fit(X).kneighbors


def with_panorama(X: np.ndarray, job: Workload) -> Search:
    """faiss's exact index that prunes along principal axes (Ramani et al., 2025)."""
    index, rows = faiss.index_factory(X.shape[1], f"PCA{X.shape[1]},FlatL2Panorama8"), X.astype("f")
    index.train(rows[:50_000])
    index.add(rows)
    return lambda Q: index.search(Q.astype(np.float32, copy=False), job.n_neighbors)


def with_intelex(X: np.ndarray, job: Workload) -> Search:
    """In float32, where it is quickest."""
    from sklearnex.neighbors import NearestNeighbors

    model = NearestNeighbors(n_neighbors=job.n_neighbors, n_jobs=1).fit(X.astype(np.float32))
    return lambda Q: model.kneighbors(Q.astype(np.float32, copy=False))


def peers(job: Workload, dim: int) -> dict[str, Callable[[np.ndarray, Workload], Search]]:
    """Trees in high dimensions, and scans in low ones, take minutes and are left out."""
    always = {"scikit-learn": with_sklearn}
    if job.metric == "euclidean" and find_spec("sklearnex"):
        always["intelex"] = with_intelex
    if dim > 16:
        return always | {"faiss": with_faiss}
    found = {"scipy": with_scipy, "pykdtree": with_pykdtree, "napf": with_napf}
    if job.metric != "euclidean":
        del found["pykdtree"]
    if job.metric == "chebyshev":
        del found["napf"]
    return found | always
