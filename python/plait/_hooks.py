"""What plait asks of its Keras backend, which registers itself here when Keras loads it."""

import dataclasses
from collections.abc import Callable
from types import ModuleType
from typing import Any


@dataclasses.dataclass(frozen=True)
class KerasBackend:
    # These three give modules that need all of Keras, so they cannot be imported with the backend.
    measuring: Callable[[], ModuleType]
    exporting: Callable[[], ModuleType]
    checkpointing: Callable[[], ModuleType]
    # The generator that Keras's unseeded random ops draw from, or None before their first use.
    global_generator: Callable[[], Any]
    set_global_generator: Callable[[Any], None]


# None unless Keras is running on plait.
keras_backend: KerasBackend | None = None
