"""What `tf.shape` gives where a size is not known yet.

A traced tensor would not do, since its elements cannot be the sizes of another.
"""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

import optree

import plait
from plait import _core


@dataclasses.dataclass(frozen=True, eq=False)
class SizeOf:
    """A size that a Keras tensor leaves open. An op that is given it reads it on each call."""

    tensor: Any
    axis: int

    def _refuse(self, *_: Any) -> Any:
        raise TypeError(
            "Outside a layer, a size that keras.Input leaves open can only be passed to a tf op. "
            "Compute with it in a layer's call."
        )

    __index__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __floordiv__ = __truediv__ = __rtruediv__ = _refuse


class Sizes(tuple[Any, ...]):
    """Its operators are a vector's, not a tuple's."""

    dtype = _core.as_dtype("int32")

    def __getitem__(self, index: Any) -> Any:
        picked = super().__getitem__(index)
        return Sizes(picked) if isinstance(index, slice) else picked

    def __plait_tensor__(self) -> plait.Tensor:
        return plait.asarray(list(self), self.dtype)


def _on_sizes(name: str, reflected: bool) -> Callable[[Sizes, Any], Any]:
    """Whole numbers stay sizes, so that the result can be a shape."""
    apply = getattr(operator, name)

    def method(self: Sizes, other: Any) -> Any:
        order = -1 if reflected else 1
        others = list(other) if isinstance(other, list | tuple) else [other] * len(self)
        if len(others) == len(self) and all(type(x) in (int, plait.Dim) for x in others):
            return Sizes(map(apply, *(self, others)[::order]))
        return apply(*(self.__plait_tensor__(), other)[::order])

    return method


def _on_tensor(method: str) -> Callable[[Sizes, Any], Any]:
    return lambda self, other: getattr(self.__plait_tensor__(), method)(other)


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    setattr(Sizes, f"__{_name}__", _on_sizes(_name, reflected=False))
    setattr(Sizes, f"__r{_name}__", _on_sizes(_name, reflected=True))
for _name in ("truediv", "rtruediv", "eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Sizes, f"__{_name}__", _on_tensor(f"__{_name}__"))


def _rebuilt(_: None, sizes: Any) -> Any:
    """Once they are known, as when a traced function has returned them, they are a tensor."""
    made = Sizes(sizes)
    return made.__plait_tensor__() if all(type(size) is int for size in made) else made


_register: Callable[..., Any] = optree.register_pytree_node
_register(Sizes, lambda sizes: (list(sizes), None), _rebuilt, namespace="plait")
