"""Keras's variable, stored in a `plait.Variable`."""

from typing import Any

from keras.src.backend.common import KerasVariable

import plait
from keras_plait import ranks
from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.name_scope import is_in_optimizer
from plait import _core


def _in_use(storage: plait.Variable) -> plait.Variable:
    if _core.is_tracing():
        vars(storage)["_is_traced"] = True
    return storage


class Variable(KerasVariable):  # type: ignore[misc]
    # Makes NumPy leave `array + variable` to the variable.
    __array_priority__ = 100

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._storage: plait.Variable | None = None
        # Optimizers and metrics make their variables in the middle of a trace.
        with _core.eager_scope():
            super().__init__(*args, **kwargs)

    def _deferred_initialize(self) -> None:
        with _core.eager_scope():
            super()._deferred_initialize()

    def _initialize(self, value: Any) -> None:
        initial = convert_to_tensor(value, self._dtype)
        if mirror := ranks.local.mirror:
            initial = mirror.adopt(self, initial)
        self._storage = plait.Variable(initial, trainable=self._trainable, name=self.path)
        self._is_optimizer_state = is_in_optimizer()
        if self._is_optimizer_state:
            self._storage._mark_as_optimizer_state()

    @property
    def _device(self) -> str | None:
        """None for what has no say in where a model runs."""
        return None if self._storage is None or self._dtype == "string" else self._storage.device

    def _move_to(self, device: str) -> None:
        """One that a trace has used stays, or that trace would go on with the old storage."""
        if self._device in (None, device) or hasattr(self._storage, "_is_traced"):
            return
        with _core.eager_scope(), plait.device(device):
            value = self.__plait_variable__().value()
            self._storage = plait.Variable(value, trainable=self._trainable, name=self.path)
        if self._is_optimizer_state:
            self._storage._mark_as_optimizer_state()

    def _direct_assign(self, value: plait.Tensor) -> None:
        if replica := ranks.local.replica:
            replica.note_assignment(self)
        storage = self.__plait_variable__() if self._storage is None else self._storage
        _in_use(storage).assign(value)

    def _convert_to_tensor(self, value: Any, dtype: Any = None) -> plait.Tensor:
        return convert_to_tensor(value, dtype)

    @property
    def _value(self) -> plait.Tensor | None:
        return None if self._storage is None else _in_use(self._storage).value()

    @_value.setter
    def _value(self, value: None) -> None:
        """Keras sets None to put off initialization until its stateless scope ends."""
        self._storage = value

    @property
    def trainable(self) -> bool:
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        self._trainable = bool(value)
        if self._storage is not None:
            self._storage.trainable = self._trainable

    def __plait_tensor__(self) -> plait.Tensor:
        value: plait.Tensor = self.value
        return value

    def __plait_variable__(self) -> plait.Variable:
        if self._storage is None:
            raise ValueError(f"The variable {self.path} has no value until its layer is built.")
        # A tape goes by this flag. Reading Keras's own makes a trace with a tape depend on it.
        self._storage.trainable = self._trainable
        return _in_use(self._storage)
