"""Short float32 vectors as a Numba type, so that a kernel can say what runs side by side.

``load`` gives ``WIDTH`` consecutive values of an array, arithmetic acts on all of them at once, and
a plain number stands for itself in every lane. They are LLVM's portable vectors: one register with
AVX-512 or AVX2, and two with NEON. Positions are flat, and nothing checks them.

A complex vector is a vector of twice the width: the real parts, then the imaginary parts.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, register_model

from texture_core.kernels.jit import has_feature, helper

WIDTH = 16 if has_feature("avx512f") else 8
"""It follows the processor, because wider vectors would soon use up its registers."""
BLOCK = 4 * WIDTH
"""What ``load_four`` gives. Four vectors at a time need not wait for one another."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)

# Numba's extension interface is untyped. An intrinsic takes the argument types, and returns a
# signature and a function that emits the code.
_intrinsic: Callable[[Any], Any] = extending.intrinsic
_type_callable: Any = extending.type_callable
_lower_builtin: Any = extending.lower_builtin
_tuple_of: Any = types.UniTuple


def whole_vectors(length: int) -> int:
    """The length rounded up to a multiple of ``WIDTH``."""
    return length + -length % WIDTH


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes({width})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        vector = ir.VectorType(_FLOAT, lanes.width)
        super().__init__(manager, lanes, vector)  # type: ignore[no-untyped-call]


def _shuffle(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(picks))(picks))


def _widen(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, Lanes):
        return value
    number = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), number, _INT(0))
    return _shuffle(builder, single, single, [0] * width)


def _address(context: Any, builder: Any, kind: Any, array: Any, position: Any, width: int) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [position])
    return builder.bitcast(start, ir.VectorType(_FLOAT, width).as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", fnty=signature), arguments)


def _is_set(builder: Any, flags: Any) -> Any:
    return builder.fcmp_ordered("!=", flags, flags.type(None))


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, a: _call(builder, f"{name}.v{a.type.count}f32", a.type, a)


def _teach_unary(function: Any, build: Callable[..., Any]) -> None:
    _type_callable(function)(lambda _: lambda a: a if isinstance(a, Lanes) else None)
    _lower_builtin(function, Lanes)(lambda _, builder, __, values: build(builder, *values))


def _teach_binary(function: Any, build: Callable[..., Any]) -> None:
    def result(a: Any, b: Any) -> Any:
        widths = {kind for kind in (a, b) if isinstance(kind, Lanes)}
        return widths.pop() if len(widths) == 1 else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = signature.return_type.width
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(_widen(context, builder, *pair, width) for pair in pairs))

    _type_callable(function)(lambda _: result)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        _lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _choice(test: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(test, a, b), a, b)


def _comparison(test: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(test, a, b), a.type)


def maximum(a: Any, b: Any) -> Any:
    """The larger value in each lane; ``b`` where either is NaN."""
    raise NotImplementedError("only kernels can call this")


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _teach_binary(getattr(operator, _name), _arithmetic(_instruction))
    _teach_binary(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
_teach_binary(maximum, _choice(">"))
_teach_binary(operator.ge, _comparison(">="))  # 1.0 where true, 0.0 elsewhere
_teach_unary(operator.neg, lambda builder, a: builder.fneg(a))
_teach_unary(abs, _llvm("fabs"))
_teach_unary(math.sqrt, _llvm("sqrt"))
_teach_unary(math.floor, _llvm("floor"))

sqrt: Any = math.sqrt
floor: Any = math.floor


def _holds_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _loader(width: int) -> Any:
    def typed(_: Any, array: Any, position: Any) -> Any:
        def build(context: Any, builder: Any, __: Any, values: Any) -> Any:
            return builder.load(
                _address(context, builder, array, values[0], values[1], width), align=4
            )

        return (Lanes(width)(array, types.intp), build) if _holds_floats(array) else None

    return _intrinsic(typed)


load, load_complex, load_four = _loader(WIDTH), _loader(2 * WIDTH), _loader(BLOCK)
load_8, load_32 = _loader(8), _loader(32)
"""So many values, whatever the processor."""


def _zeros(width: int) -> Any:
    vector = ir.VectorType(_FLOAT, width)(None)
    return _intrinsic(lambda _: (Lanes(width)(), lambda *__: vector))


zeros, complex_zeros, four_zeros = _zeros(WIDTH), _zeros(2 * WIDTH), _zeros(BLOCK)


@_intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, __: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], lanes.width)
        builder.store(values[2], address, align=4)

    return (types.void(array, types.intp, lanes), build) if _holds_floats(array) else None


