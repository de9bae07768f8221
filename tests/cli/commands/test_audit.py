import json
import math
import socket
import sys
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import LocalCluster

from tests.support.report import Page
from verified_knn import robustness
from verified_knn.cli.commands import file_audit

MOONS = "audit moons_train.csv moons_test.csv -k 1"
SMALL = "audit train.csv test.csv -k 1 --time-limit 1000"
# The boundary is the line x = 2, so the radii are 2, 0.5, 1 and 0.25. The last row is wrong.
TRAIN = "x,y,c\n0,0,a\n4,0,b\n"
TEST = "x,y,c\n0,1,a\n1.5,0,a\n3,-1,b\n2.25,0,a\n"


@pytest.fixture
def table(columns):
    return lambda: columns(Path("audit.csv").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("norm", "shape"), [("l2", "ellipse"), ("linf", "rect"), ("l1", "path")])
def test_known_radii(run, table, norm, shape):
    line = f"{SMALL} --norm {norm} -r 0.1 -r 0.75 --certificates c.json"
    summary = " ".join(run(line, train=TRAIN, test=TEST).stdout.split())
    out = table()
    lower, upper = (np.array(out[name], float) for name in ("lower", "upper"))
    assert (lower <= [2, 0.5, 1, 0.25]).all()
    assert (upper >= [2, 0.5, 1, 0.25]).all()
    assert lower == pytest.approx(upper, rel=1e-6)
    assert (out["label"], out["actual"]) == (list("aabb"), list("aaba"))
    assert out["exact"] == ["true"] * 4
    assert "Accuracy: 75.0% (3 of 4 rows, 0 ties)" in summary
    assert "Smallest radius: 0.5 " in summary
    assert "r robustness astuteness" in summary
    assert summary.endswith("0.1 100.0% 75.0% 0.75 50.0% 50.0%")
    assert [tag for tag, _ in Page().balls] == [shape] * 4
    assert "4 of 4 certificates valid" in run("check train.csv c.json").stderr


def test_the_page_lists_fragile_rows_and_draws_balls_to_scale(run):
    run(SMALL, train=TRAIN, test=TEST)
    page = Page()
    assert "1 0.5 a b x 1.5 +0.5 2 1 b a x 3 -1 0 2 a b x 0 +2" in page.text
    centres = [attrs["transform"] for _, attrs in page.elements if attrs.get("class") == "test"]
    xs = [float(centre.removeprefix("translate(").split()[0]) for centre in centres]
    widths = [float(attrs["rx"]) for _, attrs in page.balls]
    # Every ball touches the boundary: the first two from its left, the others from its right.
    edges = np.add(xs, np.multiply(widths, [1, 1, -1, -1]))
    assert edges == pytest.approx([400] * 4, abs=0.2)


@pytest.mark.parametrize(
    "model",
    ["-k 1", "-k 4", "-k 3 --metric manhattan", "-k 4 --weights distance", "-k 3 --scale standard"],
)
def test_classify_agrees_and_confirms_each_example(run, table, columns, model):
    few = "".join(Path("iris_test.csv").read_text().splitlines(keepends=True)[::4])
    run(f"audit iris_train.csv few.csv {model} --time-limit 0.05", few=few)
    out = table()
    assert "Decision regions" not in Page().text
    assert columns(run(f"classify iris_train.csv few.csv {model}").stdout)["label"] == out["label"]

    examples = [[name[8:], *cells] for name, cells in out.items() if name.startswith("example:")]
    moved = "\n".join(map(",".join, zip(*examples, strict=True)))
    flipped = columns(run(f"classify iris_train.csv moved.csv {model}", moved=moved).stdout)
    assert flipped["label"] == out["example_label"]
    for before, after in zip(out["label"], flipped["label"], strict=True):
        assert after != before or after == ""


