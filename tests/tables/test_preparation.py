"""Scales, missing values and categories: fitted on the training file, and replayed by `check`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler


def people(size, seed, places):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "height": random.normal(1.7, 0.1, size),
            "town": random.choice(["Ulm", "Gap", "=Å", "Bod"][: 3 + seed], size),
            "income": random.normal(3e4, 1e4, size),
            "floors": 2.0,
            "kind": random.choice(["a", "b"], size),
        }
    )
    frame.loc[::7, "height"] = np.nan
    return frame if places is None else frame.round(places)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("places", "reading"), [(3, "as written"), (None, "nearest doubles")])
@pytest.mark.parametrize(
    ("scale", "scaler"), [("standard", StandardScaler), ("minmax", MinMaxScaler)]
)
def test_neighbours_are_those_of_a_pipeline(run, columns, scale, scaler, places, reading, metric):
    train, queries = people(41, 0, places), people(9, 1, places)
    options = f"--scale {scale} --missing median --categorical town --metric {metric}"
    files = {"t": train.to_csv(index=False, na_rep="NA"), "q": queries.to_csv(index=False)}
    result = run(f"classify t.csv q.csv {options} --neighbors --certificates c.json", **files)
    assert reading in result.stderr
    assert "no training row has 'Bod'" in result.stderr

    prepare = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), scaler()), ["height", "income", "floors"]),
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
    ).fit(train)
    peer = NearestNeighbors(metric=metric).fit(prepare.transform(train))
    distances, rows = peer.kneighbors(prepare.transform(queries))
    out = columns(result.stdout)
    assert list(map(json.loads, out["neighbors"])) == rows.tolist()
    assert np.array(list(map(json.loads, out["distances"]))) == pytest.approx(distances, abs=1e-4)
    summary = run("check t.csv c.json").stderr
    assert f'{scale} scaling, medians filled in, one-hot "town"' in summary
    run(f"check t.csv c.json {options.partition(' --metric')[0]}")


@pytest.mark.parametrize(
    ("scale", "train", "query"),
    [
        ("standard", "x,c\n0.1,a\n0.3,b\n7,c\n", "x\n0.2\n"),
        ("minmax", "x,c\n0.1,a\n0.3,b\n7,c\n", "x\n0.2\n"),
        ("minmax", "x,y,c\n1,0,a\n0,0.7,b\n3,2.1,c\n", "x,y\n0,0\n"),  # 1/3 of either range
        ("standard", f"x,c\n{2**60 + 1},a\n{2**60 + 3},b\n{2**61},c\n", f"x\n{2**60 + 2}\n"),
    ],
)
def test_scaling_keeps_a_tie_as_written(run, columns, scale, train, query):
    line = f"classify t.csv q.csv -k 1 --scale {scale} --certificates c.json"
    out = columns(run(line, t=train, q=query).stdout)
    assert (out["label"], out["determined"]) == (["a"], ["false"])
    run("check t.csv c.json")


def test_queries_do_not_move_the_statistics(run):
    records = []
    for query in ("x\n1\n", "x\n1\n40\n?\n"):
        line = "classify t.csv q.csv -k 1 --scale standard --missing median --certificates c.json"
        run(line, t="x,c\n0,a\n1,b\n?,a\n4,b\n8,a\n", q=query)
        records.append(json.loads(Path("c.json").read_text())[0]["model"]["preparation"])
    assert records[0] == records[1]
    assert records[0]["medians"] == ["2.5"]


@pytest.mark.parametrize("marker", ["", "?", "NA", "NaN"])
def test_dropped_rows_keep_their_numbers(run, refusal, columns, marker):
    files = {
        "t": f"x,y,c\n{marker},0,z\n0,0,{marker}\n1,0,a\n5,0,b\n",
        "q": f"x,y\n{marker},1\n4,0\n",
    }
    error = refusal("classify t.csv q.csv -k 1", **files)
    assert "a missing value" in error
    assert "--missing drop" in error
    result = run("classify t.csv q.csv -k 1 --missing drop --certificates c.json")
    out = columns(result.stdout)
    assert (out["row"], out["label"]) == (["1"], ["b"])
    assert "Dropped 2 training rows" in result.stderr
    assert "No answer is given for 1 row" in result.stderr
    run("check t.csv c.json")


def test_only_categories(run, columns):
    train = "a,b,class\n1,x,p\n2,y,q\n10,y,r\n"
    line = "classify t.csv q.csv -k 1 --categorical a,b --certificates c.json"
    out = columns(run(line, t=train, q="a,b\n10,x\n").stdout)
    assert (out["label"], out["determined"]) == (["p"], ["false"])
    run("check t.csv c.json")


MIXED = "id,x,town,c\n1,0,u,a\n2,?,u,b\n3,1,v,b\n4,2,u,a\n5,30,v,b\n6,29,v,b\n"
PREPARED = "--scale minmax --missing drop --categorical town --certificates c.json"


def test_audit_keeps_categories_and_gives_examples_in_the_files_units(run, columns):
    printed = run(f"audit t.csv t.csv -k 1 --time-limit 1000 {PREPARED}", t=MIXED).stdout
    out = columns(Path("audit.csv").read_text())
    assert list(out)[7:] == ["example:x", "example:town", "id"]
    assert (out["row"], out["id"]) == (list("02345"), list("13456"))
    # In town u, the row at (30, v) is nearer than (2, u) once x is 16 + 900 / 28.
    assert (float(out["example:x"][0]), out["example:town"][0]) == (pytest.approx(48.14286), "u")
    assert float(out["upper"][0]) == pytest.approx(48.14286 / 30)
    assert "in scaled units" in printed
    said = run("check t.csv c.json --queries t.csv --answers audit.csv").stderr
    assert "Units of change: 30 for 'x'.\nFrozen: 'town'." in said
    assert "nothing was checked" not in said


def test_harden_copies_the_raw_rows(run):
    options = PREPARED.replace("--categorical", "--ignore")
    run(f"harden t.csv --test t.csv -r 0.1 {options}", t=MIXED)
    assert Path("hardened.csv").read_text() == MIXED.replace("2,?,u,b\n3,1,v,b\n", "")
    assert "minmax scaling" in run("check t.csv c.json --ignore town").stderr


def test_check_holds_a_certificate_to_the_file_and_the_options(run):
    run(f"classify t.csv t.csv -k 1 {PREPARED}", t=MIXED)
    for options, text, verdict in [
        ("", MIXED.replace("30", "31"), "is not the hash of this training data"),
        ("", MIXED.replace("town", "city"), "categories of 'town', which the file lacks"),
        ("--scale standard", MIXED, "not made with --scale standard"),
        ("--categorical x", MIXED, "not made with --categorical x"),
    ]:
        assert run(f"check t.csv c.json {options}", status=1, t=text).stdout.count(verdict) == 5


@pytest.mark.parametrize(
    ("options", "train", "cause"),
    [
        ("--missing drop", "x,y,c\n?,1,a\n1,?,b\n", "has no row left"),
        ("--missing median --features x", "x,c\n?,a\n?,b\n", "every value of 'x' is missing"),
        ("--scale standard", "x,c\n0,a\n5e-324,b\n", "too large for a double"),
        ("--categorical x", "x,c\n" + "".join(f"{x},a\n" for x in range(1001)), "limit is 1,000"),
    ],
    ids=["no row", "no median", "overflow", "many categories"],
)
def test_refusals(refusal, options, train, cause):
    assert cause in refusal(f"classify t.csv t.csv -k 1 {options}", t=train)
