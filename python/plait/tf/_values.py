"""What `x.numpy()` gives for scalars and strings in a file that imports `plait.tf`.

TensorFlow gives NumPy's scalars and `bytes`, and plait arrays and `str`. These serve as both.
"""

from typing import Any

import numpy as np

from plait import _core

_LOSSLESS = "surrogateescape"


class Scalar(np.ndarray):
    """An array of no axes that hashes, rounds and prints as NumPy's scalar does."""

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type if self.ndim == 0 else np.ndarray

    def _plain(self) -> Any:
        return self.view(np.ndarray)[()]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(np.ndarray)[()]

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._plain())

    def __round__(self, digits: int | None = None) -> Any:
        return round(self._plain(), digits)

    def __repr__(self) -> str:
        return repr(self._plain())

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._plain().__reduce_ex__(protocol)

    def __getattr__(self, name: str) -> Any:
        if name not in ("is_integer", "as_integer_ratio", "bit_count"):
            raise AttributeError(f"'{self.dtype}' object has no attribute '{name}'")
        return getattr(self._plain(), name)


# As with a scalar, `total += 1` leaves alone any other name for it.
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(Scalar, f"__i{_name}__", getattr(np.ndarray, f"__{_name}__"))


class Text(_core.with_bytes_buffer(str)):  # type: ignore[misc]
    """An element of an array of strings: a `str` that also equals, and decodes as, its bytes."""

    __slots__ = ()

    def __bytes__(self) -> bytes:
        return str.encode(self, "utf-8", _LOSSLESS)

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return bytes(self).decode(encoding, errors)

    def __eq__(self, other: object) -> Any:
        return bytes(self) == other if isinstance(other, bytes) else str.__eq__(self, other)

    def __ne__(self, other: object) -> Any:
        return bytes(self) != other if isinstance(other, bytes) else str.__ne__(self, other)

    __hash__ = str.__hash__

    def __reduce__(self) -> Any:
        return str, (str(self),)


def _taking_bytes(name: str) -> Any:
    def method(self: Text, *args: Any, **kwargs: Any) -> Any:
        is_of_bytes = any(isinstance(argument, bytes) for argument in args)
        return getattr(bytes(self) if is_of_bytes else str(self), name)(*args, **kwargs)

    return method


for _name in (
    *("__add__", "__contains__", "startswith", "endswith", "split", "rsplit", "partition"),
    *("strip", "lstrip", "rstrip", "replace", "find", "count"),
):
    setattr(Text, _name, _taking_bytes(_name))


class Bytes(np.bytes_):  # type: ignore[misc]
    """A scalar string: `bytes` that also equal their text, and have the methods of its array.

    NumPy would parse any other subclass of `bytes` as an int8."""

    __repr__ = bytes.__repr__

    def item(self) -> str:  # type: ignore[override]
        return self.decode("utf-8", _LOSSLESS)

    tolist = __str__ = item  # type: ignore[assignment]

    def __eq__(self, other: object) -> Any:
        return self.item() == other if isinstance(other, str) else bytes.__eq__(self, other)

    def __ne__(self, other: object) -> Any:
        return self.item() != other if isinstance(other, str) else bytes.__ne__(self, other)

    __hash__ = bytes.__hash__

    def __bool__(self) -> bool:
        return len(self) > 0

    def __getitem__(self, index: Any) -> Any:
        return Text(self.item()) if index == () else bytes.__getitem__(self, index)

    def __getattribute__(self, name: str) -> Any:
        if name not in _OF_ARRAYS:
            return super().__getattribute__(name)
        return getattr(np.array(self.item(), object), name)

    def __reduce__(self) -> Any:
        return bytes, (bytes(self[:]),)

    def __deepcopy__(self, memo: object = None) -> Any:
        return self

    __copy__ = __deepcopy__


_OF_ARRAYS = {name for name in dir(np.ndarray) if name[0] != "_"} - {*dir(bytes), *vars(Bytes)}


def to_tf_value(value: Any) -> Any:
    """`value` is a tensor's array, or the one element of that."""
    if isinstance(value, str):
        return Text(value)
    if not isinstance(value, np.ndarray):
        return value
    if not value.dtype.hasobject:
        return value if value.ndim else value.view(Scalar)
    if value.ndim == 0:
        return Bytes(value.item().encode("utf-8", _LOSSLESS))
    return np.fromiter(map(Text, value.ravel()), object, value.size).reshape(value.shape)
