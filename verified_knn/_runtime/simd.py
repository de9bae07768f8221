"""A vector of floats for kernels: `a + b` on two of them adds lane by lane, in one instruction.

LLVM maps the vectors onto whatever registers the processor has, and each lane rounds exactly as a
scalar would. A comparison gives an integer whose bit i is the result for lane i. Offsets count
items from the start of a C-contiguous array of any shape, and are not checked.
"""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from verified_knn._runtime.jit import CPU_FEATURES, inline

Lanes: TypeAlias = Any  # exists only inside compiled code
WIDTH = 8  # lanes in a vector of doubles
ALL_LANES = (1 << WIDTH) - 1
# The types of item that can be read as doubles. Each is its size in bytes, but for the sign.
DOUBLE, SINGLE, HALF, BYTE, SIGNED_BYTE = 8, 4, 2, 1, -1

_I32, _I64 = ir.IntType(32), ir.IntType(64)


class _Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Lanes({dtype}, {width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        item = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(item, vector.width))


def primitive(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, out, *values)`, which writes LLVM code, callable as `emit(*values)`.

    `result` maps the types of the values to the type of the result, which `emit` gets as `out`.
    An array reaches `emit` as a pointer to its data.
    """

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpacked = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return emit(builder, context.get_value_type(signature.return_type), *unpacked)

        type_callable(emit)(lambda _: result)
        lower_builtin(emit, *[types.Any] * len(inspect.signature(result).parameters))(generate)
        return emit

    return define


def call(builder: Any, name: str, out: Any, *values: Any) -> Any:
    """Call the function `llvm.NAME`, whose result has the type `out`."""
    module, name = builder.module, f"llvm.{name}"
    if name not in module.globals:
        ir.Function(module, ir.FunctionType(out, [value.type for value in values]), name)
    return builder.call(module.get_global(name), values)


def _llvm(builder: Any, name: str, out: Any, *values: Any) -> Any:
    """Call one of LLVM's own functions, named for the type of its first argument."""
    kind = values[0].type
    if isinstance(kind, ir.VectorType):
        return call(builder, f"{name}.v{kind.count}{kind.element.intrinsic_name}", out, *values)
    return call(builder, f"{name}.{kind.intrinsic_name}", out, *values)


def shuffle(builder: Any, a: Any, b: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _spread(builder: Any, out: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(out, ir.Undefined), value, _I32(0))
    return shuffle(builder, first, first, [0] * out.count)


def _address(builder: Any, vector: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def loader(width: int) -> Callable[..., Any]:
    """Make `load(array, offset)` for vectors of this width."""

    @primitive(lambda array, offset: _Vector(array.dtype, width))
    def load(builder: Any, out: Any, data: Any, offset: Any) -> Any:
        return builder.load(_address(builder, out, data, offset), align=1)

    return load


load = loader(WIDTH)


def _load_first(builder: Any, vector: Any, data: Any, offset: Any, count: Any) -> Any:
    """Load no more than `count` items, of the vector's own type. The other lanes are 0."""
    items = builder.bitcast(data, vector.element.as_pointer())
    address = _address(builder, vector, items, offset)

    def masked() -> Any:
        places = ir.Constant(ir.VectorType(_I64, WIDTH), list(range(WIDTH)))
        mask = builder.icmp_signed("<", places, _spread(builder, places.type, count))
        name = f"masked.load.v{WIDTH}{vector.element.intrinsic_name}.p0"
        return call(builder, name, vector, address, _I32(1), mask, vector(None))

    is_full = builder.icmp_signed(">=", count, _I64(WIDTH))
    return _either(builder, is_full, lambda: builder.load(address, align=1), masked)


def _either(builder: Any, test: Any, usually: Callable[[], Any], else_: Callable[[], Any]) -> Any:
    """Emit two branches on `test`, and return the value of the one that is taken."""
    results = []
    with builder.if_else(test, likely=True) as branches:
        for branch, emit in zip(branches, (usually, else_), strict=True):
            with branch:
                results.append((emit(), builder.block))
    value = builder.phi(results[0][0].type)
    for incoming in results:
        value.add_incoming(*incoming)
    return value


def _widened(builder: Any, out: Any, item_type: Any, read: Callable[[Any], Any]) -> Any:
    """Emit code that calls `read` for items of a type known at run time, and makes doubles."""

    def is_a(wanted: int) -> Any:
        return builder.icmp_signed("==", item_type, _I64(wanted))

    def from_bytes() -> Any:
        items, whole = read(ir.IntType(8)), _shaped(out, _I32)
        both = builder.zext(items, whole), builder.sext(items, whole)
        return builder.sitofp(builder.select(is_a(BYTE), *both), out)

    def from_halves() -> Any:
        return builder.fpext(_half_to_single(builder, read(ir.IntType(16))), out)

    def from_singles() -> Any:
        return builder.fpext(read(ir.FloatType()), out)

    narrowest = partial(_either, builder, builder.not_(is_a(HALF)), from_bytes, from_halves)
    narrow = partial(_either, builder, is_a(SINGLE), from_singles, narrowest)
    return _either(builder, is_a(DOUBLE), lambda: read(ir.DoubleType()), narrow)


def _half_to_single(builder: Any, bits: Any) -> Any:
    """Convert the bits of finite halves to singles. No step meets a subnormal single."""
    single, whole = _shaped(bits.type, ir.FloatType()), _shaped(bits.type, _I32)
    if "+f16c" in CPU_FEATURES:  # without it LLVM may call a library that is not loaded
        return builder.fpext(builder.bitcast(bits, _shaped(bits.type, ir.HalfType())), single)
    bits = builder.zext(bits, whole)
    exponent = builder.and_(builder.lshr(bits, whole(10)), whole(31))
    exponent = builder.select(builder.icmp_signed("==", exponent, whole(0)), whole(1), exponent)
    above_least = builder.shl(builder.sub(exponent, whole(1)), whole(10))
    digits = builder.sub(builder.and_(bits, whole(0x7FFF)), above_least)
    sign = builder.shl(builder.lshr(bits, whole(15)), whole(31))
    unit = builder.or_(sign, builder.shl(builder.add(exponent, whole(127 - 25)), whole(23)))
    return builder.fmul(builder.sitofp(digits, single), builder.bitcast(unit, single))


def _shaped(like: Any, item: Any) -> Any:
    """Return the type `item`, or a vector of it if `like` is a vector."""
    return ir.VectorType(item, like.count) if isinstance(like, ir.VectorType) else item


@primitive(lambda array, offset, count: _Vector(array.dtype, WIDTH))
def load_first(builder: Any, out: Any, data: Any, offset: Any, count: Any) -> Any:
    """Load no more than `count` items from `offset` on. The other lanes are 0."""
    return _load_first(builder, out, data, offset, count)


@primitive(lambda memory, item_type, offset, count: _Vector(types.float64, WIDTH))
def load_as_doubles(builder: Any, out: Any, data: Any, kind: Any, offset: Any, count: Any) -> Any:
    """Load up to `count` items of the type `kind` as doubles. The other lanes are 0."""

    def read(item: Any) -> Any:
        return _load_first(builder, ir.VectorType(item, WIDTH), data, offset, count)

    return _widened(builder, out, kind, read)


@primitive(lambda memory, item_type, offset: types.float64)
def item_as_double(builder: Any, out: Any, data: Any, kind: Any, offset: Any) -> Any:
    """Read the item at `offset`, of the type `kind`, as a double."""

    def read(item: Any) -> Any:
        return builder.load(builder.gep(builder.bitcast(data, item.as_pointer()), [offset]))

    return _widened(builder, out, kind, read)


@primitive(lambda array, offset, lanes: types.none)
def store(builder: Any, out: Any, data: Any, offset: Any, lanes: Any) -> Any:
    """Write a vector into an array, from `offset` on."""
    builder.store(lanes, _address(builder, lanes.type, data, offset), align=1)
    return out(None)


@primitive(lambda array, offset, lanes: types.none)
def store_whole(builder: Any, out: Any, data: Any, offset: Any, lanes: Any) -> Any:
    """Write a vector of whole floats into an array of integers. Large ones wrap around."""
    size = lanes.type.count
    whole = builder.fptosi(lanes, ir.VectorType(_I32, size))
    narrow = builder.trunc(whole, ir.VectorType(data.type.pointee, size))
    builder.store(narrow, _address(builder, narrow.type, data, offset), align=1)
    return out(None)


@primitive(lambda memory, item_type, offset, places: _Vector(types.float64, WIDTH))
def gather(builder: Any, out: Any, data: Any, kind: Any, offset: Any, places: Any) -> Any:
    """Load as doubles the items at `offset + places[i]`, which are of the type `kind`."""

    def read(item: Any) -> Any:
        lanes = ir.Constant(ir.VectorType(item, WIDTH), ir.Undefined)
        first = builder.gep(builder.bitcast(data, item.as_pointer()), [offset])
        for lane in range(WIDTH):
            place = builder.load(builder.gep(places, [_I64(lane)]))
            value = builder.load(builder.gep(first, [place]))
            lanes = builder.insert_element(lanes, value, _I32(lane))
        return lanes

    return _widened(builder, out, kind, read)


@primitive(lambda value: _Vector(value, WIDTH))
def splat(builder: Any, out: Any, value: Any) -> Any:
    """Return a vector with the value in every lane."""
    return _spread(builder, out, value)


@primitive(lambda lanes, value: lanes)
def splat_like(builder: Any, out: Any, lanes: Any, value: Any) -> Any:
    """Return a vector of the same type as `lanes`, with the value in every lane."""
    if value.type != out.element:
        value = builder.fptrunc(value, out.element)
    return _spread(builder, out, value)


@primitive(lambda lanes, array, offset: lanes)
def splat_item(builder: Any, out: Any, lanes: Any, data: Any, offset: Any) -> Any:
    """Return a vector of the same type as `lanes`, with the item at `offset` in every lane."""
    return _spread(builder, out, builder.load(builder.gep(data, [offset])))


@primitive(lambda lanes, value: lanes)
def shift_in(builder: Any, out: Any, lanes: Any, value: Any) -> Any:
    """Return the vector with each lane moved one place up, and the value in lane 0."""
    return shuffle(builder, lanes, _spread(builder, out, value), [out.count, *range(out.count - 1)])


@primitive(lambda mask, a, b: a)
def where(builder: Any, out: Any, mask: Any, a: Any, b: Any) -> Any:
    """Return `a` in the lanes whose bit is set in the mask, and `b` in the others."""
    bits = builder.trunc(mask, ir.IntType(out.count))
    return builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), out.count)), a, b)


def _lesser(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _binary(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """Make a function that combines two vectors lane by lane."""
    return primitive(lambda a, b: a)(lambda builder, out, a, b: combine(builder, a, b))


def _unary(name: str) -> Callable[..., Any]:
    """Make a function that applies LLVM's function of this name to a number or to each lane."""
    return primitive(lambda a: a)(lambda builder, out, a: _llvm(builder, name, out, a))


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """Make a function that folds a vector into one number, by combining its halves repeatedly."""

    @primitive(lambda lanes: lanes.dtype)
    def fold(builder: Any, out: Any, lanes: Any) -> Any:
        while (half := lanes.type.count // 2) > 0:
            low = shuffle(builder, lanes, lanes, list(range(half)))
            high = shuffle(builder, lanes, lanes, list(range(half, 2 * half)))
            lanes = combine(builder, low, high)
        return builder.extract_element(lanes, _I32(0))

    return fold


minimum, maximum = _binary(_lesser), _binary(_greater)
smallest, largest = _reduction(_lesser), _reduction(_greater)
sum_of = _reduction(ir.IRBuilder.fadd)
absolute, sqrt, nearest_whole = _unary("fabs"), _unary("sqrt"), _unary("rint")
count_bits = _unary("ctpop")


@primitive(lambda a, b, c: a)
def fma(builder: Any, out: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c with a single rounding, on every processor. It takes scalars too."""
    return _llvm(builder, "fma", out, a, b, c)


@primitive(lambda lanes: _Vector(types.float32, lanes.width))
def to_single(builder: Any, out: Any, lanes: Any) -> Any:
    """Convert signed 32-bit integers, unsigned bytes, bits of halves or singles to singles."""
    if lanes.type == out:
        return lanes
    if lanes.type.element.width == 16:
        return _half_to_single(builder, lanes)
    return (builder.uitofp if lanes.type.element.width == 8 else builder.sitofp)(lanes, out)


@inline
def two_sum(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """Return a + b rounded, and exactly what that lost. It takes scalars and arrays too."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _prefetcher(to_write: bool) -> Callable[..., Any]:
    """Make `prefetch(array, offset)`, which starts loading memory that is about to be used."""

    @primitive(lambda array, offset: types.none)
    def prefetch(builder: Any, out: Any, data: Any, offset: Any) -> Any:
        address = _address(builder, ir.IntType(8), data, offset)
        call(builder, "prefetch.p0", ir.VoidType(), address, _I32(int(to_write)), _I32(3), _I32(1))
        return out(None)

    return prefetch


prefetch_to_read, prefetch_to_write = _prefetcher(False), _prefetcher(True)


@primitive(lambda a, b: types.uint64)
def multiply_high(builder: Any, out: Any, a: Any, b: Any) -> Any:
    """Return the upper half of the product of two unsigned 64-bit integers."""
    wide = ir.IntType(128)
    product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
    return builder.trunc(builder.lshr(product, wide(64)), out)


@primitive(lambda mask: types.int64)
def first_bit(builder: Any, out: Any, mask: Any) -> Any:
    return _llvm(builder, "cttz", out, mask, ir.IntType(1)(1))


def _operator(symbol: Any, instruction: str) -> None:
    compares = not instruction.isalpha()

    def result(a: Any, b: Any) -> Any:
        if isinstance(a, _Vector) and a == b:
            return types.int64 if compares else a
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not compares:
            return getattr(builder, instruction)(*values)
        flags = builder.fcmp_ordered(instruction, *values)
        return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), _I64)

    type_callable(symbol)(lambda _: result)
    lower_builtin(symbol, _Vector, _Vector)(generate)


_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
_operator(operator.truediv, "fdiv")
_operator(operator.lt, "<")
_operator(operator.le, "<=")
_operator(operator.eq, "==")
