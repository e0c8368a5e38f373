"""Keras's name scope, which is also the backend's only sight of an optimizer being built."""

import contextlib
from typing import Any

from keras.src.backend.common.global_state import get_global_attribute
from keras.src.backend.common.name_scope import name_scope as base_name_scope
from typing_extensions import Self

from plait import _core

# Written out in a method, the word would make every step depend on the model's attribute.
_LABEL = _core.in_layer("optimizer")


def _is_optimizer(caller: object) -> bool:
    return hasattr(caller, "apply_gradients")


def is_in_optimizer() -> bool:
    scopes = get_global_attribute("name_scope_stack") or ()
    return any(_is_optimizer(scope.caller) for scope in scopes)


class name_scope(base_name_scope):  # type: ignore[misc]
    """An optimizer builds itself in its first `apply`, which may be traced, inside a scope of its
    own. That runs eagerly, or every step would repeat the assignments that `build` makes."""

    def __enter__(self) -> Self:
        self._contexts = contextlib.ExitStack()
        if _is_optimizer(self.caller):
            if not is_in_optimizer():
                self._contexts.enter_context(_LABEL)
            if not getattr(self.caller, "built", True):
                self._contexts.enter_context(_core.eager_scope())
        super().__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        with self._contexts:
            super().__exit__(*error)