@_intrinsic
def count(_: Any, flags: Any) -> Any:
    """The number of lanes that are not 0."""

    def build(context: Any, builder: Any, __: Any, values: Any) -> Any:
        bits = builder.bitcast(_is_set(builder, values[0]), ir.IntType(flags.width))
        return builder.zext(builder.ctpop(bits), context.get_value_type(types.intp))

    return types.intp(flags), build


@_intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, in any order."""

    def build(context: Any, builder: Any, __: Any, values: Any) -> Any:
        added = _call(
            builder, f"vector.reduce.fadd.v{lanes.width}f32", _FLOAT, _FLOAT(-0.0), *values
        )
        added.fastmath.add("reassoc")
        return added

    return types.float32(lanes), build


@_intrinsic
def positive(_: Any, lanes: Any) -> Any:
    """A bit for each lane that is above 0."""

    def build(context: Any, builder: Any, __: Any, values: Any) -> Any:
        flags = builder.fcmp_ordered(">", values[0], values[0].type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(lanes.width)), ir.IntType(64))

    return types.uint64(lanes), build


class Bytes(types.Type):
    """A byte for each value of a block, to count in a quarter of the registers. It wraps round."""

    def __init__(self) -> None:
        super().__init__("Bytes")


_BYTES = ir.VectorType(ir.IntType(8), BLOCK)
_PACKS = WIDTH == 8 and has_feature("avx2")
"""AVX2 packs a block into bytes within each half of a register, and they stay in that order."""


@register_model(Bytes)
class _BytesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Bytes) -> None:
        super().__init__(manager, kind, _BYTES)  # type: ignore[no-untyped-call]


def _teach_bytes(function: Any, name: str) -> None:
    _type_callable(function)(lambda _: lambda a, b: a if a == b == Bytes() else None)
    _lower_builtin(function, Bytes, Bytes)(lambda _, builder, __, ab: getattr(builder, name)(*ab))


_teach_bytes(operator.sub, "sub")
_teach_bytes(operator.xor, "xor")


@_intrinsic
def negative(_: Any, block: Any) -> Any:
    """-1 for each value of a block whose sign bit is set, and 0 for the others, as ``Bytes``."""

    def build(__: Any, builder: Any, ___: Any, values: Any) -> Any:
        bits = builder.bitcast(values[0], ir.VectorType(_INT, BLOCK))
        if _PACKS:  # saturating keeps the signs
            a, b, c, d = (_shuffle(builder, bits, bits, range(k, k + 8)) for k in range(0, 32, 8))
            words = ir.VectorType(ir.IntType(16), 16)
            halves = (_call(builder, "x86.avx2.packssdw", words, *two) for two in ((a, b), (c, d)))
            bits = _call(builder, "x86.avx2.packsswb", _BYTES, *halves)
        return builder.sext(builder.icmp_signed("<", bits, bits.type(None)), _BYTES)

    return Bytes()(Lanes(BLOCK)), build


@_intrinsic
def store_bytes(_: Any, array: Any, position: Any, counts: Any) -> Any:
    def build(context: Any, builder: Any, __: Any, values: Any) -> None:
        order = np.arange(BLOCK).reshape(-1, 4, 4).swapaxes(0, 1) if _PACKS else np.arange(BLOCK)
        ordered = _shuffle(builder, values[2], values[2], order.ravel().tolist())
        address = _address(context, builder, array, values[0], values[1], WIDTH)
        builder.store(ordered, builder.bitcast(address, _BYTES.as_pointer()), align=1)

    return (types.void(array, types.intp, Bytes()), build) if array.dtype == types.uint8 else None


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set. One must be."""
    return bits(bits), lambda _, builder, __, values: builder.cttz(*values, ir.IntType(1)(1))


