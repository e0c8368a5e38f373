"""`tf.saved_model`. It writes a folder in plait's own formats, which TensorFlow cannot read."""

from plait.tf import _names
from plait.tf._loading import load
from plait.tf._saving import DEFAULT_SIGNATURE as DEFAULT_SERVING_SIGNATURE_DEF_KEY
from plait.tf._saving import save

__all__ = ["DEFAULT_SERVING_SIGNATURE_DEF_KEY", "load", "save"]
__getattr__ = _names.fallback(globals())
