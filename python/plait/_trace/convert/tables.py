"""Indexing Python's arrays and lists by a number that only the running program has."""

from typing import Any

import numpy as np

from plait import _core
from plait._trace.convert.forms import Form, Pattern
from plait._trace.numbers import Number

# A longer list would make a larger graph than the loop that it spares from unrolling.
_MOST_ROWS = 1024


def _is_traced_number(index: Any) -> bool:
    return type(index) is Number and not index.is_known


def _row_of(rows: list[Any] | tuple[Any, ...], index: Number) -> Any:
    """None unless the rows are nests of numbers or tensors that are all alike."""
    patterns = [Pattern.of(row) for row in rows]
    for pattern in patterns:
        if not pattern.is_data or pattern.structure != patterns[0].structure:
            return None
    picked = []
    for column in zip(*(pattern.leaves for pattern in patterns), strict=True):
        form = Form.of(column[0])
        if any(Form.of(leaf) != form for leaf in column):
            return None
        picked.append(form.from_tensor(_core.stack([form.to_tensor(x) for x in column])[index]))
    return patterns[0].structure.unflatten(picked)


def subscript(table: Any, index: Any) -> Any:
    """`table[index]`."""
    parts = index if type(index) is tuple else (index,)
    if any(map(_is_traced_number, parts)):
        if type(table) is np.ndarray:
            return _core.as_operand(table)[index]
        if type(table) in (list, tuple) and len(parts) == 1 and 0 < len(table) <= _MOST_ROWS:
            row = _row_of(table, parts[0])
            if row is not None:
                return row
    return table[index]
