"""What `tf.strings.split` and its like give for several strings."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import plait
from plait import Tensor
from plait.data._structure import to_numpy
from plait.strings import Rows


class RaggedRows:
    """Rows of different lengths, with the methods of a `RaggedTensor` that read one."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def __plait_map_rows__(self, change: Callable[[Any], Tensor]) -> "RaggedRows":
        is_filled = self._is_filled()
        # No op refuses this in place of the padding.
        filler = "0" if self.dtype.kind == "O" else 0
        values = change(plait.where(is_filled, self._rows.values, filler))
        blank = plait.asarray("" if values.dtype.kind == "O" else False, values.dtype)
        return RaggedRows(Rows(plait.where(is_filled, values, blank), self._rows.lengths))

    def __plait_rows__(self) -> Rows:
        return self._rows

    @property
    def dtype(self) -> Any:
        return self._rows.values.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        return (*self._rows.lengths.shape, None)

    @property
    def flat_values(self) -> Tensor:
        return self._rows.values[self._is_filled()]

    def _is_filled(self) -> Tensor:
        values, lengths = self._rows
        return plait.arange(values.shape[-1]) < lengths[..., None]

    @property
    def values(self) -> Tensor:
        if self._rows.lengths.ndim > 1:
            raise NotImplementedError("of nested rows, plait has only flat_values.")
        return self.flat_values

    def row_lengths(self, axis: int = 1) -> Tensor:
        lengths = self._rows.lengths
        if not -lengths.ndim - 1 <= axis <= lengths.ndim:
            raise ValueError(f"row_lengths: these rows have no axis {axis}.")
        axis %= lengths.ndim + 1
        if axis == lengths.ndim:
            return lengths
        return plait.full(lengths.shape[:axis], lengths.shape[axis], lengths.dtype)

    def _compared(self, compare: Callable[[Any, Any], Tensor], other: Any) -> Any:
        if other is None:
            return NotImplemented
        if (x := plait.asarray(other)).ndim:
            raise NotImplementedError("rows of different lengths compare only with a scalar.")
        return self.__plait_map_rows__(lambda values: compare(values, x))

    def __eq__(self, other: object) -> Any:
        return self._compared(plait.equal, other)

    def __ne__(self, other: object) -> Any:
        return self._compared(plait.not_equal, other)

    __hash__ = object.__hash__

    def nrows(self) -> Tensor:
        return plait.asarray(self.shape[0], "int64")

    def to_tensor(self, default_value: Any = None, name: Any = None, shape: Any = None) -> Tensor:
        values = self._rows.values
        fill = ("" if values.dtype.kind == "O" else 0) if default_value is None else default_value
        values = values if default_value is None else plait.where(self._is_filled(), values, fill)
        for axis, size in enumerate(() if shape is None else shape):
            if size is not None:
                wanted = (*values.shape[:axis], size, *values.shape[axis + 1 :])
                padding = plait.broadcast_to(plait.asarray(fill, values.dtype), wanted)
                values = plait.take(
                    plait.concatenate([values, padding], axis), plait.arange(size), axis
                )
        return values

    def __len__(self) -> int:
        return len(self._rows.lengths)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        values, lengths = self._rows
        index = index if isinstance(index, tuple) else (index,)
        if any(part is Ellipsis or part is None for part in index):
            raise NotImplementedError("index rows of different lengths after to_tensor().")
        outer, inner = index[: lengths.ndim], index[lengths.ndim :]
        picked = from_rows(_trimmed(values[outer], lengths[outer]))
        if not inner:
            return picked
        if isinstance(picked, Tensor):
            return picked[inner]
        if len(inner) > 1 or not isinstance(inner[0], slice) or inner[0].step not in (None, 1):
            raise ValueError("rows of different lengths can only be sliced, as in [:, -2:].")
        return picked._sliced(inner[0])

    def _sliced(self, part: slice) -> "RaggedRows":
        values, lengths = self._rows

        def place(bound: Any, default: Any) -> Any:
            if bound is None:
                return default
            return plait.clip(plait.where(bound < 0, lengths + bound, bound), 0, lengths)

        start = place(part.start, plait.zeros_like(lengths))
        counts = plait.maximum(place(part.stop, lengths) - start, 0)
        steps = plait.arange(_longest(counts))
        is_filled = steps < counts[..., None]
        taken = plait.take_along_axis(
            values, plait.where(is_filled, start[..., None] + steps, 0), -1
        )
        blank = "" if values.dtype.kind == "O" else 0
        return RaggedRows(Rows(plait.where(is_filled, taken, blank), counts))

    def to_list(self) -> list[Any]:
        return [
            row.to_list() if isinstance(row, RaggedRows) else to_numpy(row).tolist() for row in self
        ]

    def numpy(self) -> Any:
        rows = np.empty(len(self), object)
        for i, row in enumerate(self):
            rows[i] = to_numpy(row) if isinstance(row, Tensor) else row.numpy()
        return rows

    def __plait_tensor__(self) -> Tensor:
        raise TypeError("these rows have different lengths. Pad them with to_tensor().")

    def __repr__(self) -> str:
        return f"<RaggedRows {self.to_list() if self._rows.values._is_concrete else self.shape}>"


def _longest(lengths: Tensor) -> Tensor:
    return plait.concatenate([plait.ravel(lengths), [0]]).max()


def _trimmed(values: Tensor, lengths: Tensor) -> Rows:
    """Without the padding that they had beside longer rows."""
    return Rows(values[..., : _longest(lengths)], lengths)


def from_rows(rows: Rows) -> Any:
    """The one row of a scalar is a tensor."""
    return RaggedRows(rows) if rows.lengths.ndim else rows.values


def on_each(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets an op on each string take rows too."""

    @functools.wraps(function)
    def call(input: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(input, RaggedRows):
            return input.__plait_map_rows__(lambda x: function(x, *args, **kwargs))
        return function(input, *args, **kwargs)

    return call


def to_rows(x: Any) -> Rows:
    if isinstance(x, RaggedRows):
        return x._rows
    values = plait.asarray(x)
    return Rows(values, plait.full(values.shape[:-1], values.shape[-1], "int64"))
