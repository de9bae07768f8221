"""What a saved index costs to open and to keep, as ratios to faiss's mapped flat index.

    python -m benchmarks.files [ROWS]

The rows have 384 columns and are by default 300,000. Most of their variance is on a few axes, as
that of embeddings is. Times are CPU times on one thread, with the file in the page cache.
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import faiss
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from benchmarks.speed_timing import race, table
from verified_knn import KNNIndex

WIDTH, K = 384, 10


def embeddings(count):
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(WIDTH, WIDTH)))[0] / np.arange(1, WIDTH + 1)[:, None]
    X = random.standard_normal((count, WIDTH), np.float32) @ axes.astype(np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def own_memory():
    """The bytes of this process that no other can share. It needs Linux."""
    memory = psutil.Process().memory_info()
    return memory.rss - memory.shared


def opening(X, query, folder):
    ours, theirs, flat = folder / "index.knn", str(folder / "index.faiss"), faiss.IndexFlatL2(WIDTH)
    flat.add(X)
    faiss.write_index(flat, theirs)
    KNNIndex(X).save(ours)
    KNNIndex.open(ours).query(query, K)  # which loads the kernels
    before = own_memory()
    (_kept := KNNIndex.open(ours)).query(query, K)
    print(f"Opening and a query add {(own_memory() - before) / 1e6:.1f} MB of unshared memory.")

    def mapped():
        return faiss.read_index(theirs, faiss.IO_FLAG_MMAP_IFC)

    for job, call, peer in [
        ("open", lambda: KNNIndex.open(ours), mapped),
        (
            "open and a first query",
            lambda: KNNIndex.open(ours).query(query, K),
            lambda: mapped().search(query, K),
        ),
        ("open with `check=True`", lambda: KNNIndex.open(ours, check=True), None),
        ("build", lambda: KNNIndex(X), None),
    ]:
        times = race({"ours": call} | ({"faiss": peer} if peer else {}))
        ratio = f"{times['ours'] / times['faiss']:.2f}×" if peer else ""
        yield [job, f"{1e3 * times['ours']:,.1f}", ratio]


def sizes(X, folder):
    path = folder / "index.knn"
    for rows in X, X.astype(np.float16), np.rint(X * (127 / np.abs(X).max())).astype(np.int8):
        for metric in "euclidean", "cosine", "inner_product", "manhattan":
            KNNIndex(rows, metric).save(path)  # which loads the kernels
            tracemalloc.start()
            index = KNNIndex(rows, metric)
            index.save(path)
            held = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
            ratios = (f"{size / rows.nbytes:.2f}×" for size in (held, path.stat().st_size))
            yield [str(rows.dtype), metric, *ratios]


if __name__ == "__main__":
    X = embeddings(1 + (int(sys.argv[1]) if len(sys.argv) > 1 else 300_000))
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        table("job | ms | ÷ faiss", [*opening(X[1:], X[:1], Path(folder))])
        table("table | metric | in memory | on disk", sizes(X[1:][:50_000], Path(folder)))
