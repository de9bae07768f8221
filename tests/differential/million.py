"""Send a million cases through the extracted Coq, the mirror and the engine.

    python -m tests.differential.million [--cases 1000000] [--seed 0]

A case is one query. Each data set has up to QUERIES of them, all different, and its own metric,
K and kind of numbers. The engine answers every case on both of its paths.
"""

import os
from collections import Counter

import click
import numpy as np

from tests.differential.extracted import running_coq
from tests.differential.mirrored import DISTANCES, as_json
from tests.support.paths import PATHS
from verified_knn import KNNIndex, reference
from verified_knn._runtime.jit import compiling
from verified_knn.engine.internal import Model, RowClasses
from verified_knn.spec.embedding import embed

QUERIES = 50
CLASSES = 3
REPORT_EVERY = 100_000


def small_integers(rng, shape):
    return rng.integers(rng.choice([2, 4, 10, 100, 2**29]), size=shape)


def integers_that_no_double_holds(rng, shape):
    return small_integers(rng, shape) + 2**60


def scaled_floats(rng, shape):
    """Signed, from subnormal ones to those whose squares overflow."""
    points = small_integers(rng, shape)
    return np.ldexp(points - points.max() // 2, rng.choice([-1074, -540, -30, 0, 500, 990]))


def near_ties(rng, shape):
    """Doubles whose distances differ only in bits that a double drops."""
    gap = 2.0 ** rng.choice([29, 40, 52])
    return rng.integers(-1, 2, size=shape) * gap + rng.integers(3, size=shape)


def far_integers(rng, shape):
    """The ends and the middle of a 64-bit type, so that even one gap can overflow it."""
    dtype = (np.int64, np.uint64)[rng.integers(2)]
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    anchors = np.array([least, (least + most) // 2, most - 3], dtype)
    return rng.choice(anchors, size=shape) + rng.integers(4, size=shape, dtype=dtype)


def mixed_magnitudes(rng, shape):
    """Doubles of three magnitudes in one data set, as far apart as the type allows."""
    reach = rng.choice([40, 40, 200, 2000])
    exponents = rng.integers(-reach, reach, size=3).clip(-1074, 971)
    limit = rng.choice([3, 2**53 - 1])
    digits = rng.choice(rng.integers(-limit, limit + 1, size=5), size=shape)
    return np.ldexp(digits, rng.choice(exponents, size=shape))


KINDS = (
    small_integers,
    integers_that_no_double_holds,
    scaled_floats,
    near_ties,
    far_integers,
    mixed_magnitudes,
)


def draw_points(rng, most_queries):
    """The data and the queries, as arrays."""
    n = int(rng.integers(1, rng.choice([6, 6, 12, 12, 32]) + 1))
    kind = KINDS[rng.integers(len(KINDS))]
    points = kind(rng, (n + most_queries, int(rng.integers(1, 5))))
    return points[:n], np.unique(points[n:], axis=0)


def agree(what, ours, theirs, problem):
    if ours != theirs:
        raise click.ClickException(f"{what}: {ours}, but Coq gives {theirs}, on {problem}")


def compare(coq, rng, most_queries):
    """Compare the three on one data set, and count the kinds of case."""
    values, asked = draw_points(rng, most_queries)
    naturals = embed([*values.tolist(), *asked.tolist()]).points
    data, queries = naturals[: len(values)], naturals[len(values) :]
    k, K = len(data[0]), int(rng.integers(1, min(len(data), 7) + 1))
    metric = str(rng.choice(list(DISTANCES)))
    labels = rng.integers(CLASSES, size=len(data))
    rows = list(zip(data, labels.tolist(), strict=True))

    def agree_on_each(what, ours, call, arguments):
        theirs = coq(["each", call, arguments])
        for one, other, rest in zip(ours, theirs, arguments, strict=True):
            agree(what, one, other, [*call, *rest])

    D, tree = DISTANCES[metric], reference.build_kdtree(k, data)
    table = reference.LabelTable.from_items(rows)
    nested = coq(["build_kdtree", k, data])
    agree("The mirror's tree", as_json(tree), nested, data)
    agree("The mirror's table", as_json(table.root), coq(["from_items", rows]), rows)

    each_query = [[query] for query in queries]
    found = [reference.knn_search(D, K, k, tree, query) for query in queries]
    ours = [list(map(list, near)) for near in found]
    agree_on_each("The mirror's neighbours", ours, ["knn_search", metric, K, k, nested], each_query)
    ours = [reference.plurality(reference.lookup_labels(table, near))[0] for near in found]
    agree_on_each("The mirror's label", ours, ["classify", metric, K, k, data, rows], each_query)

    algorithm = str(rng.choice(["kd_tree", "brute"]))
    # With its number for a label, a row is told apart from its duplicates.
    numbered = [[list(point), i] for i, point in enumerate(data)]
    for path, is_compiled in PATHS.items():
        with compiling(is_compiled):
            index = KNNIndex(values, metric.removeprefix("sq_"), algorithm=algorithm, leaf_size=2)
            points = index.searcher.schema.read(asked)
            [decided] = Model(index.searcher, [RowClasses(labels, CLASSES)]).decide(points, K)
        outcomes = [None if code < 0 else code for code in decided.codes.tolist()]
        whose = f"The {path} path's"
        ours = [[numbered[i] for i in near] for near in decided.neighbors.tolist()]
        agree_on_each(
            f"{whose} neighbours", ours, ["nearest_rows", metric, K, numbered], each_query
        )
        votes = coq(["each", ["plurality"], labels[decided.neighbors][:, None].tolist()])
        agree(f"{whose} labels", outcomes, [winner for winner, _ in votes], (K, rows, queries))
        agree_on_each(
            f"{whose} `determined`",
            decided.determined.tolist(),
            ["is_determined", metric, K, rows],
            list(zip(queries, outcomes, strict=True)),
        )
    farthest = [D(query, near[0]) for query, near in zip(queries, found, strict=True)]
    return Counter(
        data_sets=1,
        cases=len(queries),
        tied=outcomes.count(None),
        undetermined=int((~decided.determined).sum()),
        wide=sum(score >= 2**63 for score in farthest),
    )


@click.command(help=__doc__.splitlines()[0])
@click.option("--cases", type=click.IntRange(min=1), default=1_000_000, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def main(cases, seed):
    rng, seen = np.random.default_rng(seed), Counter()
    with running_coq() as coq:
        while seen["cases"] < cases:
            reported = seen["cases"] // REPORT_EVERY
            seen += compare(coq, rng, min(QUERIES, cases - seen["cases"]))
            if seen["cases"] // REPORT_EVERY > reported:
                click.echo(f"{seen['cases']:,} of {cases:,} cases agree.", err=True)
    cpu = sum(os.times()[:4])  # user and system time, of Python and of the driver
    click.echo(
        f"{seen['cases']:,} cases on {seen['data_sets']:,} data sets: no disagreement, "
        "on either path of the engine. "
        f"{seen['tied']:,} votes were tied and {seen['undetermined']:,} not determined. "
        f"In {seen['wide']:,} cases a neighbour's score passed 63 bits. "
        f"It took {cpu:.0f} s of CPU."
    )


if __name__ == "__main__":
    main()
