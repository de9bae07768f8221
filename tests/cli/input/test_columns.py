"""Which column gets which role in tables as people save them, and what is said about it."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

ROWS = 40
random = np.random.default_rng(0)
CELLS = {
    "measure": lambda: random.normal(5, 1, ROWS).round(2),
    "classes": lambda: np.arange(ROWS) % 3,
    "flag": lambda: np.arange(ROWS) // 7 % 2,
    "text": lambda: np.resize(["cat", "dog", "ox"], ROWS),
    "from0": lambda: np.arange(ROWS),
    "from1": lambda: np.arange(ROWS) + 1,
    "years": lambda: np.arange(ROWS) + 1980,
    "codes": lambda: random.permutation(10**6)[:ROWS] + 10**6,
    "names": lambda: [f"Ann {chr(65 + row)}" for row in range(ROWS)],
    "shuffled": lambda: random.permutation(ROWS + 10)[:ROWS],
    "from101": lambda: np.arange(ROWS) + 101,
    "hashes": lambda: [f"{row}f{row}c7" for row in range(ROWS)],
    "times": lambda: pd.date_range("2020-01-01", periods=ROWS, freq="7h"),
    "days": lambda: np.resize(["1/2/2020", "14/2/2020"], ROWS),
    "levels": lambda: np.resize(["1. Low", "2. High"], ROWS),
    "bool": lambda: np.arange(ROWS) % 5 == 0,
    "rare": lambda: (np.arange(ROWS) == 7) * 3,
    "zero": lambda: [0] * ROWS,
    "same": lambda: ["checked"] * ROWS,
    "blank": lambda: [""] * ROWS,
    "percent": lambda: [f"{row}%" for row in range(ROWS)],
    "gaps": lambda: ["?" if row == 3 else row % 9 for row in range(ROWS)],
}


def table(design, header=True):
    """`design` lists columns as name=kind, with `measure` as the default kind."""
    names, _, kinds = zip(*(part.partition("=") for part in design.split(",")), strict=True)
    frame = pd.DataFrame(dict(enumerate(CELLS[kind or "measure"]() for kind in kinds)))
    return frame.to_csv(index=False, header=list(names) if header else False)


def roles(summary):
    label, features = re.search(r"in column '(.*?)'\. Features: (.*?')\.", summary).groups()
    return label, ",".join(re.findall(r"'(.*?)'", features))


# The design, the options, the label, the features, and something that must be said.
READ = [
    ("a,b,c=classes", "", "c", "a,b", None),
    ("a,type=flag,c=classes", "", "c", "a,type", None),
    ("year=years,a,c=classes", "--scale minmax", "c", "year,a", None),
    ("x=from0,c=classes", "", "c", "x", None),
    ("width,valid=codes,c=text", "--scale minmax", "c", "width,valid", None),
    ("Id=from1,a,b,c=text", "", "c", "a,b", "'Id' is an identifier"),
    ("a,PatientID=codes,c=text", "", "c", "a", "'PatientID' is an identifier"),
    ("a,c=classes,id=codes", "", "c", "a", "'id' is an identifier"),
    ("Sample code number=codes,a,c=classes", "", "c", "a", "is an identifier"),
    ("Unnamed: 0=codes,X=from1,a,c=text", "", "c", "a", "'X' counts the rows"),
    ("=names,a,c=classes", "", "c", "a", "column 1 has no name"),
    ("=flag,=classes,a,c=classes", "", "c", "a", "column 2 has no name"),
    ("who=names,a,c=classes", "", "c", "a", "'who' holds text that seldom repeats"),
    ("hash=hashes,a,c=classes", "", "c", "a", "'hash' holds text that seldom repeats"),
    ("=from0,X=shuffled,a,c=text", "", "c", "a", "'X' numbers the rows"),
    ("n=from101,a,c=text", "", "c", "a", "'n' numbers the rows"),
    ("rank=shuffled,a,c=text", "", "c", "rank,a", "Warning: Column 'rank' is a feature, but"),
    ("when=times,a,c=classes", "", "c", "a", "'when' holds dates"),
    ("a,c=classes,when=times", "", "c", "a", "the last column, which holds dates"),
    ("a,class=classes,when=days", "", "class", "a", "'when' holds dates"),
    ("a,when=days,c=text", "--categorical when", "c", "a,when", None),
    ("a,b,when=days", "", "when", "a,b", None),
    ("a,on=bool,c=classes", "", "c", "a,on", None),
    ("spam=bool,a,b", "", "spam", "a,b", "is the only column of text"),
    ("n=classes,pay=levels,a", "", "pay", "n,a", "is the only column of text"),
    ("species=text,a,n=classes", "--categorical", "n", "species,a", "but 'species' is named"),
    ("site_id=flag,a,c=text", "", "c", "site_id,a", "named like an identifier, but"),
    ("id=from1,a,c=text", "--features id,a --scale minmax", "c", "id,a", None),
    ("k=codes,a,b,c=text", "--id k", "c", "a,b", "Not used: 'k'"),
    ("a,b,d,e,c=text", "--ignore a,b --ignore 4", "c", "d", "Not used: 'a', 'b', 'e'"),
    ("a,b,d,e,c=text", "--features 2-3", "c", "b,d", None),
    ("animal=text,a,b", "", "animal", "a,b", "is the only column of text"),
    ("animal=text,a=flag,b=flag", "", "animal", "a,b", "is the only column of text"),
    ("label=classes,p1,p2=zero", "", "label", "p1,p2", "last column has a single value"),
    ("a,Class=classes,b", "", "Class", "a,b", "last column looks like a measurement"),
    ("label=classes,p1=flag,p2=flag", "", "label", "p1,p2", "numbered series"),
    ("class=classes,x,y", "", "class", "x,y", "last column looks like a measurement"),
    ("wine=classes,a,b", "", "wine", "a,b", "looks like classes"),
    ("a,b,animal=text,Remarks=same", "", "animal", "a,b", "'Remarks' has one text"),
    ("a,b,c=classes,batch=same", "", "c", "a,b", "comes before the last column"),
    ("a,b,c=text,Notes=blank", "", "c", "a,b", "'Notes' has no values"),
    ("a,b,animal=same", "", "animal", "a,b", "Warning: Every training row has the label"),
    ("a,b,c=zero", "", "c", "a,b", "Warning: Every training row has the label '0'"),
    ("class=classes,a,c=flag", "", "c", "class,a", "Warning: The label is column 'c', but 'class'"),
    ("label=flag,a,c=text", "", "c", "label,a", "Warning: The label is column 'c', but 'label'"),
    ("a,b,person=codes", "", "person", "a,b", "Warning: The label is column 'person', but it"),
    ("a,b,target", "", "target", "a,b", "To predict a number, pass --regress"),
    ("sex=text,a,bought=flag", "--categorical", "bought", "sex,a", "categories of 'sex'"),
    ("survived=flag,n=classes,port=text", "--categorical", "survived", "n,port", "named like"),
    ("a=classes,b,c=flag", "--label a", "a", "b,c", None),
    ("a,b=codes,c=text", "", "c", "a,b", "Warning: Column 'b' dominates the distances"),
    ("0,1,2=classes", "", "2", "0,1", "taken as the header"),
    ("2019,2020,c=text", "", "c", "2019,2020", "taken as the header"),
    ("1.5,7,c=text", "--header", "c", "1.5,7", None),
]


@pytest.mark.parametrize(("design", "options", "label", "features", "said"), READ)
def test_roles(run, design, options, label, features, said):
    line = f"classify t.csv t.csv -k 1 --certificates c.json {options}"
    summary = run(line, t=table(design)).stderr
    assert roles(summary) == (label, features)
    assert said in summary if said else not re.search("Note|Warning", summary)
    options = re.sub(
        r"--categorical( when)?|--scale \w+", "", options
    )  # the certificates have those
    assert roles(run(f"check t.csv c.json {options}").stderr) == (label, features)


@pytest.mark.parametrize(
    ("design", "label", "features"),
    [
        ("a,b,c=text", "3", "1,2"),
        ("a,b,c=classes", "3", "1,2"),
        ("c=classes,a,b=codes", "1", "2,3"),
        ("c=classes,a=flag,b=zero", "1", "2,3"),
        ("id=codes,c=text,a,b", "2", "3,4"),
        ("a=text,b=text,c=text", "3", "1,2"),
    ],
)
def test_a_row_of_data_is_no_header(run, refusal, design, label, features):
    assert "--no-header" in refusal("evaluate t.csv", t=table(design, header=False))
    all_text = "--categorical" if "b=text" in design else ""
    summary = run(f"evaluate t.csv -k 1 --no-header {all_text}").stdout
    assert roles(summary) == (label, features)
    assert f"{ROWS} rows" in summary


@pytest.mark.parametrize("first", ["5.1,?,0", "1,2,a", "1,2,new", "400,403,7", "2020,2019,0"])
def test_numbers_that_are_not_plainly_a_header_are_refused(refusal, first):
    rest = "3,4,a\n5,6,b\n" if first[-1].isalpha() else "3,4,0\n5,6,1\n"
    assert "is a row of data" in refusal("evaluate t.csv", t=f"{first}\n{rest}")


@pytest.mark.parametrize(
    ("design", "options", "causes"),
    [
        ("a,b,c", "", ["'c', looks like a measurement", "--label", "--regress"]),
        ("a=flag,b=classes,c", "", ["'a', 'b' may hold classes", "--label"]),
        ("a=flag,b,c=zero,d=classes,e=zero", "", ["'e', has a single value", "--label"]),
        ("V1=classes,V2,V3=rare", "", ["'V1' looks more like classes", "--label"]),
        ("label=flag,class=classes,c", "", ["'label', 'class' may hold classes"]),
        ("sex=text,a,bought=flag", "", ["'sex' is the only column of text", "--categorical"]),
        ("species=text,b=text,a,n=classes", "", ["The label is column 'n', but 'species'"]),
        ("sex=text,b,species=blank", "--categorical", ["column 'species': the label is empty"]),
        ("a,b,species=blank", "", ["column 'species': the label is empty"]),
        ("a=percent,b,c=classes", "", ["column 'a': '0%' is not"]),
        (
            "a=text,b=percent,d=gaps,e=gaps,class=classes",
            "",
            ["column 'a'", "text in 'b'", "'d': '?' is a missing value", "missing in 'e'"],
        ),
        ("a,c=text", "--features a --ignore a", ["Give each column one role"]),
        ("a,c=text", "--label 1-2", ["--label takes one column"]),
        ("a,c=text", "--ignore a,z", ["no column 'z', which --ignore names"]),
    ],
)
def test_one_message_names_every_cause(refusal, design, options, causes):
    error = refusal(f"evaluate t.csv {options}", t=table(design))
    assert [cause for cause in causes if cause not in error] == []


@pytest.mark.parametrize("index", ["codes", "times", "flag"])
def test_the_index_of_a_data_frame_is_neither_label_nor_feature(run, index):
    frame = pd.DataFrame({"a": CELLS["measure"](), "c": CELLS["classes"]()})
    frame.set_index(pd.Index(CELLS[index](), name="who")).to_parquet("t.parquet")
    assert roles(run("evaluate t.parquet -k 1").stdout) == ("c", "a")


def test_each_level_of_an_unnamed_index_reaches_the_output(run, columns):
    out = columns(run("classify t.csv t.csv -k 1", t=",,x,c\np,1,0,a\nq,2,5,b\n").stdout)
    assert (out["id"], out["id:id"]) == (["p", "q"], ["1", "2"])


def test_identifiers_reach_the_output_as_text(run, columns):
    train = "label,id,x,kind\n9,=1+1,0,a\n9,007,5,b\n"
    out = columns(run("classify t.csv t.csv -k 1 --label kind --id label,id", t=train).stdout)
    assert list(out)[4:] == ["actual", "id:label", "id"]
    assert out["id"] == ["'=1+1", "007"]
    out = run("classify t.csv q.csv -k 1 --features x", q="x,Case ID\n4,k1\n").stdout
    assert columns(out)["Case ID"] == ["k1"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("x:y:c\n1:2:a\n3:4:b\n", "--delimiter :"),
        ("  x   y c\n  1\t\t2 a\n 3 4  b \n", "--delimiter space"),
        ("from,to,by\n1,2,3\nx,y,c\n1,2,a\n3,4,b\n", "--skip-rows 2"),
        (
            '"x" "y" "c"\n' + "".join(f'"{i + 1}" {i % 2} 2 "{i % 2}"\n' for i in range(5)),
            "--delimiter ' '",
        ),
    ],
)
def test_options_on_the_layout(run, text, options):
    assert roles(run(f"evaluate t.csv {options}", t=text).stdout) == ("c", "x,y")


@pytest.mark.parametrize("name", ["digits", "wine", "breast_cancer"])
def test_real_tables_score_alike_however_they_are_saved(run, name):
    frame = getattr(datasets, f"load_{name}")(as_frame=True).frame[::3]
    first = frame[["target", *frame.columns[:-1]]]
    forms = [
        (frame.to_csv(index=False), ""),
        (first.to_csv(sep=";", decimal=","), ""),
        (first.rename(columns={"target": "grape"}).to_csv(index=False), ""),
        (frame.iloc[:, ::-1].assign(Remarks="ok").to_csv(index_label="id"), ""),
        (frame.to_csv(index=False, header=False, float_format="%.9e"), "--no-header"),
    ]
    outputs = [run(f"evaluate t.csv -k 3 {options}", t=text).stdout for text, options in forms]
    assert len({re.search("Best: .*", output)[0] for output in outputs}) == 1


def test_a_certificate_that_counts_the_identifier_as_a_feature_still_checks(run):
    """As release 0.1.0 wrote it, and with a word on that."""
    run("classify t.csv t.csv --features id,a --certificates c.json", t=table("id=from1,a,c=text"))
    summary = run("check t.csv c.json").stderr
    assert roles(summary) == ("c", "id,a")
    assert "not how the other commands would take them" in summary
