"""Tells whether the body of a scan depends on what it leaves in Keras's call context.

A layer that is given `training`, or another context argument, leaves the value in the context, and
later layers that are given none inherit it. In a loop, those include the next iteration's.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any


class Uses:
    """What the layers in one body do with the context `call`."""

    def __init__(self, call: Any, depth: Callable[[], int]) -> None:
        self.call = call
        self._depth, self._own_depth = depth, depth()
        self._given: set[str] = set()
        # Those given outside any branch, which hides the last iteration's value from then on.
        self._overwritten: set[str] = set()
        # A name, the value that a layer found for it, and the layer's default.
        self._inherited: list[tuple[str, Any, Any]] = []

    def note(self, layer: Any, name: str, is_given: bool) -> None:
        if is_given:
            self._given.add(name)
            if self._depth() == self._own_depth:
                self._overwritten.add(name)
        elif name not in self._overwritten and layer._call_has_context_arg.get(name):
            parameter = layer._call_signature.parameters.get(name)
            self._inherited.append(
                (name, self.call.get_value(name), parameter and parameter.default)
            )

    def repeatable(self) -> set[str]:
        """The names for which each layer would get the same value again in the next iteration."""
        return self._given - {
            name
            for name, found, default in self._inherited
            if _or_default(found, default) is not _or_default(self.call.get_value(name), default)
        }


def _or_default(value: Any, default: Any) -> Any:
    return default if value is None else value


class _Local(threading.local):
    # One for each scan that is being traced.
    open: tuple[Uses, ...] = ()


_local = _Local()


@contextlib.contextmanager
def recording(call: Any, depth: Callable[[], int]) -> Iterator[Uses]:
    uses, outer = Uses(call, depth), _local.open
    _local.open = (*outer, uses)
    try:
        yield uses
    finally:
        _local.open = outer


def noting_uses(resolve: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(resolve)
    def wrapper(layer: Any, name: str, call_spec: Any, call: Any, kwargs: dict[str, Any]) -> None:
        for uses in _local.open:
            if uses.call is call:
                uses.note(layer, name, name in call_spec.user_arguments_dict)
        resolve(layer, name, call_spec, call, kwargs)

    return wrapper
