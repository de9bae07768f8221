"""`verified-knn conform`: hold an implementation to the theorems."""

import json
import re
from importlib.util import find_spec
from typing import NamedTuple

import click

from verified_knn.cli.errors import InputError, library_refusals, quoted
from verified_knn.cli.process import status_1_reserved
from verified_knn.cli.terminal import progress
from verified_knn.spec import METRICS
from verified_knn.spec.distances import ALL_METRICS


class Target(NamedTuple):
    adapter: str
    dtype: str = "float64"
    timeout: float = 20


_OURS, _PEERS = f"{__package__}.own_adapters", "verified_knn.conformance.peers"
TARGETS = {
    "reference": Target(f"{_OURS}:reference"),
    "engine": Target(f"{_OURS}:engine", timeout=600),  # its first calls may have to compile
    "sklearn-brute": Target(f"{_PEERS}:sklearn_brute"),
    "sklearn-kd-tree": Target(f"{_PEERS}:sklearn_kd_tree"),
    "scipy": Target(f"{_PEERS}:scipy_kd_tree"),
    "faiss": Target(f"{_PEERS}:faiss_flat", dtype="float32"),  # it would round anything wider
}
DTYPES = [
    *("float64", "float32", "float16", "longdouble"),
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (64, 32, 16, 8)),
]


@click.command()
@click.argument("target")
@click.option("--tier", "tiers", multiple=True, help="Only small, ordinary or hard. Repeatable.")
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    type=click.Choice(ALL_METRICS),
    help="Only this. Repeatable.  [default: the three norms]",
)
@click.option(
    "--dtype", type=click.Choice(DTYPES), help="Of the inputs: float64, or for faiss float32."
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
@status_1_reserved()
def conform(
    target: str,
    tiers: tuple[str, ...],
    metrics: tuple[str, ...],
    dtype: str | None,
    cases: int,
    seed: int,
    timeout: float | None,
    require: tuple[str, ...],
    waive: tuple[str, ...],
    as_json: bool,
) -> None:
    """Hold a nearest-neighbour implementation to the Coq theorems.

    TARGET is reference, engine, sklearn-brute, sklearn-kd-tree, scipy, faiss, or module:function
    for an adapter of your own:

    \b
        def knn(X, y, Q, K, metric):
            ...
            return {"neighbors": rows, "labels": labels}  # or just one of them

    The exit status is 0 if the target conforms, 1 if it does not, and 2 for a usage error or if
    the target answered too little to say.
    """
    from verified_knn.conformance import REQUIRED, run
    from verified_knn.conformance.tiers import TIERS

    chosen = _resolve(target)
    dtype = dtype or chosen.dtype
    with library_refusals(), progress("Checking") as report_progress:
        report = run(
            chosen.adapter,
            required={*REQUIRED, *require} - {*waive},
            tiers=tiers or TIERS,
            metrics=metrics or METRICS,
            dtype=dtype,
            cases=cases,
            seed=seed,
            timeout=timeout or chosen.timeout,
            progress=report_progress,
        )
    if as_json:
        heading = {"version": 1, "target": target, "dtype": dtype, "seed": seed}
        click.echo(json.dumps(heading | report.to_json(), indent=2))
    else:
        click.echo(report)
    raise SystemExit(0 if report.conforms else 1 if report.broken else InputError.exit_code)


def _resolve(target: str) -> Target:
    if target == "faiss" and find_spec("faiss") is None:
        raise InputError("faiss is not installed. Run: pip install faiss-cpu")
    if target in TARGETS:
        return TARGETS[target]
    # `adapters/mine.py:knn` is a natural way to write `adapters.mine:knn`.
    name = target.removeprefix("./").replace(".py:", ":").replace("/", ".")
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", name):
        raise InputError(
            f"TARGET is {quoted(target)}, but must be one of {', '.join(TARGETS)}, or "
            "module:function, with a module that Python can import from this folder."
        )
    return Target(name)
