"""What plait's own variables and Keras's, which hold one, have in common."""

from typing import Any

from plait import _core


def is_variable(leaf: object) -> bool:
    return isinstance(leaf, _core.Variable) or hasattr(type(leaf), "__plait_variable__")


def is_initialized(variable: Any) -> bool:
    """Keras gives a variable its value only once its layer is built."""
    return getattr(variable, "_storage", variable) is not None


def storage_of(variable: Any) -> _core.Variable:
    is_own = isinstance(variable, _core.Variable)
    storage: _core.Variable = variable if is_own else variable.__plait_variable__()
    return storage
