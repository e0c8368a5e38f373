"""The function of a `scan` or a `reduce`, on a state whose sizes may change."""

from collections.abc import Iterable, Iterator
from typing import Any

from plait import _core
from plait._trace.signature import TensorSpec, as_array
from plait.data._mapping import MappedFunction, applied, check_callable
from plait.data._structure import Structure, split, split_like, to_tensors


class Scan:
    """`specs` are those of the `state`, and `structure` is that of the new dataset."""

    def __init__(
        self,
        op: str,
        initial: Any,
        fn: Any,
        element: Structure,
        element_specs: list[TensorSpec],
        source: Iterable[Any],
    ) -> None:
        check_callable(op, fn)
        leaves, nesting = split(initial)
        self.state = to_tensors(op, leaves)
        self.specs = specs = [
            TensorSpec([n if type(n) is int else None for n in x.shape], x.dtype)
            for x in self.state
        ]

        def step(state: Any, given: Any) -> Any:
            result = applied(fn, (state, given))
            if op == "reduce":
                result = result, ()
            elif not isinstance(result, tuple | list) or len(result) != 2:
                raise TypeError("scan: the function must give a pair of a state and a result.")
            following = split_like(f"{op}: the new state", nesting, result[0])
            return tuple(map(as_array, following, specs)), result[1]

        step.__name__ = getattr(fn, "__name__", op)
        both = split((initial, element.unflatten([0] * element.num_leaves)))[1]
        # A size of the state that the function changes is free, which may free others.
        while True:
            first = _paired(nesting.unflatten(self.state), source)
            self.function = MappedFunction(op, step, both, [*specs, *element_specs], None, first)
            inputs = _core.data.from_generator(None, [], [*specs, *element_specs], 0)
            given = inputs.map(self.function, False, 1).specs()
            loosened = [
                _common(spec, shape) for spec, (shape, _) in zip(specs, given, strict=False)
            ]
            if loosened == specs:
                break
            specs[:] = loosened
        self.structure = nesting if op == "reduce" else self.function.structure.child(1)


def _paired(state: Any, source: Iterable[Any]) -> Iterator[Any]:
    for element in source:
        yield state, element


def _common(spec: TensorSpec, shape: list[int | None]) -> TensorSpec:
    if len(shape) != len(spec.shape):
        return spec
    sizes = zip(spec.shape, shape, strict=True)
    return TensorSpec([a if a == b else None for a, b in sizes], spec.dtype)
