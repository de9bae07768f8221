"""Tolerances, steps, bounds and frozen columns, and what the report says of them."""

import hashlib
from pathlib import Path

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.report import Page
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import audit

AUDIT = "audit train.csv test.csv -k 1 --time-limit 1000"
# With --scale or without, the boundary is x + y = 200. The rows are 50, 2 and 10 short of it.
TRAIN = "x,y,c\n0,0,a\n200,200,b\n"
TEST = "x,y,c\n100,50,a\n99,99,a\n0,190,b\n"
SCALES = ["", "--scale standard"]


@pytest.fixture
def audited(run, columns):
    def audited(options):
        result = run(f"{AUDIT} {options}", train=TRAIN, test=TEST)
        return columns(Path("audit.csv").read_text()), result

    return audited


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("options", "radii", "said"),
    [
        ("--tolerance 2", [12.5, 0.5, 2.5], "Units of change: 2 for 'x', 'y'."),
        ("--tolerance x=1 --tolerance 4", [10, 0.4, 2], "1 for 'x'; 4 for 'y'."),
        ("--tolerance x=3 --tolerance y=4 --norm l2", [10, 0.4, 2], "3 for 'x'; 4 for 'y'."),
        ("--tolerance x,y=2%", [50 / 3, 2 / 3.96, 10 / 3.8], "2% of the row's value for 'x', 'y'."),
        ("--tolerance y=2 --freeze x", [25, 1, 5], "Frozen: 'x'."),
        ("--tolerance 1 --bound x=:101", [49, 1, 5], "Bounds: at most 101 for 'x'."),
    ],
)
def test_radii_are_in_tolerances_of_the_files_units(run, audited, scale, options, radii, said):
    out, _ = audited(f"{options} {scale} --certificates c.json")
    for lower, upper, radius in zip(out["lower"], out["upper"], radii, strict=True):
        assert float(lower) <= radius * (1 + 1e-12) <= float(upper) * (1 + 1e-11)
        assert float(lower) == pytest.approx(float(upper), rel=1e-5)
    for x, y in zip(out["example:x"], out["example:y"], strict=True):
        assert float(x) + float(y) == pytest.approx(200)
    assert said in run("check train.csv c.json --queries test.csv --answers audit.csv").stderr


def test_the_summary_counts_the_rows_that_can_flip_in_each_class(audited):
    _, result = audited("--tolerance 2%")
    summary = " ".join(result.stdout.split())
    assert "Safe: 2 of 3 rows" in summary
    assert "for 1 of them that answer is wrong" in summary
    assert "Can flip: 1 of 3 rows" in summary
    assert "b 1 0.0% none 1 0 0 a 2 100.0% 8.586 1 1 0" in summary
    assert "has 1 value of 0 with a tolerance in percent" in result.stderr
    assert Page().between("Radius Flips to", "Data and settings").split() == [
        "2",
        "b",
        "a",
        "2.632",
        "b",
    ]


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ("--tolerance 1.5 --step 0.1", "Can flip: 1"),
        ("--tolerance 1.1 --step 1", "Undecided: 1"),  # 100, 100 is as near to a, which comes first
        ("--tolerance y=2.1 --freeze x --step 0.1", "Can flip: 1"),  # at the very limit
        ("--tolerance 0.9 --step 1", "Safe: 3"),
    ],
)
def test_examples_move_by_steps(audited, options, verdict):
    out, result = audited(options)
    assert f"{verdict} of 3 rows" in result.stdout
    assert all(len(cell.partition(".")[2]) == 1 for cell in out["example:x"] + out["example:y"])


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ("", "--metric euclidean and --norm l2 were left at their defaults. By default "),
        ("-k 1 --metric euclidean --tolerance 1", "--norm linf was left at its default."),
        ("-k 1 --metric euclidean --norm l2", None),
    ],
)
def test_defaults_are_named(audited, options, sentence):
    for text in (audited(options)[1].stdout, Page().text):
        assert f"Defaults: {sentence}" in text if sentence else "default" not in text.split("}")[-1]


@pytest.mark.parametrize(
    "model",
    [
        "",
        "-k 1 --scale minmax",
        "-k 1 --scale standard",
        "-k 2 --scale minmax --on-tie lowest",
        "-k 3 --scale standard --weights distance",
    ],
)
@pytest.mark.parametrize("step", ["0.1", repr(1 / 3)], ids=["as written", "in doubles"])
def test_classify_and_audit_agree_on_every_row(run, columns, model, step):
    # Each query lies halfway between two rows, so any rounding would decide.
    cell = (lambda x: f"{x / 10}") if step == "0.1" else (lambda x: repr(x / 3))
    train = "x,c\n" + "".join(f"{cell(x)},{(10, 9)[x // 4 % 2]}\n" for x in range(0, 19, 2))
    test = "x,c\n" + "".join(f"{cell(x)},9\n" for x in range(1, 18, 2))
    certify = "" if "distance" in model else "--certificates c.json"
    run(f"audit train.csv test.csv --time-limit 0.02 {model} {certify}", train=train, test=test)
    ours = columns(Path("audit.csv").read_text())
    assert ours["label"] == columns(run(f"classify train.csv test.csv {model}").stdout)["label"]
    found = [
        (x, label) for x, label in zip(ours["example:x"], ours["example_label"], strict=True) if x
    ]
    moved = run(f"classify train.csv m.csv {model}", m="x\n" + "\n".join(x for x, _ in found))
    assert columns(moved.stdout)["label"] == [label for _, label in found]
    if certify:
        run("check train.csv c.json --queries test.csv --answers audit.csv")


