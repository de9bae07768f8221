"""The printer keeps the meaning of small Coq functions, and refuses what it does not know."""

import subprocess
import sys

import pytest

from tests.support.sources import COQ

PRINTER = COQ / "checker" / "print_python.py"

PREAMBLE = """\
From Coq Require Import Extraction List ZArith.
Extraction Language JSON.
Extract Inlined Constant Z.add => "add/2".
"""
# The printer starts from the checkers. Each case gives a body to the first.
PROGRAM = """\
Module Case{number}.
Inductive shape := Dot | Line (a b : Z).
Definition twice (f : Z -> Z) (a : Z) := f (f a).
Definition two := (1 + 1)%Z.
Definition make_index {definition}.
Definition check_prediction (b : bool) := b.
Definition check_pruning (b : bool) := b.
Definition check_vote_radius (b : bool) := b.
Extraction "{number}.json" make_index check_prediction check_pruning check_vote_radius.
End Case{number}.
"""

# A definition, and pairs of its argument and its result.
PRINTED = {
    "numbers": (
        "(z : Z) := match z with Z0 => (-6)%Z | Zpos p => Zneg p | Zneg p => Zpos p~1 end",
        [(0, -6), (3, -3), (-3, 7)],
    ),
    "constructors": (
        "(s : shape) := match s with Dot => None | Line a b => Some (b, a) end",
        [(("Dot",), ("None",)), (("Line", 1, 2), ("Some", (2, 1)))],
    ),
    "closures": (
        "(z : Z) := twice (fun a => let b := (a + z)%Z in (b + b)%Z) 1%Z",
        [(0, 4), (1, 10)],
    ),
    "constants": ("(z : Z) := (z + two)%Z", [(5, 7)]),
}
# A definition, and what the refusal names.
REFUSED = {
    "list match": ("(l : list Z) := match l with nil => true | _ => false end", "a match on Nil"),
    "natural match": ("(n : nat) := match n with O => true | _ => false end", "a match on O"),
    "new list": ("(z : Z) := z :: nil", "the constructor Cons"),
    "local fixpoint": (":= Some ((fix f n := match n with O => O | S m => f m end) 2)", "expr:fix"),
    "absurd case": ("(e : Empty_set) : bool := match e with end", "expr:exception"),
    "cast": ("(b : bool) := if b return (if b then Z else bool) then 0%Z else b", "expr:coerce"),
    "keyword": ("(lambda : Z) := lambda", "the name lambda"),
    "reserved name": ("(py : Z) := py", "the name py"),
}
CASES = {**PRINTED, **REFUSED}


@pytest.fixture(scope="module")
def printed(coq, tmp_path_factory):
    """The printer's run on a case, by the case's name."""
    folder = tmp_path_factory.mktemp("extracted")
    programs = [
        PROGRAM.format(number=number, definition=definition)
        for number, (definition, _) in enumerate(CASES.values())
    ]
    (folder / "Cases.v").write_text(PREAMBLE + "".join(programs))
    subprocess.run(["coqc", "Cases.v"], cwd=folder, check=True)

    def run(name):
        command = [sys.executable, PRINTER, folder / f"{list(CASES).index(name)}.json"]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("name", PRINTED)
def test_a_printed_function_keeps_its_meaning(printed, name):
    result, module = printed(name), {}
    assert result.returncode == 0, result.stderr
    exec(result.stdout, module)
    for argument, expected in PRINTED[name][1]:
        assert module["make_index"](argument) == expected


@pytest.mark.parametrize("name", REFUSED)
def test_what_the_printer_does_not_know_is_refused(printed, name):
    result = printed(name)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith(f"The printer does not handle {REFUSED[name][1]}")
