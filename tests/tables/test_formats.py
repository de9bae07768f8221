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
import xlsxwriter
from click.testing import CliRunner
from sklearn.datasets import dump_svmlight_file

from verified_knn.cli import main
from verified_knn.tables import read_table, sheet
from verified_knn.tables.formats import libsvm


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


def as_workbook(frame, path):
    with path.open("wb") as file, pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        frame.to_excel(writer, index=False, startrow=2, startcol=1)
        writer.sheets["Sheet1"].write(0, 1, "Flowers of 2024")
        writer.book.add_worksheet("Read me").write_column(0, 0, ["Exported", "in May"])


WRITERS = {
    "workbook": as_workbook,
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


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(", ", "\t").replace("0.5,1,", "0.5\t1\t"),
        lambda text: text.replace("1,yes", "1,yes % the first row"),
        lambda text: text.replace("1,yes", "1,yes,{1}").replace("3 no}", "3 no}, {1.0}"),
        lambda text: text.replace("play {yes,no}", "'play' { 'yes', 'no' } % 100%"),
        lambda text: text.replace("integer", "real [0.0, 9.0]").replace("\n", "\r\n"),
    ],
    ids=["tabs", "comment", "weights", "quotes", "range"],
)
def test_arff_as_people_write_it(run, change):
    line = "classify t.csv t.csv -k 2 --neighbors"
    assert run(line, t=change(ARFF)).output == run(line, t=ARFF).output


def test_keel_declares_its_output_and_its_inputs(run, columns):
    keel = (
        "@relation r\n@attribute kind {p, q}\n@attribute x real[0,9]\n@attribute z integer\n"
        "@attribute flag {a, b}\n@inputs x, flag\n@outputs kind\n"
        "@data\np, 0, 7, a\nq, <null>, 7, b\n"
    )
    result = run("classify t.csv t.csv -k 1 --missing median --certificates c.json", t=keel)
    assert "in column 'kind'. Features: 'x', 'flag'. Not used: 'z'" in result.stderr
    assert columns(result.stdout)["label"] == ["p", "q"]
    run("check t.csv c.json")


@pytest.mark.parametrize("index", ["3:100", "0:100", "3000:100"])
@pytest.mark.parametrize("options", ["", "--missing drop"])
def test_an_absent_libsvm_index_is_0_in_either_file(run, columns, index, options):
    query = " ".join(["2", *sorted(["1:0", index])])
    line = f"classify t.csv q.csv -k 3 --weights distance --neighbors -o a.csv {options}"
    run(f"{line} --certificates c.json", t="1 1:1\n2 1:3\n2 1:3 2:1\n", q=query)
    out = columns(Path("a.csv").read_text())
    assert (out["label"], out["distances"][0][:9]) == (["2"], "[100.0049")
    run("check t.csv c.json --queries q.csv --answers a.csv")
    run(f"{line} --certificates c.json", q="2 1:0")  # as if the value had been dropped
    run("check t.csv c.json --queries q.csv", status=1, q=query)


@pytest.mark.parametrize("index", [1, 5000], ids=["dense", "sparse"])
def test_libsvm_keeps_every_digit(run, columns, index):
    rows = f"1 {index}:{2**53}\n2 {index}:{2**53 + 1}\n{2**60 + 1} {index}:0.1\n"
    out = columns(run("classify t.csv t.csv -k 1 --certificates c.json", t=rows).stdout)
    assert out["label"] == ["1", "2", str(2**60 + 1)]
    run("check t.csv c.json --queries t.csv")


def test_parquet_labels_in_plain_binary_are_text(run, columns):
    labels = pa.array([b"cat", "é".encode(), b"\xff", b"\xfe"], pa.binary())
    pq.write_table(pa.table({"x": [0, 1, 2, 3], "c": labels}), "t")
    assert columns(run("classify t t -k 1").stdout)["label"] == ["cat", "é", r"\xff", r"\xfe"]


def save_workbook(**sheets):
    with xlsxwriter.Workbook("t.xlsx") as book:
        for name, rows in sheets.items():
            worksheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                worksheet.write_row(i, 0, row)
            worksheet.write_formula(len(rows) - 1, 0, "=A1", None, rows[-1][0])