def test_users_text_stays_text_and_the_page_loads_nothing(run, table):
    script, image = "<script>alert(1)</script>", "=1+1'><img src=x onerror=alert(1)>"
    rows = f"{image},{script},</title><b id=x>\n0,0,{script}\n4,0,{image}\n"
    run(SMALL, train=rows, test=rows)
    assert table()["label"] == [script, f"'{image}"]
    assert f"example:{image}" in table()
    page = Page()
    assert script in page.text
    assert image in page.text
    assert not {tag for tag, _ in page.elements} & {"script", "img", "link", "iframe"}
    assert not {name for _, attrs in page.elements for name in attrs} & {"src", "href", "onerror"}


@pytest.mark.parametrize(
    ("train", "test", "options", "radius"),
    [
        ("x,y,c\n0,0,a\n1,1,a\n", "x,y,c\n0,1,a\n", "", math.inf),
        (TRAIN, "x,y,c\n0,1,a\n", "--bounds 0 1", math.inf),
        (TRAIN, "x,y,c\n0,1,a\n", "-k 2", 0),
        ("x,y,c\n0,0,a\n0,0,b\n", "x,y,c\n0,0,a\n", "-k 2", 0),
        (TRAIN, "x,y,c\n1,0,unseen\n", "", 1),
        ("x,c\n0,a\n4,b\n", "x,c\n1,a\n", "", 1),
        ("x,y,c\n0,0,a\n4e100,1,b\n", "x,y,c\n1e100,0,a\n", "", 1e100),
        ("x,y,c\n0,0,a\n4e-100,0,b\n", "x,y,c\n1e-100,0,a\n", "", 1e-100),
    ],
)
def test_degenerate_data_still_gets_a_report(run, table, train, test, options, radius):
    run(f"{SMALL} {options}", train=train, test=test)
    assert float(table()["upper"][0]) == pytest.approx(radius, rel=1e-5, abs=0)
    drawn = " ".join(str(value) for _, attrs in Page().elements for value in attrs.values())
    assert "nan" not in drawn
    assert "inf" not in drawn


@pytest.mark.parametrize("line", [SMALL, "harden train.csv --test test.csv -r 1"])
def test_a_number_that_no_double_holds_is_refused(refusal, line):
    long, short = f"x,c\n0,a\n{2**53 + 1},b\n", "x,c\n1,a\n4,b\n"
    assert "train.csv, row 1 (line 3), column 'x'" in refusal(line, train=long, test=short)
    assert "test.csv, row 1 (line 3), column 'x'" in refusal(line, train=short, test=long)


@pytest.mark.parametrize("options", ["--categorical x,y", "--freeze x,y", "--tolerance 0"])
def test_an_audit_in_which_nothing_may_change_is_refused(refusal, options):
    assert "No feature may change" in refusal(f"{SMALL} {options}", train=TRAIN, test=TEST)


@pytest.mark.parametrize(
    ("line", "name", "flag"),
    [
        (SMALL, "audit.csv", "--output"),
        (SMALL, "audit.html", "--report"),
        ("harden train.csv --test test.csv", "hardened.csv", "--output"),
        ("harden train.csv --test test.csv", "hardened.svg", "--plot"),
    ],
)
def test_only_an_earlier_output_is_replaced_unasked(run, refusal, line, name, flag):
    run(line, train=TRAIN, test=TEST)
    run(line)
    own = TRAIN + "9,9,mine\n"
    Path(name).write_text(own)
    assert f"{name} is there already" in refusal(line)
    assert Path(name).read_text() == own
    run(f"{line} {flag} {name}")
    assert Path(name).read_text() != own


def interrupt_after(monkeypatch, rows, error=KeyboardInterrupt):
    real, calls = robustness.robustness_radius, iter(range(rows))

    def radius_until_interrupted(*arguments, **options):
        if next(calls, None) is None:
            raise error
        return real(*arguments, **options)

    monkeypatch.setattr(robustness, "robustness_radius", radius_until_interrupted)


