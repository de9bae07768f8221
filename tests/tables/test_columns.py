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
    "clock": lambda: np.resize(["18.00.00", "9.30.00"], ROWS),
    "quarters": lambda: pd.period_range("1974Q1", periods=ROWS, freq="Q"),
    "months": lambda: pd.period_range("2020-01", periods=ROWS, freq="M"),
    "serial": lambda: np.arange(ROWS) * 9 + 44197,
    "doors": lambda: np.resize(["2", "3", "4", "5more"], ROWS),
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
    ("a,type=flag,class=classes", "", "class", "a,type", None),
    ("x,y=flag,c=classes", "", "c", "x,y", None),
    ("year=years,a,c=classes", "--scale minmax", "c", "year,a", None),
    ("x=from0,c=classes", "", "c", "x", None),
    ("width,valid=codes,c=text", "--scale minmax", "c", "width,valid", None),
    ("Id=from1,a,b,c=text", "", "c", "a,b", "'Id' is an identifier"),
    ("a,PatientID=codes,c=text", "", "c", "a", "'PatientID' is an identifier"),
    ("a,c=classes,id=codes", "", "c", "a", "'id' is an identifier"),
    ("Sample code number=codes,a,c=classes", "", "c", "a", "is an identifier"),
    ("Unnamed: 0=codes,No.=from1,a,c=text", "", "c", "a", "'No.' is an identifier"),
    ("=names,a,c=classes", "", "c", "a", "column 1 has no name"),
    ("=flag,=classes,a,c=classes", "", "c", "a", "column 2 has no name"),
    ("who=names,a,c=classes", "", "c", "a", "'who' holds texts that seldom repeat"),
    ("hash=hashes,a,c=classes", "", "c", "a", "'hash' holds texts that seldom repeat"),
    ("when=times,a,c=classes", "", "c", "a", "'when' holds dates"),
    ("at=clock,a,c=classes", "", "c", "a", "'at' holds dates or times"),
    ("period=quarters,a,c=classes", "", "c", "a", "'period' holds dates"),
    ("month=months,a,c=classes", "", "c", "a", "'month' holds dates"),
    ("c=text,a,Comments=levels", "--label c", "c", "a", "'Comments' holds remarks"),
    ("income=serial,speed=serial,c=text", "", "c", "income,speed", None),
    ("a,c=classes,when=times", "", "c", "a", "the last column, 'when', holds dates"),
    ("a,class=classes,when=days", "", "class", "a", "'when' holds dates"),
    ("a,when=days,c=text", "--categorical when", "c", "a,when", None),
    ("a,on=bool,c=classes", "", "c", "a,on", None),
    ("a=percent,b,c=classes", "--scale minmax", "c", "a,b", "without their units: 'a' in '%'"),
    ("spam=bool,a,b", "", "spam", "a,b", "'b', looks like a measurement"),
    ("site_id=flag,a,c=text", "", "c", "site_id,a", "although named like an identifier"),
    ("id=from1,a,c=text", "--features id,a --scale minmax", "c", "id,a", None),
    ("k=codes,a,b,c=text", "--id k", "c", "a,b", "Not used: 'k'"),
    ("a,b,d,e,c=text", "--ignore a,b --ignore 4", "c", "d", "Not used: 'a', 'b', 'e'"),
    ("a,b,d,e,c=text", "--features 2-3", "c", "b,d", None),
    ("animal=text,a,b", "", "animal", "a,b", "the label is column 'animal', since"),
    ("label=classes,p1=flag,p2=zero", "", "label", "p1,p2", "'p2', has a single value"),
    ("a,Class=classes,b", "", "Class", "a,b", "'b', looks like a measurement"),
    ("wine=classes,a,b", "", "wine", "a,b", "'b', looks like a measurement"),
    ("a,b,animal=text,Remarks=same", "", "animal", "a,b", "'Remarks' holds remarks"),
    ("a,b,c=classes,batch=same", "", "c", "a,b", "'batch' has one text"),
    ("on=flag,a,note=text", "", "note", "on,a", None),
    ("a,b,c=text,Notes=blank", "", "c", "a,b", "'Notes' has no values"),
    ("a,b,class=same", "", "class", "a,b", "Warning: Every training row has the label"),
    ("a,b,target", "", "target", "a,b", "To predict a number, pass --regress"),
    ("sex=text,a,bought=flag", "--categorical", "bought", "sex,a", "categories of 'sex'"),
    ("doors=doors,a,c=flag", "--categorical", "c", "doors,a", "categories of 'doors'"),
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
    options = re.sub(r"--categorical$|--scale \w+", "", options)  # the certificates have those
    assert roles(run(f"check t.csv c.json {options}").stderr) == (label, features)


