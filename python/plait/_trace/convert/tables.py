"""Indexing Python's arrays and lists by a number that only the running program has."""

from typing import Any

import numpy as np

from plait import _core
from plait._nest import flatten_fully
from plait._trace.convert.forms import Form, Nest, Pattern, forms_in, is_data, rebuild, tensors_of
from plait._trace.numbers import Number
from plait._trace.session import current_session

# A longer list would make a larger graph than the loop that it spares from unrolling.
_MOST_ROWS = 1024


def _is_traced_number(index: Any) -> bool:
    return type(index) is Number and not index.is_known


def _pattern_of(rows: list[Any]) -> Pattern:
    """None unless the rows are nests of numbers or tensors that are all alike."""
    nests = [nest for nest in map(Nest.of, rows) if nest is not None]
    if not nests:
        forms = [Form.of(row) if is_data(row) else None for row in rows]
        return forms[0] if all(form == forms[0] for form in forms) else None
    first = nests[0]
    if len(nests) < len(rows) or any(nest.structure != first.structure for nest in nests):
        return None
    children = [
        _pattern_of(list(column)) for column in zip(*(n.children for n in nests), strict=True)
    ]
    originals = tuple(row for row in rows if not isinstance(row, tuple | _core.Tensor))
    is_whole = all(child is not None for child in children)
    return Nest(first.structure, children, first.build, originals) if is_whole else None


def _holds_arrays(rows: Any) -> bool:
    nest = Nest.of(rows)
    return any(map(_holds_arrays, nest.children)) if nest else isinstance(rows, np.ndarray)


def _noting_arrays(tensors: list[Any]) -> None:
    if session := current_session():
        session.arrays.update({id(x): (x, session.blamed) for x in tensors})


def subscript(table: Any, index: Any) -> Any:
    """`table[index]`."""
    parts = index if type(index) is tuple else (index,)
    if not any(map(_is_traced_number, parts)):
        return table[index]
    if type(table) is np.ndarray:
        row = _core.as_operand(table)[index]
        _noting_arrays([row] if row.ndim else [])
        return row
    is_listed = type(table) in (list, tuple) and len(parts) == 1 and 0 < len(table) <= _MOST_ROWS
    pattern = _pattern_of(list(table)) if is_listed else None
    if pattern is None or not any(True for _ in forms_in(pattern)):
        return table[index]
    columns = zip(*(tensors_of(pattern, row) for row in table), strict=True)
    row = rebuild(pattern, (_core.stack(list(column))[parts[0]] for column in columns))
    _noting_arrays(flatten_fully(row)[0] if _holds_arrays(table) else [])
    return row
