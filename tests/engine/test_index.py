"""The index as an object: its refusals, its ownership of the data, threads and processes."""

import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import verified_knn
from verified_knn import KNNIndex

random = np.random.default_rng(0)
X, Q = random.integers(0, 9, (3000, 4)) * 0.1, random.integers(0, 9, (2500, 4)) * 0.1
both_searches = pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])


def same(a, b):
    return all(np.array_equal(x, y) for x, y in zip(a, b, strict=True))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KNNIndex([[0, 1], [2, np.nan]]), "NaN in the training data, at row 1, column 1"),
        (lambda: KNNIndex([[0]]).query([[1], [-np.inf]]), "infinity in the queries, at row 1"),
        (lambda: KNNIndex([[0], [None]]), "None in the training data, at row 1, column 0"),
        (lambda: KNNIndex([[0, "1"]]), "'1' in the training data, at row 0, column 1"),
        (lambda: KNNIndex([[0, 1], [2]]), "Row 1 of the training data has 1 values"),
        (lambda: KNNIndex(np.ma.masked_equal([[0, 7]], 7)), "masked .* row 0, column 1"),
        (lambda: KNNIndex(pd.DataFrame({"a": [1], "b": ["x"]})), "'x' .* row 0, column 1"),
        (lambda: KNNIndex(pd.DataFrame({"a": [1, None]}, dtype="Int64")), "row 1, column 0"),
        (lambda: KNNIndex(np.zeros((1, 1), "M8[ns]")), "must be a number"),
        (lambda: KNNIndex([[1j]]), "Complex"),
        (lambda: KNNIndex(np.empty((0, 3))), "empty"),
        (lambda: KNNIndex([]), "empty"),
        (lambda: KNNIndex([1, 2]), r"2-D .* shape \(2,\)"),
        (lambda: KNNIndex(np.zeros((1, 2**20 + 1), bool)), "limit is 1,048,576"),
        (lambda: KNNIndex([[0, 1]]).query([[0, 1, 2]]), "2 expected.* 3 given"),
        (lambda: KNNIndex([[0], [1]]).query([[0]], 3), "n_neighbors = 3 .* n_samples = 2"),
        (lambda: KNNIndex([[0], [1]]).query(None, 2), "left out"),
        (lambda: KNNIndex([[0]]).query([[0]], 0), "n_neighbors .* is 0"),
        (lambda: KNNIndex([[0]]).query([[0]], 1.0), "n_neighbors .* is 1.0"),
        (lambda: KNNIndex([[0]]).query_radius([[0]], -1), "radius .* is -1"),
        (lambda: KNNIndex([[0]]).query_radius([[0]], np.nan), "radius .* is nan"),
        (lambda: KNNIndex([[0]], "haversine"), "metric='haversine'"),
        (lambda: KNNIndex([[0]]).query_radius([[0], [1]], [1, -2]), r"radius\[1\] .* is -2"),
        (lambda: KNNIndex([[0]]).query_radius([[0], [1]], np.ones(3)), r"2 queries.* \(3,\)"),
        (lambda: KNNIndex([[0]]).query_radius([[0]], "1"), "radius .* is '1'"),
        (lambda: KNNIndex(pd.DataFrame({"a": [2**60 + 1], "b": [np.inf]})), "row 0, column 1"),
        (lambda: KNNIndex([[0]], n_jobs=0), "n_jobs"),
        (lambda: KNNIndex([[0.1, 0.25]], decimals=1), "0.25 .* row 0, column 1.* decimals=1"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_output_too_large_for_memory_is_refused():
    """Either answer would take terabytes."""
    index, queries = KNNIndex(np.zeros((10**6, 1))), np.zeros((500_000, 1))
    with pytest.raises(MemoryError, match="1,000,000 neighbours for each of 500,000 queries"):
        index.query(queries, 10**6)
    with pytest.raises(MemoryError, match="rows within the radius"):
        index.query_radius(queries, np.inf)


@both_searches
@pytest.mark.usefixtures("path")
def test_no_queries_give_empty_answers(algorithm):
    index = KNNIndex(X, algorithm=algorithm, n_jobs=2)
    assert index.query(Q[:0], 3)[1].shape == (0, 3)
    assert index.query_radius(Q[:0], 1) == ([], [])


@both_searches
@pytest.mark.parametrize("scale", [1, 1e300])
@pytest.mark.usefixtures("path")
def test_the_index_owns_its_data(algorithm, scale):
    mine = X * scale
    index = KNNIndex(mine, algorithm=algorithm)
    before = index.query(Q[:9] * scale, 4)
    mine[:] = 0
    assert same(index.query(Q[:9] * scale, 4), before)
    assert np.array_equal(index.data, X * scale)
    with pytest.raises(ValueError, match="read-only"):
        index.data[0, 0] = 1


@pytest.mark.parametrize(
    "dress",
    [
        np.asfortranarray,
        lambda table: np.repeat(table, 2, axis=1)[:, ::2],
        lambda table: table.astype(">f8"),
        lambda table: np.broadcast_to(table, table.shape),  # read-only
        lambda table: table[:, ::-1],  # the columns in another order
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csr_array,
    ],
)
@both_searches
@pytest.mark.usefixtures("path")
def test_the_form_of_a_table_changes_nothing(dress, algorithm):
    found = KNNIndex(dress(X), algorithm=algorithm).query(dress(Q[:99]), 6)
    assert same(found, KNNIndex(X).query(Q[:99], 6))


@both_searches
def test_threads_batches_and_k_change_nothing(algorithm):
    expected = KNNIndex(X).query(Q, 20)
    index = KNNIndex(X, algorithm=algorithm, n_jobs=3)
    with ThreadPoolExecutor(4) as pool:
        for K, found in enumerate(pool.map(lambda K: index.query(Q, K), range(14, 19)), 14):
            assert same(found, (part[:, :K] for part in expected))
    assert same(index.query(Q[7:8], 20), (part[7:8] for part in expected))
    assert same(index.radius_graph(Q, 0.2), KNNIndex(X).radius_graph(Q, 0.2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads_after_its_parent_did():
    index = KNNIndex(X, n_jobs=2)
    expected = index.query(Q, 5)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(0 if same(index.query(Q, 5), expected) else 1), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.usefixtures("path")
def test_each_query_may_have_its_own_radius():
    index = KNNIndex([[0.1], [0.2], [0.4]], decimals=1)
    for radii in ([0, 0.1, 0.3], np.float32([0, 0.1, 0.3]), pd.Series([0, 0.1, np.inf], [7, 8, 9])):
        assert index.count_within([[0.1]] * 3, radii).tolist() == [1, 2, 3]
    assert index.count_within(None, [0.3, 0, 0.2]).tolist() == [2, 0, 1]
    assert KNNIndex([[2**60 + 1]]).count_within([[0], [0]], [2**60 + 1, 2.0**60]).tolist() == [1, 0]


def test_a_pickle_holds_only_data_and_parameters():
    index = KNNIndex(X, "manhattan", decimals=1)
    stored = pickle.dumps(index)
    assert stored.count(b"verified_knn") == 1
    assert same(pickle.loads(stored).query(Q, 5), index.query(Q, 5))
    with pytest.raises(ValueError, match=r"format 5.* Upgrade"):
        index.__setstate__(index.__getstate__() | {"format": 5})


def run_python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_second_process_compiles_nothing():
    KNNIndex([[0.0], [1.0]]).query([[0.2]])
    code = """
from verified_knn import KNNIndex
from verified_knn.engine.filters.kd_tree import _search
KNNIndex([[0.0], [1.0]]).query([[0.2]])
import sys
print(len(_search.stats.cache_misses), "sklearn" in sys.modules)
"""
    assert run_python(code) == "0 False"


def test_an_install_with_nowhere_to_write_still_works(tmp_path):
    # Permissions do not stop root, so a file stands where each cache folder would be made.
    package = tmp_path / "verified_knn"
    skip = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(verified_knn.__file__).parent, package, ignore=skip)
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        blocked = folder / "__pycache__"
        blocked.touch()
    places = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    code = """
from verified_knn import KNNIndex
from verified_knn.engine.filters.kd_tree import _search
print(KNNIndex([[0.0], [1.0]]).query([[0.7]])[1], _search.stats.cache_path)
"""
    assert run_python(code, cwd=tmp_path, env=os.environ | places) == "[[1]] None"


def test_the_mirror_loads_no_heavy_library():
    code = """
import sys
from verified_knn import classify
print({"numba", "sklearn"} & {*sys.modules})
"""
    assert run_python(code) == "set()"
