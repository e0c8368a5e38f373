"""Sizes that are known only while the program runs, such as that of a dataset's next batch.

Such a size is a symbol from where it is learnt to the end of the *region* around that: the
function, a branch, or one turn of a loop. What lies between becomes one node.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from plait import _core
from plait._trace.numbers import Number, lift_late
from plait._trace.session import Session, current_session

_ADVICE = "pass drop_remainder=True to batch, so that all sizes are fixed"


class Region:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._place = _core.data.place()
        self._outer_blocks = len(session.sized)

    @property
    def has_sizes(self) -> bool:
        return len(self._session.sized) > self._outer_blocks

    def learn_sizes(self, iterator: _core.data.Iterator) -> list[_core.Dim]:
        """The sizes that vary, in the iterator's next element."""
        if _core.data.is_taping():
            raise TypeError(
                "next: the sizes of these elements vary, so here it cannot be called under a "
                f"tape. Call it before the tape is opened, or {_ADVICE}."
            )
        block = _core.data.SizedBlock(iterator)
        self._session.sized.append(block)
        self._place = _core.data.place()
        return block.sizes()

    def close(self, values: list[Any]) -> list[Any]:
        """What stands for each of `values` after the region."""
        while self.has_sizes:
            block = self._session.sized[-1]
            values = list(map(lift_late, values))
            given = {i: x for i, x in enumerate(values) if _is_computed(x)}
            tensors = [x.exact() if type(x) is Number else x for x in given.values()]
            for (i, was), now in zip(given.items(), block.close(tensors), strict=True):
                is_number = type(was) is Number
                values[i] = (
                    Number.traced(now) if is_number else _core.convert(now, now.dtype, was._is_weak)
                )
            self._session.sized.pop()
        return values

    def abandon(self) -> None:
        while self.has_sizes:
            self._session.sized.pop().abandon()


def _is_computed(value: Any) -> bool:
    if type(value) is Number:
        return not value.is_known
    return type(value) is _core.Tensor and not value._is_concrete


@contextlib.contextmanager
def region() -> Iterator[Region]:
    """Whoever opens it must close it, with all the values that outlive it."""
    session = current_session() or Session({})
    session.regions.append(opened := Region(session))
    try:
        yield opened
    finally:
        session.regions.pop().abandon()


def innermost() -> Region:
    session = current_session()
    if session is None or session.regions[-1]._place != _core.data.place():
        raise TypeError(
            "next: the sizes of these elements vary, which a body given to plait.cond, while_loop, "
            f"fori_loop or scan cannot follow. Use Python's own statement, or {_ADVICE}."
        )
    found: Region = session.regions[-1]
    return found
