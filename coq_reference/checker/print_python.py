"""Print Coq's JSON extraction as Python: python3 print_python.py extracted.json >generated.py

Numbers become integers, booleans `bool`, and lists any sequence. A value of a type with one
constructor is the tuple of its fields, and any other value is that tuple after the constructor's
name. Loops are those of primitives.py. Whatever else the syntax tree holds is refused.
"""

import json
import keyword
import sys
from pathlib import Path
from typing import Any

Node = dict[str, Any]

CHECKERS = ("make_index", "check_prediction", "check_pruning", "check_vote_radius")
HEADER = '''\
# Generated from coq_reference/checker/ by `make checker`. Do not edit.
# fmt: off
# ruff: noqa: E501, E741, SIM103, SIM211, SIM300, UP034
# mypy: ignore-errors
"""The checkers that Coq has proved sound. Their comments are in the Coq."""

from verified_knn.spec.proved import primitives as py
'''

# How Python writes the values that it has built in, from the constructor's arguments.
BUILT_IN = {
    "True": "True", "False": "False", "Nil": "()", "O": "0", "S": "({} + 1)",
    "XH": "1", "XO": "(2 * {})", "XI": "(2 * {} + 1)", "Z0": "0", "Zpos": "{}", "Zneg": "(-{})",
}  # fmt: skip
# How it takes an integer apart: a test, and the constructor's arguments.
PATTERNS = {"Z0": ("{} == 0", []), "Zpos": ("{} > 0", ["{}"]), "Zneg": ("{} < 0", ["-{}"])}
# Primitives that are faster written out than called.
OPERATORS = {
    "add": "({} + {})", "sub": "({} - {})", "mul": "({} * {})", "eq": "({} == {})",
    "le": "({} <= {})", "lt": "({} < {})", "first": "{}[0]", "second": "{}[1]", "same": "{}",
}  # fmt: skip


def require(condition: object, what: object) -> None:
    if not condition:
        raise SystemExit(f"The printer does not handle {what}.")


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def bind(names: list[str], scope: frozenset[str]) -> frozenset[str]:
    """No name may hide another. So a call assigns each name once, and a closure keeps its value."""
    for name in (name for name in names if name != "_"):
        is_free = name not in scope and name != "py" and not name.startswith("_")
        require(is_free and name.isidentifier() and not keyword.iskeyword(name), f"the name {name}")
        scope |= {name}
    return scope


def if_then_else(node: Node) -> list[Node] | None:
    cases = node.get("cases", [])
    is_boolean = [case["pat"].get("name") for case in cases] == ["True", "False"]
    return [node["expr"], *(case["body"] for case in cases)] if is_boolean else None


