"""`keras.ops.math`."""

import plait
from keras_plait.src.conversion import on_tensor
from keras_plait.src.unsupported import missing_from
from plait._core import nn

__getattr__ = missing_from("keras.ops", bound_early="gammainc")

erf = on_tensor(plait.erf)
erfinv = on_tensor(plait.erfinv)
logsumexp = on_tensor(nn.logsumexp)
rsqrt = on_tensor(plait.rsqrt)
