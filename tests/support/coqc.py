"""Run Coq on a text that imports the compiled proofs."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.sources import COQ

# Coq's own settings for the garbage collector suit long files. These save a quarter on short ones.
SMALL_HEAP = {"OCAMLRUNPARAM": "s=4M,o=1000"}


def run_coq(file, text, seconds=None):
    """Coq's errors, which are "" if it accepts the text, and what `Redirect` wrote, by name."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / file).write_text(text, encoding="utf-8")
        done = subprocess.run(
            ["coqc", "-q", "-noglob", "-w", "none", "-Q", COQ, "KNN", file],
            cwd=folder,
            env=os.environ | SMALL_HEAP,
            capture_output=True,
            encoding="utf-8",
            timeout=seconds,
        )
        outputs = {path.stem: path.read_text(encoding="utf-8") for path in folder.glob("*.out")}
    return (done.stderr or "Coq stopped.") if done.returncode else "", outputs
