import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from verified_knn.robustness import adversarial_pruning


def lines(name):
    return Path(name).read_text().splitlines()


@pytest.mark.parametrize("norm", ["linf", "l2", "l1"])
def test_keeps_the_rows_that_the_library_keeps(run, norm):
    line = f"harden moons_train.csv -r 0.15 --norm {norm} --certificates c.json"
    printed = run(line).stdout
    header, *rows = lines("moons_train.csv")
    cells = np.array([row.split(",") for row in rows])
    kept = adversarial_pruning(cells[:, :2].astype(float), cells[:, 2], 0.15, norm, decimals=3)
    assert len(kept) < len(rows)
    assert lines("hardened.csv") == [header, *(rows[row] for row in kept)]
    assert f"Kept {len(kept)} of all 200 training rows" in printed
    assert "none is larger" in run("check moons_train.csv c.json").stdout
    assert not Path("hardened.svg").exists()


def test_before_and_after_on_a_known_case(run):
    # The stray b at 1 claims the test row at 1.2, and leaves the one at 0 a radius of 0.5.
    train, test = "x,c\n0,a\n1,b\n2,a\n10,b\n", "x,c\n0,a\n1.2,a\n9,b\n6.5,b\n"
    printed = " ".join(
        run("harden t.csv -r 1 --test q.csv --time-limit 1000", t=train, q=test).stdout.split()
    )
    assert "0 4 75.0% 25.0% before 1 3 100.0% 75.0% after" in printed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_kept_rows_are_written_as_they_were(run, encoding):
    head = '\ufeffExport\r\n\r\nid;"x";c\r\n'.removeprefix("\ufeff" * (encoding == "utf-16"))
    rows = ['007; 0,00 ;"=a"\r\n', '"two\r\nlines";1e0;é\r\n', "@9;+2;=a\r\n", "10;10,0;é"]
    line = f"harden t.csv -r 1 --test t.csv --ignore id --encoding {encoding}"
    run(line, t=(head + "".join(rows)).encode(encoding))
    del rows[1]
    assert Path("hardened.csv").read_bytes() == (head + "".join(rows)).encode(encoding)


def test_a_gap_of_exactly_2r_as_written_stays(run):
    assert 0.3 - 0.1 < 2 * 0.1
    run("harden t.csv -r 0.1 --test t.csv --certificates c.json", t="x,c\n0.1,a\n0.3,b\n")
    assert lines("hardened.csv") == lines("t.csv")
    run("check t.csv c.json")


def test_a_sweep_recommends_plots_and_applies_an_r(run):
    printed = run("harden moons_train.csv --test moons_test.csv --time-limit 1000").stdout
    [r] = re.findall(r"Recommended: r = ([0-9.]+),", printed)
    picture = " ".join(ElementTree.parse("hardened.svg").getroot().itertext())
    assert f"recommended: r = {r}" in picture
    run(f"harden moons_train.csv --test moons_test.csv -r {r} -o again.csv")
    assert lines("hardened.csv") == lines("again.csv") != lines("moons_train.csv")


def test_a_sweep_may_recommend_no_pruning(run):
    train = "x,c\n" + "".join(f"{x},a\n{x + 100},b\n" for x in range(8))
    assert "Recommended: no pruning" in run("harden t.csv --budget 1", t=train).stdout
    assert lines("hardened.csv") == lines("t.csv")


# Pruning the b at 1 makes the a's robust, and loses the held-out b at 1.1.
RARE = {"t": "x,c\n0,a\n1,b\n2,a\n10,b\n", "q": "x,c\n" + "0,a\n" * 98 + "1.1,b\n9,b\n"}


def test_a_class_that_is_harmed_is_shown_first_and_warned_of(run):
    result = run("harden t.csv -r 1 --test q.csv", **RARE)
    printed = " ".join(result.stdout.split())
    # Clopper and Pearson's intervals for 1 of 2, 98 of 98 and 99 of 100.
    assert "b 2 1 2 of 2 1 of 2 1.3% to 98.7% a 2 0 98 of 98 98 of 98 96.3% to 100.0%" in printed
    assert "an accuracy of 94.6% to 100.0%" in printed
    assert "Warning: the recall of 'b' falls by more than 2 points." in result.stderr


def test_max_loss_holds_for_each_class(run):
    printed = run("harden t.csv --test q.csv --budget 1", **RARE).stdout
    assert "costs 'b' 50.0 points" in printed
    assert lines("hardened.csv") == lines("t.csv")
    printed = run("harden t.csv --test q.csv --budget 1 --max-loss 0.5").stdout
    assert lines("hardened.csv") == ["x,c", "0,a", "2,a", "10,b"]
    assert "which allow for the choice of r" in printed


@pytest.mark.parametrize(("option", "kept"), [("", "0,a"), ("--favor b", "1,b")])
def test_the_favored_class_keeps_its_rows(run, option, kept):
    run(f"harden t.csv -r 1 --test t.csv {option}", t="x,c\n-9,a\n0,a\n1,b\n10,b\n")
    assert lines("hardened.csv") == ["x,c", "-9,a", kept, "10,b"]


def test_of_many_classes_the_least_harmed_are_left_out(run):
    train = "x,c\n" + "".join(f"{10 * i},c{i}\n{10 * i + 1},c{i}\n" for i in range(25)) + "2,c24\n"
    printed = run("harden t.csv -r 2 --test q.csv", t=train, q="x,c\n0,c0\n").stdout
    assert "c24 3 1 none held out" in " ".join(printed.split())
    assert "leaves out the 5 classes harmed least" in printed


def test_a_lost_class_is_warned_of(run):
    result = run("harden t.csv -r 5 --test t.csv", t="x,c\n0,a\n1,b\n2,a\n")
    assert "Warning: no row of 'b' is left" in result.stderr


@pytest.mark.parametrize(
    ("options", "train", "cause"),
    [
        ("", "x,c\n0,a\n1,a\n", "has one class"),
        ("", "x,c\n0,a\n1,b\n", "too few rows of each class"),
        ("-k 8", "x,c\n" + "0,a\n1,b\n" * 4, "-k is 8, but only 6 rows"),
        ("-k 3 -r 9 --test t.csv", "x,c\n0,a\n1,b\n2,a\n", "Pruning leaves 2 rows"),
        ("--favor B", "x,c\n0,a\n1,b\n", "--favor is 'B', but the classes are 'a', 'b'"),
        ("--plot p.png", "x,c\n0,a\n1,b\n", "name it p.svg"),
        ("--test t.csv", "x,c\n0,a\n0,b\n", "Every row coincides"),
    ],
)
def test_a_refused_run_leaves_no_output(refusal, options, train, cause):
    Path("t.csv").write_text(train)
    before = set(Path().iterdir())
    assert cause in refusal(f"harden t.csv --certificates c.json {options}")
    assert set(Path().iterdir()) == before