# The design, and for each suggested command the label and the features that it gives.
ASKED = [
    ("car_type=text,age,trips,claim=levels", "claim:car_type,age,trips car_type:age,trips,claim"),
    ("Age,Class=text,Comfort,c=levels", "c:Age,Class,Comfort Class:Age,Comfort,c"),
    ("a,type=flag,c=classes", "c:a,type type:a,c"),
    ("label=classes,p1=flag,p2=flag", "p2:label,p1 label:p1,p2"),
    ("sex=text,a,bought=flag", "bought:sex,a sex:a,bought"),
    ("sex=text,town=levels,a,bought=flag", "bought:sex,town,a"),
    ("a=flag,b=classes,c", "a:b,c b:a,c c:a,b"),
    ("a,b,c", "c:a,b a:b,c"),
    ("a,b=flag,d=classes,who=names", "b:a,d d:a,b a:b,d"),
    ("a,b,animal=same", "a:b animal:a,b"),
    ("a,b,when=days", "a:b"),
    ("a,b,person=codes", "person:a,b a:b,person person:a,b"),
    ("dose=from1,sex=flag,label=text", "label:dose,sex label:sex"),
    ("joined=serial,a,c=text", "c:joined,a c:a"),
    ("n=from1,OrderDate=serial,a,c=text", "c:n,OrderDate,a c:a"),
    ("a,n=from101,c=text", "c:a,n c:a"),
    ("=from0,X=shuffled,a,c=text", "c:X,a c:a"),
    ("dose=from0,type=flag,d=gaps,c=text", "c:dose,type,d c:type,d type:dose,d,c type:d,c"),
]


@pytest.mark.parametrize(("design", "outcomes"), ASKED)
def test_a_doubt_is_a_question_with_a_command_for_each_answer(run, suggested, design, outcomes):
    commands = suggested("evaluate t.csv -k 1", t=table(design))
    assert [":".join(roles(run(line).stdout)) for line in commands] == outcomes.split()


@pytest.mark.parametrize(
    ("design", "outcomes"),
    [
        ("a,b,c=text", "3:1,2"),
        ("a,b,c=classes", "3:1,2"),
        ("c=classes,a,b=codes", "1:2,3"),
        ("c=classes,a,b=flag", "3:1,2 1:2,3"),
        ("sex=text,a=gaps,b,rings=classes", "4:1,2,3 1:2,3,4"),
        ("id=codes,c=text,a,b", "2:3,4"),
        ("n=from1,a=percent,c=text", "3:2"),
        ("a=text,b=text,c=text", "3:1,2"),
    ],
)
def test_a_row_of_data_is_no_header(run, suggested, design, outcomes):
    summaries = [run(x).stdout for x in suggested("evaluate t.csv -k 1", t=table(design, False))]
    assert [":".join(roles(summary)) for summary in summaries] == outcomes.split()
    assert all(f"{ROWS - ('gaps' in design)} rows" in summary for summary in summaries)


@pytest.mark.parametrize("first", ["5.1,?,0", "1,2,a", "1,2,new", "400,403,7", "2020,2019,0"])
def test_numbers_that_are_not_plainly_a_header_are_refused(refusal, first):
    rest = "3,4,a\n5,6,b\n" if first[-1].isalpha() else "3,4,0\n5,6,1\n"
    assert "is a row of data" in refusal("evaluate t.csv", t=f"{first}\n{rest}")


@pytest.mark.parametrize(
    ("design", "options", "causes"),
    [
        ("a,b,c", "", ["'c', looks like a measurement", "--label", "--regress"]),
        ("sex=text,b,species=blank", "--categorical", ["column 'species': the label is empty"]),
        ("a,b,species=blank", "", ["column 'species': the label is empty"]),
        (
            "a=text,b=levels,d=gaps,e=gaps,class=classes",
            "",
            ["column 'a'", "text in 'b'", "'d': '?' is a missing value", "'e' (1 row)"],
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
    out = run("classify t.csv q.csv -k 1 --features x --label kind", q="x,Case ID\n4,k1\n").stdout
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
        (first.to_csv(sep=";", decimal=","), "--label target"),
        (first.rename(columns={"target": "grape"}).to_csv(index=False), "--label 1"),
        (frame.iloc[:, ::-1].assign(Remarks="ok").to_csv(index_label="id"), "--label target"),
        (frame.to_csv(index=False, header=False, float_format="%.9e"), "--no-header"),
    ]
    outputs = [run(f"evaluate t.csv -k 3 {options}", t=text).stdout for text, options in forms]
    assert len({re.search("Best: .*", output)[0] for output in outputs}) == 1


def test_a_certificate_that_counts_the_identifier_as_a_feature_needs_consent(run, consenting):
    run("classify t.csv t.csv --features id,a --certificates c.json", t=table("id=from1,a,c=text"))
    assert roles(consenting("check t.csv c.json", "it uses 'id'").stderr) == ("c", "id,a")


def test_a_certificate_needs_consent_or_the_answer_to_a_question(run, consenting):
    run("classify t.csv t.csv --label type --certificates c.json", t=table("a,type=flag,c=classes"))
    summary = consenting("check t.csv c.json", "not clear which column is the label").stderr
    assert roles(summary) == ("type", "a,c")
    run("check t.csv c.json --label type")
    run("check t.csv c.json --label c", status=1)


def test_a_file_with_no_feature_left_says_why(refusal):
    message = refusal("evaluate t.csv", t=table("day=times,c=text"))
    assert "Too many of them are left out: 'day' holds dates or times." in message
