"""The parts of the docs that are copied from the sources.

Between `<!-- sources: A B+C -->` and `<!-- end sources -->` goes a row for A and a row for B and
C, with the Coq on the left and the Python twin or the property on the right. Between
`<!-- sources: theorems -->` and the end goes the table of main theorems, and likewise for
`trusted`, the table of the code that a verdict rests on.
"""

import ast
import re
from textwrap import dedent

from tests.docs.trusted import trusted_table
from tests.support.sources import COQ, ROOT, declarations, main_theorems
from tests.support.twins import find_property, find_twin, functions

BLOCK = re.compile(r"(<!-- sources: (.*?) -->\n).*?(<!-- end sources -->)", re.DOTALL)


def python_source(path, node):
    first = min(part.lineno for part in (node, *node.decorator_list))
    lines = path.read_text(encoding="utf-8").splitlines()
    return dedent("\n".join(lines[first - 1 : node.end_lineno]))


def with_helpers(path, test):
    """A property, after the functions of its own file that its body calls."""
    called = {
        ast.unparse(node.func)
        for statement in test.body
        for node in ast.walk(statement)
        if isinstance(node, ast.Call)
    }
    defined = functions(path).values()
    return [*(node for node in defined if node.name in called and not node.col_offset), test]


def cell(role, paths, language, code):
    files = ", ".join(f"`{path.relative_to(ROOT).as_posix()}`" for path in dict.fromkeys(paths))
    caption = f"**{role}** {files}"
    return f"<div markdown>\n\n{caption}\n\n```{language}\n{code}\n```\n\n</div>\n"


def row(names):
    # Of two declarations with one name, the earlier is shown.
    declared = {declaration.name: declaration for declaration in reversed(declarations())}
    shown = [declared[name] for name in names]
    last = shown[-1]
    if last.kind == "Theorem":
        roles = "Coq theorem", "Property"
        path, test = find_property(last)
        nodes = with_helpers(path, test)
    else:
        roles = "Coq definition", "Python twin"
        twins = [find_twin(declaration) for declaration in shown if declaration.computes]
        (path,), nodes = {path for path, _ in twins}, dict.fromkeys(node for _, node in twins)
    coq = "\n\n".join(dedent(declaration.comment + declaration.sentence) for declaration in shown)
    python = "\n\n\n".join(python_source(path, node) for node in nodes)
    coq_files = [COQ / declaration.file for declaration in shown]
    # `py` is highlighted like `python`, but an excerpt is not an example to run.
    return cell(roles[0], coq_files, "coq", coq) + cell(roles[1], [path], "py", python)


def theorem_table():
    lines = ["| file | theorem | what it says |", "|---|---|---|"]
    for theorem in main_theorems():
        words = theorem.comment.split()[1:-1]
        sentence = re.sub(r"\[(.*?)\]", r"`\1`", " ".join(words))
        lines.append(f"| {theorem.file} | `{theorem.name}` | {sentence} |")
    return "\n" + "\n".join(lines) + "\n\n"


def excerpt(request):
    if request == "theorems":
        return theorem_table()
    if request == "trusted":
        return trusted_table()
    rows = "".join(row(names.split("+")) for names in request.split())
    return f'<div class="side-by-side" markdown>\n{rows}</div>\n'


def refreshed(text):
    return BLOCK.sub(lambda block: block[1] + excerpt(block[2]) + block[3], text)
