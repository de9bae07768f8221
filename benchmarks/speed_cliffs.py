"""Fit + predict beside scikit-learn on awkward data, as the tables of docs/reference/speed.md.

    python -m benchmarks.speed_cliffs [summary | shapes | sweep | pairs | auto | pauses] [WORD...]

`summary` runs the others and sums them up. Otherwise only the rows whose titles have one of the
words are run. The first word after `sweep` or `pairs` may name a metric.
Times are CPU time on one thread.
"""

import re
import signal
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from benchmarks import speed_shapes
from benchmarks.speed_shapes import SHAPES, Shape
from benchmarks.speed_timing import race, table
from verified_knn import KNNIndex, VerifiedKNNClassifier, VerifiedNearestNeighbors
from verified_knn._runtime.jit import compiling
from verified_knn.engine.metrics import METRICS


def chosen(shapes: Iterable[Shape], words: list[str]) -> list[Shape]:
    return [it for it in shapes if re.search("|".join(words), f"{it.title} {it.rows}x{it.columns}")]


def lead(shape: Shape) -> tuple[float, list[str]]:
    X, Q = shape.data()
    y = np.random.default_rng(0).integers(0, 10, shape.rows)
    models = {
        "ours": VerifiedKNNClassifier(on_tie="lowest", **shape.options),
        "peer": KNeighborsClassifier(**shape.options),
    }
    calls = {name: lambda it=it: it.fit(X, y).predict(Q) for name, it in models.items()}
    ours, peer = race(calls, rounds=2).values()
    size = f"{X.shape[0]:,} × {X.shape[1]:,}", f"{Q.shape[0]:,}"
    times = f"{1e3 * ours:,.0f}", f"{1e3 * peer:,.0f}", f"{peer / ours:.2f}×"
    return peer / ours, [shape.title, *size, *times]


HEADER = "data | rows × columns | queries | ours, ms | scikit-learn, ms | lead"


def shapes(words: list[str]) -> None:
    table(HEADER, (lead(shape)[1] for shape in chosen(SHAPES, words)))


def under(metric: str, shapes: Iterable[Shape]) -> list[Shape]:
    return [it._replace(options=it.options | {"metric": metric}) for it in shapes]


def sweep(words: list[str], every: Callable[[], Iterable[Shape]] = speed_shapes.sweep) -> None:
    """Prints the ten worst."""
    metric = words.pop(0) if words and words[0] in METRICS else "euclidean"
    results = sorted(map(lead, chosen(under(metric, every()), words)))
    leads = np.array([ratio for ratio, _ in results])
    print(
        f"{len(leads)} cases, {sum(leads < 1)} slower; the median lead is {np.median(leads):.1f}×"
    )
    table(HEADER, (row for _, row in results[:10]))


def auto_row(shape: Shape) -> list[str]:
    X, Q = shape.data()
    indexes = {it: KNNIndex(X, algorithm=it) for it in ("kd_tree", "brute")}
    times = race({name: partial(index.query, Q, 5) for name, index in indexes.items()})
    choice = KNNIndex(X).algorithm
    cells = (f"{1e3 * seconds:,.1f}" for seconds in times.values())
    loss = f"{times[choice] / min(times.values()):.2f}"
    return [shape.title, f"{shape.rows:,} × {shape.columns}", *cells, choice, loss]


def auto_cases() -> list[Shape]:
    kinds = {
        "Gaussian": (speed_shapes.gaussian, [6, 8, 10, 12, 16]),
        "uniform": (speed_shapes.uniform, [8, 12, 16]),
        "heavy tails": (speed_shapes.heavy_tails, [12, 24, 64]),
        "an unscaled column": (speed_shapes.unscaled, [12, 64]),
        "a surface": (speed_shapes.surface, [12, 64]),
        "colour patches": (speed_shapes.patches, [12, 27, 75]),
    }
    return [
        Shape(title, kind, n, dim)
        for title, (kind, dims) in kinds.items()
        for dim, n in ((dim, n) for dim in dims for n in (10_000, 200_000))
    ]


def auto(words: list[str]) -> None:
    header = "data | rows × columns | tree, ms | scan, ms | choice | ÷ the quicker"
    table(header, map(auto_row, chosen(auto_cases(), words)))


def pause_row(shape: Shape) -> list[str]:
    """Python answers a timer's signal exactly when it would answer Ctrl-C."""
    (X, Q), heard = shape.data(), []
    search = VerifiedNearestNeighbors(**shape.options)
    search.fit(X[:20_000]).kneighbors(Q[:19])
    signal.signal(signal.SIGPROF, lambda *_: heard.append(time.process_time()))
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    search.fit(X).kneighbors(Q)
    signal.setitimer(signal.ITIMER_PROF, 0)
    times = f"{heard[-1] - heard[0]:.1f}", f"{np.diff(heard).max():.2f}"
    return [shape.title, f"{shape.rows:,} × {shape.columns}", *times]


def pauses(words: list[str]) -> None:
    header = "data | rows × columns | fit + search, s | longest wait for Ctrl-C, s"
    table(header, map(pause_row, chosen(speed_shapes.LARGE, words)))


def summary_row(title: str, results: Iterable[tuple[float, list[str]]]) -> list[str]:
    leads = np.array([ratio for ratio, _ in results])
    counts = str(len(leads)), str(sum(leads < 1))
    return [title, *counts, f"{np.median(leads):.1f}×", f"{leads.min():.2f}×"]


def summary() -> None:
    named = sorted(map(lead, SHAPES))
    rows = [summary_row("`shapes`", named)] + [
        summary_row(f"`{cases.__name__} {metric}`", map(lead, under(metric, cases())))
        for cases in (speed_shapes.sweep, speed_shapes.pairs)
        for metric in ("euclidean", "manhattan", "chebyshev", "cosine")
    ]
    table("family | cases | slower cases | median lead | worst", rows)
    print("\nThese are the slower cases of `shapes`.")
    table(HEADER, (row for ratio, row in named if ratio < 1))
    losses = [float(auto_row(shape)[-1]) for shape in auto_cases()]
    waits = [float(pause_row(shape)[-1]) for shape in speed_shapes.LARGE]
    print(
        f'\n`algorithm="auto"` chose the quicker search for {losses.count(1)} of {len(losses)} '
        f"tables, and at worst took {max(losses):.2f} times as long as the other.\n"
        f"In {len(waits)} large builds and searches, Ctrl-C waited {max(waits):.2f} s at most."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # scikit-learn's squares overflow
    part, *words = sys.argv[1:] or ["shapes"]
    with threadpool_limits(1), compiling(True):
        parts = {"shapes": shapes, "sweep": sweep, "auto": auto, "pauses": pauses}
        parts |= {"pairs": partial(sweep, every=speed_shapes.pairs), "summary": lambda _: summary()}
        parts[part](words)
