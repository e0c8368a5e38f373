"""NumPy's rarer functions, `linalg` and `fft`, in the form of `op_cases`."""

import numpy as np
import scipy.linalg
import scipy.special
from op_cases import PAIR, ROWS, B, Case, call

import plait


def versus(name, ours, theirs, shapes=((B, 3, 4),), **options):
    """For what NumPy spells differently."""
    return Case(name, lambda m, *xs: (ours if m is plait else theirs)(*xs), shapes, **options)


def holed(m, x):
    """NaN in some places, and never in a whole line."""
    return m.where(np.arange(12).reshape(3, 4) % 5 == 0, np.nan, x)


def eye(x):
    return np.eye(x.shape[-1], dtype=x.dtype)


def definite(m, x):
    return x @ m.swapaxes(x, -1, -2) + eye(x)


def parts(z, like):
    return z.real.astype(like.dtype), z.imag.astype(like.dtype)


def eigh(m, x):
    values, vectors = m.linalg.eigh(definite(m, x))
    return values, vectors * vectors[:, :1]


def svd(m, x):
    u, s, vt = m.linalg.svd(x, full_matrices=False)
    return u * u[:, :1], s, vt * vt[..., :1]


def stft(x):
    padded = np.pad(x, [(0, 0), (3, 3)], "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 6, -1)[:, ::2]
    return parts(np.fft.rfft(frames * np.pad(np.hamming(4), 1)), x)


SQUARE, TALL, WIDE = ((B, 3, 3),), ((B, 4, 2),), ((B, 2, 4),)
TWO = ((B, 3, 4), (B, 3, 4))
SYSTEM = ((B, 3, 3), (B, 3, 2))
POSITIVE = {"low": 0.3, "high": 3.0}
TAPER = np.hamming(4)

CASES = [
    *(call(name) for name in ("fabs", "deg2rad", "signbit", "sinc", "i0")),
    Case("rad2deg", lambda m, x: m.rad2deg(x / 50)),
    call("cbrt", **POSITIVE),
    *(call(name, shapes=PAIR) for name in ("hypot", "heaviside", "logaddexp2", "copysign")),
    *(call(name, shapes=PAIR) for name in ("fmax", "fmin", "fmod")),
    Case("ldexp", lambda m, x: m.ldexp(x, np.arange(-2, 2))),
    versus("erfc", plait.erfc, scipy.special.erfc),
    versus("lgamma", plait.lgamma, scipy.special.gammaln, **POSITIVE),
    versus(
        "gammainc",
        lambda x: plait.gammainc(1.5, x),
        lambda x: scipy.special.gammainc(x.dtype.type(1.5), x),
        **POSITIVE,
    ),
    *(
        Case(name, lambda m, x, name=name: getattr(m, name)(holed(m, x), axis=1))
        for name in (
            *("nansum", "nanprod", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax"),
            *("nanargmin", "nanargmax", "nancumsum", "nancumprod"),
        )
    ),
    Case("nanquantile", lambda m, x: m.nanquantile(holed(m, x), 0.3, 2), **ROWS),
    call("median", axis=(0, 2), **ROWS),
    call("ptp", axis=0, **ROWS),
    *(
        call("percentile", 30, axis=0, method=method, keepdims=True, **ROWS)
        for method in ("linear", "lower", "higher", "midpoint", "nearest")
    ),
    Case("searchsorted", lambda m, x: m.searchsorted(m.sort(x[:, 0, 0]), x, "right")),
    Case("digitize", lambda m, x: m.digitize(x, np.float32([1, 0, -1]))),
    Case("isin", lambda m, x: m.isin(m.floor(x), m.ceil(x[:, 0, 0]))),
    Case("histogram", lambda m, x: m.histogram(x, 3, (-1, 2))[0]),
    *(
        Case(name, lambda m, *xs, name=name: getattr(m, name)(xs), TWO)
        for name in ("hstack", "vstack", "dstack")
    ),
    Case("array_split", lambda m, x: m.array_split(x, 3)),
    call("rot90", 3, (0, 2)),
    Case("select", lambda m, x: m.select([x < -1, x < 1], [x, x * x], 3)),
    Case("meshgrid", lambda m, x, y: m.meshgrid(x, y), ((B,), (3,))),
    call("kron", shapes=((B, 2), (2, 1, 3))),
    call("inner", shapes=((B, 4), (3, 4))),
    call("cross", shapes=((B, 3), (3,))),
    call("trapezoid", shapes=((B, 4), (4,))),
    *(
        Case(
            f"correlate({mode},{size})",
            lambda m, a, v, mode=mode: m.correlate(a[0], v, mode),
            ((B, 4), (size,)),
            **ROWS,
        )
        for mode in ("same", "full")
        for size in (2, 7)
    ),
    Case("inv", lambda m, x: m.linalg.inv(x + 5 * eye(x)), SQUARE),
    Case("solve", lambda m, a, b: m.linalg.solve(a + 5 * eye(a), b), SYSTEM),
    Case("det", lambda m, x: m.linalg.det(x), SQUARE),
    Case("slogdet", lambda m, x: m.linalg.slogdet(x - 4 * eye(x)), SQUARE),
    Case("cholesky", lambda m, x: m.linalg.cholesky(definite(m, x)), SQUARE),
    Case("eigh", eigh, SQUARE),
    Case("matrix_power", lambda m, x: m.linalg.matrix_power(x + 5 * eye(x), -3), SQUARE),
    *(Case(f"qr{shape}", lambda m, x: m.linalg.qr(x), shape) for shape in (TALL, WIDE)),
    *(Case(f"svd{shape}", svd, shape) for shape in (TALL, WIDE)),
    *(Case(f"pinv{shape}", lambda m, x: m.linalg.pinv(x), shape) for shape in (TALL, WIDE)),
    *(
        Case(f"norm({order})", lambda m, x, order=order: m.linalg.norm(x, order, (2, 1)))
        for order in ("nuc", -2, np.inf)
    ),
    *(
        versus(
            f"lu_factor{shape}",
            lambda x: plait.linalg.lu_factor(x)[0],
            lambda x: np.stack([scipy.linalg.lu_factor(matrix)[0] for matrix in x]),
            shape,
            **ROWS,
        )
        for shape in (TALL, WIDE)
    ),
    versus(
        "solve_triangular",
        lambda a, b: plait.linalg.solve_triangular(a, b),
        lambda a, b: np.linalg.solve(np.triu(a), b),
        SYSTEM,
        low=1.0,
    ),
    versus(
        "fft2", lambda *xs: plait.fft.fft2(xs), lambda a, b: parts(np.fft.fft2(a + 1j * b), a), TWO
    ),
    versus(
        "ifft", lambda *xs: plait.fft.ifft(xs), lambda a, b: parts(np.fft.ifft(a + 1j * b), a), TWO
    ),
    versus("rfft", lambda x: plait.fft.rfft(x, 7), lambda x: parts(np.fft.rfft(x, 7), x)),
    *(
        versus(
            f"irfft({n})",
            lambda *xs, n=n: plait.fft.irfft(xs, n),
            lambda a, b, n=n: np.fft.irfft(a + 1j * b, n).astype(a.dtype),
            TWO,
        )
        for n in (1, 6, 9)
    ),
    versus("stft", lambda x: plait.fft.stft(x, 6, 2, TAPER), stft, ((B, 10),)),
    versus(
        "istft",
        lambda x: plait.fft.istft(plait.fft.stft(x, 6, 2, TAPER), 6, 2, TAPER),
        lambda x: x,
        ((B, 10),),
    ),
    versus(
        "associative_scan",
        lambda x: plait.associative_scan(plait.multiply, x),
        lambda x: np.cumprod(x, 0),
        low=0.5,
        high=1.5,
    ),
    versus("remat", plait.remat(lambda x: plait.sin(x) * x), lambda x: np.sin(x) * x),
    versus(
        "jvp",
        lambda x, v: plait.jvp(lambda y: plait.sin(y) * y, [x], [v])[1],
        lambda x, v: (np.sin(x) + x * np.cos(x)) * v,
        TWO,
    ),
]