class Printer:
    def __init__(self, declarations: list[Node]) -> None:
        self.functions: dict[str, Node] = {}
        self.is_tagged: dict[str, bool] = {}
        self.called = set(CHECKERS)
        self.temporaries = 0
        for declaration in declarations:
            kind = declaration["what"]
            if kind == "decl:ind":
                for name in (constructor["name"] for constructor in declaration["constructors"]):
                    if name not in BUILT_IN and name != "Cons":
                        self.is_tagged[name] = len(declaration["constructors"]) > 1
            elif kind != "decl:type":
                for item in declaration.get("fixlist", [declaration]):
                    if "/" not in item["name"]:  # which marks a primitive
                        self.functions[item["name"]] = item["value"]

    def module(self) -> str:
        """The functions that the checkers call. Others were extracted for the primitives alone."""
        scope, printed = bind(list(self.functions), frozenset()), dict[str, str]()
        while waiting := self.called - printed.keys():
            name, self.temporaries = min(waiting), 0
            value = self.functions[name]
            lines = self.function(name, value["argnames"], value["body"], scope)
            printed[name] = "\n".join(lines) + "\n"
        return "\n\n".join([HEADER, *(printed[name] for name in self.functions if name in printed)])

    def temporary(self) -> str:
        self.temporaries += 1
        return f"_{self.temporaries}"

    def function(self, name: str, names: list[str], body: Node, scope: frozenset[str]) -> list[str]:
        parameters = ", ".join(self.temporary() if each == "_" else each for each in names)
        return [f"def {name}({parameters}):", *indented(self.block(body, bind(names, scope)))]

    def block(self, node: Node, scope: frozenset[str]) -> list[str]:
        """Statements that return the node's value."""
        lines: list[str] = []
        if node["what"] == "expr:let":
            value = self.expression(node["nameval"], scope, lines)
            rest = self.block(node["body"], bind([node["name"]], scope))
            return [*lines, f"{node['name']} = {value}", *rest]
        if branches := if_then_else(node):
            test, yes, no = branches
            if {yes["what"], no["what"]} & {"expr:let", "expr:case"}:
                lines.append(f"if {self.expression(test, scope, lines)}:")
                return lines + indented(self.block(yes, scope)) + self.block(no, scope)
        if branches or node["what"] != "expr:case":
            value = self.expression(node, scope, lines)
            return [*lines, f"return {value}"]
        subject = self.expression(node["expr"], scope, lines)
        if not subject.isidentifier():
            value, subject = subject, self.temporary()
            lines.append(f"{subject} = {value}")
        for case in node["cases"]:
            condition, parts = self.pattern(case["pat"], subject)
            body = [f"{name} = {part}" for name, part in parts if name != "_"]
            body += self.block(case["body"], bind([name for name, _ in parts], scope))
            if condition is None:
                return lines + body
            lines += [f"if {condition}:", *indented(body)]
        return [*lines, f"raise TypeError({subject})"]

    def pattern(self, pattern: Node, subject: str) -> tuple[str | None, list[tuple[str, str]]]:
        """The test that `subject` matches, if it may not, and the value of each variable."""
        if pattern["what"] in ("pat:wild", "pat:rel"):
            return None, [(pattern.get("name", "_"), subject)]
        name, names = pattern["name"], pattern["argnames"]
        if name in PATTERNS:
            test, parts = PATTERNS[name]
            values = [part.format(subject) for part in parts]
            return test.format(subject), list(zip(names, values, strict=True))
        require(name in self.is_tagged, f"a match on {name}")
        tagged = self.is_tagged[name]
        fields = [(each, f"{subject}[{place}]") for place, each in enumerate(names, int(tagged))]
        return f"{subject}[0] == {name!r}" if tagged else None, fields

    def expression(self, node: Node, scope: frozenset[str], lines: list[str]) -> str:
        """The node's value. Functions that it needs are defined in `lines`, but not yet run."""

        def value(child: Node) -> str:
            return self.expression(child, scope, lines)

        kind = node["what"]
        if kind == "expr:rel":
            return str(node["name"])
        if kind == "expr:global":
            return self.call(node["name"], [])
        if kind == "expr:constructor":
            return self.construct(node["name"], list(map(value, node["args"])))
        if kind == "expr:apply":
            arguments = list(map(value, node["args"]))
            if node["func"]["what"] == "expr:global":
                return self.call(node["func"]["name"], arguments)
            # If this function takes another number of arguments at once, Python raises an error.
            return f"{value(node['func'])}({', '.join(arguments)})"
        if branches := if_then_else(node):
            test, yes, no = map(value, branches)
            if yes == "True" or no == "False":
                return f"({test} or {no})" if yes == "True" else f"({test} and {yes})"
            return f"({yes} if {test} else {no})"
        if kind == "expr:case" and len(node["cases"]) == 1:
            [case] = node["cases"]
            if case["body"]["what"] == "expr:rel":  # a field of a record
                _, fields = self.pattern(case["pat"], value(node["expr"]))
                return dict(fields).get(case["body"]["name"]) or value(case["body"])
        require(kind in ("expr:lambda", "expr:let", "expr:case"), kind)
        name = self.temporary()
        if kind == "expr:lambda":
            lines += self.function(name, node["argnames"], node["body"], scope)
            return name
        lines += self.function(name, [], node, scope)
        return f"{name}()"

    def call(self, name: str, arguments: list[str]) -> str:
        if name in self.functions:
            require(self.functions[name]["what"] == "expr:lambda", f"the constant {name}")
            self.called.add(name)
            function, arity = name, len(self.functions[name]["argnames"])
        else:
            primitive, count = name.split("/")
            function, arity = f"py.{primitive}", int(count)
            if primitive in OPERATORS and len(arguments) == arity:
                return OPERATORS[primitive].format(*arguments)
        now, later = ", ".join(arguments[:arity]), ", ".join(arguments[arity:])
        if len(arguments) < arity:
            return f"py.partial({function}, {now})" if arguments else function
        return f"{function}({now})({later})" if later else f"{function}({now})"

    def construct(self, name: str, arguments: list[str]) -> str:
        if name in BUILT_IN:
            if name in ("S", "XO", "XI") and arguments[0].isdigit():
                n = int(arguments[0])
                return str({"S": n + 1, "XO": 2 * n, "XI": 2 * n + 1}[name])
            return BUILT_IN[name].format(*arguments)
        require(name in self.is_tagged, f"the constructor {name}")
        fields = [repr(name), *arguments] if self.is_tagged[name] else arguments
        return f"({', '.join(fields)}{',' if len(fields) == 1 else ''})"


if __name__ == "__main__":
    tree = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    require(not tree["need_magic"] and not tree["need_dummy"], "casts or erased terms")
    sys.stdout.write(Printer(tree["declarations"]).module())
