"""Run the examples of a Markdown page, in order, in one namespace and one scratch folder.

A `python` block is run, a `pycon` block is a doctest, and in a `console` block each
`$ verified-knn` line is run and must print the lines shown under it.
"""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from contextlib import chdir

from click.testing import CliRunner
from markdown_it import MarkdownIt

from tests.support.sources import ROOT
from verified_knn.cli import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def run_python(code, line, page, namespace):
    # The padding makes a traceback's line numbers those of the page.
    exec(compile("\n" * line + code, str(page), "exec"), namespace)


def run_doctest(code, line, page, namespace):
    test = doctest.DocTestParser().get_doctest(code, namespace, page.name, str(page), line)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    failed, _ = runner.run(test, out=report.append, clear_globs=False)
    assert not failed, "".join(report)
    namespace.update(test.globs)


def invoke(command):
    """A command's exit status and output. It runs in this process unless it needs a shell."""
    if re.search(r"[|<>*$;&]", command):
        path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
        shell = ["bash", "-c", f"exec 2>&1; {command}"]
        done = subprocess.run(shell, env=os.environ | {"PATH": path}, capture_output=True)
        return done.returncode, done.stdout.decode()
    arguments = shlex.split(command, comments=True)[1:]
    result = CliRunner().invoke(main, arguments, prog_name="verified-knn", catch_exceptions=False)
    return result.exit_code, result.output


def run_console(session, line, page, namespace):
    for entry in re.split(r"^\$ ", session.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        command, _, shown = entry.partition("\n")
        if not command.startswith("verified-knn"):
            continue
        status, output = invoke(command)
        report = f"{page}:{line}: `{command}` exited with {status} and printed:\n{output}"
        # A page may show a failure, if it shows what the failure prints.
        assert status == 0 or shown.strip(), report
        printed = " ".join(output.split())
        for piece in re.split(r"\n|\.\.\.", shown):
            assert " ".join(piece.split()) in printed, f"{report}\nbut the page shows:\n{piece}"


RUNNERS = {"python": run_python, "pycon": run_doctest, "console": run_console}


def examples(page):
    """Each block that runs: its runner, its text and the line of its opening fence."""
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        language = token.info.partition(" ")[0]
        if token.type == "fence" and language in RUNNERS:
            yield RUNNERS[language], token.content, token.map[0] + 1


def run_page(page, folder):
    """Readers try the examples from inside examples/ or beside it, so `folder` looks like both."""
    shutil.copytree(ROOT / "examples", folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", folder / "examples")
    namespace = {"__name__": "__main__"}
    with chdir(folder):
        for run, text, line in examples(page):
            run(text, line, page, namespace)
