"""The project's own code gets full marks, and answers that prove or test less get none."""

import re

import pytest
from click.testing import CliRunner
from hypothesis import settings

from exercises import running
from exercises.__main__ import main
from exercises.chapters import CHAPTERS
from exercises.exercise import NoMarks
from exercises.proof import Proof
from tests.support.sources import COQ, ROOT

TOTAL = sum(exercise.points for exercises in CHAPTERS.values() for exercise in exercises)
PROOF, TWIN, BUGS = CHAPTERS["boxes"]
GAP = "abs_diff x (clamp lo hi x) <= abs_diff x y"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).output


def test_the_solutions_get_full_marks(tmp_path, course_proofs, monkeypatch):
    # On the real code a few inputs will do, since specs/ runs these properties in full. The search
    # for each planted bug is as a student gets it.
    few = settings(running.GRADING, max_examples=5)
    for module in ("twin", "bug"):
        monkeypatch.setattr(f"exercises.{module}.GRADING", few)
    run("write", tmp_path, "--solutions")
    graded = run("grade", tmp_path)
    assert graded.endswith(f"Total: {TOTAL} of {TOTAL} points.\n"), graded


def test_blanks_get_nothing_and_answers_are_never_overwritten(tmp_path):
    run("write", tmp_path)
    graded = run("grade", tmp_path)
    assert graded.count("It has not been started.") == sum(map(len, CHAPTERS.values()))
    assert graded.endswith(f"Total: 0 of {TOTAL} points.\n")

    # As an editor on Windows saves it.
    answer = TWIN.solution().replace("\n", "\r\n").encode("utf-8-sig")
    (tmp_path / "boxes" / TWIN.file).write_bytes(answer)
    run("write", tmp_path)
    (tmp_path / "boxes" / PROOF.file).unlink()
    graded = run("grade", tmp_path, "boxes")
    assert f"0/1  boxes/{PROOF.file}: The file is missing." in graded
    assert graded.endswith("Total: 2 of 5 points.\n")


def test_no_edition_is_written_in_the_proved_tree():
    assert "is in the proved tree" in run("write", COQ / "homework")
    assert not (COQ / "homework").exists()


def before_the_lemma(text, more):
    return text.replace("Lemma clamp_closest", f"{more}\nLemma clamp_closest")


WRONG_PROOFS = {
    "a blank": (PROOF.blank() + "\n", "rests on something unproved"),
    "an axiom": (
        before_the_lemma(
            PROOF.with_proof("\nProof. destruct anything. Qed."), "Axiom anything : False."
        ),
        "anything : False",
    ),
    "a weaker statement": (
        PROOF.solution().replace(GAP, f"x = y -> {GAP}"),
        "does not prove the statement that was set",
    ),
    "the same words with another meaning": (
        before_the_lemma(PROOF.solution(), "Definition abs_diff (x y : nat) := 0."),
        "does not prove the statement that was set",
    ),
    "the imported solution": (
        before_the_lemma(
            PROOF.with_proof("\nProof. apply Box.clamp_closest. Qed."), "From KNN Require Box."
        ),
        "loads Box.v",
    ),
    "a definition changed above the line": (
        PROOF.with_proof("\nProof. intros []. Qed.").replace(
            "match lo with Some l => l <= x | None => True end", "False"
        ),
        f"Coq rejects it.\n.*line {PROOF.blank().splitlines().index('Proof.') + 1},",
    ),
}


@pytest.mark.parametrize(("answer", "reason"), WRONG_PROOFS.values(), ids=WRONG_PROOFS)
def test_a_wrong_proof_gets_nothing(answer, reason, course_proofs):
    with pytest.raises(NoMarks, match=reason):
        PROOF.check(answer)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (TWIN.blank(), "NotImplementedError"),
        (
            "def set_bound(b, i, v): return (*b[:i], v, *b[i + 1 :])",
            r"set_bound\(\(\), 0, 0\) gives",
        ),
        ("from verified_knn.reference.box import set_bound", "switched off"),
        ("def set_bound(:", "SyntaxError"),
        ("", "no function set_bound"),
        ("raise SystemExit", "calls exit"),
    ],
    ids=["a blank", "a slip", "the imported solution", "no Python", "nothing", "an exit"],
)
def test_a_wrong_twin_gets_nothing(answer, reason):
    with pytest.raises(NoMarks, match=reason):
        TWIN.check(answer)


IMPORT = "from verified_knn.reference.box import clamp\n"


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (BUGS.blank(), "finds 0 of the 2"),
        (IMPORT + "def test_one(): assert clamp(1, None, 3) == 3", "finds 1 of the 2"),
        ("def test_one():\n    assert False", "fails on the real code.\nLine 2"),
        ("", "no function"),
    ],
    ids=["a blank", "half of it", "always failing", "nothing"],
)
def test_a_weak_or_false_property_gets_nothing(answer, reason):
    with pytest.raises(NoMarks, match=reason):
        BUGS.check(answer)
    assert BUGS.function(1, 5, 3) == 3, "a bug stayed planted"


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr(running, "CPU_SECONDS", 0.05)
    with pytest.raises(NoMarks, match="did not finish"):
        BUGS.check("def test_one():\n    while True: pass")


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_each_chapter_ends_in_exercises_in_both_languages(chapter):
    page = (ROOT / "docs" / "tutorial" / f"{chapter}.md").read_text(encoding="utf-8")
    assert re.findall("^## .*", page, re.MULTILINE)[-1] == "## Exercises"
    assert f"<!-- sources: exercises {chapter} -->" in page
    assert {isinstance(exercise, Proof) for exercise in CHAPTERS[chapter]} == {True, False}
