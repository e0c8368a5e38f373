"""`tf.saved_model`. It writes a folder in plait's own formats, which TensorFlow cannot read."""

import types

from plait.tf import _names
from plait.tf._loading import load
from plait.tf._saving import DEFAULT_SIGNATURE as DEFAULT_SERVING_SIGNATURE_DEF_KEY
from plait.tf._saving import save


class SaveOptions(types.SimpleNamespace):
    """They concern TensorFlow's own format and devices, so they change nothing."""


class LoadOptions(SaveOptions):
    pass


__all__ = ["DEFAULT_SERVING_SIGNATURE_DEF_KEY", "LoadOptions", "SaveOptions", "load", "save"]
__getattr__ = _names.fallback(globals())
