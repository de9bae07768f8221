"""What the Coq sources declare, read from their text so that no list is kept by hand."""

import re
from functools import cache
from pathlib import Path

from attrs import frozen

ROOT = Path(__file__).resolve().parents[2]
COQ = ROOT / "coq_reference"
FLOATS = COQ / "floats"

# A sentence ends at a full stop before white space. The comment right above it belongs to it.
DECLARATION = re.compile(
    r"^(?P<comment> *\(\*\* (?!\*)(?:(?!\*\)).)*\*\)\n)?"
    r"(?P<sentence> *(?:Local |Program )?"
    r"(?P<kind>Definition|Fixpoint|Function|Inductive|Record|Theorem|Lemma|Example)"
    r" (?P<name>\w+).*?\.)(?=\s)",
    re.MULTILINE | re.DOTALL,
)
MODULE = re.compile(r"^Module (\w+) <:.*?^End \1\.", re.MULTILINE | re.DOTALL)
TYPES = ("datapt", "label", "dist_metric", "child_order", "row", "entry", "summary")


@frozen
class Declaration:
    file: str
    kind: str
    name: str
    comment: str
    sentence: str

    @property
    def computes(self):
        """Whether this defines a function or a value, and not a proposition or a type."""
        is_proposition = re.search(r": Prop\s*$", self.sentence.partition(":=")[0])
        is_definition = self.kind in ("Definition", "Fixpoint", "Function")
        return is_definition and not is_proposition and self.name not in TYPES


@cache
def parse(file, text):
    # A module that only fits our order to the standard library's signature adds no behaviour.
    return [
        Declaration(file, **match.groupdict(default=""))
        for match in DECLARATION.finditer(MODULE.sub("", text))
    ]


def files(folder=COQ):
    """The files of a Coq project, in its order."""
    listed = (folder / "_CoqProject").read_text(encoding="utf-8").split()
    return [name for name in listed if name.endswith(".v")]


def declarations(folder=COQ):
    return [
        declaration
        for file in files(folder)
        for declaration in parse(file, (folder / file).read_text(encoding="utf-8"))
    ]


def mirrored_definitions():
    """The executable definitions that have a twin in plain Python, written by hand.

    The Python of checker/ is generated, and kernels/ is compared with the compiled engine itself.
    """
    elsewhere = ("checker/", "kernels/")
    return [d for d in declarations() if d.computes and not d.file.startswith(elsewhere)]


def main_theorems(folder=COQ):
    return [declaration for declaration in declarations(folder) if declaration.kind == "Theorem"]
