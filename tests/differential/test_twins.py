"""Nothing in the Coq lacks its counterpart in the Python."""

import ast
import re

import pytest

from tests.support.sources import (
    COQ,
    FLOATS,
    ROOT,
    files,
    main_theorems,
    mirrored_definitions,
    parse,
)
from tests.support.twins import engine_properties, find_property, find_twin


@pytest.mark.parametrize("definition", mirrored_definitions(), ids=lambda d: d.name)
def test_an_executable_definition_has_its_twin(definition):
    assert find_twin(definition), f"{definition.file}: {definition.name} has no Python twin"


@pytest.mark.parametrize("theorem", main_theorems(), ids=lambda d: d.name)
def test_a_main_theorem_has_a_plain_sentence_and_its_property(theorem):
    assert theorem.comment, f"{theorem.file}: {theorem.name} has no comment above it"
    found = find_property(theorem)
    assert found, f"{theorem.file}: {theorem.name} has no test_{theorem.name} in specs/"
    is_counterexample = re.search(rf"{theorem.name} :\s+exists", theorem.sentence)
    _, test = found
    assert is_counterexample or any(ast.unparse(d).startswith("given") for d in test.decorator_list)


@pytest.mark.parametrize("theorem", main_theorems(FLOATS), ids=lambda d: d.name)
def test_a_theorem_about_floats_has_a_plain_sentence_a_property_and_a_place_in_the_docs(theorem):
    assert theorem.comment, f"{theorem.file}: {theorem.name} has no comment above it"
    assert theorem.name in engine_properties(), f"no property in specs/ is for {theorem.name}"
    page = (ROOT / "docs/explanation/exactness.md").read_text(encoding="utf-8")
    assert f"`{theorem.name}`" in page


@pytest.mark.parametrize("folder", [COQ, FLOATS], ids=lambda folder: folder.name)
def test_no_theorem_escapes_the_reader_of_the_sources(folder):
    text = "".join((folder / file).read_text(encoding="utf-8") for file in files(folder))
    assert len(main_theorems(folder)) == len(re.findall(r"\bTheorem\b", text)) > 0


def test_a_new_definition_or_theorem_is_noticed():
    function, proposition, theorem = parse(
        "Box.v",
        "Fixpoint volume (bb : bbox) : nat := Nat.max 0 1.\n"
        "Definition Flat (bb : bbox) : Prop := volume bb = 0.\n"
        "  (** Nothing is flat. *)\n  Theorem never_flat : forall bb, ~ Flat bb.\n",
    )
    assert function.computes
    assert not proposition.computes
    assert find_twin(function) is None
    assert find_property(theorem) is None
