"""No queries get an empty answer, of the shape and type that other answers have."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import verified_knn

KINDS = [getattr(verified_knn, name) for name in dir(verified_knn) if name.startswith("Verified")]
METHODS = [
    *("predict", "predict_proba", "decide", "transform"),
    *("kneighbors", "kneighbors_graph", "radius_neighbors", "radius_neighbors_graph"),
]
X, y = np.arange(24.0).reshape(12, 2), np.arange(12) // 6


def arrays_in(answer):
    if isinstance(answer, list | tuple):
        return [array for part in answer for array in arrays_in(part)]
    if hasattr(answer, "votes"):
        return [answer.codes, answer.determined, answer.neighbors, answer.distances, answer.votes]
    return [answer]


@pytest.mark.parametrize("targets", [y, np.column_stack([y, 1 - y])])
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_under_every_weighting(kind, targets):
    for weights in ("uniform", "distance", np.exp):
        model = (kind(weights=weights) if hasattr(kind, "predict") else kind()).fit(X, targets)
        for method in (getattr(model, name) for name in METHODS if hasattr(model, name)):
            for none, one in zip(arrays_in(method(X[:0])), arrays_in(method(X[:1])), strict=True):
                assert (none.shape, none.dtype) == ((0, *one.shape[1:]), one.dtype)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if hasattr(kind, "predict")])
def test_a_dask_frame_with_empty_partitions(kind):
    frame = pd.DataFrame(X, columns=["a", "b"])
    model, lazy = kind().fit(frame, y), dd.from_pandas(frame, npartitions=4)
    answers = lazy[lazy.a > 14].map_partitions(model.predict).compute(scheduler="synchronous")
    np.testing.assert_array_equal(answers, model.predict(frame[frame.a > 14]))
