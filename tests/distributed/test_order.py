"""Labels, answers and row numbers go by position, so the rows must have a fixed order."""

from itertools import count

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from verified_knn.distributed import ShardedKNNClassifier, ShardedKNNIndex

random = np.random.default_rng(0)
ROWS = pd.DataFrame({"key": random.permutation(60), "x": np.arange(60.0)})
LABELS = pd.DataFrame({"key": np.arange(60), "label": random.integers(0, 2, 60)})
WHOLE = ROWS.merge(LABELS)
LEFT, RIGHT, LAZY = (dd.from_pandas(it, npartitions=3) for it in (ROWS, LABELS, WHOLE))
REORDERED = {
    "join": lambda: LEFT.merge(RIGHT),
    "join in tasks": lambda: LEFT.merge(RIGHT, shuffle_method="tasks"),
    "broadcast join": lambda: LEFT.merge(RIGHT, broadcast=True),
    # Its order goes by the other's partitions, which Dask fuses if it reads few columns.
    "join of one partition": lambda: dd.from_pandas(LABELS, npartitions=1).merge(LEFT),
    "shuffle": lambda: LAZY.shuffle("key", ignore_index=True),
    "sort": lambda: LAZY.sort_values("label").reset_index(drop=True),
    "new index": lambda: LAZY.set_index("key"),
}
ON_A_CLUSTER = {
    "join": lambda: LEFT.merge(RIGHT, shuffle_method="p2p"),
    "shuffle": lambda: LAZY.shuffle("key", shuffle_method="p2p"),
}


def fit(X, y):
    return ShardedKNNClassifier(1).fit(X, y)


@pytest.mark.parametrize("make", [*REORDERED.values(), *ON_A_CLUSTER.values()])
def test_whatever_goes_by_position_refuses_rows_with_no_fixed_order(make):
    frame, model = make(), fit(LAZY[["x"]], LAZY.label)
    X, y = frame[["x"]], frame.label
    for call in (
        lambda: fit(X, y),
        lambda: fit(X, WHOLE.label),
        lambda: fit(LAZY[["x"]], y),
        lambda: fit(2 * X.to_dask_array(), y.to_dask_array()),
        lambda: ShardedKNNIndex(X),
        lambda: ShardedKNNIndex(LAZY[["x"]]).query(X.values),
        lambda: model.predict(X),
        lambda: model.score(WHOLE[["x"]], y),
        lambda: model.score(WHOLE[["x"]], WHOLE.label, sample_weight=frame.x),
    ):
        with pytest.raises(ValueError, match="come from a shuffle, a join or a sort"):
            call()


@pytest.mark.parametrize("make", REORDERED.values(), ids=REORDERED)
def test_the_ways_out_keep_each_label_with_its_row(make):
    assert fit(make()[["x", "label"]], "label").score(WHOLE[["x"]], WHOLE.label) == 1
    frame = make().persist()
    X, y = frame[["x"]], frame.label
    assert fit(X, y).score(X, y) == fit(X, y).score(WHOLE[["x"]], WHOLE.label) == 1
    assert ShardedKNNIndex(X).query(X)[1].ravel().tolist() == [*range(60)]


def test_rows_that_are_moved_to_known_places_are_taken():
    order, table = random.permutation(60), da.from_array(WHOLE.to_numpy(), 20)
    for X, y in (
        (table[order, 1:2], table[order, 2]),
        (LAZY.repartition(npartitions=2)[["x"]], dd.concat([LAZY.label])),
        (LAZY.set_index("x", sorted=True, drop=False)[["x"]], LAZY.label.values),
    ):
        assert fit(X, y).score(WHOLE[["x"]], WHOLE.label) == 1


@pytest.mark.parametrize("changes_at", [1, 2, 3, 4])
def test_a_source_that_gives_another_order_part_of_the_way_through(changes_at):
    """As a persisted shuffle does, if it is lost with a worker and computed again."""
    reads = count()

    def read():
        return WHOLE.to_numpy()[:: 1 if next(reads) < changes_at else -1]

    # The rows and the labels each read the source for themselves.
    X, y = (da.from_delayed(dask.delayed(read)(), WHOLE.shape, float) for _ in range(2))
    if changes_at < 4:
        with pytest.raises(ValueError, match="y gave other labels when it was computed again"):
            fit(X[:, 1:2], y[:, 2])
    else:
        assert fit(X[:, 1:2], y[:, 2]).score(WHOLE[["x"]], WHOLE.label) == 1


def test_partitions_that_are_shuffled_anew_at_each_use():
    frame = LAZY.map_partitions(lambda it: it.sample(frac=1, ignore_index=True), meta=WHOLE[:0])
    for call in (fit, fit(frame[["x", "label"]], "label").score):
        with pytest.raises(ValueError, match="y gave other labels"):
            call(frame[["x"]], frame.label)
