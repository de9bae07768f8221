"""Run every benchmark that the docs show, and write the results into their pages.

    python -m benchmarks DATA

DATA is the folder that `python -m experiments.prepare` fills. A page asks for a result with the
marker `<!-- begin WORDS -->`, which stands for the output of `python -m benchmarks.WORDS`.
"""

import re
import subprocess
import sys
from pathlib import Path

import click

from experiments.report import write_section

REFERENCE = Path(__file__).resolve().parent.parent / "docs" / "reference"
PAGES = REFERENCE / "speed.md", REFERENCE / "robustness-benchmarks.md"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False))
def main(data: str) -> None:
    results = {}
    for page in PAGES:
        for name in re.findall("<!-- begin (.*) -->", page.read_text(encoding="utf-8")):
            words = [data if word == "DATA" else word for word in f"benchmarks.{name}".split()]
            command = [sys.executable, "-X", "utf8", "-m", *words]
            results[page, name] = subprocess.check_output(command, encoding="utf-8").strip()
            click.echo(f"{name}\n\n{results[page, name]}\n")
    # Only a whole run is written, so that the pages never mix two machines.
    for (page, name), text in results.items():
        write_section(page, name, text)


if __name__ == "__main__":
    main()
