"""`verified-knn conform`: hold an implementation to the theorems."""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import click

from verified_knn._text.words import quoted
from verified_knn.cli.commands import options
from verified_knn.cli.output.files import staged
from verified_knn.cli.process import InputError, library_refusals, status_1_reserved
from verified_knn.cli.terminal import progress, say
from verified_knn.spec import METRICS
from verified_knn.spec.distances import ALL_METRICS
from verified_knn.tables.options import TableOptions


class Target(NamedTuple):
    """An adapter's `module:function`, and the settings with which it is tested by default."""

    adapter: str
    dtype: str = "float64"
    timeout: float = 20
    package: str | None = None  # to install, for a library that we do not depend on


_OURS, _PEERS = f"{__package__}.own_adapters", "verified_knn.conformance.peers"
TARGETS = {
    "reference": Target(f"{_OURS}:reference"),
    "engine": Target(f"{_OURS}:engine", timeout=600),  # its first calls may have to compile
    "sklearn-brute": Target(f"{_PEERS}:sklearn_brute"),
    "sklearn-kd-tree": Target(f"{_PEERS}:sklearn_kd_tree"),
    "scipy": Target(f"{_PEERS}:scipy_kd_tree"),
    # faiss would round anything wider.
    "faiss": Target(f"{_PEERS}:faiss_flat", dtype="float32", package="faiss-cpu"),
    "pykdtree": Target(f"{_PEERS}:pykdtree_kd_tree", package="pykdtree"),
    "napf": Target(f"{_PEERS}:napf_kd_tree", package="napf"),
}
DTYPES = [
    *("float64", "float32", "float16", "longdouble"),
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (64, 32, 16, 8)),
]


@click.command()
@click.argument("target", required=False)
@click.option(
    "--exec",
    "command",
    metavar="COMMAND",
    help="In place of TARGET, a program that speaks the kit's line protocol.",
)
@click.option(
    "--allow-rounding",
    type=click.Choice(["float64", "float32"]),
    help="Accept what arithmetic in this type can do, by the proved bound.",
)
@click.option("--tier", "tiers", multiple=True, help="Only small, ordinary or hard. Repeatable.")
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    type=click.Choice(ALL_METRICS),
    help="Only this. Repeatable.  [default: the three norms]",
)
@click.option(
    "--dtype",
    type=click.Choice(DTYPES),
    help="Of the inputs: float64, or float32 for faiss and with --allow-rounding float32.",
)
@click.option("--cases", type=click.IntRange(min=1), default=200, help="Cases in each tier.")
@click.option("--seed", default=0, help="Another seed gives other cases.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    help="Seconds after which a call counts as a hang: 20, or for the engine 600.",
)
@click.option(
    "--require",
    metavar="CHECK",
    multiple=True,
    help="Also demand row-order, batch, prefix or lowest-row. Repeatable.",
)
@click.option(
    "--waive",
    multiple=True,
    type=click.Choice(["tied-vote"]),
    help="Count the winners named on a tied vote, but accept them.",
)
@click.option("--json", "as_json", is_flag=True, help="Write the report as JSON.")
@click.option(
    "--export", metavar="FILE", type=options.OUTPUT, help="Write the cases as JSON test vectors."
)
@click.option(
    "--data",
    metavar="FILE",
    type=options.INPUT,
    help="Draw the cases from this table, which the options below describe.",
)
@options.table
@status_1_reserved()
@library_refusals()
def conform(
    target: str | None,
    command: str | None,
    allow_rounding: str | None,
    tiers: tuple[str, ...],
    metrics: tuple[str, ...],
    dtype: str | None,
    cases: int,
    seed: int,
    timeout: float | None,
    require: tuple[str, ...],
    waive: tuple[str, ...],
    as_json: bool,
    export: Path | None,
    data: Path | None,
    table: TableOptions,
) -> None:
    """Hold a nearest-neighbour implementation to the Coq theorems.

    TARGET is reference, engine, sklearn-brute, sklearn-kd-tree, scipy, faiss, pykdtree, napf, or
    module:function for an adapter of your own:

    \b
        def knn(X, y, Q, K, metric):
            ...
            return {"neighbors": rows, "labels": labels}  # or just one of them

    The verdict is exact, right up to rounding, or wrong. With --export, TARGET may be left out.

    The exit status is 0 if the target conforms, 1 if it does not, and 2 for a usage error or if
    the target answered too little to say.
    """
    from verified_knn.conformance import REQUIRED, Executable, run
    from verified_knn.conformance.export import vectors
    from verified_knn.conformance.runner import checked_suite
    from verified_knn.conformance.tiers import TIERS

    has_target = target is not None or command is not None
    if target is not None and command is not None:
        raise InputError("Give TARGET or --exec, but not both. Put the whole command in quotes.")
    if not has_target and export is None:
        raise InputError("Name what to test, as TARGET or with --exec, or pass --export.")
    if data and tiers:
        raise InputError("--data draws every case from the table, so leave out --tier.")
    if not data and table != TableOptions():
        raise InputError("The options that describe a table need --data.")

    chosen = Target(command or "") if target is None else _resolve(target)
    dtype = dtype or ("float32" if allow_rounding == "float32" else chosen.dtype)
    with staged([export], inputs=[data]) as outputs:
        selection: dict[str, Any] = {
            "tiers": tiers or TIERS,
            "metrics": metrics or METRICS,
            "dtype": dtype,
            "cases": cases,
            "seed": seed,
            "allow_rounding": allow_rounding,
            "data": _read_table(data, table) if data else None,
        }
        if export:
            outputs.write(export, vectors(checked_suite(**selection), allow_rounding))
    if export:
        say(f"Wrote {export}.")
    if not has_target:
        return

    with progress("Checking") as report_progress:
        report = run(
            chosen.adapter if command is None else Executable(command),
            required={*REQUIRED, *require} - {*waive},
            timeout=timeout or chosen.timeout,
            progress=report_progress,
            **selection,
        )
    if as_json:
        heading = {"version": 1, "target": target or command, "dtype": dtype, "seed": seed}
        click.echo(json.dumps(heading | report.to_json(), indent=2))
    else:
        click.echo(report)
    raise SystemExit(0 if report.conforms else 1 if report.broken else InputError.exit_code)


def _read_table(path: Path, table: TableOptions) -> tuple[Any, Any]:
    """Return the prepared rows as doubles, as another library would hold them, and their labels."""
    import numpy as np

    from verified_knn.tables.read import read_files

    train, _ = read_files(path, None, table, to_perturb=True)
    say(f"Drawing cases from {train.describe()}.")
    return np.asarray(train.X, float), train.cells.labels.codes


def _resolve(target: str) -> Target:
    """Return the target that a built-in name or a `module:function` stands for."""
    if target in TARGETS:
        if (package := TARGETS[target].package) and find_spec(target) is None:
            raise InputError(f"{target} is not installed. Run: pip install {package}")
        return TARGETS[target]
    # `adapters/mine.py:knn` is a natural way to write `adapters.mine:knn`.
    name = target.replace("\\", "/").removeprefix("./").replace(".py:", ":").replace("/", ".")
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name):
        raise InputError(
            f"TARGET is {quoted(target)}, but must be one of {', '.join(TARGETS)}, or "
            "module:function, with a module that Python can import from this folder. "
            "For a program, use --exec."
        )
    return Target(name)
