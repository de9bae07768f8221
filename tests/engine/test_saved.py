"""`KNNIndex.save` and `KNNIndex.open`."""

import json
import os
import pickle
import tracemalloc
from fractions import Fraction
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from verified_knn import KNNIndex, VerifiedKNNClassifier
from verified_knn._runtime import archive, cache
from verified_knn._runtime.jit import compiling
from verified_knn.engine import ExactArray
from verified_knn.engine.filters import scan
from verified_knn.engine.filters.choice import projecting
from verified_knn.engine.metrics import METRICS
from verified_knn.engine.search import part

FORMAT_1 = Path(__file__).with_name("format-1.knn")
WHOLE = np.random.default_rng(0).integers(-9, 10, (60, 20))
THIN = WHOLE * (WHOLE > 8)
TABLES = {
    **{name: WHOLE.astype(name) for name in ("i1", "i2", "i8", "u1", "bool")},
    **{name: (WHOLE / 7).astype(name) for name in ("f2", "f4", "f8", ">f8")},
    "long doubles": WHOLE.astype(np.longdouble) / 7,
    "narrow": WHOLE[:, :3] / 7,
    "by column": np.asfortranarray(WHOLE * 1e-250),
    "pixels": np.abs(WHOLE).astype(float),
    "repeats": WHOLE[:3].repeat(20, axis=0),
    "timestamps": WHOLE + 2**62,
    "objects": WHOLE.astype(object) * Fraction(10**30, 3) + (WHOLE > 0) * 1,
    "sparse": csr_array(THIN / 7),
    "sparse timestamps": csr_array(THIN * (2**58 + 1)),
    "nearly dense": csr_array(WHOLE / 7),
    "mixed": pd.DataFrame({"when": WHOLE[:, 0] + 2**62, "size": WHOLE[:, 1] / 7}),
    "exact": ExactArray(WHOLE, 7),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "index.knn"


@pytest.fixture(params=["here", "elsewhere"])
def reopen(request, file):
    """Save and open an index: with its search, or as another release or processor would."""

    def reopen(index):
        index.save(file)
        if request.param == "elsewhere":
            rewrite(file, lambda fields: fields.update(search="another"))
        KNNIndex.open(file, check=True)
        return KNNIndex.open(file)

    return reopen


def assert_same(opened, index, Q):
    for name in "metric", "decimals", "n_jobs", "shape", "next_id":
        assert getattr(opened, name) == getattr(index, name)
    assert opened.data.dtype.type == index.data.dtype.type
    np.testing.assert_array_equal(opened.data, index.data)
    np.testing.assert_array_equal(opened.ids, index.ids)
    for queries in Q, None:
        np.testing.assert_array_equal(opened.query(queries, 5), index.query(queries, 5))


def rewrite(file, edit, name="index.json"):
    """Edit a document, and leave the arrays where they are and every checksum right."""
    with ZipFile(file) as members:
        edit(fields := json.loads(members.read(name)))
    with ZipFile(file, "a") as members, pytest.warns(UserWarning, match="Duplicate name"):
        members.writestr(name, json.dumps(fields))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("name", TABLES)
def test_every_table_survives_and_can_change(name, metric, reopen):
    X = TABLES[name]
    index = KNNIndex(X, metric)
    opened = reopen(index)
    assert_same(opened, index, X[:7])
    for each in index, opened:
        each.remove([0, 33])
        each.add(X[5:8])
    assert_same(reopen(opened), index, X[:7])  # over its own file
    assert_same(opened, index, X[:7])
    assert_same(pickle.loads(pickle.dumps(opened)), index, X[:7])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("name", ["f4", "narrow", "sparse"])
def test_every_metric_survives(name, metric, reopen, path):
    index = KNNIndex(TABLES[name], metric, n_jobs=2)
    assert_same(reopen(index), index, TABLES[name][:7])


def test_parts_of_unlike_kinds_survive(reopen):
    index = KNNIndex(WHOLE / 7)
    index.add(WHOLE[:9] + 2**62)
    index.add(WHOLE[:2] / 3)
    index.remove([3, 61])
    assert_same(reopen(index), index, WHOLE[:7])


def test_decimals_and_names_survive(reopen):
    frame = pd.DataFrame(np.float32([[5.1, 0], [4.9, 0]]), columns=["a", "b"])
    opened = reopen(KNNIndex(frame, decimals=1))
    assert opened.query([[5.0, 0]], 2)[0].tolist() == [[0.1, 0.1]]
    assert opened.data.dtype == np.float32
    with pytest.raises(ValueError, match="Column 0 of the queries is 'b'"):
        opened.query(frame[["b", "a"]])
    frame.columns = names = [("a", 1), 2.5]
    assert reopen(KNNIndex(frame)).searcher.schema.columns == names


def test_an_empty_index_survives(reopen):
    index = KNNIndex(TABLES["f2"])
    index.remove(index.ids)
    opened = reopen(index)
    assert (opened.shape, opened.data.dtype) == ((0, 20), np.float16)
    assert opened.add(WHOLE[:1]).tolist() == [60]
    assert opened.query(WHOLE[:1])[1].tolist() == [[60]]


def test_an_estimators_index_is_saved_without_its_labels(reopen):
    model = VerifiedKNNClassifier(3).fit(TABLES["repeats"], np.arange(60) % 2)
    model.decide(WHOLE)
    assert_same(reopen(model.index_), model.index_, WHOLE)


def test_long_doubles_that_the_processor_cannot_hold_become_fractions():
    terms, exponents = np.array([[0.5], [2.0**-70], [2.0**-140]]), np.array([2], np.int32)
    [number] = archive._join_long_doubles(terms, exponents)
    assert number == 2 + Fraction(1, 2**68) + Fraction(1, 2**138)


def test_a_file_of_format_1_opens():
    """The file is never written again."""
    index = KNNIndex.open(FORMAT_1, check=True)
    assert (index.metric, index.decimals, index.next_id) == ("manhattan", 1, 5)
    assert index.searcher.schema.columns == ["x", "y"]
    assert index.ids.tolist() == [0, 2, 3, 4]
    assert index.data.tolist() == [[5.1, 0], [4.9, 0], [0, 7], [5, 0.3]]
    distances, ids = index.query([[5, 0]], 3)
    assert (distances.tolist(), ids.tolist()) == ([[0.1, 0.1, 0.3]], [[0, 2, 4]])


@pytest.mark.parametrize("name", ["f4", "narrow", "sparse"])
def test_an_opened_index_builds_and_compiles_nothing(name, file, spy):
    index, Q = KNNIndex(TABLES[name], "cosine"), TABLES[name][:7]
    with compiling(True), projecting():
        index.save(file)
        index.query(Q, 3)
        calls = spy(part, "build_layout"), spy(scan, "choose_projection")
        loads = spy(cache.CheckedCache, "load_overload")
        KNNIndex.open(file).query(Q, 3)
    assert (*calls, loads) == ([], [], [])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product", "manhattan"])
@pytest.mark.parametrize("dtype", [np.float16, np.int8])
def test_a_narrow_table_stays_small_and_in_its_file(dtype, metric, file, random):
    X = (random.normal(size=(12_000, 16)) @ random.normal(0, 6, (16, 512))).clip(-128, 127)
    X = X.astype(dtype)
    with compiling(True):
        index = KNNIndex(X, metric, algorithm="brute")
        index.save(file)
        expected = index.query(X[:2], 3)
        tracemalloc.start()
        opened = KNNIndex.open(file)
        found = opened.query(X[:2], 3)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    np.testing.assert_array_equal(found, expected)
    assert metric == "manhattan" or opened.searcher.parts[0].complete_layout().filter._projected
    assert file.stat().st_size <= 2.5 * X.nbytes
    assert peak < X.nbytes / 10


def test_a_rebuilt_scan_leaves_the_rows_in_the_file(reopen):
    assert archive.is_mapped(reopen(KNNIndex(TABLES["f4"])).data)


def test_numpy_reads_the_rows(file):
    KNNIndex(TABLES["f4"]).save(file)
    with np.load(file) as members:
        name, *_ = json.loads(members["index.json"])["parts"][0]["rows"]["of"]
        np.testing.assert_array_equal(members[name], TABLES["f4"])


@pytest.mark.parametrize("width", [3, 20])
def test_a_removed_row_is_not_in_the_file(width, file, random):
    index = KNNIndex(X := random.random((500, width)))
    index.remove(7)
    index.save(file)
    assert X[8, 0].tobytes() in file.read_bytes()
    assert not any(cell.tobytes() in file.read_bytes() for cell in X[7])


def test_a_failed_save_leaves_the_old_file_and_no_other(file, monkeypatch):
    def fail(descriptor):
        raise OSError("No space left on device")

    KNNIndex(WHOLE).save(file)
    before = file.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        KNNIndex(WHOLE[:9]).save(file)
    assert (file.read_bytes(), [*file.parent.iterdir()]) == (before, [file])


def test_a_save_keeps_a_link_and_the_permissions(file):
    file.touch(0o600)
    (link := file.with_name("link")).symlink_to(file)
    KNNIndex(WHOLE).save(str(link))
    assert (len(KNNIndex.open(file)), file.stat().st_mode & 0o777) == (60, 0o600)


def test_what_cannot_be_saved_is_refused_by_name(file):
    with pytest.raises(ValueError, match="not a regular file"):
        KNNIndex(WHOLE).save(file.parent)
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        KNNIndex(WHOLE).save(file / "below")
    with pytest.raises(ValueError, match="Column 1 is named Timestamp"):
        KNNIndex(pd.DataFrame([[1, 2]], columns=["a", pd.Timestamp(0)])).save(file)


def test_a_cut_or_foreign_file_is_refused(file):
    KNNIndex(WHOLE).save(file)
    whole = file.read_bytes()
    np.savez(other := file.with_suffix(".npz"), X=WHOLE)
    cuts = [whole[:size] for size in (*range(0, len(whole), 97), len(whole) - 1)]
    for content in *cuts, whole[64:], other.read_bytes(), pickle.dumps(KNNIndex(WHOLE)):
        file.write_bytes(content)
        with pytest.raises(ValueError, match=r"Cannot open .*index\.knn: it is cut short"):
            KNNIndex.open(file)


def test_a_checked_file_with_any_byte_changed_is_refused_or_unharmed(file):
    index = KNNIndex(X := WHOLE[:9, :2] / 7)
    index.save(file)
    whole = file.read_bytes()
    for at in range(0, len(whole), 3):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 64]) + whole[at + 1 :])
        try:
            opened = KNNIndex.open(file, check=True)
        except ValueError:
            continue
        np.testing.assert_array_equal(opened.query(X, 9), index.query(X, 9))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"next_id": 3}, "its ids are not those of its rows"),
        ({"metric": "future"}, "has the metric 'future'"),
        ({"columns": {"type": "instance", "of": ["Popen", []]}}, "KeyError: 'Popen'"),
        ({"ids": {"type": "array", "of": ["0.npy", "O", [1]]}}, "not a type of number"),
        ({"ids": {"type": "array", "of": ["0.npy", "<i8", [10**9]]}}, "not an array of shape"),
    ],
)
def test_false_fields_are_refused(fields, message, file):
    KNNIndex(WHOLE).save(file)
    rewrite(file, lambda index: index.update(fields))
    with pytest.raises(ValueError, match=message):
        KNNIndex.open(file, check=True)


def test_a_later_format_asks_for_an_upgrade(file):
    KNNIndex(WHOLE).save(file)
    rewrite(file, lambda head: head.update(format=2), "format.json")
    with pytest.raises(ValueError, match=r"saved in format 2.*Upgrade"):
        KNNIndex.open(file)
