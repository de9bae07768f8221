"""The mutants of a source file, made by Cosmic Ray's operators and one of ours."""

import re
from typing import NamedTuple

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.operators.operator import Operator
from cosmic_ray.plugins import get_operator, operator_names

# Nobody slips from + into a bit operation or a power, and whether `is` can stand for == depends
# on which objects the interpreter happens to share.
LEFT_OUT = re.compile(
    r"BinaryOperator_\w+_(Pow|[LR]Shift|Bit\w+)$|Operator_(Eq|NotEq|Lt|LtE|Gt|GtE)_Is(Not)?$"
)
OPPOSITES = [
    ("min", "max"),
    ("any", "all"),
    ("left", "right"),
    ("lower", "upper"),
    ("below", "above"),
    ("before", "after"),
    ("inner", "outer"),
    ("inside", "tied"),
    ("least", "most"),
    ("near", "far"),
    ("far_first", "near_first"),
]


class SwapOpposites(Operator):
    """Use a name's opposite: `min` for `max`, `left` for `right`, and so on."""

    opposite = dict(OPPOSITES) | {b: a for a, b in OPPOSITES}

    def mutation_positions(self, node):
        if node.type == "name" and node.value in self.opposite and not node.is_definition():
            yield node.start_pos, node.end_pos

    def mutate(self, node, index):
        node.value = self.opposite[node.value]
        return node

    @classmethod
    def examples(cls):
        return ()


class Mutant(NamedTuple):
    line: int
    old: str  # the line that changes
    new: str
    source: str


def mutants(source, chosen=lambda name: True, lines=None):
    """`chosen` picks among the operators by name, and `lines` among the lines by number."""
    names = [name for name in operator_names() if chosen(name) and not LEFT_OUT.search(name)]
    kinds = map(get_operator, names)
    operators = [kind() for kind in [*kinds, SwapOpposites] if not kind.arguments()]
    nodes = list(ast_nodes(get_ast(source)))
    found = set()
    for operator in operators:
        places = [node for node in nodes for _ in operator.mutation_positions(node)]
        for occurrence, node in enumerate(places):
            if not is_annotation(node) and (lines is None or node.start_pos[0] in lines):
                found.add(first_change(source, mutate_code(source, operator, occurrence)))
    return sorted(found)


def is_annotation(node):
    """Whether the node is part of a type annotation, which has no behaviour to test."""
    while node.parent:
        before = node.get_previous_sibling()
        if before == "->" or (before == ":" and node.parent.type in ("tfpdef", "annassign")):
            return True
        node = node.parent
    return False


def first_change(source, mutated):
    pairs = zip(source.splitlines(), mutated.splitlines(), strict=False)
    line, (old, new) = next((n, pair) for n, pair in enumerate(pairs, 1) if pair[0] != pair[1])
    return Mutant(line, old.strip(), new.strip(), mutated)