def test_a_workbook_with_several_worksheets_is_a_question(run, suggested):
    save_workbook(old=[["x", "c"], [0, "a"], [1, "b"]], new=[["x", "c"], [0, "p"], [], [1, "q"]])
    old, new = suggested("evaluate t.xlsx")
    assert (old, new) == ("evaluate t.xlsx --sheet old", "evaluate t.xlsx --sheet new")
    assert "Always answering 'p'" in run(new).stdout


def test_a_workbook_keeps_its_numbers_whatever_its_text_is_like(refusal):
    save_workbook(s=[["x", "y", "c"], [1.125, "2,5", "a"], [2.25, "3,5", "b"]])
    for asked in (None, True):
        assert np.asarray(read_table("t.xlsx", decimal_comma=asked).X).tolist() == [
            [1.125, 2.5],
            [2.25, 3.5],
        ]
    save_workbook(s=[["x", "c"], ["2,5", "a"], ["3,5", "a"], [1.125, "b"]])
    assert "row 2 (line 4), column 'x'" in refusal("evaluate t.xlsx")
    save_workbook(s=[["x", "c"], [1, "a"], [2, "a"], ["#DIV/0!", "b"]])
    assert "'#DIV/0!' is not" in refusal("evaluate t.xlsx --missing drop")


HARDEN = "--test t.csv -r 0.3 --certificates c.json"
LIBSVM = "1 1:0.5\n2 1:1\n1 1:1.5\n2 2:9\n"


def test_harden_writes_the_format_that_the_name_gives(run):
    for name in ("hardened.csv", "h.svm", "h.parquet"):
        run(f"harden t.csv {HARDEN} -o {name}", t=LIBSVM)
        run(f"check t.csv c.json --answers {name}")
    assert Path("hardened.csv").read_text() == "label,1,2\n1,0.5,0\n1,1.5,0\n2,0,9\n"
    assert Path("h.svm").read_text() == LIBSVM.replace("2 1:1\n", "")
    assert pd.read_parquet("h.parquet")["1"].tolist() == [0.5, 1.5, 0]
    np.save("t.npy", np.array([[0, 1], [1, 2], [9, 2]], np.int8))
    run("harden t.npy --test t.npy -r 1 -o h.npy")
    assert np.load("h.npy").tolist() == [[0, 1], [9, 2]]


SIGNED = pd.DataFrame({"x": [0.0, 0.1, 5.0], "c": ["+ve", "-ve", "-ve"]})


@pytest.mark.parametrize(
    ("content", "cause"),
    [(SIGNED.to_parquet(), "'+ve' as a formula"), (ARFF, "'grade' would become numbers")],
    ids=["signs", "nominal"],
)
def test_harden_refuses_a_format_that_would_change_the_rows(
    run, refusal, suggested, content, cause
):
    assert cause in refusal(f"harden t.csv {HARDEN}", t=content)
    [line] = suggested(f"harden t.csv {HARDEN}")
    run(line)
    kept, whole = read_table(name := line.split()[-1]), read_table("t.csv")
    assert (kept.classes, kept.options.categorical) == (whole.classes, whole.options.categorical)
    run(f"check t.csv c.json --answers {name}")
    assert "only CSV, Parquet and" in refusal(f"harden t.csv {HARDEN} -o h.xlsx")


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
    "cannot be read as a workbook": saved_by(workbook),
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
    "line 8: '4' is not among": ARFF.replace("9, 3", "9, 4"),
    "line 2: the attribute is not": ARFF.replace("{sunny,", "relational {sunny,", 1),
    "line 7: the row has the weight 2.5": ARFF.replace("1,yes", "1,yes, {2.5}"),
    "line 9: a sparse row lists": ARFF.replace("3 no}", "4 no}"),
    "line 3: this is not a row of LIBSVM": "1 1:1\n\n2 3:1 2:1\n1 1:1\n",
    "line 2: this is not a row of LIBSVM": "1 1:1\n2 1:nan\n",
    "and the limit is": "1 1:1\n2 2000000000:1\n",
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_what_is_not_read_is_named(refusal, cause, content):
    error = refusal("evaluate bad.csv", bad=content)
    assert cause in error
    assert "encoding" not in error
