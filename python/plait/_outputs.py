"""Takes the tensors out of a nest, and later puts their values back."""

from typing import Any

from plait import _core
from plait._nest import Template, flatten_fully
from plait._numbers import Number


def is_variable(leaf: object) -> bool:
    return isinstance(leaf, _core.Variable) or hasattr(type(leaf), "__plait_variable__")


class Outputs:
    """Symbolic numbers and sizes travel as tensors, and come back as plain numbers."""

    __slots__ = ("_is_one_tensor", "_numbers", "_template")

    def __init__(self, template: Template, numbers: list[int], is_one_tensor: bool) -> None:
        self._is_one_tensor = is_one_tensor
        self._template = template
        self._numbers = numbers

    @classmethod
    def split(cls, nest: Any, read_variables: bool = False) -> tuple[list[Any], "Outputs"]:
        leaves, structure = flatten_fully(nest)
        holes = [
            i
            for i, leaf in enumerate(leaves)
            if type(leaf) in (_core.Tensor, _core.Dim, Number)
            or (read_variables and is_variable(leaf))
        ]
        values = [leaves[hole] for hole in holes]
        numbers = [i for i, value in enumerate(values) if type(value) in (_core.Dim, Number)]
        tensors = [value.exact() if type(value) is Number else value for value in values]
        return tensors, cls(Template(structure, leaves, holes), numbers, type(nest) is _core.Tensor)

    def join(self, tensors: list[Any]) -> Any:
        if self._is_one_tensor:
            return tensors[0]
        for i in self._numbers:
            tensors[i] = tensors[i].item()
        return self._template.fill(tensors)
