"""The opcodes and conversions, as src/core/scalar_ops.h defines them."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from plait._dtypes import is_float
from plait._export.onnx.basics import (
    cast,
    in_order,
    in_wide,
    ordered,
    require,
    where,
    widened,
)
from plait._export.onnx.builder import BOOL, FLOAT32, FLOAT64, INT64, UINT64, Unsupported, Value
from plait._export.onnx.functions import FUNCTIONS
from plait._export.onnx.graph import Node

Formula = Callable[..., Value]


def _wide(formula: Formula) -> Formula:
    return functools.partial(in_wide, formula)


def _signed(formula: Formula, unsigned: Formula) -> Formula:
    return lambda x: unsigned(x) if x.dtype.kind == "u" else in_wide(formula, x)


def _bitwise(op: str) -> Formula:
    return lambda x, *rest: x.map(op if x.dtype == BOOL else f"Bitwise{op}", *rest)


def _subtract(a: Value, b: Value) -> Value:
    # Runtimes fold a sum with a constant into the convolution before it, but not a difference.
    is_foldable = a.is_image and b.array is not None and is_float(b.dtype)
    return a + -b if is_foldable else in_wide(operator.sub, a, b)


def _extreme(op: str, beats: Formula) -> Formula:
    def pick(a: Value, b: Value) -> Value:
        return a.map(op, b) if is_float(a.dtype) else where(beats(a, b), a, b)

    return functools.partial(in_order, pick)


def _float_remainder(a: Value, b: Value) -> tuple[Value, Value]:
    """C's remainder, and whether Python's is another."""
    rest = a.map("Mod", b, fmod=1)
    return rest, ~rest.equals(0) & ((rest < 0) ^ (b < 0))


def _safe_divisor(b: Value) -> Value:
    """A processor traps on a division by 0, and on the least integer divided by -1."""
    is_unsafe = widened(b).equals(0) if b.dtype == UINT64 else b.equals(0) | b.equals(-1)
    return where(is_unsafe, 1, b)


def _remainder(a: Value, b: Value) -> Value:
    if is_float(a.dtype):
        rest, differs = _float_remainder(a, b)
        return where(differs, rest + b, rest)
    x, y = (a, b) if a.dtype == UINT64 else (widened(a), widened(b))
    return cast(x.map("Mod", _safe_divisor(y)), a.dtype)


def _floor_divide(a: Value, b: Value) -> Value:
    if is_float(a.dtype):
        rest, differs = _float_remainder(a, b)
        near = (a - rest) / b
        # ONNX's Round takes a half to the even side, and this takes it away from zero.
        size = abs(near).map("Floor")
        size = size + cast(abs(near) - size >= 0.5, a.dtype)
        return where(b.equals(0), a / b, where(near < 0, -size, size) - cast(differs, a.dtype))
    if a.dtype == UINT64:
        return where(widened(b).equals(0), 0, a / _safe_divisor(b))
    x, y = widened(a), widened(b)
    safe = _safe_divisor(y)
    was_rounded_up = ~x.map("Mod", safe).equals(0) & ((x < 0) ^ (y < 0))
    quotient = x / safe - cast(was_rounded_up, x.dtype)
    return cast(where(safe.equals(y), quotient, x * y), a.dtype)


def _power(a: Value, b: Value) -> Value:
    if is_float(a.dtype):
        return a.map("Pow", b)
    # Runtimes raise integers through float64, which loses digits and does not wrap.
    square, bits = widened(a), cast(b, UINT64)
    known = b.array if b.array is not None and (b.array >= 0).all() else None
    largest = np.iinfo(b.dtype).max if known is None else known.max(initial=1)
    result = square.like(1)
    for _ in range(int(largest).bit_length()):
        result = where(cast(bits.map("Mod", 2), BOOL), result * square, result)
        square, bits = square * square, bits / 2
    if b.dtype.kind == "i" and known is None:
        result = require(result, widened(b) >= 0, "an integer is raised to a negative power")
    return cast(result, a.dtype)


def _shift(direction: str) -> Formula:
    def shift(a: Value, b: Value) -> Value:
        x, count = cast(a, INT64), cast(b, INT64)
        fits = (count >= 0) & (count < 8 * a.dtype.itemsize)

        def shifted(bits: Value) -> Value:
            steps = cast(where(fits, count, 0), UINT64)
            moved = cast(bits, UINT64).map("BitShift", steps, direction=direction)
            return where(fits, cast(moved, INT64), 0)

        if direction == "RIGHT" and a.dtype.kind == "i":
            return cast(where(x < 0, -1 - shifted(-1 - x), shifted(x)), a.dtype)
        return cast(shifted(x), a.dtype)

    return shift


def _exact(formula: Formula) -> Formula:
    """A result that has wrapped is about 2⁶⁴ or more away from the one in float64."""

    def checked(a: Value, b: Value) -> Value:
        result = formula(a, b)
        gap = formula(cast(a, FLOAT64), cast(b, FLOAT64)) - cast(result, FLOAT64)
        return require(result, abs(gap) < 2.0**62, "a Python integer does not fit in int64")

    return checked


def _threefry(key: Value, counter: Value) -> Value:
    uint32 = np.dtype("uint32")

    def halves(x: Value) -> list[Value]:
        return [cast(x, uint32), cast(x.map("BitShift", 32, direction="RIGHT"), uint32)]

    keys = halves(key)
    keys.append(keys[0].map("BitwiseXor", keys[1]).map("BitwiseXor", 0x1BD11BDA))
    low, high = halves(counter)
    x, y = low + keys[0], high + keys[1]
    for round_ in range(20):
        bits = (13, 15, 26, 6, 17, 29, 16, 24)[round_ % 8]
        x = x + y
        raised = y.map("BitShift", bits, direction="LEFT")
        y = (raised + y.map("BitShift", 32 - bits, direction="RIGHT")).map("BitwiseXor", x)
        if round_ % 4 == 3:
            injection = round_ // 4 + 1
            x, y = x + keys[injection % 3], y + (keys[(injection + 1) % 3] + injection)
    return x


def _select(condition: Value, a: Value, b: Value) -> Value:
    # relu6 is where(x >= 6, 6, relu(x)), and runtimes fuse only a Clip with a convolution.
    test, relu = condition.made_by("LessEqual"), b.made_by("Relu")
    if test and relu and a.dtype == FLOAT32 and a.is_number(6) and test[1][0].is_number(6):
        x = relu[1][0]
        if test[1][1] is x and condition.shape == b.shape == x.shape:
            return x.map("Clip", 0, 6)
    return where(condition, a, b)


def _equal(a: Value, b: Value) -> Value:
    return widened(a).equals(widened(b))


_OPCODES: dict[str, Formula] = {
    **FUNCTIONS,
    "Negative": _wide(operator.neg),
    "Abs": _signed(operator.abs, lambda x: x),
    "Sign": _signed(
        lambda x: where(x > 0, 1, where(x < 0, -1, x)), lambda x: cast(cast(x, BOOL), x.dtype)
    ),
    "Invert": _bitwise("Not"),
    "Relu": _signed(
        lambda x: x.map("Relu") if is_float(x.dtype) else where(x < 0, 0, x), lambda x: x
    ),
    "Add": _wide(operator.add),
    "Subtract": _subtract,
    "Multiply": _wide(operator.mul),
    "Divide": operator.truediv,
    "FloorDivide": _floor_divide,
    "Remainder": _remainder,
    "Power": _power,
    "Minimum": _extreme("Min", operator.lt),
    "Maximum": _extreme("Max", operator.gt),
    "Gate": lambda x, gradient: where(x > 0, gradient, 0),
    "And": _bitwise("And"),
    "Or": _bitwise("Or"),
    "Xor": _bitwise("Xor"),
    "ShiftLeft": _shift("LEFT"),
    "ShiftRight": _shift("RIGHT"),
    "Equal": _equal,
    "NotEqual": lambda a, b: ~_equal(a, b),
    "Less": lambda a, b: ordered(a) < ordered(b),
    "LessEqual": lambda a, b: ordered(a) <= ordered(b),
    "ExactAdd": _exact(operator.add),
    "ExactSubtract": _exact(operator.sub),
    "ExactMultiply": _exact(operator.mul),
    "ExactPower": _exact(_power),
    "AtLeast": lambda a, b: require(a, a >= b, "a Python integer is too small for its use"),
    "AtMost": lambda a, b: require(a, a <= b, "a Python integer is too large for its use"),
    "Divisor": lambda x: require(x, ~widened(x).equals(0), "a Python number is divided by zero"),
    "RandomBits": _threefry,
    "Select": _select,
}

COMBINERS = {
    "sum": _OPCODES["Add"],
    "prod": _OPCODES["Multiply"],
    "min": _OPCODES["Minimum"],
    "max": _OPCODES["Maximum"],
}


def elementwise(node: Node, *operands: Value) -> Value:
    if node.opcode not in _OPCODES:
        raise Unsupported(f"{node.opcode}, which plait cannot write in ONNX.")
    return _OPCODES[node.opcode](*operands)


def convert(node: Node, x: Value) -> Value:
    dtype = node.dtype
    if x.dtype == dtype:
        return x
    if is_float(x.dtype):
        x = widened(x)
    if is_float(dtype) and dtype.itemsize < 4:
        x = cast(x, FLOAT32)
    if not is_float(x.dtype) or dtype.kind not in "iu":
        return cast(x, dtype)
    # plait saturates, and takes NaN to 0. ONNX leaves both undefined.
    limits = np.iinfo(dtype)
    is_above, is_below = x >= float(limits.max), x <= float(limits.min)
    inside = cast(where(is_above | is_below | x.map("IsNaN"), 0, x), dtype)
    return where(is_above, limits.max, where(is_below, limits.min, inside))
