"""`tf.math`."""

from plait.tf import _elementwise, _names, _reductions, _segments
from plait.tf._counting import bincount, confusion_matrix
from plait.tf._elementwise import *  # noqa: F403
from plait.tf._reductions import *  # noqa: F403
from plait.tf._reductions import TopK as TopK
from plait.tf._segments import *  # noqa: F403
from plait.tf._spectrum import angle, imag, real

__all__ = ["angle", "bincount", "confusion_matrix", "imag", "real"]
__all__ += _elementwise.__all__
__all__ += _reductions.__all__
__all__ += _segments.__all__
__getattr__ = _names.fallback(globals())
