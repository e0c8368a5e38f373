"""`tf.TensorShape` and `tf.TensorSpec`."""

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import optree

import plait
from plait import _core
from plait.tf._dtypes import as_dtype


def _size(size: Any) -> Any:
    if size is None or type(size) is _core.Dim:
        return size
    if (number := operator.index(size)) < 0:
        raise ValueError(f"TensorShape: {number} is no size. Use None for one that is not known.")
    return number


def _agree(a: Any, b: Any) -> bool:
    return a is None or b is None or bool(a == b)


class TensorShape(tuple[Any, ...]):
    """A tuple of sizes that also equals a list of them. `TensorShape(None)` has an unknown rank."""

    __slots__ = ()

    def __new__(cls, dims: Any = ()) -> "TensorShape":
        if dims is None or dims is _UNKNOWN:
            return _UNKNOWN
        return super().__new__(cls, map(_size, [dims] if isinstance(dims, int) else dims))

    @property
    def rank(self) -> int | None:
        return len(self)

    ndims = rank

    def as_list(self) -> list[Any]:
        return list(self)

    def is_fully_defined(self) -> bool:
        return self.rank is not None and all(size is not None for size in self)

    def num_elements(self) -> Any:
        return math.prod(self) if self.is_fully_defined() else None

    def concatenate(self, other: Any) -> "TensorShape":
        shapes = (self, TensorShape(other))
        is_known = all(shape.rank is not None for shape in shapes)
        return TensorShape([size for shape in shapes for size in shape] if is_known else None)

    def is_compatible_with(self, other: Any) -> bool:
        shape = TensorShape(other)
        if self.rank is None or shape.rank is None:
            return True
        return len(self) == len(shape) and all(map(_agree, self, shape))

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"The shapes {self} and {TensorShape(other)} are not compatible.")

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"The shape {self} must have the rank {rank}.")

    def merge_with(self, other: Any) -> "TensorShape":
        shape = TensorShape(other)
        self.assert_is_compatible_with(shape)
        if self.rank is None or shape.rank is None:
            return shape if self.rank is None else self
        return TensorShape(b if a is None else a for a, b in zip(self, shape, strict=True))

    def with_rank(self, rank: int) -> "TensorShape":
        return self.merge_with([None] * rank)

    def __getitem__(self, index: Any) -> Any:
        picked = tuple.__getitem__(self, index)
        return tuple.__new__(TensorShape, picked) if type(index) is slice else picked

    def __add__(self, other: Any) -> Any:
        # A reshape's -1 may be among them.
        is_sizes = isinstance(other, tuple | list)
        return tuple.__new__(TensorShape, (*self, *other)) if is_sizes else NotImplemented

    def __radd__(self, other: Any) -> Any:
        is_sizes = isinstance(other, tuple | list)
        return tuple.__new__(TensorShape, (*other, *self)) if is_sizes else NotImplemented

    def __eq__(self, other: Any) -> Any:
        if self is _UNKNOWN or other is _UNKNOWN:
            return self is other or other is None
        return tuple.__eq__(self, tuple(other) if isinstance(other, list) else other)

    def __ne__(self, other: Any) -> Any:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else not equal

    __hash__ = tuple.__hash__


class _UnknownShape(TensorShape):
    __slots__ = ()
    rank = ndims = None

    def __iter__(self) -> Iterator[Any]:
        raise ValueError(
            "Here plait needs the rank of a shape. Give None for each size, as in [None, None]."
        )

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return False

    def __getitem__(self, index: Any) -> Any:
        return self if type(index) is slice else None

    def __repr__(self) -> str:
        return "<unknown>"

    def __reduce__(self) -> Any:
        return TensorShape, (None,)


_UNKNOWN: TensorShape = tuple.__new__(_UnknownShape)

# So that the tracer finds the symbolic sizes in one, as it does in a tuple.
_register: Callable[..., Any] = optree.register_pytree_node
for _namespace in ("plait", "plait.unordered"):
    _register(
        TensorShape,
        lambda shape: (tuple(shape), None),
        lambda _, sizes: tuple.__new__(TensorShape, sizes),
        namespace=_namespace,
    )


class TensorSpec(plait.TensorSpec):
    """A shape and a dtype. A size of None may be anything, and so may a shape of None."""

    name: str | None
    shape: TensorShape

    def __init__(self, shape: Any, dtype: Any = "float32", name: str | None = None) -> None:
        is_unknown = shape is None or shape is _UNKNOWN
        super().__init__(() if is_unknown else shape, dtype)
        vars(self).update(shape=TensorShape(None if is_unknown else self.shape), name=name)

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> "TensorSpec":
        return cls([n if type(n) is int else None for n in tensor.shape], tensor.dtype, name)

    @classmethod
    def from_spec(cls, spec: Any, name: str | None = None) -> "TensorSpec":
        return cls(spec.shape, spec.dtype, name or getattr(spec, "name", None))

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        is_alike = as_dtype(spec_or_tensor.dtype) == self.dtype
        return is_alike and self.shape.is_compatible_with(spec_or_tensor.shape)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, plait.TensorSpec):
            return NotImplemented
        return (self.shape, self.dtype) == (other.shape, other.dtype)

    __hash__ = plait.TensorSpec.__hash__

    def __repr__(self) -> str:
        return f"TensorSpec(shape={self.shape}, dtype={as_dtype(self.dtype)!r}, name={self.name!r})"
