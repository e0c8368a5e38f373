"""`keras.ops.linalg`."""

from collections.abc import Callable
from typing import Any

from keras.src import tree

import plait
from keras_plait.src.conversion import (
    as_float,
    convert_to_tensor,
    on_float,
    on_float_pair,
    on_tensor,
)
from keras_plait.src.unsupported import missing_from
from plait import linalg

__getattr__ = missing_from("keras.ops.linalg")

cholesky = on_float(linalg.cholesky)
cholesky_inverse = on_float(linalg.cholesky_inverse)
det = on_float(linalg.det)
eig = on_float(linalg.eig)
eigh = on_float(linalg.eigh)
inv = on_float(linalg.inv)
lstsq = on_float_pair(linalg.lstsq)
lu_factor = on_float(linalg.lu_factor)
matrix_power = on_tensor(linalg.matrix_power)
matrix_rank = on_float(linalg.matrix_rank)
norm = on_float(linalg.norm)
pinv = on_float(linalg.pinv)
solve = on_float_pair(linalg.solve)
solve_triangular = on_float_pair(linalg.solve_triangular)
svd = on_float(linalg.svd)


def qr(x: Any, mode: str = "reduced") -> tuple[plait.Tensor, plait.Tensor]:
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: Expected one of {{'reduced', 'complete'}}. The mode is {mode!r}.")
    return linalg.qr(as_float(x), mode)


def jvp(fun: Callable[..., Any], primals: Any, tangents: Any, has_aux: bool = False) -> Any:
    primals, tangents = (tree.map_structure(convert_to_tensor, x) for x in (primals, tangents))
    return plait.jvp(fun, primals, tangents, has_aux)
