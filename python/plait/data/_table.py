"""What the readers share: choosing columns, defaults, and the way from Arrow to a Dataset."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from plait import _core
from plait._trace.signature import TensorSpec
from plait.data._dataset import UNKNOWN_CARDINALITY, Dataset, from_flat_generator
from plait.data._structure import split

TEXT = np.dtype(object)


class Default(NamedTuple):
    """What the user said about a column. Either part may be None."""

    value: Any = None
    dtype: np.dtype[Any] | None = None

    @staticmethod
    def of(given: Any) -> "Default":
        if isinstance(given, type | np.dtype):
            return Default(None, TEXT if given is str else _core.as_dtype(given))
        if isinstance(given, str):
            return Default(given, TEXT)
        if isinstance(given, np.generic):
            return Default(given.item(), _core.as_dtype(given.dtype))
        if given is None or isinstance(given, bool | int | float):
            return Default(given)
        raise TypeError(f"a default must be a number, a string or a dtype, not {given!r}.")

    def dtype_for(self, found: np.dtype[Any]) -> np.dtype[Any]:
        """A Python number leaves the dtype to the data, unless it needs a wider kind."""
        if self.dtype is not None:
            return self.dtype
        if isinstance(self.value, float) and found.kind != "f":
            return np.dtype("float32")
        needs_numbers = found.kind == "O" or (found.kind == "b" and self.value not in (0, 1))
        return np.dtype("int64") if self.value is not None and needs_numbers else found


class Selection:
    """The columns that are wanted. `spell` gives the table's spelling of a name."""

    def __init__(
        self,
        source: str,
        available: Sequence[str],
        columns: Sequence[str] | None,
        label: str | None,
        defaults: Any,
        spell: Callable[[str], str] = str,
    ) -> None:
        self._source, self._available, self._spell = source, dict.fromkeys(available), spell
        self.label = None if label is None else self._known("label", label)
        if isinstance(columns, str):
            raise TypeError(f"{source}: columns must be a list of names, not one string.")
        wanted = available if columns is None else [self._known("columns", n) for n in columns]
        features = [name for name in dict.fromkeys(wanted) if name != self.label]
        # The label is last, as it is in an element.
        self.names = features if self.label is None else [*features, self.label]
        if not features:
            raise ValueError(f"{source}: there is no column to use as a feature.")
        # One number is for every column of numbers.
        self._shared = Default.of(defaults) if isinstance(defaults, int | float) else Default()
        if isinstance(defaults, Mapping):
            self._own = {self._known("defaults", n): Default.of(v) for n, v in defaults.items()}
        elif defaults is None or isinstance(defaults, int | float):
            self._own = {}
        elif isinstance(defaults, list | tuple) and len(defaults) == len(available):
            self._own = dict(zip(available, map(Default.of, defaults), strict=True))
        else:
            raise TypeError(
                f"{source}: defaults must be a dict by column, one number, or a list of "
                f"{len(available)} values, not {defaults!r}."
            )

    def default(self, name: str, has_numbers: bool) -> Default:
        return self._own.get(name, self._shared if has_numbers else Default())

    def _known(self, argument: str, name: str) -> str:
        if not isinstance(name, str):
            raise TypeError(f"{self._source}: {argument} must name a column, not be {name!r}.")
        if (spelt := self._spell(name)) in self._available:
            return spelt
        near = difflib.get_close_matches(spelt, self._available, 3) or list(self._available)[:20]
        raise ValueError(
            f"{self._source}: {argument} names the column {name!r}, which is not there. Among "
            f"those that are: {', '.join(map(repr, near))}."
        )


def to_tensor(values: Any, dtype: np.dtype[Any]) -> _core.Tensor:
    """`values` is an Arrow array without nulls."""
    if dtype != TEXT:
        return _core.as_data(values.to_numpy(zero_copy_only=False), dtype)
    values = values.cast(pa.large_binary())
    _, offsets, data = values.buffers()
    ends = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    return _core.data.strings_between(ends, np.frombuffer(data or b"", np.uint8))


class Table(NamedTuple):
    """`blocks` gives many rows at a time, with a tensor for each of the selection's names."""

    selection: Selection
    row_specs: list[TensorSpec]
    blocks: Callable[[], Iterable[list[_core.Tensor]]]
    length: int

    def dataset(self, batch_size: int | None) -> Dataset:
        names, label = self.selection.names, self.selection.label
        features = {name: 0 for name in names if name != label}
        structure = split(features if label is None else (features, 0))[1]
        specs = [TensorSpec((None, *spec.shape), spec.dtype) for spec in self.row_specs]
        blocks = from_flat_generator(self.blocks, specs, structure, UNKNOWN_CARDINALITY)
        rows = blocks._then(blocks._core.unbatch(self.length))
        return rows if batch_size is None else rows.batch(batch_size)
