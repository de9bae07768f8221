"""The checks of `make proofs` fail when they should. Each runs on a project of one file."""

import shutil
import subprocess

import pytest

from tests.support.sources import COQ, FLOATS

pytestmark = pytest.mark.usefixtures("coq")

SOUND = "Theorem same : 0 = 0.\nProof. reflexivity. Qed.\n"


def check(folder, source):
    shutil.copy(COQ / "Makefile", folder)
    (folder / "_CoqProject").write_text("-Q . KNN\nOne.v\n")
    (folder / "One.v").write_text(source)
    command = ["make", "-j1", "-C", folder, "lint", "assumptions"]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_sound_project_passes(tmp_path):
    result = check(tmp_path, SOUND)
    assert result.returncode == 0, result.stderr
    assert "All 1 main theorems are closed" in result.stdout


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("Lemma wrong : False.\nAdmitted.", "Nothing may be assumed"),
        ("Axiom wrong : False.", "Nothing may be assumed"),
        ("Parameter n : nat.", "Nothing may be assumed"),
        (
            "Hypothesis H : False.\nTheorem wrong : False.\nProof. exact H. Qed.",
            "A main theorem is not closed",
        ),
    ],
)
def test_an_assumption_fails(tmp_path, more, message):
    result = check(tmp_path, f"{SOUND}{more}\n")
    assert result.returncode != 0
    assert message in result.stdout


def test_a_file_left_out_of_the_project_fails(tmp_path):
    (tmp_path / "Two.v").write_text(SOUND)
    result = check(tmp_path, SOUND)
    assert result.returncode != 0
    assert "Missing from _CoqProject: Two.v" in result.stdout


CLASSICAL = (
    "Require Import Classical_Prop.\nTheorem either : forall P, P \\/ ~ P.\n"
    "Proof. exact classic. Qed.\n"
)
IRRELEVANT = (
    "Require Import Eqdep.\nTheorem only : forall (A : Type) (x : A) (p : x = x), p = eq_refl.\n"
    "Proof. exact UIP_refl. Qed.\n"
)


@pytest.mark.parametrize(
    ("source", "without_reals", "message"),
    [
        (SOUND + CLASSICAL, "same", "All 2 theorems about floats rest on nothing but"),
        (SOUND + CLASSICAL, "either", "either is not closed"),
        (SOUND + CLASSICAL + IRRELEVANT, "same", "rests on more than the reals"),
        (SOUND + "Lemma wrong : False.\nAdmitted.\n", "same", "Nothing may be assumed"),
    ],
    ids=["an axiom of the reals", "the same where none is allowed", "a fifth axiom", "no proof"],
)
def test_floats_may_rest_on_the_axioms_of_the_reals_alone(tmp_path, source, without_reals, message):
    folder = tmp_path / "floats"
    folder.mkdir()
    (tmp_path / "Makefile").write_text("build:\n")
    shutil.copy(FLOATS / "Makefile", folder)
    (folder / "_CoqProject").write_text("-Q .. KNN\nOne.v\n")
    (folder / "One.v").write_text(source)
    command = [
        "make",
        "-j1",
        "-C",
        folder,
        "lint",
        "assumptions",
        f"WITHOUT_REALS=One.{without_reals}",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert message in result.stdout
    assert (result.returncode == 0) == message.startswith("All")