def test_a_query_with_many_digits_is_audited_as_written(run, columns):
    files = {
        "train": "x,y,c\n0.1,0,a\n0.3,0,b\n",
        "test": f"x,y,c\n{0.2 + 2**-55},{1 / 3},b\n0.1,0.1,a\n",
    }
    for options in ("", "--scale standard --freeze y"):
        run(f"{AUDIT} {options} --certificates c.json", **files)
        out = columns(Path("audit.csv").read_text())
        assert out["label"] == ["b", "a"]
        assert float(out["upper"][0]) < 1e-9
        run("check train.csv c.json --queries test.csv --answers audit.csv")


def test_the_rules_for_ties_that_have_no_radius(refusal):
    assert "--on-tie nearest" in refusal(f"{AUDIT} --on-tie nearest", train=TRAIN, test=TEST)
    assert "row 0: the vote is tied" in refusal(f"{AUDIT} -k 2 --on-tie raise")


def test_the_page_gives_the_options_that_reproduce_the_model(run, audited, columns):
    out, _ = audited("--scale minmax")
    options = Page().between("Options that give this model", "SHA-256")
    assert "--label c --features x,y --scale minmax" in options
    assert columns(run(f"classify train.csv test.csv {options}").stdout)["label"] == out["label"]


def test_the_page_has_the_hashes_of_the_files(audited):
    audited("")
    for name, text in (("training", TRAIN), ("test", TEST)):
        assert f"of the {name} file {hashlib.sha256(text.encode()).hexdigest()}" in Page().text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--stop-early", "--stop-early needs a --tolerance"),
        ("--tolerance x=1", "There is no tolerance for 'y'"),
        ("--tolerance z=1", "has no column 'z', which --tolerance names"),
        ("--step c=1", "--step names 'c', but that column is no feature"),
        ("--categorical y --bound y=0:1", "that column holds categories"),
        ("--tolerance x=1 --tolerance x,y=2", "both apply to 'x'"),
        ("--bounds 0 500 --bound 0:", "both apply to the columns not named"),
        ("--tolerance x,y=1 --freeze y", "'y' has both --freeze and --tolerance x,y=1"),
        (
            "--bound y=60: --scale minmax",
            "row 0 (line 2), column 'y': '50' lies outside --bound y=60:",
        ),
        ("--bound x=5:1", "is no range"),
    ],
)
def test_refusals(refusal, options, cause):
    assert cause in refusal(f"{AUDIT} {options}", train=TRAIN, test=TEST)


@pytest.mark.parametrize(
    "option", ["--tolerance x=-1", "--tolerance nan%", "--step 1%", "--bound 3"]
)
def test_a_value_of_the_wrong_form_is_refused(run, option):
    assert "such as" in run(f"{AUDIT} {option}", status=2, train=TRAIN, test=TEST).stderr


def test_python_writes_what_the_command_writes(run):
    for name, size in (("train", 40), ("test", 6)):
        table = pd.read_csv(f"moons_{name}.csv")[:size]
        table[["x", "y"]] /= 3  # so that the command reads doubles too
        table.to_csv(f"{name}.csv", index=False)
    run(f"{AUDIT} -k 3 --metric euclidean --norm linf --tolerance x=0.1 --tolerance y=0.05")
    train, test = (pd.read_csv(f"{x}.csv", engine="pyarrow") for x in ("train", "test"))
    model = VerifiedKNNClassifier(3).fit(train[["x", "y"]], train["moon"])
    result = audit(model, test[["x", "y"]], test["moon"], "linf", 1000, scale={"x": 0.1, "y": 0.05})
    result.to_csv("python.csv")
    result.to_html("python.html")
    assert Path("python.csv").read_bytes() == Path("audit.csv").read_bytes()
    ours, theirs = (
        Path(name).read_text(encoding="utf-8").partition("<dl")[2].partition("Data and settings")[0]
        for name in ("python.html", "audit.html")
    )
    assert "Decision regions" in ours
    assert ours == theirs


@pytest.mark.parametrize("count_ties", [True, False])
def test_check_confirms_a_python_audit_of_a_pipeline(consenting, count_ties):
    train, test = pd.read_csv("iris_train.csv"), pd.read_csv("iris_test.csv")[::8]
    test.to_csv("test.csv", index=False)
    y, actual = train.pop("species"), test.pop("species")
    model = make_pipeline(StandardScaler(), VerifiedKNNClassifier(2)).fit(train, y)
    result = audit(
        model, test, actual, "l2", 0.05, scale=0.05 * test, count_ties=count_ties, certify=True
    )
    result.to_csv("a.csv")
    result.write_certificates("c.json")
    line = "check iris_train.csv c.json --queries test.csv --answers a.csv"
    said = consenting(line, "constants of its own").stderr
    assert "5% of the row's value" in said
    assert "all 4 rows agree" in said
    assert ("A tied vote gets no label" in said) == count_ties


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("stop", ["", "--stop-early"])
def test_a_radius_of_exactly_one_tolerance_is_decided(run, scale, stop):
    """Both rows can reach 100, 100, where the earlier training row wins."""
    test = "x,y,c\n99,99,a\n101,101,b\n"
    result = run(f"{AUDIT} --tolerance 1 {scale} {stop}", train=TRAIN, test=test)
    assert "Safe: 1 of 2 rows" in result.stdout
    assert "Can flip: 1 of 2 rows" in result.stdout
