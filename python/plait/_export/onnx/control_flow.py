"""Branches and loops, as ONNX's If and Loop."""

from collections.abc import Callable, Sequence

from plait._export.onnx.basics import require, restated, size_value, sizes_value, take, zeros
from plait._export.onnx.builder import BOOL, INT64, Builder, Value
from plait._export.onnx.graph import Graph, Node, Type
from plait._export.onnx.layout import flip
from plait._export.onnx.sizes import Size, symbol_of

Values = Sequence[Value]
# Translates a graph for these inputs, into the scope that is open.
Run = Callable[[Graph, Values], list[Value]]

_COUNTER_AND_FLAG = [Type(INT64, ()), Type(BOOL, ())]


def branch(
    condition: Value, then: Callable[[], Values], otherwise: Callable[[], Values]
) -> list[Value]:
    builder = condition.builder
    first, second = builder.nested([], then), builder.nested([], otherwise)
    types = [x.type for x in first.outputs]
    return builder.emit_all("If", [condition], types, then_branch=first, else_branch=second)


def repeat(
    builder: Builder, count: Size, state: Values, step: Callable[..., Values]
) -> list[Value]:
    """`step(index, *state)` gives the next state and then rows. This gives the last, and stacks.

    ONNX's Scan would need a sequence, and ONNX Runtime's fails on an empty one.
    """
    types = [x.type for x in state]
    body = builder.nested(
        _COUNTER_AND_FLAG + types, lambda index, continues, *now: [continues, *step(index, *now)]
    )
    stacks = [Type(x.dtype, (count, *x.shape)) for x in body.outputs[1 + len(state) :]]
    inputs = [size_value(builder, count), builder.constant(True), *state]
    results = builder.emit_all("Loop", inputs, types + stacks, body=body)
    # After no iterations a runtime cannot know the symbolic sizes of a row.
    stacked = [restated(x, sizes_value(builder, x.shape)) for x in results[len(state) :]]
    return results[: len(state)] + stacked


def _cond(run: Run, builder: Builder, node: Node, inputs: Values) -> list[Value]:
    then, otherwise = node.graphs
    return branch(inputs[0], lambda: run(then, inputs[1:]), lambda: run(otherwise, inputs[1:]))


def _while(run: Run, builder: Builder, node: Node, inputs: Values) -> list[Value]:
    state = [*inputs[: node.state], builder.constant(0, INT64)]

    def step(index: Value, _: Value, *now: Value) -> Values:
        *following, continues = run(node.graphs[0], [*now[:-1], *inputs[node.state : -1]])
        return [continues, *following, now[-1] + 1]

    types = [x.type for x in state]
    body = builder.nested(_COUNTER_AND_FLAG + types, step)
    return builder.emit_all("Loop", [None, inputs[-1], *state], types, body=body)


def _scan(run: Run, builder: Builder, node: Node, inputs: Values) -> list[Value]:
    count, first_captured = node.starts[0], node.state + node.sequences

    def step(index: Value, *state: Value) -> Values:
        at = size_value(builder, count - 1) - index if node.reverse else index
        rows = [take(x, at, 0) for x in inputs[node.state : first_captured]]
        return run(node.graphs[0], [*state, *rows, *inputs[first_captured:]])

    if count == 0:
        # The body would index sequences that are known to be empty.
        empty = (zeros(builder, type) for type in node.types[node.state :])
        return [*inputs[: node.state], *empty]
    results = repeat(builder, count, inputs[: node.state], step)
    return results[: node.state] + [
        flip(x, 0) if node.reverse else x for x in results[node.state :]
    ]


def _with_size(run: Run, builder: Builder, node: Node, inputs: Values) -> list[Value]:
    """ONNX's sizes are all known only at run time, so the graph needs no node around it."""
    symbol, size = symbol_of(node.starts[0]), inputs[-1]
    assert symbol is not None
    builder.symbols[symbol] = require(size, size >= 0, "a size is negative")
    return run(node.graphs[0], inputs[:-1])


RULES = {"Cond": _cond, "While": _while, "Scan": _scan, "WithSize": _with_size}
