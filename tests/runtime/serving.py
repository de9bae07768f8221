"""Warm up an index or a classifier, put it to every use, and see which kernels that still needed.

It means something only in a process that has loaded no kernel.
"""

import gc
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
from numba.core.dispatcher import Dispatcher
from scipy import sparse

from verified_knn import KNNIndex, VerifiedKNNClassifier

DTYPES = ["?", "i1", "u1", "i2", "i4", "i8", "u8", "f2", "f4", "f8", ">f8", "g", "O"]
ODD_CELLS = [-9999, 1e20, 1e308, 5e-324, 2**63 - 1, Fraction(1, 3)]


def specialisations():
    """Of every function that numba has compiled, or loaded."""
    return {
        f"{it.py_func.__module__}.{it.py_func.__name__}{signature}"
        for it in gc.get_objects()
        if issubclass(type(it), Dispatcher)
        for signature in it.signatures
    }


def forms(table):
    """A table of doubles in each dtype and layout, and with each odd cell."""
    yield from (np.abs(10 * table).astype(dtype) for dtype in DTYPES)
    yield from (table, table[:1], table[:0], 0 * table, table * 1e-200, table.tolist())
    yield from (np.asfortranarray(table), table.repeat(2, axis=1)[:, ::2])
    yield from (np.broadcast_to(it, it.shape) for it in (table, table.astype("f4")))  # read-only
    yield from (sparse.csr_array(table), sparse.coo_array(table.astype("f4")))
    yield from (pd.DataFrame(table), pd.DataFrame(table).astype({0: "i8", 1: "f4"}))
    for cell in ODD_CELLS:
        odd = table.astype(float if isinstance(cell, float) else object)
        odd[::2, 0] = cell
        yield odd


def search(index, Q):
    distances, _ = index.query(Q, 5)
    radii = distances[:, -1]
    index.radius_graph(Q, radii)
    index.count_within(Q, Fraction(1, 3), inclusive=False)


def vote(model, Q):
    for weights in "uniform", "distance", np.ones_like:
        model.set_params(weights=weights).decide(Q)
        model.predict_proba(Q)
    model.predict(Q)
    search(model.index_, Q)


def needed_after_warming_up(kind, metric, storage):
    random, width = np.random.default_rng(0), {"narrow": 3, "wide": 40, "sparse": 60}[storage]

    def rows(n):
        share = 0.04 if storage == "sparse" else 1
        return random.integers(-2, 3, (n, width)) * (random.random((n, width)) < share) * 0.1

    X = sparse.csr_array(rows(60)) if storage == "sparse" else rows(60)
    assert not specialisations()
    if kind == "index":
        it = index = KNNIndex(X, metric, n_jobs=2).warm_up()
        use, add, remove = search, index.add, index.remove
    else:
        it = model = VerifiedKNNClassifier(4, metric=metric, on_tie="nearest", n_jobs=2)
        use, remove = vote, model.fit(X, np.arange(60) % 3).warm_up().forget

        def add(more):
            model.partial_fit(more, random.integers(5, size=np.shape(more)[0]))

    loaded = specialisations()
    assert loaded
    for Q in None, rows(200), *forms(rows(3)):
        use(it, Q)
    for more in rows(5000), random.normal(size=(5000, width)):  # each may choose another filter
        add(more)
        use(it, more[:70])
    remove(np.arange(30, 10_060))
    for more in forms(rows(3)):
        if np.shape(more)[0]:
            add(more)
            search(getattr(it, "index_", it), rows(2))
    remove([0, 7])
    use(it, None)
    use(pickle.loads(pickle.dumps(it)), rows(3))
    return sorted(specialisations() - loaded)
