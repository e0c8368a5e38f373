"""Puts back the state that running something changes."""

import random
from typing import Any

import numpy as np
from typing_extensions import Self

from plait import _core, _hooks


class Undo:
    """Covers the variables that this thread assigns, and the global random generators."""

    # Whether to leave all as it is at the end.
    keeps_changes = False

    def __enter__(self) -> Self:
        self._python, self._numpy = random.getstate(), np.random.get_state()
        keras = _hooks.keras_backend
        self._keras = keras and keras.global_generator()
        self.journal = _core.Journal()
        self.journal.__enter__()
        return self

    def rewind(self) -> None:
        self.journal.restore()
        random.setstate(self._python)
        np.random.set_state(self._numpy)

    def __exit__(self, *error: Any) -> None:
        try:
            if self.keeps_changes:
                return
            self.rewind()
            # Keras seeds a new generator from Python's, so one made meanwhile must go.
            if keras := _hooks.keras_backend:
                keras.set_global_generator(self._keras)
        finally:
            self.journal.__exit__()