def test_ctrl_c_keeps_the_finished_rows(run, table, monkeypatch):
    interrupt_after(monkeypatch, 3)
    result = run(f"{MOONS} --certificates c.json", status=130)
    assert "cover 3 of 60 rows" in result.stderr
    assert table()["row"] == ["0", "1", "2"]
    assert len(json.loads(Path("c.json").read_text())) == 3
    assert "interrupted. Everything here covers the 3 rows" in Page().text


def test_a_failure_keeps_the_finished_rows_and_is_not_hidden(run, table, monkeypatch):
    interrupt_after(monkeypatch, 2, RuntimeError("a worker died"))
    with pytest.raises(RuntimeError, match="a worker died"):
        run(MOONS)
    assert table()["row"] == ["0", "1"]


def test_ctrl_c_before_any_row_keeps_the_earlier_audit(run, monkeypatch):
    Path("audit.csv").write_text("earlier")
    interrupt_after(monkeypatch, 0)
    run(f"{MOONS} -o audit.csv", status=1)
    assert Path("audit.csv").read_text() == "earlier"


def audit_files(run, options):
    # With time to spare, no bracket depends on the speed of the machine.
    run(f"{MOONS} --time-limit 1000 --certificates c.json {options}")
    return [Path(name).read_bytes() for name in ("audit.csv", "audit.html", "c.json")]


def test_larger_batches_give_equal_results(run, monkeypatch):
    one_by_one = audit_files(run, "")
    monkeypatch.setattr(file_audit, "_certified_batch_size", lambda *_: 7)
    assert audit_files(run, "") == one_by_one


def test_two_processes_give_equal_results(run):
    assert audit_files(run, "-j 2") == audit_files(run, "")


def local_cluster(n_workers):
    return LocalCluster(
        n_workers=n_workers,
        death_timeout=600,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        local_directory=Path.cwd(),
    )


def test_a_dask_cluster_gives_equal_results(run):
    with local_cluster(2) as cluster, cluster.get_client() as client:
        remote = audit_files(run, f"--dask {cluster.scheduler_address}")
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    assert remote == audit_files(run, "")


def test_a_cluster_without_workers_is_refused(refusal):
    impatient = dask.config.set({"distributed.scheduler.no-workers-timeout": "10ms"})
    with impatient, local_cluster(0) as cluster:
        assert "has no workers" in refusal(f"{MOONS} --dask {cluster.scheduler_address}")


def test_an_address_where_no_scheduler_listens_is_refused(refusal):
    with socket.socket() as ours, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in refusal(f"{MOONS} --dask {address}")


def test_dask_without_its_extra(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)  # as if it were not installed
    assert "pip install '.[dask]'" in refusal(f"{MOONS} --dask unused")


@pytest.mark.parametrize(
    ("options", "test", "cause"),
    [
        ("", "x,y\n0,0\n", "no column 'c' with the true labels"),
        ("", "x,y,c\n0,0,\n", "row 0 (line 2), column 'c': the label is empty"),
        ("--bounds 0 3", TEST, "row 2 (line 4), column 'y': '-1' lies outside --bounds 0 3"),
        ("--bounds 3 0", TEST, "is no range"),
        ("-k 2 --weights distance --certificates c.json", TEST, "only with --weights uniform"),
    ],
)
def test_refusals(refusal, options, test, cause):
    assert cause in refusal(f"{SMALL} {options}", train=TRAIN, test=test)
    assert not list(Path().glob("audit.*"))


@pytest.mark.parametrize("option", ["-r nan", "-r -1", "--time-limit 0", "--time-limit inf"])
def test_sizes_are_finite_and_positive(run, option):
    assert "is not a finite number above 0" in run(f"{MOONS} {option}", status=2).stderr


def test_nothing_is_called_certified_without_a_certificate(run):
    printed = run(f"{SMALL} -k 2", train=TRAIN, test=TEST).output
    printed += run("harden moons_train.csv").output
    assert "certif" not in printed + Page().text + Path("hardened.svg").read_text(encoding="utf-8")