@_intrinsic
def load_pairs(_: Any, array: Any, positions: Any) -> Any:
    """The values at each lane's position, which is a whole number, and the values after those."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = builder.fptosi(values[1], ir.VectorType(_INT, WIDTH))
        pairs = ir.VectorType(ir.DoubleType(), WIDTH)(None)  # one load fetches both
        for lane in map(_INT, range(WIDTH)):
            place = builder.zext(builder.extract_element(places, lane), ir.IntType(64))
            address = _address(context, builder, array, values[0], place, 2)
            pair = builder.bitcast(builder.load(address, align=4), ir.DoubleType())
            pairs = builder.insert_element(pairs, pair, lane)
        both = builder.bitcast(pairs, ir.VectorType(_FLOAT, 2 * WIDTH))
        halves = [_shuffle(builder, both, both, range(side, 2 * WIDTH, 2)) for side in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return (
        (_tuple_of(Lanes(WIDTH), 2)(array, Lanes(WIDTH)), build) if _holds_floats(array) else None
    )


@_intrinsic
def store_where(_: Any, array: Any, position: Any, lanes: Any, flags: Any) -> Any:
    """Store the lanes whose flag is not 0, without gaps, and anything in the rest of a vector."""

    def build(context: Any, builder: Any, __: Any, values: Any) -> None:
        data, start, vector, marks = values
        chosen = _is_set(builder, marks)
        address = _address(context, builder, array, data, start, WIDTH)
        if has_feature("avx512f"):
            first = builder.bitcast(address, _FLOAT.as_pointer())
            _call(
                builder, f"masked.compressstore.v{WIDTH}f32", ir.VoidType(), vector, first, chosen
            )
            return
        # Other processors have no such instruction, and LLVM would branch for every lane.
        orders = np.argsort(~np.arange(1 << WIDTH)[:, None] >> np.arange(WIDTH) & 1, kind="stable")
        kind = types.Array(types.int32, 2, "C")
        table = context.make_constant_array(builder, kind, orders.astype(np.int32))
        pattern = builder.zext(builder.bitcast(chosen, ir.IntType(WIDTH)), start.type)
        row = _address(
            context, builder, kind, table, builder.mul(pattern, start.type(WIDTH)), WIDTH
        )
        order = builder.bitcast(builder.load(row, align=4), ir.VectorType(_INT, WIDTH))
        packed = vector
        for lane in map(_INT, range(WIDTH)):
            value = builder.extract_element(vector, builder.extract_element(order, lane))
            packed = builder.insert_element(packed, value, lane)
        builder.store(packed, address, align=4)

    signature = types.void(array, types.intp, Lanes(WIDTH), Lanes(WIDTH))
    return (signature, build) if _holds_floats(array) else None


@_intrinsic
def join(_: Any, real: Any, imaginary: Any) -> Any:
    def build(__: Any, builder: Any, ___: Any, values: Any) -> Any:
        return _shuffle(builder, values[0], values[1], range(2 * WIDTH))

    return Lanes(2 * WIDTH)(Lanes(WIDTH), Lanes(WIDTH)), build


@_intrinsic
def parts(_: Any, number: Any) -> Any:
    """The real and the imaginary part of a complex vector."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        picks = (range(WIDTH), range(WIDTH, 2 * WIDTH))
        halves = [_shuffle(builder, values[0], values[0], half) for half in picks]
        return context.make_tuple(builder, signature.return_type, halves)

    return _tuple_of(Lanes(WIDTH), 2)(Lanes(2 * WIDTH)), build


