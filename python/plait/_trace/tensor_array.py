"""`plait.TensorArray`."""

import math
import operator
import warnings
from typing import Any

from typing_extensions import Self

from plait import _core
from plait._trace.convert.forms import Unmade
from plait._trace.numbers import Number, exact_tensor, lift
from plait._trace.session import Site, current_session

# A loop that is allowed more iterations than this is expected to end by other means.
_MOST_GUESSED = 1 << 20


def _known(value: Any) -> int | None:
    """An integer's value, unless that may differ between the calls of a trace."""
    if type(value) in (Number, _core.Dim):
        return None
    if isinstance(value, _core.Operand) and not _core.as_operand(value)._is_concrete:
        return None
    return operator.index(value)


def _as_size(count: Any) -> Any:
    if (known := _known(count)) is not None:
        return known
    count = lift(count)
    if type(count) is Number and not count._is_run_time_size():
        return count.__plait_size__()
    exact = count.exact() if type(count) is Number else _core.as_operand(count)
    return _core.count_as_size(exact, "TensorArray")


def _open_sites() -> list[Site]:
    return session.open if (session := current_session()) else []


class _Items(Unmade):
    """The elements, while each has been written at an index that Python knows."""

    _is_users_state = True

    def __init__(self) -> None:
        self.by_index: dict[int, _core.Tensor] = {}

    def make(self, shape: tuple[Any, ...], dtype: Any) -> _core.Tensor:
        blank = _core.zeros(shape, dtype)
        if not self.by_index:
            return blank
        rows = _core.stack(list(self.by_index.values()))
        return _core.scatter_update(blank, [[index] for index in self.by_index], rows)


