"""The parts of the docs that are copied from the sources.

Between `<!-- sources: A B+C -->` and `<!-- end sources -->` goes a row for A and a row for B and
C, with the Coq first and then the Python twin or the property. Between
`<!-- sources: theorems -->` and the end goes the table of main theorems, and likewise for
`trusted`, the table of the code that a verdict rests on. These first words ask for something else:

- `types A+B` shows the Coq alone.
- `generated A` shows a definition of the checkers, and the Python that is printed from it.
- `primitives A B` shows how those Coq functions are mapped to Python, and their stand-ins.
- `exercises CHAPTER` lists the chapter's exercises.
"""

import ast
import re
from textwrap import dedent

from exercises.chapters import table
from tests.docs.trusted import trusted_table
from tests.support.sources import COQ, ROOT, declarations, main_theorems
from tests.support.twins import find_property, find_twin, functions

BLOCK = re.compile(r"(<!-- sources: (.*?) -->\n).*?(<!-- end sources -->)", re.DOTALL)
PROVED = ROOT / "verified_knn" / "spec" / "proved"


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


def named(names):
    # Of two declarations with one name, the earlier is shown.
    declared = {declaration.name: declaration for declaration in reversed(declarations())}
    return [declared[name] for name in names]


def coq_cell(role, shown):
    code = "\n\n".join(dedent(declaration.comment + declaration.sentence) for declaration in shown)
    return cell(role, [COQ / declaration.file for declaration in shown], "coq", code)


def python_cell(role, path, nodes):
    # `py` is highlighted like `python`, but an excerpt is not an example to run.
    return cell(role, [path], "py", "\n\n\n".join(python_source(path, node) for node in nodes))


def row(names):
    shown = named(names)
    last = shown[-1]
    if last.kind == "Theorem":
        roles = "Coq theorem", "Property"
        path, test = find_property(last)
        nodes = with_helpers(path, test)
    else:
        roles = "Coq definition", "Python twin"
        twins = [find_twin(declaration) for declaration in shown if declaration.computes]
        (path,), nodes = {path for path, _ in twins}, dict.fromkeys(node for _, node in twins)
    return coq_cell(roles[0], shown) + python_cell(roles[1], path, nodes)


def generated_row(name):
    path = PROVED / "generated.py"
    python = python_cell("Generated Python", path, [functions(path)[name]])
    # Ruff formats the code in Markdown too, and this must stay as it was printed.
    python = re.sub(r"(?s)```py.*```\n", r"<!-- fmt:off -->\n\n\g<0>\n<!-- fmt:on -->\n", python)
    return coq_cell("Coq definition", named([name])) + python


def primitives_row(names):
    mapping, path = COQ / "checker" / "ExtractPython.v", PROVED / "primitives.py"
    text = mapping.read_text(encoding="utf-8")
    lines = [re.search(rf'^Extract .* {name} => "(\w+)/.*', text, re.MULTILINE) for name in names]
    # The printer writes some primitives as operators, and those have no function to show.
    nodes = [functions(path)[line[1]] for line in lines if line[1] in functions(path)]
    coq = cell("Mapping", [mapping], "coq", "\n".join(line[0] for line in lines))
    return coq + python_cell("Stand-ins", path, nodes)


def theorem_table():
    lines = ["| theorem and file | what it says |", "|---|---|"]
    for theorem in main_theorems():
        words = theorem.comment.split()[1:-1]
        sentence = re.sub(r"\[(.*?)\]", r"`\1`", " ".join(words))
        lines.append(f"| `{theorem.name}`<br>{theorem.file} | {sentence} |")
    return "\n" + "\n".join(lines) + "\n\n"


def excerpt(request):
    if request == "theorems":
        return theorem_table()
    if request == "trusted":
        return trusted_table()
    match request.split():
        case ["exercises", chapter]:
            how = f"`make grade CHAPTERS={chapter}` grades [these exercises](index.md#exercises)."
            return f"\n{how}\n\n{table(chapter)}\n"
        case ["types", names]:
            alone = coq_cell("Coq", named(names.split("+")))
            return f'<div class="coq-alone" markdown>\n{alone}</div>\n'
        case ["generated", name]:
            rows = generated_row(name)
        case ["primitives", *names]:
            rows = primitives_row(names)
        case groups:
            rows = "".join(row(names.split("+")) for names in groups)
    return f'<div class="side-by-side" markdown>\n{rows}</div>\n'


def refreshed(text):
    return BLOCK.sub(lambda block: block[1] + excerpt(block[2]) + block[3], text)
