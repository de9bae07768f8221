"""Certificates that are true of some other data or question, with a wrong answer for the files."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tests.support.forger import forge
from tests.support.forging import as_older
from verified_knn import VerifiedKNNClassifier
from verified_knn.robustness import audit, robustness_radius
from verified_knn.spec.certificates import Recipe, parse
from verified_knn.spec.certificates.columns import PreparedColumn
from verified_knn.spec.certificates.model import StatedModel
from verified_knn.spec.certificates.table import StatedColumn, StatedTable

CHECK = "check t.csv c.json --queries q.csv --answers a.csv"


@pytest.fixture(params=["version 5", "version 4"])
def save(request):
    """Write certificates to c.json, or rewrite that file, as this release or the last one would."""

    def save(certificates=None):
        certificates = certificates or parse(Path("c.json").read_text())
        if request.param == "version 4":
            certificates = list(map(as_older, certificates))
        Path("c.json").write_text(json.dumps(certificates))

    return save


def edit_answers(row, **cells):
    table = pd.read_csv("a.csv", dtype=str, keep_default_na=False)
    table.loc[row, list(cells)] = list(cells.values())
    table.to_csv("a.csv", index=False)


def test_a_reading_that_changes_a_number_needs_consent(run, consenting, save):
    X, query = np.float16([[64600, 60400], [64500, 60000]]), np.float16([[64600, 60200]])
    save(VerifiedKNNClassifier(1).fit(X, ["deny", "approve"]).certify(query))
    files = {"t": "x,y,c\n64600,60400,deny\n64500,60000,approve\n", "q": "x,y\n64600,60200\n"}
    assert "0,deny" in run("classify t.csv q.csv -k 1", **files).stdout
    said = consenting(CHECK, "reads numbers as float16", a="row,label\n0,approve\n").stderr
    assert "float16, which turns 64600 (row 0, column 'x') into 64608, and rounds 2 more" in said


def test_so_does_one_that_changes_only_a_query(run, consenting, save):
    far, query = 2**60, 2**60 + 600
    save(
        VerifiedKNNClassifier(1)
        .fit([[far + 0.0], [far + 1024.0]], list("ab"))
        .certify([[1.0 * query]])
    )
    files = {"t": f"x,c\n{far},a\n{far + 1024},b\n", "q": f"x\n{query}\n", "a": "row,label\n0,a\n"}
    said = consenting(CHECK, "it reads the queries as float64", **files).stderr
    assert f"turns {query} (row 0, column 'x') into {far + 512}" in said
    assert "0,b" in run("classify t.csv q.csv -k 1").stdout


def test_the_verdict_lists_the_features_that_a_pipeline_really_uses(consenting, save):
    Path("t.csv").write_text("x,y,c\n0,0,a\n1,9,b\n")
    Path("q.csv").write_text("x,y,c\n0,9,b\n")
    columns = (
        StatedColumn("x", "number", 0),
        StatedColumn("y", "number", 1),
        StatedColumn("c", "label", 2),
    )
    recipe = Recipe(numbers="float64", columns=(PreparedColumn(0), PreparedColumn.one_of(1, [])))
    table = StatedTable(columns, "csv", delimiter=",")
    forge(StatedModel("", table, recipe, 1, "euclidean", "uniform", "abstain", ()))
    save()
    said = consenting(CHECK, "constants of its own").stderr
    assert "2 rows, 1 feature, 2 classes in column 'c'. Features: 'x'. Not used: 'y'." in said
    assert "'y': 0.0\n" in said


def test_categories_do_not_bring_back_a_column_that_was_left_out(run, save):
    files = {"t": "x,town,c\n0,u,a\n1,v,b\n", "q": "x,town\n0.4,v\n"}
    run("classify t.csv q.csv -k 1 --categorical town -o a.csv --certificates c.json", **files)
    save()
    run(CHECK)
    assert "not made with --features x." in run(f"{CHECK} --features x", status=1).stdout


@pytest.mark.parametrize("option", ["--features id,x", "--categorical id"])
def test_an_identifier_is_not_taken_unasked(run, consenting, save, option):
    files = {"t": "id,x,c\n1,0,a\n50,1,b\n70,5,b\n", "q": "id,x\n50,0\n"}
    run(f"classify t.csv q.csv -k 1 {option} -o a.csv --certificates c.json", **files)
    save()
    consenting(CHECK, "it uses 'id'")


def test_the_verdict_counts_what_the_claim_is_about(run, save):
    files = {"t": "x,c\n0,NA\n1,NA\n5,EU\n9,AS\n", "q": "x\n0\n"}
    run("classify t.csv q.csv -k 1 --missing median -o a.csv --certificates c.json", **files)
    save()
    said = run(CHECK).stderr
    assert "Training data: 2 rows, 1 feature, 2 classes" in said
    assert "Missing values leave out 2 of the 4 rows, so there is no class 'NA'." in said


def test_all_the_certificates_follow_one_rule_for_ties(run, consenting, save):
    def radius(names):
        model = VerifiedKNNClassifier(2, on_tie="lowest").fit([[0], [2]], [*map(names.index, "ab")])
        model.classes_ = np.array(list(names))
        [made] = robustness_radius(model, [[1]], count_ties=False, certify=True).certificates
        assert (made["claim"]["label"], made["claim"]["lower"]) == (names[0], None)
        return made

    save([radius("ab"), radius("ba")])
    files = {"t": "x,c\n0,a\n2,b\n", "q": "x,c\n1,a\n1,b\n"}
    answers = "row,label,lower,upper\n0,a,inf,inf\n1,b,inf,inf\n"
    assert "differ in their question or their model" in run(CHECK, 1, a=answers, **files).stdout
    consenting("check t.csv c.json", "it settles ties by its own order of the classes")


def test_a_radius_cannot_win_other_ties_than_its_model(run):
    files = {"t": "x,c\n0,a\n2,b\n", "q": "x,c\n1,a\n"}
    run("audit t.csv q.csv -k 2 --on-tie lowest -o a.csv --certificates c.json", **files)
    [made] = parse(Path("c.json").read_text())
    made["claim"] |= {"label": "b", "wins_ties_with": ["a"]}
    Path("c.json").write_text(json.dumps(made))
    assert "does not follow from model.on_tie" in run("check t.csv c.json", status=1).stdout


@pytest.mark.parametrize("limit", ["--freeze when", "--tolerance 1"])
def test_a_column_of_timestamps_does_not_make_a_bracket_exact(run, save, limit):
    start = 1700000000 * 10**9
    files = {"t": f"when,x,c\n{start},0,a\n{start},1800,b\n", "q": f"when,x,c\n{start},0,a\n"}
    run(f"audit t.csv q.csv -k 1 {limit} -o a.csv --certificates c.json", **files)
    [made] = parse(Path("c.json").read_text())
    made["claim"] |= {"lower": 0.0, "proof": []}
    save([made])
    edit_answers(0, lower="0.0", exact="true")
    assert "Row 0, column 'exact'" in run(CHECK, status=1).stdout
    edit_answers(0, exact="false")
    run(CHECK)


def test_the_labels_of_kept_rows_are_text(run, save):
    rows = [[x, ["1.1", "1.10"][x > 3]] for x in range(8)]
    with open("t.csv", "w", newline="") as file:
        csv.writer(file).writerows([["x", "c"], *rows])
    run("harden t.csv -r 0.25 -o a.csv --certificates c.json")
    save()
    edit_answers(0, x="0.0")
    run("check t.csv c.json --answers a.csv")
    edit_answers(0, c="1.10")
    assert "Row 0, column 'c'" in run("check t.csv c.json --answers a.csv", status=1).stdout


@pytest.fixture
def pipeline():
    """It drops some columns of the file, and takes the others in another order."""
    table = pd.read_csv("iris_train.csv")
    table.insert(0, "town", np.resize(["Ely", "Weston", "York"], len(table)))
    table["note"] = "seen"
    table.to_csv("t.csv", index=False)
    y = table.pop("species")
    steps = make_column_transformer(
        (StandardScaler(), ["petal_width", "sepal_length"]), (OneHotEncoder(), ["town"])
    )
    return make_pipeline(steps, VerifiedKNNClassifier(3)).fit(table, y), table[:3], y[:3]


def test_a_pipelines_audit_checks_by_the_command_in_its_report(run, pipeline):
    result = audit(*pipeline, time_limit=0.05, certify=True)
    result.write_certificates("CERTIFICATES.json")
    result.to_html("report.html")
    page = Path("report.html").read_text()
    command = page.partition("<code>verified-knn ")[2].partition("</code>")[0]
    said = run(command, TRAIN=Path("t.csv").read_text()).stderr
    assert "Features: 'town', 'sepal_length', 'petal_width'." in said
    assert said.partition("SHA-256 of the data: ")[2][:64] in page


def test_a_pipelines_certificates_find_their_columns(consenting, save, pipeline):
    save(robustness_radius(*pipeline[:2], time_limit=0.05, certify=True).certificates)
    said = consenting("check t.csv c.json", "it leaves out 'sepal_width', 'petal_length'").stderr
    assert "3 of 3 certificates valid" in said


def test_certificates_about_transformed_rows_are_explained(run, save, pipeline):
    model, queries, _ = pipeline
    save(model[-1].certify(model[:-1].transform(queries)))
    [line] = run("check t.csv c.json", status=2).stdout.splitlines()
    assert line.startswith(
        "c.json, certificate 0 and 2 more: NOT CHECKED. it is about 120 rows of 5"
    )
    assert "the last step of a pipeline" in line


def test_an_edited_file_is_not_taken_for_transformed_rows(run, save):
    table = pd.read_csv("iris_train.csv")
    model = VerifiedKNNClassifier(3).fit(table.iloc[:, :4], table["species"])
    save(model.certify(table.iloc[:1, :4]))
    table.iloc[-1, 0] += 1
    table.to_csv("t.csv", index=False)
    assert "INVALID. data.sha256 is not the hash" in run("check t.csv c.json", status=1).stdout
