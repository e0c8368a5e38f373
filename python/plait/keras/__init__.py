"""Importing this before Keras makes plait its backend, as KERAS_BACKEND=plait does."""

import os
import sys

from keras_plait import hook
from keras_plait.patches.table import CONFIG


def _select() -> None:
    if sys.version_info < (3, 11):
        raise ImportError(hook.OLD_PYTHON)
    config = sys.modules.get(CONFIG)
    if config is None:
        os.environ["KERAS_BACKEND"] = "plait"
        hook.install()
    elif config.backend() != "plait":
        raise ImportError(
            f"Keras is already running on {config.backend()}. "
            "Import plait.keras before keras, or set KERAS_BACKEND=plait."
        )


_select()
