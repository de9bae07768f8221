"""Dot products of small integers, in vectors whose lanes are 32 bits each.

A lane is a *pair* of 16-bit integers, or a *quad* of bytes. Processors multiply unsigned bytes by
signed ones, so the first factor of a quad is stored with `BIAS` added. Quads are summed over a
*run*: from `run_start`, by `add_quads`, and then into a total by `add_run`. Without the VNNI
instructions a run is summed in two 16-bit halves, modulo 2**16. That is right if the products of
bytes 0 and 1 fit 16 bits, in each quad and over the run without the bias, and likewise those of
bytes 2 and 3.
"""

from typing import Any

from llvmlite import ir

from verified_knn._runtime.jit import CPU_FEATURES, inline
from verified_knn._runtime.simd import call, primitive, shuffle

BIAS = 128
HAS_QUICK_QUADS = "+avx2" in CPU_FEATURES
# The lanes that one VNNI instruction takes, or 0 without them.
_VNNI_LANES = 16 if "+avx512vnni" in CPU_FEATURES else 8 if "+avxvnni" in CPU_FEATURES else 0


def _cut(builder: Any, lanes: Any, bits: int) -> Any:
    return builder.bitcast(lanes, ir.VectorType(ir.IntType(bits), 32 * lanes.type.count // bits))


def _halves(value: int, lanes: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(16), 2 * lanes.count), [value] * 2 * lanes.count)


def _alternate(builder: Any, items: Any) -> list[Any]:
    return [shuffle(builder, items, items, [*range(i, items.type.count, 2)]) for i in (0, 1)]


def _pair_products(builder: Any, a: Any, b: Any) -> Any:
    wide = ir.VectorType(ir.IntType(32), a.type.count)
    products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
    return builder.add(*_alternate(builder, products))


@primitive(lambda total, a, b: total)
def add_pairs(builder: Any, out: Any, total: Any, a: Any, b: Any) -> Any:
    """Add to each lane of `total` the dot product of the pairs in that lane of a and b."""
    return builder.add(total, _pair_products(builder, _cut(builder, a, 16), _cut(builder, b, 16)))


@inline
def run_start(first: int, second: int) -> int:
    """Return the lane that cancels the bias, from the signed bytes' sums in each half of a run."""
    if _VNNI_LANES:
        return -BIAS * (first + second)
    return (-BIAS * first & 0xFFFF) | (-BIAS * second << 16)


@primitive(lambda run, biased, signed: run)
def add_quads(builder: Any, out: Any, run: Any, biased: Any, signed: Any) -> Any:
    """Add to each lane of `run` the dot product of the two quads in that lane."""
    if _VNNI_LANES:
        return _with_vnni(builder, run, biased, signed)
    # Written so, LLVM knows it for the one instruction that saturates the sum of two products.
    wide, halves = ir.VectorType(ir.IntType(32), 2 * out.count), _cut(builder, run, 16)
    xs, qs = (_alternate(builder, _cut(builder, it, 8)) for it in (biased, signed))
    products = (builder.mul(builder.zext(xs[i], wide), builder.sext(qs[i], wide)) for i in (0, 1))
    sums = builder.add(*products)
    for relation, end in (">", -(2**15)), ("<", 2**15 - 1):
        ends = ir.Constant(wide, [end] * wide.count)
        sums = builder.select(builder.icmp_signed(relation, sums, ends), sums, ends)
    return builder.bitcast(builder.add(halves, builder.trunc(sums, halves.type)), out)


@primitive(lambda total, run: total)
def add_run(builder: Any, out: Any, total: Any, run: Any) -> Any:
    """Add to each lane of `total` the dot product over a finished run."""
    if _VNNI_LANES:
        return builder.add(total, run)
    return builder.add(total, _pair_products(builder, _cut(builder, run, 16), _halves(1, out)))


def _with_vnni(builder: Any, *operands: Any) -> Any:
    kind = operands[0].type
    if kind.count > _VNNI_LANES:
        picks = [*range(kind.count)]
        low, high = (
            _with_vnni(builder, *(shuffle(builder, it, it, half) for it in operands))
            for half in (picks[: kind.count // 2], picks[kind.count // 2 :])
        )
        return shuffle(builder, low, high, picks)
    return call(builder, f"x86.avx512.vpdpbusd.{32 * kind.count}", kind, *operands)
