"""Send a million cases through the extracted Coq, the mirror and the engine.

    python -m tests.differential.million [--cases 1000000] [--seed 0]

A case is one query. Each data set has QUERIES of them, and its own metric, K and scale.
"""

import time
from collections import Counter

import click
import numpy as np
from rich.progress import track

from tests.differential.extracted import running_coq
from tests.differential.mirrored import DISTANCES, as_json
from verified_knn import KNNIndex, reference
from verified_knn.engine.internal import LabeledIndex

QUERIES = 10
CLASSES = 3


def draw_points(rng):
    """Naturals for Coq and the mirror, and for the engine an array with the same geometry."""
    n = int(rng.integers(1, rng.choice([6, 6, 12, 12, 32]) + 1))
    shape = (n + QUERIES, int(rng.integers(1, 5)))
    points = rng.integers(rng.choice([2, 4, 10, 100, 2**29]), size=shape)
    match rng.integers(4):
        case 0:
            return points, points
        case 1:  # integers that no double holds
            return points + 2**60, points + 2**60
        case 2:  # near-ties: squared distances around 2^58 that differ in their last bits
            points = rng.integers(2, size=shape) * 2**29 + rng.integers(3, size=shape)
            return points, points.astype(np.float64)
        case _:  # signed floats, from subnormal ones to those whose squares overflow
            exponent = int(rng.choice([-1074, -540, -30, 0, 500, 990]))
            return points, np.ldexp(points - points.max() // 2, exponent)


def agree(what, ours, theirs, problem):
    if ours != theirs:
        raise click.ClickException(f"{what}: {ours}, but Coq gives {theirs}, on {problem}")


def compare(coq, rng):
    """Compare the three on one data set. Yield the kind of each query's outcome."""
    naturals, values = draw_points(rng)
    queries, data = naturals[:QUERIES].tolist(), naturals[QUERIES:].tolist()
    k, K = len(data[0]), int(rng.integers(1, min(len(data), 7) + 1))
    metric = str(rng.choice(list(DISTANCES)))
    labels = rng.integers(CLASSES, size=len(data))
    rows = list(zip(data, labels.tolist(), strict=True))

    D, tree = DISTANCES[metric], reference.build_kdtree(k, data)
    table = reference.LabelTable.from_items(rows)
    nested = coq(["build_kdtree", k, data])
    agree("The mirror's tree", as_json(tree), nested, data)
    agree("The mirror's table", as_json(table.root), coq(["from_items", rows]), rows)

    algorithm = str(rng.choice(["kd_tree", "brute"]))
    index = KNNIndex(values[QUERIES:], metric.removeprefix("sq_"), algorithm=algorithm, leaf_size=2)
    points = index.searcher.schema.read(values[:QUERIES])
    decided = LabeledIndex(index.searcher, labels, CLASSES).decide(points, K)
    answers = zip(
        decided.neighbors.tolist(), decided.codes.tolist(), decided.determined, strict=True
    )

    for query, (neighbors, code, determined) in zip(queries, answers, strict=True):
        problem = (metric, K, rows, query)
        near = reference.knn_search(D, K, k, tree, query)
        expected = coq(["knn_search", metric, K, k, nested, query])
        agree("The mirror's neighbours", list(map(list, near)), expected, problem)
        winner, _ = reference.plurality(reference.lookup_labels(table, near))
        expected = coq(["classify", metric, K, k, data, rows, query])
        agree("The mirror's label", winner, expected, problem)

        outcome = None if code < 0 else code
        ranked = coq(["nearest_rows", *problem])
        agree("The engine's neighbours", [list(rows[i]) for i in neighbors], ranked, problem)
        expected, _ = coq(["plurality", [label for _, label in ranked]])
        agree("The engine's label", outcome, expected, problem)
        expected = coq(["is_determined", *problem, outcome])
        agree("The engine's `determined`", determined, expected, problem)
        yield outcome is None, not determined


@click.command(help=__doc__.splitlines()[0])
@click.option("--cases", type=click.IntRange(min=QUERIES), default=1_000_000, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def main(cases, seed):
    rng, seen = np.random.default_rng(seed), Counter()
    with running_coq() as coq:
        for _ in track(range(cases // QUERIES), "Comparing", transient=True, update_period=1):
            for tied, undetermined in compare(coq, rng):
                seen.update(cases=1, tied=tied, undetermined=undetermined)
    click.echo(
        f"{seen['cases']:,} cases on {cases // QUERIES:,} data sets: no disagreement. "
        f"{seen['tied']:,} votes were tied and {seen['undetermined']:,} not determined. "
        f"Python took {time.process_time():.0f} s of CPU."
    )


if __name__ == "__main__":
    main()
