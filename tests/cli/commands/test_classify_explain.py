"""`classify --explain`."""

import json

import pytest

from tests.support.commands import on_a_terminal, write_two_batches
from verified_knn import VerifiedKNNClassifier, explain
from verified_knn.tables import read_table

TRAIN = "lead,x,c\n=p,0,=a\nq,1,=a\nr,2,=a\ns,3,=a\nt,8,@b\nu,9,@b\n"
QUERIES = "lead,x\nfirst,0\nsecond,7\n"
EXPLAIN = "classify train.csv q.csv --id lead --explain"


def test_the_columns_are_those_of_explain(run, columns):
    write_two_batches("iris_test.csv")
    out = columns(run("classify iris_train.csv q.csv -k 4 --explain").stdout)
    train = read_table("iris_train.csv")
    model = VerifiedKNNClassifier(4).fit(train.X, train.y)
    found = explain(model, read_table("q.csv", like=train).X)
    frame = found.to_frame().drop_duplicates("query")
    for name in ("votes", "lead", "n_removals", "removals", "n_relabelings", "relabelings"):
        assert list(map(json.loads, out[name])) == frame[name].tolist()
    for name in ("label", "runner_up", "note"):
        assert out[name] == [text or "" for text in frame[name]]
    assert list(map(json.loads, out["neighbors"])) == found.neighbors.tolist()
    assert list(map(json.loads, out["neighbor_labels"])) == found.neighbor_labels


def test_rows_go_by_their_ids_and_no_cell_is_a_formula(run, columns):
    out = columns(run(f"{EXPLAIN} -k 3", train=TRAIN, q=QUERIES).stdout)
    assert out["removals"] == ['["=p", "q", "r"]', '["t"]']
    assert out["relabelings"] == ['["=p", "q"]', '["t"]']
    assert out["runner_up"] == ["", "'=a"]
    assert (out["lead"], out["id:lead"]) == (["3", "1"], ["first", "second"])


def test_without_ids_rows_go_by_their_numbers_in_the_file(run, columns):
    train = "x,c\n,a\n0,a\n1,a\n5,b\n"
    line = "classify train.csv q.csv -k 1 --explain --missing drop"
    assert columns(run(line, train=train, q="x\n0\n").stdout)["removals"] == ["[1, 2]"]


@pytest.mark.parametrize(
    ("options", "note"), [("-k 5", "No removal"), ("-k 3 --weights distance", "have weights")]
)
def test_a_note_says_why_no_rows_are_named(run, columns, options, note):
    out = columns(run(f"{EXPLAIN} {options}", train=TRAIN, q=QUERIES).stdout)
    assert out["removals"] == out["n_removals"] == ["", ""]
    assert note in out["note"][0]


def test_a_list_that_no_spreadsheet_could_hold_is_described(run, columns):
    train = "lead,x,c\n" + "".join(f"{'n' * 90}{i},{i},a\n" for i in range(400)) + "far,999,b\n"
    out = columns(run(f"{EXPLAIN} -k 1", train=train, q="lead,x\nnear,0\nfar,999\n").stdout)
    assert (out["n_removals"], out["removals"]) == (["400", "1"], ["", '["far"]'])
    assert "the n_removals nearest rows with this label" in out["note"][0]


def test_check_takes_the_table_and_says_what_it_did_not_check(run):
    run(f"{EXPLAIN} -k 3 -o answers.csv --certificates c.json", train=TRAIN, q=QUERIES)
    said = run("check train.csv c.json --id lead --queries q.csv --answers answers.csv").output
    assert "nothing was checked in 'neighbor_labels', 'lead'" in " ".join(said.split())


def test_a_terminal_gets_a_paragraph_for_each_query():
    first, second, _ = on_a_terminal(f"{EXPLAIN} -k 3", train=TRAIN, q=QUERIES).split("\n\n")
    assert "removals         =p, q, r" in first.splitlines()
    assert "runner_up        =a" in second.splitlines()


def test_regression_has_no_vote_to_explain(refusal):
    assert "Use --neighbors" in refusal(f"{EXPLAIN} --regress", train=TRAIN, q=QUERIES)
