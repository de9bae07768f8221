"""A file as people save it reads as the clean one does, or is refused with the cause."""

from pathlib import Path

import numpy as np
import pytest

from verified_knn.tables import TableError, read_table

CLEAN = "x,y,kind\n1.5,-2,café\n3,1250,b\n0.25,4,b\n"
SEMICOLONS = CLEAN.replace(",", ";")

SAME = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces between cells": "Flowers, 2024\n" + CLEAN.replace(",", "  "),
    "numpy's header": "# " + CLEAN.replace(",", " "),
    "R's table": '"x" "y" "kind"\n"7" 1.5 -2 "café"\n"2" 3 1250 "b"\n"9" 0.25 4 "b"\n',
    "thousands": CLEAN.replace("1250", '"1,250"'),
    "thousands with points": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "doubled tabs": CLEAN.replace(",", "\t").replace("\t1250", "\t\t1250"),
    "spaces and a tab": "x y\tkind\n1.5 -2 café\n3 1250\tb\n0.25 4 b\n",
    "full-width digits": CLEAN.replace("1250", "１２５０"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"'),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '\ufeff"x","y","kind"\n"1.5", "-2", "café"\n"3","1250","b"\n"0.25","4","b"\n',
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "title": "Flowers, 2024\n\n" + CLEAN,
    "padded title": "Flowers;;\nExported;2024;\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "row names": ",x,y,kind\n0,1.5,-2,café\n1,3,1250,b\n2,0.25,4,b\n",
    "other numerals": "x,y,kind\n+15E-1,−2.,café\n003,1.25e+003,b\n.25,4.000,b\n",
    "separate accent": CLEAN.replace("é", "e\u0301"),
}


def saved(text, name="data.csv"):
    Path(name).write_bytes(text.encode())
    return Path(name)


def assert_clean(data):
    assert np.asarray(data.X).tolist() == [[1.5, -2], [3, 1250], [0.25, 4]]
    assert data.y.tolist() == ["café", "b", "b"]


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_reads_like_the_clean_file(text):
    train = read_table(saved(text))
    assert train.features == ["x", "y"]
    assert_clean(train)
    assert_clean(read_table(saved(text), like=train))


def test_query_columns_are_matched_by_name_in_any_order_and_case():
    train = read_table(saved(CLEAN))
    text = "KIND,note,Y ,X\ncafé,hi,-2,1.5\nb,,1250,3\nb,?,4,0.25\n"
    assert_clean(read_table(saved(text), like=train))


@pytest.mark.parametrize("name", ["Petal Length", "Petal.Length"])
def test_the_words_of_a_name_may_be_joined_in_another_way(name):
    train = read_table(saved(CLEAN.replace("x", "petal_length")))
    assert_clean(read_table(saved(CLEAN.replace("x", name)), like=train))


def test_a_comment_mark_before_the_header_is_no_part_of_a_name():
    assert_clean(read_table(saved("# " + CLEAN), like=read_table(saved(CLEAN))))


def test_queries_need_no_header(run, columns):
    result = run("classify t.csv q.csv -k 1", t=CLEAN, q="1.5,-1\n3,1000\n")
    assert columns(result.stdout)["label"] == ["café", "b"]
    assert "q.csv was taken to have the features of t.csv, in order" in result.stderr
    train = read_table(saved(CLEAN, "t.csv"))
    assert_clean(read_table(saved(CLEAN.partition("\n")[2]), like=train))


@pytest.mark.parametrize("repeats", [1, 4000], ids=["short", "long enough for Arrow"])
def test_true_and_false_are_1_and_0(repeats):
    text = "x,on,y,kind\n" + "1.5,True,2,a\n3,FALSE,4,b\n5,,6,b\n" * repeats
    train = read_table(saved(text), missing="drop")
    for data in (train, read_table(saved(text, "q.csv"), like=train)):
        assert np.asarray(data.X).tolist() == [[1.5, 1, 2], [3, 0, 4]] * repeats
    for row, cause in [("1,maybe,2,a", "'on': 'maybe'"), ("true,1,2,a", "'x': 'true'")]:
        with pytest.raises(TableError, match=cause):
            read_table(saved(f"{text}{row}\n", "q.csv"), like=train)


def test_names_that_differ_only_in_case_are_told_apart():
    train = read_table(saved(CLEAN.replace("y", "X")))
    text = "X,x,kind\n-2,1.5,café\n1250,3,b\n4,0.25,b\n"
    assert_clean(read_table(saved(text), like=train))


def test_options_name_the_label_the_encoding_and_what_to_ignore():
    text = "kind,id,x,y\ncafé,A1,1.5,-2\nb,A2,3,1250\nb,A3,0.25,4\n"
    Path("data.csv").write_bytes(text.encode("cp1252"))
    assert_clean(read_table(Path("data.csv"), label="Kind", ignore="id", encoding="cp1252"))


