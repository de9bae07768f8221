"""Bad input gets an error that names its cause and its place."""

import pickle
import subprocess
import sys
from operator import methodcaller

import dask
import dask.array as da
import dask.bag
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from verified_knn.distributed import ShardedKNNClassifier, ShardedKNNIndex
from verified_knn.distributed.shard import ask, build_shard

ROWS = np.arange(12.0).reshape(6, 2)
X = da.from_array(ROWS, (3, 1))
FRAME = pd.DataFrame({"a": ROWS[:, 0], "b": ROWS[:, 1]})
LAZY = dd.from_pandas(FRAME, npartitions=2)


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def frames(*partitions):
    return dd.from_delayed([*map(dask.delayed, partitions)], meta=partitions[0], verify_meta=False)


def fit(X, y, **options):
    return ShardedKNNClassifier(1, **options).fit(X, y)


def misdeclared():
    return da.map_blocks(lambda block: block[1:], X.rechunk(3), meta=ROWS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ShardedKNNIndex(X[:, 0]), "2-D table for the training data"),
        (lambda: ShardedKNNIndex(LAZY.a), "2-D table for the training data"),
        (lambda: ShardedKNNIndex(LAZY[LAZY.a < 0]), "empty: it has 0 rows"),
        (lambda: ShardedKNNIndex(X, "haversine"), "metric='haversine' is not offered"),
        (lambda: ShardedKNNIndex(X, algorithm="hnsw"), "algorithm='hnsw' is not offered"),
        (lambda: ShardedKNNIndex(X, leaf_size=0), "leaf_size must be"),
        (lambda: ShardedKNNIndex(X, decimals=-1), "decimals must be"),
        (lambda: ShardedKNNIndex((X == 1) / 4, decimals=1), "0.25 in block 0 .* row 0, column 1"),
        (lambda: ShardedKNNIndex(da.ma.masked_equal(X, 9)), "masked cell in block 1 .* row 1, c"),
        (lambda: ShardedKNNIndex(LAZY.assign(c="text")), "'text' in block . .* column 2"),
        (lambda: ShardedKNNIndex(frames(FRAME, FRAME[["a"]])), "1 columns in block 1"),
        (lambda: ShardedKNNIndex(frames(FRAME, FRAME[["b", "a"]])), "Column 0 of block 1"),
        (lambda: ShardedKNNIndex(LAZY).query(FRAME[["b", "a"]]), "Column 0 of the queries"),
        (lambda: ShardedKNNIndex(X).query([[1, 2, 3]]), "3 columns in the queries"),
        (lambda: ShardedKNNIndex(X).query([[1, np.inf]]), "infinity in the queries"),
        (lambda: ShardedKNNIndex(X).query(ROWS, 7), "n_neighbors = 7 is more .* n_samples = 6"),
        (lambda: ShardedKNNIndex(X).query(ROWS, 0), "n_neighbors must be"),
        (lambda: ShardedKNNIndex(X).query(None), "Leave-one-out is not offered"),
        (lambda: ShardedKNNIndex(X).count_within(ROWS, [1, 2]), "each of the 6 queries"),
        (lambda: ShardedKNNIndex(X).query_radius(ROWS, -1), "radius must be a number"),
        (lambda: fit(X, None), "y must be the labels"),
        (lambda: fit(X, [0] * 5), "X has 6 rows but y has 5"),
        (lambda: fit(LAZY, da.zeros(7, chunks=2)), "X has 6 rows but y has 7"),
        (lambda: fit(X, "a"), "y='a' must name exactly one column"),
        (lambda: fit(LAZY, "c"), "y='c' must name exactly one column"),
        (lambda: fit(X, [*"abab", np.nan, "a"]), "In block 1 .* no label at row 1"),
        (lambda: fit(X, da.from_array([0, 1, 0, 1, np.nan, 0], 2)), "block 1 .* label at row 1"),
        (lambda: fit(X, da.ma.masked_equal(da.arange(6, chunks=2), 4)), "block 1 .* masked"),
        (lambda: fit(X, np.arange(6) + 0.5), "continuous"),
        (lambda: fit(X, np.zeros((6, 2))), "multi-output labels are not offered"),
        (lambda: fit(X, ["a", "b", "a", 0, 1, 0]), "Block 1 of y has labels like 0"),
        (lambda: fit(misdeclared(), [0] * 6), "2 rows and 3 labels"),
        (lambda: fit(LAZY, LAZY.a.map_partitions(lambda it: it[::-1])), "in another order"),
        (lambda: fit(X, [0] * 6, on_tie="coin"), "on_tie='coin' is not offered"),
        (lambda: fit(X, [0] * 6, weights="rank"), "weights='rank' is not offered"),
        (lambda: fit(X, [0] * 6, class_weight={0: 0}), "class_weight gives 0 to class 0"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_what_is_not_offered():
    with pytest.raises(TypeError, match="Expected a Dask array or data frame"):
        ShardedKNNIndex(ROWS)
    with pytest.raises(TypeError, match="but got Bag"):
        ShardedKNNIndex(dask.bag.from_sequence(ROWS))
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(ShardedKNNIndex(X))
    with pytest.raises(NotFittedError):
        ShardedKNNClassifier().predict(ROWS)


@pytest.mark.parametrize("dtype", [np.float64, np.longdouble, object])
def test_a_shard_that_was_built_again_must_have_the_same_rows(dtype):
    def built(rows, labels):
        block = rows.astype(dtype) / 3, list(labels)
        return build_shard(block, 0, {"decimals": None}, labelled=True)

    digest, request = built(ROWS, "aabbcc").facts.digest, methodcaller("fetch", np.array([0]))
    assert ask(built(ROWS, "aabbcc"), digest, request).shape == (1, 2)
    for rows, labels in [
        (ROWS[::-1], "aabbcc"),
        (ROWS, "aabbcb"),
        (ROWS, "aabbdd"),
        (ROWS[:0], ""),
    ]:
        with pytest.raises(RuntimeError, match="its source gave other rows"):
            ask(built(rows, labels), digest, request)


def test_dask_is_loaded_only_when_asked_for_and_a_missing_extra_is_named():
    code = (
        "import sys; from verified_knn import KNNIndex, VerifiedKNNClassifier;"
        "assert 'dask' not in sys.modules;"
        "sys.modules['dask'] = None; import verified_knn.distributed"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "needs Dask, which comes with the `dask` extra" in done.stderr
