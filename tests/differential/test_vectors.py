"""Recorded results of our Coq hold the mirror in step where Coq is not installed."""

import json
import re

from tests.differential.mirrored import FUNCTIONS, mirror
from tests.differential.write_vectors import VECTORS, vectors
from tests.support.sources import COQ, mirrored_definitions

LINES = VECTORS.read_text(encoding="utf-8").splitlines(keepends=True)
RECORDED = [json.loads(line) for line in LINES]


def test_the_mirror_reproduces_the_vectors():
    for call, result in RECORDED:
        assert mirror(call) == result, call


def test_the_vectors_are_what_coq_returns_today(coq):
    assert vectors(coq) == LINES, "The vectors are stale. Run `make vectors`."


def test_every_function_of_the_driver_has_vectors_with_more_than_one_result():
    driver = (COQ / "driver" / "main.ml").read_text(encoding="utf-8")
    assert set(re.findall(r'\| "(\w+)", \[', driver)) == set(FUNCTIONS)
    for name in FUNCTIONS:
        assert len({str(result) for call, result in RECORDED if call[0] == name}) > 1, name


def test_the_vectors_reach_every_executable_definition():
    """Directly, or through a definition that uses it."""
    bodies = {d.name: set(re.findall(r"\w+", d.sentence)) for d in mirrored_definitions()}
    reached = {word for call, _ in RECORDED for word in call if isinstance(word, str)}
    reached.add("compare_points")  # reached through the standard library's map
    while used := {word for name in reached for word in bodies.get(name, ())} - reached:
        reached |= used
    assert set(bodies) - reached == set()
