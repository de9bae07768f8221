"""Where the Python twin of a Coq definition is, and the property of a theorem."""

import ast
import re
from functools import cache

from tests.support.sources import ROOT

PACKAGE = ROOT / "verified_knn"


@cache
def functions(path):
    """The functions, classes and methods of a Python file, by name."""
    nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    return {node.name: node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def claims(node):
    """The names in a docstring's "Coq: `one`, `another`"."""
    listed = re.search(r"Coq:((?:,?\s+`\w+`)+)", ast.get_docstring(node) or "")
    return re.findall(r"\w+", listed[1]) if listed else []


def find_twin(definition):
    """The file and the syntax tree of the twin, or None.

    It has the same name, lives in the mirror's module for that Coq file, and names the
    definition in its docstring. A Coq file without such a module is mirrored by the checkers.
    """
    module = re.sub(r"(?<!^)(?=[A-Z])", "_", definition.file.removesuffix(".v")).lower()
    path = PACKAGE / "reference" / f"{module}.py"
    if path.exists():
        name = definition.name
        if name not in functions(path):
            name = name.removesuffix("_loop")  # Python may loop where Coq needs a recursive helper
        node = functions(path).get(name)
        return (path, node) if node and name in claims(node) else None
    for path in sorted((PACKAGE / "spec").glob("*.py")):
        for node in functions(path).values():
            if definition.name in claims(node):
                return path, node
    return None


def find_property(theorem):
    """The file and the syntax tree of the test that has the theorem's name, or None."""
    for path in sorted((ROOT / "specs").glob("test_*.py")):
        if node := functions(path).get(f"test_{theorem.name}"):
            return path, node
    return None


def engine_properties():
    """The theorems that a property of the engine is named after, or names in its docstring."""
    return {
        name
        for path in (ROOT / "specs").glob("test_engine_*.py")
        for node in functions(path).values()
        if any(ast.unparse(decorator).startswith("given") for decorator in node.decorator_list)
        for name in (node.name.removeprefix("test_"), *claims(node))
    }
