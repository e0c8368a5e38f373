"""The reductions, running totals and searches of `keras.ops.numpy`."""

from collections.abc import Callable
from typing import Any

import plait
from keras_plait.src.conversion import (
    as_float,
    cast,
    convert_to_tensor,
    on_float,
    on_pair,
    on_tensor,
)
from plait import Tensor


def _reduction(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False, **options: Any) -> Tensor:
        return op(convert_to_tensor(x), axis=axis, keepdims=keepdims, **options)

    return reduce


def _float_reduction(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return on_float(_reduction(op))


def _extreme(op: Callable[..., Tensor], combine: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Any, axis: Any = None, keepdims: bool = False, initial: Any = None) -> Tensor:
        values = convert_to_tensor(x)
        if initial is None:
            return op(values, axis=axis, keepdims=keepdims)
        bound = convert_to_tensor(initial, values.dtype)
        if values.size == 0:
            return plait.broadcast_to(bound, plait.any(values, axis, keepdims=keepdims).shape)
        return combine(op(values, axis=axis, keepdims=keepdims), bound)

    return reduce


def _running(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def run(x: Any, axis: Any = None, dtype: Any = None) -> Tensor:
        values = cast(x, dtype)
        result = op(values, axis)
        return result if values.dtype == "bool" else plait.astype(result, values.dtype)

    return run


def _quantile(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def find(
        x: Any, q: Any, axis: Any = None, method: str = "linear", keepdims: bool = False
    ) -> Tensor:
        return op(as_float(x), q, axis, method=method, keepdims=keepdims)

    return find


def _giving_indices(op: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *args, **kwargs: plait.astype(op(*args, **kwargs), "int32")


all = _reduction(plait.all)
any = _reduction(plait.any)
nanmax = _reduction(plait.nanmax)
nanmin = _reduction(plait.nanmin)
nanprod = _reduction(plait.nanprod)
nansum = _reduction(plait.nansum)
prod = _reduction(plait.prod)
ptp = _reduction(plait.ptp)
sum = _reduction(plait.sum)
mean = _float_reduction(plait.mean)
median = _float_reduction(plait.median)
nanmean = _float_reduction(plait.nanmean)
nanmedian = _float_reduction(plait.nanmedian)
nanstd = _float_reduction(plait.nanstd)
nanvar = _float_reduction(plait.nanvar)
std = _float_reduction(plait.std)
var = _float_reduction(plait.var)
max = amax = _extreme(plait.max, plait.maximum)
min = amin = _extreme(plait.min, plait.minimum)
cumprod = _running(plait.cumprod)
cumsum = _running(plait.cumsum)
nancumprod = _running(plait.nancumprod)
nancumsum = _running(plait.nancumsum)
nanpercentile = _quantile(plait.nanpercentile)
nanquantile = _quantile(plait.nanquantile)
percentile = _quantile(plait.percentile)
quantile = _quantile(plait.quantile)
argmax = _giving_indices(_reduction(plait.argmax))
argmin = _giving_indices(_reduction(plait.argmin))
nanargmax = _giving_indices(_reduction(plait.nanargmax))
nanargmin = _giving_indices(_reduction(plait.nanargmin))
argpartition = _giving_indices(on_tensor(plait.argpartition))
count_nonzero = _giving_indices(on_tensor(plait.count_nonzero))
digitize = _giving_indices(on_pair(plait.digitize))
searchsorted = _giving_indices(on_pair(plait.searchsorted))
