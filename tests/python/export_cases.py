"""Functions that between them use every primitive and every kernel that a file can hold.

Each takes float32 rows of 4, at least 2 of them. They are the fuzzer's seeds too.
"""

import numpy as np

import plait
from plait import _core, linalg, nn

WORDS = np.array(["a", "b c", "A!", ""], object)
FILTER = np.linspace(-1, 1, 12, dtype=np.float32).reshape(2, 2, 1, 3)


def with_gradient(fn):
    return lambda x: plait.value_and_grad(lambda y: plait.sum(plait.sin(fn(y))))(x)


def floats(x):
    names = """negative abs sign floor ceil rint sqrt exp expm1 log log1p sin cos tan arcsin arccos
        sinh cosh tanh arcsinh arctanh erf erfinv rsqrt"""
    pairs = "add subtract multiply divide floor_divide remainder power arctan2 minimum maximum"
    y = x * 0.5 + 0.1
    results = [getattr(plait, name)(y) for name in names.split()]
    results += [getattr(plait, name)(y, x[:1] + 0.3) for name in pairs.split()]
    return plait.stack([*results, plait.arccosh(y + 1), nn.sigmoid(y)])


def integers(x):
    n = (x * 100).astype("int32")
    compared = plait.stack([n == n[:1], n != 3, n < 50, n <= n[-1]])
    bits = [~n, n & 5, n | 9, n ^ 3, n << 2, n >> 1, plait.gcd(n, 12)]
    return (
        plait.stack(bits),
        compared,
        plait.view(x, "uint32"),
        x.astype("bfloat16").astype("uint8"),
    )


def layout(x):
    parts = plait.concatenate([x[::-2], x[1:].T.reshape(-1, 4), plait.pad(x, ((1, 0), (0, 0)))])
    return nn.relu(parts @ np.eye(4, 3, dtype=np.float32) - 0.4) * plait.arange(3) / x.shape[0]


def lines(x):
    order = plait.argsort(x, 1)
    found = plait.searchsorted(plait.sort(x[0]), x, side="right")
    picked = plait.take_along_axis(plait.cumsum(x, 1) * plait.cumprod(x, 0), order, 1)
    return picked + plait.top_k(x, 2)[0].prod() + plait.argmax(x) + x.min() + x.max() + found


def windows(x):
    image = x[None, :, :, None]
    wide = nn.conv(image, FILTER, padding="same")
    deep = nn.depthwise_conv(wide, FILTER.reshape(2, 2, 3, 1) * x[0, 0], padding="same")
    return nn.max_pool(deep, 2, 1)


def loops(x):
    def turn(state, row):
        state = plait.tanh(state + row)
        return state, state * 2

    last, rows = plait.scan(turn, plait.zeros(4), x, reverse=True)
    while last.sum() < 20:
        last = last * 1.5 + 0.5
    if x[0, 0] > 0.5:
        rows = rows + last
    return plait.remat(plait.cos)(rows * last)


def counting(x):
    total = 0
    for i in range(x.shape[0]):
        total = (total * 2 + i**2 - 1) % (i + 7)
    return plait.dynamic_update_slice(
        x.astype("int32") + total, plait.ones((1, 2), "int32"), [x[0, 0].astype("int32"), 1]
    )


def draws(x):
    key = (x[0, :2] * 1000).astype("uint32")
    noise = plait.random.gamma(key, x.shape, x + 1) + plait.random.uniform(key, x.shape)
    return noise + plait.random.binomial(key, x.shape, 20, 0.3)


def special(x):
    ones = plait.cbrt(x) + plait.erfc(x) + plait.lgamma(x + 1) + plait.i0(x)
    return ones + plait.gammainc(x + 1, x) + plait.hypot(x, 2) + plait.ldexp(x, 2)


def factors(x):
    square = (x.T @ x + plait.diag(plait.arange(1, 5))).astype("float64")
    tall = square[:, :3]
    results = [
        linalg.solve(square, tall),
        linalg.solve_triangular(square, tall),
        linalg.det(square),
        linalg.cholesky(square),
        linalg.lu_factor(tall)[0],
        linalg.eigh(square)[0],
        plait.sort(linalg.eig(square)[0]),
        linalg.svd(tall, compute_uv=False),
        *(linalg.svd(tall, full_matrices=full)[1] for full in (False, True)),
        *(abs(linalg.qr(tall, mode)[1]) for mode in ("reduced", "complete")),
        *plait.fft.fft((x, x * x)),
    ]
    return plait.concatenate([part.reshape(-1).astype("float64") for part in results])


def decoding(x):
    return nn.ctc_decode(x[None], plait.asarray(x.shape[0])[None], "beam_search", 3, 2)


def columns(x):
    ids = (x * 4).astype("int64")
    words = plait.take(WORDS, ids)
    results = [
        _core.hash_ids("c", plait.where(words == "a", words[:1], words), 7),
        _core.salted_hash_ids("c", ids, 11, 1, 2),
        _core.Vocabulary("c", WORDS[:2]).ids(words, 3, -1),
        _core.Vocabulary("c", np.int64([3, 1])).ids(ids, 0, 9, padded=False),
        _core.identity_ids("c", ids, 3, 0) + _core.identity_ids("c", ids, 4),
        _core.bucket_ids("c", x, [0.1, 1 / 3, 0.7]),
        _core.crossed_ids("c", [ids], [words[:, :1]], 100),
    ]
    return plait.stack(results)


def text(x):
    words = plait.take(WORDS, (x[:, 0] * 4).astype("int64"))
    known = _core.Vocabulary("c", np.array(["a", "b c", "c"], object))
    pairs = _core.TextEncoder(_core.Tokenizer(True, True, "whitespace", [1, 2]), known)
    letters = _core.TextEncoder(_core.Tokenizer(False, False, "character", [1]))
    return pairs.sequences(words, 3), pairs.counts(words, 5), letters.sequences(words, 2)


CASES = {
    **{fn.__name__: fn for fn in (floats, integers, counting, factors, decoding, columns, text)},
    **{fn.__name__: with_gradient(fn) for fn in (layout, lines, windows, loops, draws, special)},
}
SIGNATURE = [plait.TensorSpec((None, 4))]


def rows(count):
    return np.random.default_rng(count).uniform(0.05, 0.95, (count, 4)).astype(np.float32)
