"""Proofs step by step, with the goals that Coq shows.

Between `<!-- proof: NAME -->` and `<!-- end proof -->` goes the proof of that name. Each comment
in it begins a step, except for a first one that starts with "Idea:". A comment must stand between
two sentences, and after a bullet if there is one.
"""

import re
from functools import cache
from html import escape
from textwrap import dedent

from tests.support.coqc import run_coq
from tests.support.sources import COQ, ROOT, files, parse

PROOF_BLOCK = re.compile(r"(<!-- proof: (\w+) -->\n).*?(<!-- end proof -->)", re.DOTALL)
COMMENT = re.compile(r"\(\* (?!Idea:)(.*?) \*\)", re.DOTALL)
IDEA = re.compile(r"\(\* Idea: (.*?) \*\)", re.DOTALL)
PROOF = re.compile(r"\s*Proof\.(.*?\b(?:Qed|Abort)\.)", re.DOTALL)
TUTORIAL = ROOT / "docs" / "tutorial"
WIDTH = 100


@cache
def proofs():
    """By name, each proof's file, its declaration, and the match of its text."""
    found = {}
    for path in [*(COQ / file for file in files()), *sorted(TUTORIAL.glob("*.v"))]:
        text = path.read_text(encoding="utf-8")
        for declaration in parse(path.name, text):
            end = text.index(declaration.sentence) + len(declaration.sentence)
            if proof := PROOF.match(text, end):
                found.setdefault(declaration.name, (path, declaration, proof))
    return found


def comments(name):
    _, _, proof = proofs()[name]
    return list(COMMENT.finditer(proof.string, *proof.span(1)))


def capture(names):
    """The goal at each comment of these proofs, by name. Coq runs once for each of their files."""
    goals = {}
    for path in dict.fromkeys(proofs()[name][0] for name in names):
        here = {name: comments(name) for name in names if proofs()[name][0] == path}
        text = path.read_text(encoding="utf-8")
        # Coq need not go beyond the last of the proofs, unless that would leave a section open.
        if "\nSection " not in text:
            text = text[: max(proofs()[name][2].end() for name in here)]
        places = sorted(comment.start() for found in here.values() for comment in found)
        for place in reversed(places):
            text = f'{text[:place]} Redirect "{place}" Show. {text[place:]}'
        errors, outputs = run_coq("Shown.v", f"Set Printing Width {WIDTH}. {text}")
        if errors:
            raise RuntimeError(f"Coq rejects {path}, with a `Show` at each comment.\n{errors}")
        for name, found in here.items():
            goals[name] = [outputs[str(comment.start())] for comment in found]
    return goals


def split_goal(output):
    """The number of goals, and the first one's hypotheses and conclusion."""
    heading, _, rest = output.partition("\n")
    above, below = re.split(r" *=====+\n", rest, maxsplit=1)
    hypotheses = re.findall(r"^\S.*(?:\n .*)*", dedent(above).strip(), re.MULTILINE)
    conclusion = dedent(re.split(r"^goal \d+ ", below, flags=re.MULTILINE)[0]).rstrip()
    return int(heading.split()[0]), hypotheses, conclusion


def prose(comment):
    """A comment as Markdown. Coq quotes code in square brackets."""
    return re.sub(r"\[(.*?)\]", r"`\1`", " ".join(comment.split()))


def goal_html(output, earlier):
    """The goal, with the hypotheses that the goal before it also had folded away."""
    count, hypotheses, conclusion = split_goal(output)
    old = [hypothesis for hypothesis in hypotheses if hypothesis in earlier]
    new = [hypothesis for hypothesis in hypotheses if hypothesis not in earlier]

    def listing(lines, style):
        text = escape("\n".join(lines), quote=False)
        return f'<pre class="{style}">\n{text}\n</pre>\n' if lines else ""

    html = f"<b>{'Goal' if count == 1 else f'The first of {count} goals'}</b>\n"
    if old:
        summary = f"<summary>Unchanged hypotheses ({len(old)})</summary>"
        html += f"<details>{summary}\n{listing(old, 'hypotheses')}</details>\n"
    html += listing(new, "hypotheses") + listing([conclusion], "conclusion")
    return f'<div class="goal">\n{html}</div>'


def tactics(text, start, end):
    """The code between two comments. A bullet goes with the step that it opens."""
    line = text[text.rindex("\n", 0, start) + 1 : start]
    code = " " * len(line) + text[start:end]
    code = re.sub(r"\n *[-+*]? *\Z", "", code)
    bullet = text[text.rindex("\n", 0, text.rindex("(* ", 0, start)) + 1 :].partition("(*")[0]
    if bullet.strip():
        code = bullet + code.lstrip()
    return dedent(code).strip("\n")


def walkthrough(name, goals):
    path, declaration, proof = proofs()[name]
    text, found = proof.string, comments(name)
    parts = [
        f"**Proof** `{path.relative_to(ROOT).as_posix()}`",
        f"```coq\n{dedent(declaration.comment + declaration.sentence)}\n```",
    ]
    if idea := IDEA.search(proof[1]):
        parts.append(f"The idea: {prose(idea[1])}")
    ends = [*(comment.start() for comment in found[1:]), proof.end()]
    earlier = []
    for number, (comment, goal, end) in enumerate(zip(found, goals, ends, strict=True), start=1):
        code = tactics(text, comment.end(), end)
        parts += [goal_html(goal, earlier), f"**{number}.** {prose(comment[1])}"]
        parts.append(f"```coq\n{code}\n```")
        earlier = split_goal(goal)[1]
    return '<div class="proof" markdown>\n\n' + "\n\n".join(parts) + "\n\n</div>\n"


def with_goals(text):
    goals = capture([block[2] for block in PROOF_BLOCK.finditer(text)])
    return PROOF_BLOCK.sub(lambda m: m[1] + walkthrough(m[2], goals[m[2]]) + m[3], text)