def test_an_ambiguous_comma_is_a_decimal_mark_on_request():
    data = read_table(saved("x;kind\n1,250;a\n"), decimal_comma=True)
    assert np.asarray(data.X).tolist() == [[1.25]]


def test_numbers_can_name_columns():
    table = read_table(saved("400,402,kind\n1,2,a\n"))
    assert table.features == ["400", "402"]
    assert "taken as the header" in str(table)


def test_a_row_wider_than_the_csv_modules_cell_limit():
    width = 30_000
    text = ",".join(f"x{j}" for j in range(width)) + ",kind\n" + "1.25," * width + "a\n"
    train = read_table(saved(text))
    assert len(read_table(saved(text), like=train).features) == width


def test_labels_that_are_equal_only_as_numbers_stay_apart_with_a_note(run):
    summary = run("classify t.csv t.csv -k 1", t="x,kind\n1,7\n2,7.0\n3,07\n").stderr
    assert "3 classes" in summary
    assert "a number in two spellings" in summary


BAD_CELLS = ["abc", "NaN", "inf", "#DIV/0!", "1_000", "(4)", "4²", "1e999", "1e999999999", "1.2.3"]


@pytest.mark.parametrize("cell", BAD_CELLS)
@pytest.mark.parametrize("line", ["classify bad.csv good.csv", "classify good.csv bad.csv"])
def test_a_bad_cell_is_named_by_file_row_column_and_value(refusal, line, cell):
    error = refusal(line, good=CLEAN, bad=CLEAN.replace("\n3,1250", f"\n\n3,{cell}"))
    assert f"bad.csv, row 1 (line 4), column 'y': {cell!r} is " in error


REFUSED = [
    ("", "is empty"),
    ("x,y,kind\n", "a header but no rows"),
    (CLEAN.encode("cp1252"), "--encoding"),
    (CLEAN.encode("utf-16"), "--encoding"),
    (CLEAN.replace(",", ":"), "needs a feature column and a label column"),
    (CLEAN.replace("1250", ""), "row 1 (line 3), column 'y': the cell is empty"),
    (CLEAN.replace("1.5", ""), "row 0 (line 2), column 'x': the cell is empty"),
    (CLEAN.replace("4,b", "4"), "row 2 (line 4), column 'kind': the label is empty"),
    (CLEAN.replace("1250", "1,250"), "row 1 (line 3): 'b' lies beyond the 3 columns"),
    ("x;kind\n1,250;a\n2,500;b\n", "--decimal-comma"),
    ("x;kind\n1,5;a\n2,5;a\n1.25;b\n", "'1.25' is not a number with a decimal comma"),
    (CLEAN.replace("1250,b", '1250,"b'), "line 3: the row cannot be read"),
    (CLEAN.replace("1250", "1" * 2000), "longer than the 1,100 characters"),
    (CLEAN.replace("kind\n", "kind\ncm,cm,\n"), "second header, units or a footer"),
    (CLEAN + "End of report\n", "units or a footer, remove it"),
    (CLEAN.replace("y", "x"), "columns 1 and 2 are both named 'x'"),
    (CLEAN.replace("y", ""), "column 2 has values but no name"),
    ("3,1250,b\n0.25,4,b\n1.5,-2,a\n", "is a row of data. Add a header"),
    ("id_1,3,1250,0\nid_2,0.25,4,1\nid_3,1.5,-2,0\n", "is a row of data"),
    ("x,y\n1,2,a\n3,4,b\n", "'a' lies beyond the 2 columns"),
    (CLEAN.replace("1250", "12 50"), "its separators part neither thousands nor decimals"),
    ("sex,x,kind\nm,1,a\nf,3,b\n", "name it with --label or --ignore"),
]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_training_file_is_refused_with_the_cause(refusal, text, cause):
    error = refusal("classify bad.csv good.csv -k 1", good=CLEAN, bad=text)
    assert error.startswith("Error: bad.csv")
    assert cause in error


@pytest.mark.parametrize(
    ("options", "queries", "cause"),
    [
        ("", "x,z\n1,2\n", "has no column 'y', which the training file has"),
        ("", "x,y,y\n1,2,3\n", "columns 2 and 3 are both named 'y'"),
        ("--label class", CLEAN, "has no column 'class', which --label names"),
        ("--ignore id", CLEAN, "has no column 'id', which --ignore names"),
        ("--encoding klingon", CLEAN, "'klingon' is not a text encoding"),
        ("-k 4", CLEAN, "-k is 4, but train.csv has only 3 rows"),
    ],
)
def test_files_and_options_that_do_not_match(refusal, options, queries, cause):
    assert cause in refusal(f"classify train.csv q.csv {options}", train=CLEAN, q=queries)
