"""Rules of the package's layout that the import linter cannot state."""

import ast
from collections import Counter

from tests.support.sources import ROOT

PACKAGE = ROOT / "verified_knn"
TREES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def nodes(kind, within=""):
    for path, tree in TREES.items():
        if path.startswith(within):
            yield from ((path, node) for node in ast.walk(tree) if isinstance(node, kind))


def test_a_class_name_has_one_meaning():
    """The mirror is left out, since its names are those of the Coq."""
    classes = [node.name for path, node in nodes(ast.ClassDef) if not path.startswith("reference/")]
    assert len(classes) > 100
    assert [name for name, count in Counter(classes).items() if count > 1] == []


def test_only_the_adapters_ask_what_kind_a_model_is():
    kinds = ("Classifier", "Regression", "Adapter", "kind")
    asking = {
        path
        for path, call in nodes(ast.Call)
        if ast.unparse(call.func) == "isinstance"
        and any(word in ast.unparse(call.args[1]) for word in kinds)
    }
    assert asking == {"robustness/adapters/__init__.py"}


def test_no_code_of_the_engine_tests_which_metric_it_has():
    for path, comparison in nodes(ast.Compare, within="engine/"):
        sides = map(ast.unparse, [comparison.left, *comparison.comparators])
        assert not any(side.endswith(("metric", "metric.name")) for side in sides), path
