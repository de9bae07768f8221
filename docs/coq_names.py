"""Where each name in the Coq sources is defined, worked out from their text, without Coq.

This follows imports, sections and bound variables, but is no parser. tests/docs/test_coq_names.py
compares every link with the one that Coq itself records.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

COMMENT_OR_STRING = re.compile(r'\(\*.*?\*\)|"[^"]*"', re.DOTALL)
SENTENCE = re.compile(r"[^\s{}+*-].*?\.(?=\s|\Z)", re.DOTALL)
NAME = re.compile(r"(?<![\w'.])[^\W\d][\w']*")
BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"  # up to three deep
COMMAND = re.compile(r"(?:#\[\w+\] |Local |Global |Program )*([A-Z]\w+)\s*([\w']*)")
PROVED = {"Theorem", "Lemma", "Corollary", "Instance", "Example"}
DEFINED = {"Definition", "Fixpoint", "Function", "Inductive", "Record", "Ltac", "Module", *PROVED}
UNTIL_THE_SECTION_ENDS = {"Notation", "Let"}
ASSUMED = {"Variable", "Variables", "Hypothesis", "Hypotheses", "Context"}

# The first group of each pattern holds only bound names, and perhaps constructors.
TYPED = r"[({]([\w' ]+):(?!:)(?!=)"
IN_TERMS = [
    r"\b(?:forall|fun)\s((?:[\w'\s]|\([\w', ()]*\))+)",
    r"\b(?:forall|fun|exists)\s[^,=]*?\)([\w'\s]+)(?=,|=>)",
    r"\blet\s([\w'\s,()]+):",
]
IN_STATEMENTS = [
    TYPED,
    *IN_TERMS,
    r"\bexists\s([\w'\s]+)[,:]",
    r"(?:\||\bwith\b)((?:[\w'\s,()\[\];]|::)+)=>",
]
IN_PROOFS = [
    *IN_TERMS,
    r"\bintros?\s((?:\.\w|[^;.])*)",
    rf"\bas\s((?:{BRACKETS}|(?!\b(?:by|in)\b)(?:\.\w|[^,;.]))*)",
    r"\b(?:set|pose|assert|enough)\s\(([\w' ]+):",
]


@dataclass(frozen=True)
class Target:
    """A definition: its file, and the place of its name in that file's text."""

    file: str
    name: str
    position: int
    kind: str


@dataclass
class Source:
    file: str
    text: str
    links: dict[int, Target] = field(default_factory=dict)  # by the place of a use or a definition
    exports: dict[str, Target] = field(default_factory=dict)
    visible: dict[str, Target] = field(default_factory=dict)  # at the end of the file

    def definitions(self):
        return [target for at, target in self.links.items() if self.defines(at)]

    def defines(self, position):
        target = self.links[position]
        return (target.file, target.position) == (self.file, position)


def blank(match):
    return " " * len(match[0])


def names_in(patterns, text):
    """The place of each name in the first group of a match."""
    for pattern in patterns:
        for match in re.finditer(pattern, text):
            # In an intro pattern, what follows % is a lemma to apply.
            group = re.sub(rf"%(?:{BRACKETS}|[\w'.]+)", blank, match[1])
            yield from (match.start(1) + name.start() for name in NAME.finditer(group))


def defined_in(sentence, command):
    """The place and the kind of each name that a sentence defines."""
    kind = command[1]
    found = {}
    if kind in DEFINED | UNTIL_THE_SECTION_ENDS and command[2]:
        found[command.start(2)] = kind
    if kind in ASSUMED:
        pattern = r"^\w+\s([\w' ]+):" if command[2] else TYPED
        found |= dict.fromkeys(names_in([pattern], sentence), kind)
    if kind == "Inductive":
        found |= dict.fromkeys(names_in([r"(?::=|\|)\s*([\w']+)"], sentence), "constructor")
    if kind == "Record":
        found |= dict.fromkeys(names_in([r"[{;]\s*([\w']+)\s*:"], sentence), "field")
    return found


def bound_in(sentence, command):
    """The places where a sentence binds a variable."""
    if not command:
        return set(names_in(IN_PROOFS, sentence))
    # The arguments after the declared name, leaving out those in brackets.
    header = re.sub(rf"{BRACKETS}|{{[^{{}}]*}}", blank, sentence).partition(":")[0]
    has_arguments = ":" in sentence and command[1] != "Module"
    arguments = NAME.finditer(header, command.end()) if has_arguments else ()
    return {*names_in(IN_STATEMENTS, sentence), *(name.start() for name in arguments)}


def read(file, text, earlier, visible=None):
    """Link a text that may import the `earlier` sources, and starts with the names `visible`."""
    source = Source(file, text, visible=dict(visible or {}))
    blocks = []  # for each open section or module, what to put back at its end
    bound = set()
    for match in SENTENCE.finditer(COMMENT_OR_STRING.sub(blank, text)):
        sentence, command = match[0], COMMAND.match(match[0])
        kind = command[1] if command else None
        if kind == "From":
            import_modules(source, sentence, earlier)
            continue
        if kind == "Section" or (kind == "Module" and ":=" not in sentence):
            blocks.append((kind, {}))
        if kind == "End" and blocks:
            for name, hidden in blocks.pop()[1].items():
                source.visible[name] = hidden
        if kind in ("Section", "End"):
            continue
        if command and kind != "Proof":
            bound = set()
        defined = defined_in(sentence, command) if command else {}
        binders = bound_in(sentence, command)
        new = []
        for word in NAME.finditer(sentence):
            name, position = word[0], match.start() + word.start()
            target = source.visible.get(name)
            if word.start() in defined:
                target = Target(file, name, position, defined[word.start()])
                new.append(target)
                if target.kind in ("Fixpoint", "Inductive", "Module", *ASSUMED):
                    define(source, target, blocks)
            elif word.start() in binders and not (target and target.kind == "constructor"):
                bound.add(name)
            if target and (name not in bound or word.start() in defined):
                source.links[position] = target
        for target in new:
            define(source, target, blocks)
    return source


def import_modules(source, sentence, earlier):
    _, library, _, *modules = sentence.removesuffix(".").split()
    for other in earlier:
        if library.startswith("KNN") and Path(other.file).stem in modules:
            if "Import" in modules or "Export" in modules:
                source.visible |= other.exports
            if "Export" in modules:
                source.exports |= other.exports


def define(source, target, blocks):
    names = [target.name, f"Build_{target.name}"] if target.kind == "Record" else [target.name]
    is_local = target.kind in UNTIL_THE_SECTION_ENDS | ASSUMED | {"Ltac"}
    for name in names:
        if blocks and target.kind != "Module" and (is_local or blocks[-1][0] == "Module"):
            blocks[-1][1].setdefault(name, source.visible.get(name))
        else:
            source.exports[name] = target
        source.visible[name] = target


def read_development(folder):
    """Every file that a _CoqProject lists, in the order in which they are built."""
    sources = []
    for project in [folder / "_CoqProject", *sorted(folder.glob("*/_CoqProject"))]:
        for name in project.read_text(encoding="utf-8").split():
            if name.endswith(".v"):
                path = project.parent / name
                text = path.read_text(encoding="utf-8")
                sources.append(read(path.relative_to(folder).as_posix(), text, sources))
    return sources
