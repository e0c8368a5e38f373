"""Which objects hold state, and the names that lead from an object to its parts."""

import collections
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from plait import _core, _hooks
from plait._trace.state.objects import is_user_class
from plait._variables import is_variable

_PLAIN = frozenset({bool, int, float, str, bytes, type(None), _core.Tensor})
# The attribute of a Checkpoint whose parts count as its own.
ROOT = "_checkpoint_root"


class Trackable:
    """The base of plait's own classes whose attributes a checkpoint follows."""

    # The tracer undoes changes to its attributes, as it does for the user's own objects.
    _is_users_state = True


def keras_support(value: Any) -> Any:
    """`keras_plait.checkpointing`, if `value` is one of Keras's objects."""
    if _hooks.keras_backend is None or "keras" not in sys.modules:
        return None
    support = _hooks.keras_backend.checkpointing()
    return support if isinstance(value, support.KINDS) else None


def root_of(value: Any) -> Any:
    return vars(value).get(ROOT) if isinstance(value, Trackable) else None


def is_container(value: Any) -> bool:
    return isinstance(value, Mapping | list | tuple | collections.deque)


def state_holder(value: Any) -> Any:
    """What has `_save_state` and `_restore_state` for state that is in no variable, or None."""
    if hasattr(type(value), "_save_state"):
        return value
    if (root := root_of(value)) is not None:
        return state_holder(root)
    support = keras_support(value)
    return support.state_holder(value) if support else None


def parts_of(value: Any) -> dict[str, Any]:
    """What may hold state, by name."""
    named: Any
    if is_variable(value) or hasattr(type(value), "_save_state"):
        return {}
    if support := keras_support(value):
        named = support.parts_of(value).items()
    elif isinstance(value, Mapping):
        named = value.items()
    elif is_container(value):
        named = zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    elif (root := root_of(value)) is not None:
        own = {name: part for name, part in vars(value).items() if name != ROOT}
        named = (parts_of(root) | own).items()
    elif isinstance(value, Trackable | types.SimpleNamespace) or is_user_class(type(value)):
        named = () if isinstance(value, type) else getattr(value, "__dict__", {}).items()
    else:
        return {}
    kept = [(str(name), part) for name, part in named if type(part) not in _PLAIN]
    if len(dict(kept)) != len(kept):
        raise ValueError(f"A checkpoint cannot tell apart the keys {[name for name, _ in kept]}.")
    return dict(kept)


def joined(path: str, name: str) -> str:
    escaped = quote(name, safe=" :") or "%"
    return f"{path}/{escaped}" if path else escaped


def walk(root: Any) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    """Each object that `root` leads to, once, with its shortest path and its parts."""
    # It keeps the objects alive, so that no id is used twice.
    seen = {id(root): root}
    queue = collections.deque([("", root)])
    while queue:
        path, value = queue.popleft()
        if isinstance(value, set | frozenset) and any(is_variable(x) or parts_of(x) for x in value):
            raise ValueError(f"A checkpoint cannot name what is in the set {path}. Use a list.")
        parts = parts_of(value)
        yield path, value, parts
        for name, part in parts.items():
            if id(part) not in seen:
                seen[id(part)] = part
                queue.append((joined(path, name), part))