@_intrinsic
def load_transposed(_: Any, array: Any, position: Any, stride: Any) -> Any:
    """The columns of a square block whose rows start ``stride`` values apart."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, start, step = values

        def quads(row: int, left: int, count: int) -> Any:
            """Four values from each of ``count`` rows that lie four apart, side by side."""
            if count > 1:
                low, high = (quads(row + skip, left, count // 2) for skip in (0, 2 * count))
                return _shuffle(builder, low, high, range(4 * count))
            offset = builder.add(builder.mul(step, step.type(row)), step.type(left))
            place = builder.add(start, offset)
            return builder.load(_address(context, builder, array, data, place, 4), align=4)

        def mixed(first: Any, second: Any, picks: tuple[int, ...]) -> Any:
            every = [quad + pick for quad in range(0, WIDTH, 4) for pick in picks]
            return _shuffle(builder, first, second, every)

        # Shuffles are cheap only within four lanes, so the loads do all the longer moves.
        columns = []
        for left in range(0, WIDTH, 4):
            a, b, c, d = (quads(row, left, WIDTH // 4) for row in range(4))
            for low in (0, 2):
                zipped = (low, WIDTH + low, low + 1, WIDTH + low + 1)
                ab, cd = mixed(a, b, zipped), mixed(c, d, zipped)
                columns += [mixed(ab, cd, (k, k + 1, WIDTH + k, WIDTH + k + 1)) for k in (0, 2)]
        return context.make_tuple(builder, signature.return_type, columns)

    signature = _tuple_of(Lanes(WIDTH), WIDTH)(array, types.intp, types.intp)
    return (signature, build) if _holds_floats(array) else None


@helper
def transpose(source: Any, target: Any) -> None:
    """Both sides must be at least ``WIDTH`` long. The last squares overlap the ones before."""
    height, width = source.shape
    for top in range(0, height, WIDTH):
        top = min(top, height - WIDTH)
        for left in range(0, width, WIDTH):
            left = min(left, width - WIDTH)
            columns = load_transposed(source, top * width + left, width)
            for k in range(WIDTH):
                store(target, (left + k) * height + top, columns[k])


@_intrinsic
def _split(_: Any, lanes: Any) -> Any:
    """Positive values as m * 2**e, with m between sqrt(1/2) and sqrt(2)."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(_INT, lanes.width)
        root_half, mantissa_bits = (integers([n] * lanes.width) for n in (0x3F3504F3, 23))
        bits = builder.bitcast(values[0], integers)
        exponent = builder.ashr(builder.sub(bits, root_half), mantissa_bits)
        mantissa = builder.sub(bits, builder.shl(exponent, mantissa_bits))
        floats = values[0].type
        both = [builder.bitcast(mantissa, floats), builder.sitofp(exponent, floats)]
        return context.make_tuple(builder, signature.return_type, both)

    return _tuple_of(lanes, 2)(lanes), build


@helper
def log(x: Any) -> Any:
    """The natural logarithm of positive, normal numbers, to float32 precision."""
    mantissa, exponent = _split(x)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    return exponent * math.log(2) + s * (2 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7))))


@_intrinsic
def _power_of_two(_: Any, exponent: Any) -> Any:
    def build(context: Any, builder: Any, __: Any, values: Any) -> Any:
        integers = ir.VectorType(_INT, exponent.width)
        bias, mantissa_bits = (integers([n] * exponent.width) for n in (127, 23))
        bits = builder.shl(builder.add(builder.fptosi(values[0], integers), bias), mantissa_bits)
        return builder.bitcast(bits, values[0].type)

    return exponent(exponent), build


@helper
def exp(x: Any) -> Any:
    """The exponential for abs(x) < 87, to 1e-5: a power of two, times a Taylor series."""
    twos = floor(x * (1 / math.log(2)) + 0.5)
    t = x - twos * math.log(2)
    return _power_of_two(twos) * (
        1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120)))))
    )
