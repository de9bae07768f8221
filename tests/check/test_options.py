"""Every option of `check` binds, and a file that is saved in another way gives the same verdict."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from verified_knn.spec.certificates import parse

MADE = "-k 4 --metric manhattan --weights distance --on-tie nearest --scale minmax --missing drop"
CHECK = "check t.csv c.json --queries q.csv --answers a.csv"


@pytest.fixture(autouse=True)
def issued(run, scratch):
    for name, source in (("t", "iris_train"), ("q", "iris_test")):
        pd.read_csv(f"{source}.csv").to_csv(f"{name}.csv", index_label="id")
    run(f"classify t.csv q.csv {MADE} --neighbors -o a.csv --certificates c.json")


def test_options_that_hold_are_accepted(run):
    layout = "--header --delimiter , --decimal-point --encoding UTF8 --spellings keep"
    run(f"{CHECK} {MADE} {layout} --label species --features 2-5 --id id --categorical")


@pytest.mark.parametrize(
    "option",
    [
        *("-k 5", "--metric euclidean", "--weights uniform", "--on-tie lowest"),
        *("--scale standard", "--missing median", "--categorical 2"),
        *("--label id", "--features 2-4", "--features 1-5", "--id 2", "--ignore petal_width"),
        *(
            "--no-header",
            "--delimiter tab",
            "--skip-rows 1",
            "--decimal-comma",
            "--encoding cp1252",
        ),
    ],
)
def test_an_option_that_does_not_hold_makes_every_certificate_invalid(run, option):
    lines = run(f"{CHECK} {option}", status=1).stdout.splitlines()
    assert len(lines) == 30
    assert all(line.endswith(f"INVALID. it was not made with {option}.") for line in lines)


def test_a_digest_accepts_its_model_and_no_other(run):
    digest = re.match(r"Model (\w+):", run(CHECK).stderr)[1]
    run(f"{CHECK} --model {digest.upper()}")
    run(f"{CHECK} --model {digest} -k 5", status=1)
    for other in ("-k 5", "--on-tie lowest", "--ignore 2"):
        run(f"classify t.csv q.csv {MADE} {other} -o a.csv --certificates c.json")
        assert "which --model does not name" in run(f"{CHECK} --model {digest}", status=1).stdout


def test_a_file_describes_its_model_once(run):
    first, *others = json.loads(Path("c.json").read_text())
    assert {each["model"] for each in others} == {re.match(r"Model (\w+):", run(CHECK).stderr)[1]}
    assert all(each["model"] == first["model"] for each in parse(Path("c.json").read_text()))
    Path("c.json").write_text(json.dumps(others))
    assert "NOT CHECKED. model is only a digest" in run(CHECK, status=2).stdout


def test_several_processes_give_the_same_verdict(run):
    issued = json.loads(Path("c.json").read_text())
    assert run(f"{CHECK} -v -j 2").output == run(f"{CHECK} -v").output
    issued[7]["claim"]["determined"] ^= True
    Path("c.json").write_text(json.dumps(issued))
    assert run(f"{CHECK} -j 2", status=1).output == run(CHECK, status=1).output


@pytest.mark.parametrize("name", ["t", "q", "a"])
@pytest.mark.parametrize(
    "save",
    [
        lambda table, path: table.to_csv(path, index=False, sep=";", encoding="utf-8-sig"),
        lambda table, path: table[table.columns[::-1]].to_csv(path, index=False),
        lambda table, path: table.rename(columns=str.upper).to_csv(path, index=False, sep="\t"),
        lambda table, path: path.write_text(f"Irises\n\n{table.to_csv(index=False)},,,\n"),
        lambda table, path: table.to_parquet(path),
        lambda table, path: table.to_excel(path.open("wb"), index=False, engine="xlsxwriter"),
    ],
    ids=["semicolons", "reversed", "capitals", "title", "parquet", "workbook"],
)
def test_a_file_that_was_saved_again_gives_the_same_verdict(run, name, save):
    save(pd.read_csv(f"{name}.csv", dtype=str), Path(f"{name}.csv"))
    said = run(CHECK).stderr
    assert "all 30 rows agree" in said
    assert "nothing was checked" not in said


def test_a_table_above_the_answers_is_refused(refusal):
    answers = "row,label\n0,virginica\n" + Path("a.csv").read_text()
    assert "more than a title above its header" in refusal(CHECK, a=answers)


@pytest.mark.parametrize("option", ["--features 1,2", "--ignore 0"])
def test_some_indices_of_a_libsvm_file_need_consent(run, consenting, option):
    for name in "tq":
        table = pd.read_csv(f"{name}.csv")
        dump_svmlight_file(table.iloc[:, 1:5], table["species"].str.len(), f"{name}.csv")
    made = run(f"classify t.csv q.csv {option} -o a.csv --certificates c.json").stderr
    run(made.partition("To check: verified-knn ")[2])
    assert "Not used: '0'" in consenting(CHECK, "only some of the indices").stderr


@pytest.mark.parametrize(
    "command",
    [
        "audit t.csv q.csv -k 2 --on-tie warn --time-limit 0.02 -o a.csv",
        "harden t.csv -r 0.2 -o a.csv",
    ],
)
def test_each_command_says_how_to_check_its_output(run, command):
    said = run(f"{command} --ignore 2 --ignore 3 --scale standard --certificates c.json").stderr
    *_, sha256, line = said.splitlines()
    verdict = run(line.removeprefix("To check: verified-knn ")).stderr
    assert sha256 in verdict
    assert "a.csv: " in verdict
    if "audit" in command:
        page = Path("audit.html").read_text()
        assert line.removeprefix("To check: ") in page
        assert sha256[-64:] in page
