"""The C example is right up to rounding, and each bug planted in it is found to be a fault."""

import subprocess
from contextlib import closing
from functools import cache

import pytest

from tests.support.sources import ROOT
from verified_knn.conformance import REQUIRED, Executable, run
from verified_knn.conformance.cases import LARGE, WIDTHS, Suite
from verified_knn.conformance.checks import judge
from verified_knn.conformance.executable import ChildProgram
from verified_knn.conformance.tiers import TIERS
from verified_knn.spec import METRICS

SOURCE = (ROOT / "examples" / "knn.c").read_text()
LOOP = "for (int j = 0; j < columns; j++) {"
SUM = "total += gap * gap;"
FLOAT_SCORES = "    real score;", "    float score;"

# Each bug: the text replaced and its replacement, a tier that shows it, and the check that fails.
BUGS = {
    "drops the loop's tail above 8 columns": (
        (LOOP, "for (int j = 0; j < (columns > 8 ? columns & ~7 : columns); j++) {"),
        "ordinary",
        "neighbors",
    ),
    "drops the last of 129 columns": (
        (LOOP, "for (int j = 0; j < columns - (columns == 129); j++) {"),
        "ordinary",
        "neighbors",
    ),
    "8-bit row index": (("    int row;", "    unsigned char row;"), "ordinary", "neighbors"),
    "votes over 8 labels": (("label < classes;", "label < classes && label < 8;"), "small", "vote"),
    "8-bit label": (("= (int)read_number()", "= (int)read_number() & 255"), "small", "vote"),
    "8-bit count of votes": (("int *votes", "unsigned char *votes"), "small", "vote"),
    "K of at most 256": (
        ("        real *X =", "        if (K > 256) K = 256;\n        real *X ="),
        "small",
        "neighbors",
    ),
    "1e9 as infinity": (("return total;", "return fmin(total, 1e9);"), "hard", "neighbors"),
    "FLT_MAX as infinity": (("return total;", "return fmin(total, 3.4e38);"), "hard", "neighbors"),
    "stores scores as float": (FLOAT_SCORES, "hard", "neighbors"),
    "expands the square": (
        (SUM, "total += x[j] * x[j] - 2 * x[j] * q[j] + q[j] * q[j];"),
        "hard",
        "neighbors",
    ),
    "compares with an epsilon": (
        ("next.score >= best[K - 1].score", "next.score * (1 + 1e-12) >= best[K - 1].score"),
        "hard",
        "neighbors",
    ),
    "settles a tied vote": (("== most) winner = -1;", "== most) {}"), "small", "tied-vote"),
}


@pytest.fixture
def compiled(tmp_path):
    def compile_with(*changes, flags=()):
        source = SOURCE
        for old, new in changes:
            assert source.count(old) == 1
            source = source.replace(old, new)
        command = ["cc", "-std=c99", *flags, "-x", "c", "-", "-o", tmp_path / "knn", "-lm"]
        subprocess.run(command, input=source, text=True, check=True)
        return Executable(f"'{tmp_path / 'knn'}'")

    return compile_with


@cache
def default_cases(tier):
    """Kept, with their exact distances, from one test to the next."""
    return list(Suite(list(TIERS), METRICS, "float64", 200, 0).cases(tier))


def failures(program, cases, format="float64"):
    with closing(ChildProgram(program, timeout=120)) as child:
        for case in cases:
            found = judge(child.ask, case, REQUIRED, format)
            assert found.keys() == set(REQUIRED)
            yield from ((name, failure.cause) for name, failure in found.items() if failure)


def test_the_example_has_no_fault_in_a_default_run(compiled):
    program = compiled(flags=["-O2", "-Wall", "-Wextra", "-Werror", "-pedantic"])
    assert not set(failures(program, default_cases("small") + default_cases("ordinary")))
    causes = set(failures(program, default_cases("hard")))
    assert causes == {("neighbors", "rounding"), ("neighbors", "range")}


@pytest.mark.parametrize("name", BUGS)
def test_a_planted_bug_is_a_fault_in_a_default_run(compiled, name):
    change, tier, check = BUGS[name]
    with closing(failures(compiled(change), default_cases(tier))) as found:
        assert (check, "fault") in found


def test_a_default_run_has_every_size_under_every_metric():
    cases = [case for tier in TIERS for case in default_cases(tier) if case.family in LARGE]
    wide = {(case.X.shape[1], case.metric) for case in cases if case.family == "wide"}
    assert wide == {(width, metric) for width in WIDTHS for metric in METRICS}
    for metric in METRICS:
        ours = [case for case in cases if case.metric == metric]
        assert max(len(case.X) for case in ours) > 4096
        assert max(case.K for case in ours) > 1024
        assert max(len(set(case.y)) for case in ours) > 256


def test_doubles_and_floats_get_different_verdicts_and_findings(compiled):
    options = {"tiers": ["hard"], "cases": 30}
    doubles = run(compiled(), **options)
    assert (doubles.verdict, doubles.conforms) == ("right up to rounding", False)
    assert doubles.findings["neighbors"].cause == "rounding"
    assert "pass --allow-rounding float64" in str(doubles)

    program = compiled(FLOAT_SCORES)
    floats = run(program, allow_rounding="float64", **options)
    assert (floats.verdict, floats.conforms) == ("wrong", False)
    assert {finding.cause for finding in floats.families.values()} == {"fault"}
    assert "pass --allow-rounding float32" in str(floats)
    floats = run(program, allow_rounding="float32", dtype="float32", **options)
    assert (floats.verdict, floats.conforms) == ("right up to rounding", True)


def test_float32_rounding_does_not_hide_a_false_infinity(compiled):
    floats = "typedef double real;", "typedef float real;"
    cases = list(Suite(["hard"], METRICS, "float32", 40, 0).cases("hard"))
    assert ("neighbors", "fault") not in set(failures(compiled(floats), cases, "float32"))
    buggy = compiled(floats, BUGS["1e9 as infinity"][0])
    assert ("neighbors", "fault") in set(failures(buggy, cases, "float32"))


def test_a_finding_is_small_and_reproduces_in_a_shell(compiled):
    change = BUGS["drops the loop's tail above 8 columns"][0]
    report = run(compiled(change), tiers=["ordinary"], cases=41 + 4 * 5)
    assert {"uniform", "wide"} <= report.families.keys()
    assert all(f"({family}) ==" in str(report) for family in report.families)
    finding = report.families["wide"]
    assert finding.case.X.shape == (2, 9)
    shell = subprocess.run(["sh"], input=finding.snippet, capture_output=True, text=True)
    wrong_row = finding.violation.rows[0]
    assert shell.stdout.startswith(f"neighbors {wrong_row} label")
