"""The `verified-knn` command: files in, tables and reports out.

Each command imports NumPy, the engine and the solvers only when it runs, so that `--help` is
quick and `check` never loads the code that it judges.
"""

import click

from verified_knn import __version__
from verified_knn.cli.commands import audit, check, classify, conform, evaluate, harden
from verified_knn.cli.process import Program


@click.group(
    cls=Program,
    commands=[
        classify.classify,
        evaluate.evaluate,
        check.check,
        audit.audit,
        harden.harden,
        conform.conform,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__, prog_name="verified-knn")
def main() -> None:
    """Exact k-nearest neighbours on tables in files, with answers that can be checked."""
