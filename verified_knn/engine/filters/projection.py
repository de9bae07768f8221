"""Shorten wide points to their leading principal axes, so that a scan has less to read.

The *rest* of a point x under a matrix P is the root of |x|² - |Px|². If P lengthens no vector, then
x·q ≤ Px·Pq + rest(x) rest(q). So with the rest as one more coordinate, two projected points are no
farther apart than the points themselves. That is all that exactness needs of P, and it is checked.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from verified_knn._runtime.arrays import Floats, Ints, aligned_empty
from verified_knn._runtime.jit import kernel
from verified_knn._runtime.simd import WIDTH, fma, load, splat, splat_like, store, sum_of
from verified_knn.engine.error_bounds import (
    PROJECTED_ERROR,
    PROJECTED_GAIN,
    PROJECTED_ROOM,
    PROJECTED_SCALE,
    PROJECTED_WIDTH,
)
from verified_knn.engine.filters.quantize import (
    PANEL,
    RUN_AXES,
    Quantizer,
    centre_point,
    load_panel,
)
from verified_knn.engine.table.stored import Stored

TOGETHER = 3  # points whose sums just fit the vector registers
_MOST_AXES, _STEP = 384, RUN_AXES // 2


class PrincipalAxes(NamedTuple):
    """A map to `dim` coordinates, of which the last is the rest.

    Attributes:
        quantizer: Its centre and scale are applied first.
        axes: (groups, columns, PANEL) The transpose of P, whose last row is 0 to make room.
    """

    quantizer: Quantizer
    axes: Floats

    @property
    def dim(self) -> int:
        return len(self.axes) * PANEL

    @property
    def for_projected(self) -> Quantizer:
        """The quantizer of the projected points. Its error also covers their rounding."""
        return Quantizer(np.zeros(self.dim), PROJECTED_SCALE, PROJECTED_ERROR)

    def scratch(self) -> Floats:
        return np.zeros((TOGETHER, self.axes.shape[1] + WIDTH))


def dims_to_try(columns: int) -> range:
    """Return the dimensions of the projections worth trying, which at least halve a point."""
    return range(_STEP, min(columns // 2, _MOST_AXES) * (columns <= PROJECTED_WIDTH) + 1, _STEP)


def principal_axes(sample: Floats, count: int) -> Floats:
    """Return at least `count` leading axes of centred points as columns, by subspace iteration."""
    points = sample.astype(np.float32)
    basis = np.random.default_rng(0).normal(size=(points.shape[1], count + count // 4))
    for _ in range(2):
        basis = np.linalg.qr((points.T @ (points @ basis.astype(np.float32))).astype(np.float64))[0]
    within = points @ basis.astype(np.float32)
    return np.asarray(basis @ np.linalg.eigh((within.T @ within).astype(np.float64))[1][:, ::-1])


def lower_bounds(queries: Floats, points: Floats, axes: Floats) -> Iterator[Floats]:
    """Yield about what each pair would score in each of `dims_to_try`, for judging them."""
    sizes = [np.einsum("ij,ij->i", it, it) for it in (queries, points)]
    (q, x), (own, theirs), first = (queries @ axes, points @ axes), sizes, 0
    scores = own[:, None] + theirs
    for dim in dims_to_try(points.shape[1]):
        a, b, first = q[:, first : dim - 1], x[:, first : dim - 1], dim - 1
        own, theirs = own - np.einsum("ij,ij->i", a, a), theirs - np.einsum("ij,ij->i", b, b)
        scores = scores - 2 * a @ b.T
        yield scores - 2 * np.sqrt(np.outer(own.clip(0), theirs.clip(0)))


def onto(axes: Floats, quantizer: Quantizer) -> PrincipalAxes | None:
    """Return the projection onto the span of these columns, or None if they are not orthonormal."""
    columns, count = axes.shape
    # A random turn spreads the variance over the coordinates, which 8 bits then hold better.
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(count, count)))[0]
    matrix = np.zeros((columns, count + 1))
    matrix[:, :count] = axes @ turn * (2 * PROJECTED_GAIN - 1)
    if not lengthens_nothing(matrix):
        return None
    packed = aligned_empty(((count + 1) // PANEL, columns, PANEL), np.float64)
    packed[:] = matrix.reshape(columns, -1, PANEL).swapaxes(0, 1)
    return PrincipalAxes(quantizer, packed)


def lengthens_nothing(axes: Floats) -> bool:
    """Check by Gershgorin's test, with room for rounding, that a matrix's norm is at most 1."""
    return bool((np.abs(axes.T @ axes).sum(axis=1) <= PROJECTED_GAIN).all())


@kernel
def project(
    projection: PrincipalAxes,
    stored: Stored,
    chosen: Ints,
    start: int,
    stop: int,
    near: Floats,
    out: Floats,
) -> None:
    """Write the chosen points from `start` to `stop`. `out` has room for whole `TOGETHER`s."""
    (quantizer, axes), dim = projection, out.shape[1]
    for first in range(0, stop - start, TOGETHER):
        count = min(TOGETHER, stop - start - first)
        for i in range(count):
            centre_point(quantizer, stored, chosen, start + first + i, near[i])
        for group in range(len(axes)):
            panel = axes[group]
            a = b = c = splat_like(load_panel(panel, 0), 0.0)
            for column in range(len(panel)):
                p = load_panel(panel, column * PANEL)
                a = fma(p, splat_like(p, near[0, column]), a)
                b = fma(p, splat_like(p, near[1, column]), b)
                c = fma(p, splat_like(p, near[2, column]), c)
            for i, sums in enumerate((a, b, c)):
                store(out, (first + i) * dim + group * PANEL, sums)
        for i in range(count):
            sizes = kept = splat(0.0)
            for column in range(0, axes.shape[1], WIDTH):
                sizes = sizes + load(near[i], column) * load(near[i], column)
            for axis in range((first + i) * dim, (first + i + 1) * dim, WIDTH):
                kept = kept + load(out, axis) * load(out, axis)
            left = PROJECTED_ROOM * sum_of(sizes) - sum_of(kept)
            out[first + i, dim - 1] = math.sqrt(max(left, 0.0))
