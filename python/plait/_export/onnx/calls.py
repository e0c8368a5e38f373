"""The kernels that a Call node names, as far as ONNX can compute them."""

from collections.abc import Callable

from plait._dtypes import is_float
from plait._export.onnx import functions, text
from plait._export.onnx.basics import (
    broadcast,
    cast,
    concatenate,
    count_true,
    expand_dims,
    full,
    ordered,
    size_of,
    size_value,
    take,
    where,
)
from plait._export.onnx.builder import FLOAT32, INT64, Unsupported, Value
from plait._export.onnx.control_flow import repeat
from plait._export.onnx.graph import Node


def _of_floats(formula: Callable[..., Value]) -> Callable[..., Value]:
    return lambda node, *operands: functions.in_float64(formula)(*operands)


def _view(node: Node, x: Value) -> Value:
    if is_float(x.dtype) or is_float(node.dtype):
        raise Unsupported("the bits of a float, which plait cannot write in ONNX.")
    return cast(x, node.dtype)


def _searchsorted(node: Node, table: Value, wanted: Value) -> Value:
    """A binary search, with NaN after all else."""
    builder, length = table.builder, table.shape[0]
    table, wanted = ordered(table), ordered(wanted)

    def precedes(a: Value, b: Value) -> Value:
        return (a < b) | (b.map("IsNaN") & ~a.map("IsNaN")) if is_float(a.dtype) else a < b

    def halve(_: Value, low: Value, high: Value) -> list[Value]:
        is_open, middle = low < high, (low + high) / 2
        entry = take(table, where(is_open, middle, 0), 0)
        is_later = ~precedes(wanted, entry) if node.settings == "right" else precedes(entry, wanted)
        return [where(is_open & is_later, middle + 1, low), where(is_later, high, middle)]

    if length == 0:
        return full(builder, node.shape, 0, INT64)
    count = size_value(builder, length)
    powers = builder.constant([1 << bit for bit in range(63)], INT64)
    rounds = size_of(count_true(powers <= count, [0]))
    bounds = [full(builder, node.shape, 0, INT64), broadcast(count, node.shape)]
    return repeat(builder, rounds, bounds, halve)[0]


def _bucketize(node: Node, x: Value) -> Value:
    limits = x.builder.constant([*map(float, node.settings.split())], FLOAT32)
    return count_true(~(expand_dims(x, -1) < limits), [-1])


def _fft(real: Value, imaginary: Value) -> list[Value]:
    signal = concatenate([expand_dims(real, -1), expand_dims(imaginary, -1)], 2)
    spectrum = signal.builder.emit("DFT", [signal], *signal.type)
    return [take(spectrum, signal.builder.constant(part, INT64), 2) for part in (0, 1)]


# Those with one result.
_KERNELS: dict[str, Callable[..., Value]] = {
    "cbrt": _of_floats(functions.cbrt),
    "erfc": _of_floats(functions.erfc),
    "hypot": _of_floats(functions.hypot),
    "view": _view,
    "searchsorted": _searchsorted,
    "bucketize": _bucketize,
    "equal": lambda node, a, b: text.equal(a, b),
    "where": lambda node, condition, a, b: where(condition, a, b),
    "look_up": text.look_up,
    "identity": text.identity,
    "token_ids": text.token_ids,
    "token_counts": text.token_counts,
}


def call(node: Node, *operands: Value) -> list[Value]:
    if node.callee == "fft":
        return _fft(*operands)
    if node.callee not in _KERNELS:
        raise Unsupported(f"{node.callee}, which plait cannot write in ONNX.")
    return [_KERNELS[node.callee](node, *operands)]
