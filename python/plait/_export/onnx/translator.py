"""Walks a trace, and hands each node to the rule for its primitive."""

from collections.abc import Callable, Sequence

from plait._export.onnx import (
    basics,
    calls,
    control_flow,
    elementwise,
    indexing,
    layout,
    patches,
    reductions,
    text,
    windows,
)
from plait._export.onnx.builder import STRING, Builder, Unsupported, Value
from plait._export.onnx.graph import Graph, Guard, Node, Trace
from plait._export.onnx.sizes import symbol_of

# For the primitives with operands and one result. Each takes the node and then those.
_RULES: dict[str, Callable[..., Value]] = {
    "Iota": lambda node, start: basics.iota(start.builder, node.shape[0]) + start,
    "Elementwise": elementwise.elementwise,
    "Convert": elementwise.convert,
    "StopGradient": lambda node, x: x,
    "Broadcast": lambda node, x: basics.broadcast(x, node.shape),
    "Transpose": lambda node, x: basics.transpose(x, node.axes),
    "Reshape": lambda node, x: basics.reshape(x, node.shape),
    "Slice": layout.slice_,
    "Pad": layout.pad,
    "Concatenate": lambda node, *parts: basics.concatenate(parts, node.axes[0]),
    "Reduce": reductions.reduction,
    "ArgReduce": reductions.arg_reduction,
    "Argsort": reductions.argsort,
    "ArgLargest": reductions.arg_largest,
    "Cumulative": reductions.cumulative,
    "Gather": indexing.gather,
    "Scatter": indexing.scatter,
    "Unfold": lambda node, image: patches.unfold(node, image, node.shape[1:-2]),
    "Fold": windows.fold,
    "WindowMax": windows.window_max,
    "WindowRoute": patches.window_route,
    "WindowDot": windows.window_dot,
    "WindowSpread": patches.window_spread,
    "WindowFilter": patches.window_filter,
    "Matmul": windows.matmul,
}
_KEEP_IMAGES = ("Elementwise", "Slice", "Pad", "Concatenate", "WindowDot")


class _Translator:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def run(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        values = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph.nodes:
            self._builder.layer, self._builder.location = node.layer, node.location
            operands = [values[x] for x in node.inputs]
            try:
                results = self._translate(node, operands)
            except Unsupported as error:
                raise NotImplementedError(f"export: {_place(node)} uses {error}") from None
            self._note_origin(node, operands, results[0])
            values.update(zip(node.outputs, results, strict=True))
        return [values[x] for x in graph.outputs]

    def _translate(self, node: Node, operands: list[Value]) -> list[Value]:
        builder = self._builder
        if all(0 in type.shape for type in node.types):
            return [basics.zeros(builder, type) for type in node.types]
        if node.primitive in control_flow.RULES:
            return control_flow.RULES[node.primitive](self.run, builder, node, operands)
        if node.primitive == "Call":
            return calls.call(node, *operands)
        if node.primitive == "Size":
            return [basics.size_value(builder, node.starts[0])]
        if node.primitive == "Constant" and node.array is not None:
            if node.dtype == STRING:
                text.check_text(node.array)
            return [basics.broadcast(builder.constant(node.array), node.shape)]
        if node.primitive not in _RULES:
            raise Unsupported(f"{node.primitive}, which plait cannot write in ONNX.")
        return [_RULES[node.primitive](node, *operands)]

    def _note_origin(self, node: Node, operands: list[Value], result: Value) -> None:
        base = result.base
        # An outer scope's value outlives these operands.
        is_local = base.depth == len(self._builder.scopes) - 1
        if is_local and base.origin is None and all(x.base is not base for x in operands):
            base.origin = (node, operands)
        if node.primitive in _KEEP_IMAGES:
            result.is_image |= any(x.is_image and x.rank == result.rank for x in operands)


def _place(node: Node | None) -> str:
    place = node.location if node and node.location else "the function"
    return f"{place} (in {node.layer})" if node and node.layer else place


def _refuse_updates(trace: Trace) -> None:
    for output, input in trace.updates:
        value = trace.graph.outputs[output]
        node = next((node for node in trace.graph.nodes if value in node.outputs), None)
        name = trace.variables[input - len(trace.arguments)][0]
        raise NotImplementedError(
            f"export: {_place(node)} gives {f'the variable {name}' if name else 'a variable'} a "
            "new value, and an ONNX graph has no state. Take the state as an argument and return "
            "it, or use plait's own format."
        )


def _guard_failure(builder: Builder, guard: Guard) -> Value:
    try:
        size = basics.size_value(builder, guard.size)
    except Unsupported as error:
        place = guard.location or "the function"
        raise NotImplementedError(f"export: {place} uses {error}") from None
    holds = {"zero": size.equals(0), "nonzero": ~size.equals(0), "nonnegative": size >= 0}
    message = f"this graph is right only where {guard.text}"
    return basics.failure(holds[guard.relation], message, guard.location)


def _after(zero: Value, x: Value) -> Value:
    """`x`, made to depend on `zero`, since a runtime may skip what no output needs."""
    array = basics.reshape(x, x.shape or (1,))
    held = basics.restated(array, basics.sizes_value(x.builder, array.shape) + zero)
    return basics.reshape(held, x.shape)


def translate(trace: Trace, inputs: Sequence[str], outputs: Sequence[str], opset: int) -> Builder:
    _refuse_updates(trace)
    builder = Builder(opset)
    arguments = builder.scopes[0].inputs
    for name, type in zip(inputs, trace.arguments, strict=True):
        arguments.append(Value(builder, builder.unused_name(name), *type))
    # No other value may take these names meanwhile.
    reserved = [builder.unused_name(name) for name in outputs]
    for x in arguments:
        for axis, size in enumerate(x.shape):
            if symbol := symbol_of(size):
                builder.symbols[symbol] = basics.measure(x, axis)
    failures = [_guard_failure(builder, guard) for guard in trace.guards]
    weights = [builder.constant(array, name=name or "variable") for name, array in trace.variables]
    results = _Translator(builder).run(trace.graph, [*arguments, *weights])
    builder.layer = builder.location = ""
    if failures:
        results = [_after(sum(failures[1:], failures[0]), x) for x in results]
    for name in reserved:
        builder.release_name(name)
    builder.finish(list(zip(results, reserved, strict=True)))
    return builder