class TensorArray:
    """A list of tensors that a traced loop can write to, by an index that it computes.

    `write` changes the array, and returns it. An element that was never written is zeros. With
    `dynamic_size`, a write beyond the end makes the array longer.
    """

    # The tracer follows its attributes, as it does those of the user's objects.
    _is_users_state = True
    # It does not see which of them the methods read.
    _is_guarded_whole = True

    def __init__(
        self, dtype: Any, size: Any = 0, dynamic_size: bool = False, element_shape: Any = None
    ) -> None:
        self.dtype, self.dynamic_size = _core.as_dtype(dtype), bool(dynamic_size)
        self._length = lift(_as_size(size))
        if type(self._length) is int and self._length < 0:
            raise ValueError(f"TensorArray: the size cannot be {size}.")
        is_whole = element_shape is not None and not any(n is None for n in element_shape)
        self._declared = tuple(element_shape) if is_whole else None
        # Later a tensor, with a row for each element and perhaps some to spare.
        self._rows: _Items | _core.Tensor = _Items()
        self._depth = len(_open_sites())

    @property
    def element_shape(self) -> tuple[Any, ...] | None:
        """None until it is known."""
        if not isinstance(self._rows, _Items):
            return self._rows.shape[1:]
        return next((x.shape for x in self._rows.by_index.values()), self._declared)

    def size(self) -> _core.Tensor:
        return _core.astype(exact_tensor(self._length, int), "int32")

    def write(self, index: Any, value: Any) -> Self:
        x, known = self._element(value), _known(index)
        is_plain = known is not None and type(self._length) is int and not self._blocks()
        if known is None or not is_plain or not isinstance(self._rows, _Items):
            return self._put(self._indices(index).reshape((1,)), x[None])
        if known < 0 or (known >= self._length and not self.dynamic_size):
            raise IndexError(f"TensorArray: cannot write at {known}: the size is {self._length}.")
        self._rows.by_index[known] = x
        self._length = max(self._length, known + 1)
        return self

    def scatter(self, indices: Any, value: Any) -> Self:
        """Writes each row of `value` at its index."""
        return self._put(self._indices(indices), self._element(value))

    def unstack(self, value: Any) -> Self:
        """Writes the rows of `value`, from index 0 on."""
        rows = self._element(value)
        return self._put(_core.arange(rows.shape[0], dtype="int64"), rows)

    def read(self, index: Any) -> _core.Tensor:
        if isinstance(self._rows, _Items) and (known := _known(index)) in self._rows.by_index:
            return self._rows.by_index[known]
        return self.gather(index)

    def gather(self, indices: Any) -> _core.Tensor:
        """The elements at `indices`, stacked."""
        rows = self._buffer()
        return _core.take(rows, self._checked(self._indices(indices), rows), axis=0)

    def stack(self) -> _core.Tensor:
        if self._is_listed() and self._length > 0:
            return _core.stack([self.read(index) for index in range(self._length)])
        rows = self._buffer()
        if self.element_shape is None and not _core.is_tracing():
            warnings.warn(
                "TensorArray: it is empty and has no element_shape, so it stacks to (0,). A trace "
                "of the same code keeps the axes of the elements. Give it an element_shape.",
                stacklevel=2,
            )
        return rows[: self._length] if self.dynamic_size else rows

    def concat(self) -> _core.Tensor:
        """The elements, joined along their first axis."""
        if self._is_listed() and self._length > 0:
            return _core.concatenate([self.read(index) for index in range(self._length)])
        rows = self.stack()
        return rows.reshape((rows.shape[0] * rows.shape[1], *rows.shape[2:]))

    def _is_listed(self) -> bool:
        is_plain = isinstance(self._rows, _Items) and type(self._length) is int
        return is_plain and len(self._rows.by_index) == self._length  # type: ignore[union-attr]

    def _blocks(self) -> list[Site]:
        """The branches and loops being traced that began after the array was made."""
        return _open_sites()[self._depth :]

    def _element(self, value: Any) -> _core.Tensor:
        x = _core.as_operand(value)
        if isinstance(value, _core.Operand) and x.dtype != self.dtype and not x._is_weak:
            raise TypeError(f"TensorArray: it holds {self.dtype}, and cannot take {x.dtype}.")
        return _core.as_data(value, self.dtype)

    def _indices(self, given: Any) -> _core.Tensor:
        x = _core.as_operand(given)
        if x.dtype.kind not in "iu":
            raise TypeError(f"TensorArray: an index must be an integer, not {x.dtype}.")
        return _core.astype(x, "int64")

    def _checked(self, indices: _core.Tensor, rows: _core.Tensor) -> _core.Tensor:
        """An index before the start or in the spare rows is moved to where it raises."""
        is_inside = (indices >= 0) & (indices < exact_tensor(self._length, int))
        return _core.where(is_inside, indices, _core.maximum(indices, rows.shape[0]))

    def _buffer(self) -> _core.Tensor:
        if not isinstance(self._rows, _Items):
            return self._rows
        shape = self.element_shape
        if shape is None and _known(self._length) != 0:
            raise ValueError("TensorArray: nothing has been written, and it has no element_shape.")
        return self._rows.make((_as_size(self._length), *(shape or ())), self.dtype)

    def _room_in_blocks(self, count: Any) -> Any:
        """A block cannot change a shape, so the rows are counted before it: for one write in each
        iteration. If that is too few the program raises, and the call is made again eagerly."""
        session, blocks = current_session(), self._blocks()
        assert session is not None
        lengths = [session.loop_lengths.get(site) for site in blocks if site.is_loop]
        if any(n is None or (type(n) is int and n > _MOST_GUESSED) for n in lengths):
            raise session.refuse_call("a TensorArray grows in a loop of unknown length")
        session.runs_ahead = True
        session.grown_in[id(self)] = blocks[0]
        return _as_size(self._length) + math.prod(map(_as_size, lengths)) * count

    def _put(self, indices: _core.Tensor, values: _core.Tensor) -> Self:
        if indices.ndim != 1 or values.ndim == 0 or values.shape[0] != indices.shape[0]:
            raise ValueError(
                f"TensorArray: cannot write {values.shape} at {indices.shape} indices."
            )
        if self.element_shape not in (None, values.shape[1:]):
            raise ValueError(
                f"TensorArray: its elements are {self.element_shape}, not {values.shape[1:]}."
            )
        rows, length = self._rows, self._length
        if self.dynamic_size:
            ends = _core.concatenate([indices + 1, exact_tensor(length, int)[None]])
            end = _core.max(ends)
            length = int(end) if end._is_concrete else Number.traced(end)
        session, blocks = current_session(), self._blocks()
        if isinstance(rows, _Items):
            grows = self.dynamic_size and blocks
            room = self._room_in_blocks(indices.shape[0]) if grows else _as_size(length)
            rows = rows.make((room, *values.shape[1:]), self.dtype)
        elif self.dynamic_size and not blocks:
            spare = _as_size(_core.maximum(exact_tensor(length, int) - rows.shape[0], 0))
            rows = _core.concatenate([rows, _core.zeros((spare, *rows.shape[1:]), self.dtype)])
        elif self.dynamic_size and session and session.grown_in.get(id(self)) != blocks[0]:
            raise session.refuse_call("a TensorArray grows in more than one loop or branch")
        outside = _core.where(indices < 0, rows.shape[0], indices)
        self._rows = _core.scatter_update(rows, outside[:, None], values)
        self._length = length
        return self
