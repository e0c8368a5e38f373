"""Keras's name scope, which is also the backend's only sight of an optimizer being built."""

import contextlib
from typing import Any, Self

from keras.src.backend.common.name_scope import name_scope as base_name_scope

from plait import _core


class name_scope(base_name_scope):  # type: ignore[misc]
    """An optimizer builds itself in its first `apply`, which may be traced, inside a scope of its
    own. That runs eagerly, or every step would repeat the assignments that `build` makes."""

    def __enter__(self) -> Self:
        self._contexts = contextlib.ExitStack()
        if hasattr(self.caller, "apply_gradients") and not getattr(self.caller, "built", True):
            self._contexts.enter_context(_core.eager_scope())
        super().__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        with self._contexts:
            super().__exit__(*error)
