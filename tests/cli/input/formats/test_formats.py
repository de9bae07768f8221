"""One table gives the same answers in every format, and a format that is not read is named."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from sklearn.datasets import dump_svmlight_file

from verified_knn.cli import main
from verified_knn.cli.input import sheet
from verified_knn.cli.input.formats import libsvm


def flowers(name):
    frame = pd.read_csv(f"iris_{name}.csv")
    return frame.assign(species=frame["species"].astype("category").cat.codes)


def as_arff(frame, path):
    head = "".join(f"@ATTRIBUTE\t'{name}' real\n" for name in frame.columns[:-1])
    rows = frame.to_csv(index=False, header=False)
    path.write_text(
        f"% a comment\n@relation x y\n{head}@attribute species{{0, 1,2}}\n@data\n{rows}"
    )


def as_npy(array, path):
    with path.open("wb") as file:
        np.save(file, array)


def as_lists(frame, path):
    vectors = frame.iloc[:, :-1].to_numpy().tolist()
    pq.write_table(pa.table({"species": frame["species"], "size": vectors}), path)


def as_libsvm(frame, path, zero_based=False):
    dump_svmlight_file(frame.iloc[:, :-1], frame["species"], str(path), zero_based=zero_based)
    # The writer's 16 digits would make 9.3 another number.
    rows = (
        [field.partition(":") for field in line.split()] for line in path.read_text().splitlines()
    )
    lines = (" ".join(f"{i}:{float(x):g}" if x else i for i, _, x in row) for row in rows)
    path.write_text("# a comment\n" + "\n".join(lines))


def compressed(module, write):
    def save(frame, path):
        write(frame, path)
        path.write_bytes(module.compress(path.read_bytes()))

    return save


def as_csv(frame, path):
    frame.to_csv(path, index=False)


WRITERS = {
    "gzip": compressed(gzip, as_csv),
    "xz": compressed(lzma, as_csv),
    "parquet": lambda frame, path: frame.set_axis(list(frame.index[::-1])).to_parquet(path),
    "parquet of lists": as_lists,
    "parquet of text": lambda frame, path: frame.astype(str).astype("category").to_parquet(path),
    "npy": lambda frame, path: as_npy(frame.to_numpy(), path),
    "npy by columns": compressed(gzip, lambda f, p: as_npy(np.asfortranarray(f, ">f8"), p)),
    "npy of records": lambda frame, path: as_npy(frame.to_records(index=False), path),
    "arff": as_arff,
    "libsvm": compressed(bz2, as_libsvm),
    "libsvm from 0": lambda frame, path: as_libsvm(frame, path, zero_based=True),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_a_format_gives_the_answers_of_csv(run, columns, monkeypatch, write):
    monkeypatch.setattr(sheet, "BLOCK_CELLS", 100)
    monkeypatch.setattr(libsvm, "BLOCK_SIZE", 500)
    for name in ("train", "test"):
        as_csv(flowers(name), Path(f"{name}.csv"))
        write(flowers(name), Path(name))
    expected = columns(run("classify train.csv test.csv -k 4 --neighbors").stdout)
    result = run("classify train test -k 4 --neighbors --certificates c.json")
    found = columns(result.stdout)
    assert "exactly as written (1 decimal place)" in result.stderr
    assert all(found[name] == expected[name] for name in expected if name != "neighbors")
    run("check train c.json")
    run("check train.csv c.json")


def test_standard_input_may_be_either_file(run, refusal):
    expected = run("classify iris_train.csv iris_test.csv").stdout
    train, test = Path("iris_train.csv").read_bytes(), Path("iris_test.csv").read_bytes()
    for line, data in [("- iris_test.csv", gzip.compress(train)), ("iris_train.csv -", test)]:
        assert CliRunner().invoke(main, f"classify {line}", input=data).stdout == expected
    assert "Only one file" in refusal("classify - -")
    assert "standard input is empty" in refusal("evaluate -")


def test_an_output_named_gz_is_compressed(run):
    expected = run("classify iris_train.csv iris_test.csv").stdout_bytes
    run("classify iris_train.csv iris_test.csv -o out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()) == expected


def test_parquet_keeps_long_integers_beside_nulls(run, columns):
    times = pa.array([2**60 + 3, None, 2**60])
    pq.write_table(pa.table({"t": times, "c": ["a", "z", "b"]}), "t")
    out = run("classify t q.csv -k 1 --missing drop --certificates c.json", q=f"t\n{2**60 + 1}\n")
    assert columns(out.stdout)["label"] == ["b"]
    run("check t c.json")


def test_queries_without_names_are_matched_by_position(run, refusal, columns):
    expected = columns(run("classify iris_train.csv iris_test.csv").stdout)["label"]
    np.save("q.npy", flowers("test").iloc[:, :4])
    result = run("classify iris_train.csv q.npy")
    assert columns(result.stdout)["label"] == expected
    assert "taken to have the features of iris_train.csv, in order" in result.stderr
    np.save("t.npy", flowers("train"))
    assert "is a row of data" in refusal("classify t.npy q.csv", q="5,3,1,0.2\n6,3,5,2\n")
    assert columns(run("classify t.npy q.csv --no-header").stdout)["label"] == ["0", "2"]
    np.save("q.npy", flowers("test").iloc[:, :3])
    assert "has 3 columns, and no names" in refusal("classify iris_train.csv q.npy")


ARFF = """@relation weather
@attribute outlook {sunny, 'light rain', "é"}
@attribute 'wind speed' integer
@attribute grade {1,2,3}
@attribute play {yes,no}
@data
sunny,0.5,1,yes
'light rain', 9, 3, no
{0 é, 2 2, 3 no}
"""


def test_arff_declares_its_categories_and_keeps_its_digits(run, columns):
    result = run("classify t.csv t.csv -k 2 --neighbors --certificates c.json", t=ARFF)
    assert "categories of 'outlook', 'grade' make 6 columns" in result.stderr
    assert columns(result.stdout)["distances"][0].startswith("[0.0, 2.06155")  # √(2 + 2 + 0.5²)
    run("check t.csv c.json")


def test_libsvm_queries_take_the_width_of_the_training_file(run, columns):
    result = run("classify t.csv q.csv -k 1", t="+1 1:1\n-1 3:1\n", q="1 1:2\n-1 3:2 9:5\n0\n")
    assert columns(result.stdout)["label"] == ["1", "-1", "1"]
    assert "indices outside the training file's, 1 to 3" in result.stderr


def test_harden_writes_other_formats_as_csv(run):
    run("harden t.csv --test t.csv -r 1", t="1 1:0.5\n2 1:1\n1 1:1.5\n2 2:9\n")
    assert Path("hardened.csv").read_text() == "label,1,2\n1,0.5,0\n1,1.5,0\n2,0,9\n"


def saved_by(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("[Content_Types].xml", "")


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table t (x)")
        return connection.serialize()


SMALL = pd.DataFrame({"x": [1.0, 2.0], "c": ["a", "b"]})
REFUSED = {
    "an Excel workbook": saved_by(workbook),
    "a NumPy .npz archive": saved_by(lambda file: np.savez(file, X=[1])),
    "an Arrow or Feather file": saved_by(SMALL.to_feather),
    "an SQLite database": database(),
    "a Python pickle": pickle.dumps([1]),
    "a Stata file": saved_by(SMALL.to_stata),
    "is JSON": gzip.compress(SMALL.to_json(orient="records").encode()),
    "XML or HTML": SMALL.to_html().encode(),
    "damaged or cut short": gzip.compress(b"x,c\n" + b"1,a\n" * 9)[:-9],
    "cannot be read as Parquet": SMALL.to_parquet()[:-9],
    "not every row has a list of 1": pd.DataFrame({"x": [[1], [2, 3]], "c": 1}).to_parquet(),
    "cannot be read as a .npy file": saved_by(lambda file: np.save(file, SMALL.to_numpy())),
    "shape (2, 2, 2)": saved_by(lambda file: np.save(file, np.ones((2, 2, 2)))),
    "type complex128": saved_by(lambda file: np.save(file, np.ones((2, 2), complex))),
    "row 1, column '1': 'inf' is not": saved_by(lambda f: np.save(f, [[1, 0], [np.inf, 1]])),
    "line 7: the row does not have one value": ARFF.replace("0.5,1,", "0.5,1,2,"),
    "line 8: a value is not among": ARFF.replace("9, 3", "9, 4"),
    "line 2: the attribute is not": ARFF.replace("'light rain',", "a," * 60 + "light rain,", 1),
    "line 3: this is not a row of LIBSVM": "1 1:1\n\n2 3:1 2:1\n1 1:1\n",
    "line 2: this is not a row of LIBSVM": "1 1:1\n2 1:nan\n",
    "and the limit is": "1 1:1\n2 2000000000:1\n",
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_what_is_not_read_is_named(refusal, cause, content):
    error = refusal("evaluate bad.csv", bad=content)
    assert cause in error
    assert "encoding" not in error
