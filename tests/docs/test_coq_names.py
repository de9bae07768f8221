"""The site links each Coq name to the definition that Coq itself resolves it to."""

import hashlib
import re

import pytest

from docs.coq_names import NAME, read, read_development
from tests.support.sources import COQ

USE = re.compile(r"^R(\d+):(\d+) (\S+) \S+ (\S+) (\w+)$", re.MULTILINE)
BEFORE_A_PATTERN_VARIABLE = re.compile(r"(\||let ')[\w ,()]*$")


def uses(source, glob):
    """Each name in a .glob file of coqc: its place, the file that Coq finds it in, and ours."""
    data = source.text.encode()
    for first, last, library, name, kind in USE.findall(glob):
        before, written = data[: int(first)].decode(), data[int(first) : int(last) + 1].decode()
        if kind in ("lib", "mod", "not", "sec") or not NAME.fullmatch(written):
            continue
        link = source.links.get(len(before))
        # Coq looks up the variables of a pattern too, in case they are constructors.
        if kind != "constr" and BEFORE_A_PATTERN_VARIABLE.search(before[-100:]) and not link:
            continue
        # It numbers bound variables, and with them the variables of a Context.
        is_bound = kind == "var" and ":" in name and not (link and link.kind == "Context")
        is_ours = library.startswith("KNN.") and not is_bound
        file = library.removeprefix("KNN.").replace(".", "/") + ".v" if is_ours else None
        line = before.count("\n") + 1
        yield f"{source.file}:{line}: {written}", file, link and link.file


def test_the_links_are_those_of_coq():
    found = []
    for source in read_development(COQ):
        glob = (COQ / source.file).with_suffix(".glob")
        recorded = glob.read_text(encoding="utf-8") if glob.exists() else ""
        if not recorded.startswith(f"DIGEST {hashlib.md5(source.text.encode()).hexdigest()}"):
            pytest.skip(f"{source.file} has not been compiled; run `make proofs`")
        found += uses(source, recorded)
    assert [place for place, coqs, ours in found if ours and ours != coqs] == []
    # A rare form of binding may cost a link. That is no reason to reword a proof.
    missed = [place for place, coqs, ours in found if coqs and not ours]
    assert len(missed) * 1000 < sum(1 for _, coqs, _ in found if coqs), missed


def linked(source):
    return [(link.name, link.file) for at, link in source.links.items() if not source.defines(at)]


def test_a_name_is_the_latest_that_was_imported():
    one = read("One.v", "Definition size := 1. Definition old := 0.", [])
    two = read("Two.v", "From KNN Require Import One. Definition size := size + old.", [one])
    three = read("Three.v", "From KNN Require Export Two. Check size + old.", [one, two])
    assert linked(two) == [("size", "One.v"), ("old", "One.v")]
    assert linked(three) == [("size", "Two.v")]


@pytest.mark.parametrize(
    "text",
    [
        "Definition f (size : nat) := size.",
        "Lemma l : forall size, size = size.",
        "Lemma l : True. Proof. intros [a size]. exact size. Qed.",
        "Definition f := (* size *) List.size.",
    ],
)
def test_a_bound_variable_or_a_comment_has_no_link(text):
    assert linked(read("One.v", f"Definition size := 1. {text}", [])) == []
