"""Calls of every function in `plait.tf`, on ordinary and on edge arguments.

Each is an expression over OPERANDS. `record.py` stores what TensorFlow makes of it.
"""

import builtins
import re

import numpy as np

NAN, INF = np.nan, np.inf
_random = np.random.RandomState(0)
OPERANDS = {
    "x": np.float32([[0.5, -1.5, 2.5], [2.0, 0.75, -0.25]]),
    "p": np.float32([[0.2, 0.3, 0.5], [0.9, 0.06, 0.04]]),
    # Zeros, ties and the places where activations bend.
    "z": np.float32([0, 0, 1, 1, -1, 6]),
    "t": np.float32([0, 1, 1, 0, -1, 6]),
    # No gradient is recorded for it.
    "edge": np.float32([NAN, INF, -INF, -0.0, 1e30, -100, 100]),
    "d": np.float64([0.1, 0.7]),
    "h": np.float16([0.5, 0.25]),
    "i": np.int32([[7, -2, -9], [3, 3, 1]]),
    "small": np.int8([100, 100, -3]),
    "u": np.uint8([0, 200, 255]),
    "big": np.int64([2**40 + 1, 5]),
    "ids": np.int32([2, 0]),
    "b": np.array([[True, False, True], [False, False, True]]),
    "s": np.array(["b", "a", "b"], object),
    "empty": np.zeros((0, 3), "float32"),
    "one": np.float32(1.5),
    "cube": np.arange(12, dtype="float32").reshape(2, 3, 2) / 4,
    "m": np.float32([[4, 1], [1, 3]]),
    "image": _random.randint(-8, 8, (1, 4, 3, 2)).astype("float32") / 4
    + np.arange(24, dtype="float32").reshape(1, 4, 3, 2) / 128,
    "kernel": _random.randint(-4, 4, (2, 2, 2, 1)).astype("float32") / 2,
}
DIFFERENTIATED = ("x", "p", "z", "t", "d", "one", "cube", "m", "image", "kernel")

# Functions, with a prefix, and then the arguments that each is called with.
_FAMILIES = {
    """tf.math. abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc erfinv exp expm1
    floor is_finite is_inf is_nan lgamma log log1p log_sigmoid negative reciprocal
    reciprocal_no_nan rint round rsqrt sigmoid sign sin sinh softplus softsign sqrt square tan
    tanh zero_fraction""": "x; z; edge; d; i; empty; s",
    "tf.math. abs negative round sign square sqrt sigmoid": "h; small; 2.0; [1, -2]",
    "tf.nn. relu relu6 elu selu gelu leaky_relu silu softplus softsign l2_loss":
        "x; z; edge; d; empty",
    "tf.nn. relu relu6 leaky_relu": "i",
    "tf.math. softmax log_softmax l2_normalize": "x; x, 0; z; edge; x, 2; empty; z[:2]",
    """tf.math. add subtract multiply divide floordiv floormod maximum minimum pow
    squared_difference equal not_equal less less_equal greater greater_equal""":
        """x, p; z, t; x, 2; 2.0, x; i, 2; i, -4; big, 3; small, small; edge, edge[::-1]; x, z;
        x, i; empty, x[0]""",
    "tf.math. atan2 divide_no_nan multiply_no_nan xlogy xlog1py xdivy":
        "x, p; z, t; edge, 0.0; 0.0, edge; d, d; x, z",
    "tf.math. floordiv floormod divide": "i, 0; i, i - 3; z, 0.0",
    "tf. truncatediv truncatemod": "i, 2; i, -4; i, 0; big, 3",
    "tf.math. equal not_equal add": "s, 'b'; s, s; b, b",
    "tf.math. logical_and logical_or logical_xor": "b, b[::-1]; b, True; i, i; b, b[0, :2]",
    "tf.bitwise. bitwise_and bitwise_or bitwise_xor left_shift right_shift": "i, 3; u, 1; x, x",
    """tf.math. reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_logsumexp
    reduce_std reduce_variance reduce_euclidean_norm count_nonzero""":
        """x; x, 1; x, [0, -1], True; x, []; z; z[:2]; z[:4]; i, 1; small; edge; empty;
        empty, 0; one; x, 2; x, [0, 0]; b""",
    "tf.math. reduce_any reduce_all": "b; b, 1; b, 0, True; b[:0]; i; b, 2",
    "tf.math. argmax argmin": "x; x, 1; x, -1, tf.int32; z[:4]; i, 1; b, 1; empty; empty, 1; x, 2",
    "tf.math. cumsum cumprod": "x; x, 1, True; x, -1, True, True; z; small; empty; x, 2; edge",
    "tf.math. top_k": "x; x, 2; z, 4; i, 2; x, 0; x, 4; one; x, 2, True, tf.int64",
    "tf.math. in_top_k": "ids, x, 1; [1, 1], p, 2; [5, -1], p, 3; [0], z[None], 4; [0], p, 1",
    """tf.math. unsorted_segment_sum unsorted_segment_mean unsorted_segment_max
    unsorted_segment_min""":
        "x, ids, 4; x, [1, 1], 2; x, [-1, 0], 1; x, ids, 2; i, ids, 3; x, [0], 1",
    "tf.math. segment_sum segment_mean segment_max segment_min":
        "x, [0, 2]; z, [0, 0, 1, 1, 1, 3]; i, [0, 0]; x, [-1, 0]",
    "tf. identity stop_gradient zeros_like ones_like shape size rank transpose squeeze is_tensor":
        "x; i; s; b; empty; one; [1, 2]; 1.5",
    "tf. constant convert_to_tensor":
        """1; 1.5; [1, 2.5]; 2**40; [True]; 'a'; []; np.ones(2); x; [1, 2], tf.float64;
        [1.5], tf.int32; 1.5, tf.int64; np.float32([1.5]), tf.int32; [[1], [2, 3]]; None;
        'a', tf.float32; 1, tf.string; x, tf.int32; 0.1, tf.float64; [1, 'a']""",
    "tf. cast saturate_cast":
        """x, tf.int32; x, tf.float16; i, tf.float32; i, tf.uint8; big, tf.int32; x, tf.float64;
        u, tf.int8; s, tf.float32""",
    "tf. zeros ones":
        "[2]; []; 2; (1, 2), tf.int64; [0, 2]; [2], tf.bool; [-1]; tf.shape(x); [1.5]",
    "tf. sort argsort":
        "x; x, 0; z, 0, 'DESCENDING'; i, -1, 'DESCENDING'; u, 0, 'DESCENDING'; x, 2",
    "tf. unique unique_with_counts": "i[1]; [3, 1, 3, 2, 1]; s; i; ids[:0]; ids, tf.int64",
    """tf. tensor_scatter_nd_update tensor_scatter_nd_add tensor_scatter_nd_sub
    tensor_scatter_nd_max tensor_scatter_nd_min""":
        """x, [[0, 1], [1, 2]], [9.0, -8.0]; x, [[1]], p[:1]; i, [[0, 0]], [5];
        x, [[2, 0]], [1.0]; x, [[-1, 0]], [1.0]; x, [[0]], [1.0]; i, [[0, 0]], [1.5]""",
    "tf.linalg. norm normalize":
        """x; x, 1; x, 2, 1; x, np.inf, 0; x, 3; z[:2]; x, 'fro', [0, 1]; x, 1, [0, 1];
        x, np.inf, [0, 1]; x, -1""",
    "tf.linalg. det slogdet inv trace diag_part matrix_transpose": "m; cube[:, :2]; x; z; m * 0",
    "tf.linalg. solve triangular_solve": "m, x; m * [1, 2], x, adjoint=True; m, p[:1]; x, x",
    "tf.nn. sigmoid_cross_entropy_with_logits softmax_cross_entropy_with_logits":
        "tf.one_hot(ids, 3), x; p, x; z[1:3], t[:2]; p, x * 100; p[0], x; p, z",
    "tf.nn. max_pool avg_pool max_pool2d avg_pool2d":
        """image, 2, 1, 'VALID'; image, 2, 2, 'SAME'; image, [1, 3, 2, 1], [1, 2, 1, 1], 'SAME';
        image, 2, 1, 'full'; x, 2, 1, 'VALID'""",
    "tf.nn. max_pool1d avg_pool1d": "cube, 2, 1, 'VALID'; cube, 2, 2, 'SAME'",
    "tf.nn. conv2d depthwise_conv2d":
        """image, kernel, [1, 1, 1, 1], 'VALID'; image, kernel, [1, 2, 2, 1], 'SAME';
        image, kernel, [1, 1, 1, 1], 'SAME', dilations=[2, 2];
        image, kernel, [1, 1, 1, 1], [[0, 0], [1, 0], [0, 1], [0, 0]];
        image[..., :1], kernel, [1, 1, 1, 1], 'SAME'; image, kernel, [2, 1, 1, 1], 'SAME'""",
    """tf.debugging. assert_equal assert_none_equal assert_less assert_less_equal
    assert_greater assert_greater_equal assert_near""": "x, x; x, x + 1; x + 1, x; empty, 1.0",
    "tf.debugging. assert_positive assert_negative assert_non_negative assert_non_positive":
        "p; -p; z[:2]",
    "tf.debugging. check_numerics assert_all_finite": "x, 'x'; edge, 'edge'",
    "tf.keras.backend. mean sum prod max min std var": "x; x, 1, True; z[:4]",
    "tf.keras.backend. any all": "b; x, 1",
    """tf.keras.backend. argmax argmin sqrt flatten batch_flatten expand_dims l2_normalize relu
    cast_to_floatx""": "x; z[None]",
    "tf.keras.backend. int_shape ndim dtype": "x; ids",
}  # fmt: skip

_SINGLES = """
tf.math.logical_not(b); tf.math.logical_not(i); tf.bitwise.invert(i); tf.bitwise.invert(u)
tf.add_n([x, p, x]); tf.add_n([i]); tf.add_n([]); tf.add_n([x, x[0]]); tf.add_n([d, d[:, None]])
tf.scalar_mul(2.0, x); tf.scalar_mul(one, x); tf.scalar_mul(x, x); tf.pow(i, -1); tf.pow(z, 0.0)
tf.pow(z, 2.0); tf.pow(z, 0.5); tf.pow(0.0, z[2:4]); x + p; x - 1; 2 * x; x / p; x // p; x % p
x ** 2; -x; abs(z); x @ tf.transpose(p); x > p; x == x; big / 1; big / big; 3 / big; i / 2; i // 2
i % -4; i // 0; i % 0; 1 // (i - 3); ~b; b & b; b | b; b ^ b; i + 1.5; d * 0.1; h * 2; u + 100
s + 'c'; s == b'a'; x + z; x[0]; x[:, -1]; x[::-1, 1:]; x[..., None]; x[2]; x[5:]; x[ids[1]]; x[b]
x[0, 0, 0]; x[1.0]; one[0]; tf.constant(3, tf.float64, (2, 2)); tf.constant([1, 2], shape=(2, 1))
tf.constant([1, 2], shape=[3]); tf.convert_to_tensor([1, 2], dtype_hint=tf.float32)
tf.convert_to_tensor(1.5, dtype_hint=tf.int32); tf.convert_to_tensor([x, p])
tf.convert_to_tensor([one, 2]); tf.cast(x, tf.bool); tf.cast(b, tf.float32); tf.cast(1.7, tf.int64)
tf.cast(i, x.dtype); tf.cast(x, 'float16'); tf.cast(edge, tf.bool)
tf.saturate_cast(x * 200, tf.uint8); tf.saturate_cast(edge[1:], tf.int16)
tf.bitcast(i, tf.float32) * 0; tf.bitcast(ids, tf.uint8); tf.bitcast(i[:, :2], tf.int64)
tf.bitcast(i, tf.int64); tf.zeros_like(x, tf.int64); tf.ones_like(x, tf.bool)
tf.zeros([2], tf.string); tf.shape(x, tf.int64); tf.size(x, tf.int64); tf.shape(x)[0]
tf.shape(cube)[1:]; tf.shape(x) * 2; tf.fill([2], 7); tf.fill([1, 2], one); tf.fill([], 'a')
tf.fill([-1], 0); tf.fill([2], [1, 2]); tf.eye(2); tf.eye(2, 3, dtype=tf.int32)
tf.eye(2, batch_shape=[2]); tf.eye(0); tf.eye(-1); tf.range(3); tf.range(1, 2, 0.25); tf.range(3.0)
tf.range(5, 0, -2); tf.range(2, dtype=tf.float64); tf.range(0); tf.range(3, 1); tf.range(0, 1, 0)
tf.range(tf.shape(x)[0]); tf.range(ids[0]); tf.range(big[1]); tf.linspace(0.0, 1.0, 3)
tf.linspace(0, 1, 3); tf.linspace(one, 2.0, 1); tf.linspace(x[0], p[0], 3, axis=1)
tf.linspace(0.0, 1.0, 0); tf.linspace(0.0, 1.0, -1); tf.one_hot(ids, 3)
tf.one_hot([-1, 3, 1], 3, 5, -5); tf.one_hot(ids, 3, axis=0, dtype=tf.int64)
tf.one_hot(ids, 3, off_value=0.5); tf.one_hot(ids, 0); tf.one_hot(ids, -1); tf.one_hot(x, 2)
tf.one_hot(1, 2); tf.sequence_mask(ids, 3); tf.sequence_mask(ids)
tf.sequence_mask([[1], [-1]], 2, tf.int32); tf.sequence_mask(ids[:0]); tf.meshgrid(ids, i[0])
tf.meshgrid(d, d, indexing='ij'); tf.reshape(x, [-1]); tf.reshape(x, [3, -1])
tf.reshape(one, [1, 1]); tf.reshape(x[:1, :1], []); tf.reshape(x, [4, -1]); tf.reshape(x, [-1, -1])
tf.reshape(empty, [-1, 3]); tf.reshape(x, 6); tf.reshape(cube, [tf.shape(cube)[0], -1])
tf.reshape(x, ids + 1); tf.reshape(s, [3, 1]); tf.transpose(cube, [0, 2, 1])
tf.transpose(x, [0, 0]); tf.transpose(x, [0]); tf.transpose(x, [-1, 0]); tf.expand_dims(x, -1)
tf.expand_dims(one, 0); tf.expand_dims(x, 3); tf.expand_dims(x, -3); tf.squeeze(x[:, :1], 1)
tf.squeeze(x[:1, :1], [0, -1]); tf.squeeze(x, 0); tf.squeeze(x[:1], [])
tf.broadcast_to(x, [2, 2, 3]); tf.broadcast_to(one, [2]); tf.broadcast_to(x, [3, 3])
tf.broadcast_to(x, [3])
tf.broadcast_static_shape(tf.TensorShape([2, 1]), tf.TensorShape([3])).as_list()
tf.broadcast_static_shape(tf.TensorShape([2]), tf.TensorShape([3])); tf.ensure_shape(x, [None, 3])
tf.ensure_shape(x, None); tf.ensure_shape(x, [3, None]); tf.ensure_shape(x, [2])
tf.concat([x, p], 1); tf.concat([x, empty], 0); tf.concat([x], -1); tf.concat([s, s], 0)
tf.concat([x, z], 0); tf.concat([x, i], 0); tf.concat([one, one], 0); tf.concat([], 0)
tf.concat([ids, [1]], 0); tf.concat(x, 0); tf.stack([x, p], -1); tf.stack([one, 2])
tf.stack([1, 2]); tf.stack([x, z]); tf.stack([x], 3); tf.stack([]); tf.unstack(x)
tf.unstack(x, axis=1); tf.unstack(x, 3); tf.unstack(one); tf.unstack(empty, axis=1)
tf.split(x, 3, 1); tf.split(z, [1, -1, 0]); tf.split(z, 4); tf.split(z, [1, 2]); tf.split(x, 1, 2)
tf.tile(x, [1, 2]); tf.tile(ids, [0]); tf.tile(x, [2]); tf.tile(ids, [-1]); tf.tile(s, [2])
tf.repeat(x, 2); tf.repeat(x, [2, 0], 0); tf.repeat(x, ids, 0); tf.repeat(one, 2)
tf.repeat(ids, [1, 2, 3]); tf.repeat(x, [2], 1); tf.repeat(ids, -1)
tf.pad(x, [[1, 0], [0, 1]], constant_values=9); tf.pad(x, [[0, 0], [2, 1]], 'REFLECT')
tf.pad(x, [[1, 1], [0, 2]], 'symmetric'); tf.pad(x, [[2, 0], [0, 0]], 'REFLECT')
tf.pad(x, [[1, 1]]); tf.pad(z, [[-1, 0]]); tf.pad(s, [[1, 0]]); tf.pad(z, [[1, 1]], 'WRAP')
tf.pad(b, [[0, 1], [0, 0]]); tf.reverse(x, [1]); tf.reverse(x, []); tf.reverse(x, [0, -1])
tf.reverse(x, [2]); tf.reverse(x, [0, 0]); tf.roll(x, 1, 1); tf.roll(x, [1, -4], [0, 1])
tf.roll(z, 13, 0); tf.roll(x, 1, 2); tf.roll(empty, 1, 0); tf.slice(x, [0, 1], [-1, 2])
tf.slice(x, [2, 0], [0, 3]); tf.slice(x, [0, 2], [1, 2]); tf.slice(z, [-1], [1])
tf.slice(x, [0], [1]); tf.slice(z, ids[:1], [2]); tf.slice(z, [0], [-2]); tf.gather(x, [1, 1])
tf.gather(x, ids, axis=1); tf.gather(x, ids, batch_dims=1); tf.gather(x, 2); tf.gather(x, -1)
tf.gather(s, ids); tf.gather(x, ids[:0]); tf.gather(x, [0.0]); tf.gather(x, 0, axis=2)
tf.gather(cube, [[0, 2], [1, 1]], batch_dims=1); tf.gather(cube, [[1], [0]], axis=2, batch_dims=1)
tf.gather_nd(x, [[0, 2], [1, 0]]); tf.gather_nd(cube, [[[1, 2]]]); tf.gather_nd(x, [1])
tf.gather_nd(x, [[2, 0]]); tf.gather_nd(x, [[-1, 0]]); tf.gather_nd(cube, [[1], [0]], 1)
tf.gather_nd(cube, [[[1, 0]], [[2, 1]]], 1); tf.gather_nd(x, [[0, 0, 0]]); tf.boolean_mask(x, b)
tf.boolean_mask(x, b[0], 1); tf.boolean_mask(x, b[1, :2]); tf.boolean_mask(z, b[0])
tf.boolean_mask(s, b[0]); tf.boolean_mask(x, True); tf.where(b); tf.where(z); tf.where(b[1, :2])
tf.where(b, x, 0.0); tf.where(b[0], x, p); tf.where(b, 1, 2); tf.where(b, x); tf.where(b, x, z)
tf.where(i, x, p); tf.where(b[0], s, 'c'); tf.scatter_nd([[1], [1]], d, [3])
tf.scatter_nd([[1]], x[:1], [2, 3]); tf.scatter_nd([[3]], [5], [3]); tf.scatter_nd([[-1]], [5], [3])
tf.scatter_nd([[0], [1]], [5], [3]); tf.searchsorted([0.0, 1.0, 1.0, 5.0], z)
tf.searchsorted([0.0, 1.0, 1.0], z, 'right', tf.int64); tf.searchsorted(tf.sort(x), p)
tf.searchsorted(z[:4], x); tf.clip_by_value(x, -1, 1); tf.clip_by_value(z, 0, 1)
tf.clip_by_value(z, t, 6.0); tf.clip_by_value(x, 1, -1); tf.clip_by_value(edge, -1, 1)
tf.clip_by_value(i, 0, 5); tf.clip_by_value(one, x, 9.0); tf.clip_by_value(z, -1.0, t)
tf.clip_by_norm(x, 1.0); tf.clip_by_norm(x, 9.0); tf.clip_by_norm(x, 1.0, [1])
tf.clip_by_norm(z[:2], 0.5); tf.clip_by_norm(z[:3], 1.0); tf.clip_by_global_norm([x, None, z], 2.0)
tf.clip_by_global_norm([x], 9.0); tf.clip_by_global_norm([edge[1:]], 1.0)
tf.linalg.global_norm([x, None, z]); tf.linalg.global_norm([d]); tf.matmul(m, x)
tf.matmul(x, p, True); tf.matmul(x, p, adjoint_b=True); tf.matmul(cube, m); tf.matmul(x, p)
tf.matmul(i, i, False, True); tf.matmul(z, z); tf.matmul(empty, empty, True)
tf.linalg.matvec(x, p[0]); tf.linalg.matvec(x, p[:, 0], True); tf.linalg.matvec(x, z)
tf.tensordot(m, x, 1); tf.tensordot(d, d, 0); tf.tensordot(x, cube, [[0, 1], [0, 1]])
tf.tensordot(x, p, 1); tf.einsum('ij,kj->ik', x, p); tf.einsum('ii', m)
tf.einsum('...j->...', cube); tf.einsum('ij,jk', x, p); tf.einsum('ij->k', x)
tf.linalg.band_part(x, 0, 0); tf.linalg.band_part(cube, -1, 0); tf.linalg.band_part(b, 0, 1)
tf.linalg.band_part(z, 0, 0); tf.linalg.diag(d); tf.linalg.diag(x); tf.linalg.diag(ids, k=1)
tf.linalg.diag(ids, k=-1); tf.linalg.diag(one); tf.linalg.set_diag(x, p[0, :2])
tf.linalg.set_diag(cube, m); tf.linalg.set_diag(x, p[0]); tf.linalg.cross(x, p)
tf.linalg.cross(z, z); tf.linalg.pinv(x); tf.linalg.inv(m * [1, 2], True)
tf.linalg.cholesky(m + tf.transpose(m)); tf.linalg.cholesky(-m); tf.linalg.cholesky(x)
tf.linalg.triangular_solve(m, x, False); tf.abs(tf.linalg.qr(m)[1]); tf.matmul(*tf.linalg.qr(x))
tf.linalg.eigh(m + tf.transpose(m))[0]; tf.abs(tf.linalg.eigh(m + tf.transpose(m))[1])
tf.linalg.svd(x, compute_uv=False); [tf.abs(part) for part in tf.linalg.svd(x)]; tf.nn.gelu(z, True)
tf.nn.leaky_relu(z, 0.1); tf.nn.leaky_relu(z, 2.0); tf.nn.silu(z, 2.0); tf.nn.bias_add(x, p[0])
tf.nn.bias_add(cube, p[0], 'NCW'); tf.nn.bias_add(x, p); tf.nn.bias_add(x, [1.0])
tf.nn.embedding_lookup(x, [[1], [0]]); tf.nn.embedding_lookup(x, [-1])
tf.nn.embedding_lookup(x, ids); tf.nn.embedding_lookup(x, [1, 1], 1.0); tf.nn.moments(x, [0])
tf.nn.moments(cube, [0, 2], keepdims=True); tf.nn.moments(z[:2], [0])
tf.nn.batch_normalization(x, p[0], p[1], None, None, 1e-3)
tf.nn.batch_normalization(x, 0.5, p, one, p[0], 1e-3)
tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(p, 0), x, 0)
tf.nn.softmax_cross_entropy_with_logits(p * 2, x)
tf.nn.weighted_cross_entropy_with_logits(p, x, 2.0)
tf.nn.weighted_cross_entropy_with_logits(p, x * 100, one)
tf.nn.sparse_softmax_cross_entropy_with_logits(ids, x)
tf.nn.sparse_softmax_cross_entropy_with_logits([3, 0], x)
tf.nn.sparse_softmax_cross_entropy_with_logits([-1, 0], x)
tf.nn.sparse_softmax_cross_entropy_with_logits([0], x)
tf.nn.sparse_softmax_cross_entropy_with_logits(1, z); tf.nn.compute_average_loss(x)
tf.nn.compute_average_loss(z, t, 4); tf.nn.compute_average_loss(x, [1.0, 2.0])
tf.nn.compute_average_loss(empty); tf.nn.scale_regularization_loss(x)
tf.nn.conv1d(cube, kernel[0], 1, 'SAME'); tf.nn.conv1d(cube, kernel[0], 2, 'VALID')
tf.nn.conv2d(image, kernel, 2, 'VALID')
tf.nn.conv3d(image[None], kernel[None], [1, 1, 1, 1, 1], 'SAME')
tf.nn.max_pool(z[None, :4, None], 2, 2, 'VALID'); tf.nn.space_to_depth(image[:, :, :2], 2)
tf.nn.space_to_depth(image, 2); tf.nn.depth_to_space(tf.reshape(image, [1, 2, 3, 4]), 2)
tf.nn.depth_to_space(image, 2); tf.nn.dropout(x, 0.0); tf.zeros_like(tf.nn.dropout(d, 0.5))
tf.nn.dropout(x, 1.0); tf.nn.dropout(x, -0.5); tf.nn.dropout(i, 0.5)
tf.zeros_like(tf.random.uniform([2, 1])); tf.random.uniform([2], 3, 4, tf.int64)
tf.random.uniform([], dtype=tf.int32); tf.random.uniform([2], 3, 3, tf.int32)
tf.random.uniform([2], one, one); tf.random.uniform([-1]); tf.random.uniform([0])
tf.random.normal([2, 3], x, 0.0); tf.zeros_like(tf.random.normal([1], dtype=tf.float64))
tf.random.normal([1], dtype=tf.int32); tf.random.truncated_normal([2], one, 0.0)
tf.random.categorical([[-1e9, 0.0]], 2); tf.random.categorical(z, 1)
tf.random.categorical([[0.0, -1e9]], 1, tf.int32); tf.sort(tf.random.shuffle(i[0]))
tf.random.shuffle(ids[:0]); tf.zeros_like(tf.random.gamma([2], [1.0, 2.0, 3.0], 2.0))
tf.random.stateless_uniform([2], ids, 3, 4, tf.int32)
tf.zeros_like(tf.random.stateless_uniform([2], [1, 2], None, None, tf.int64))
tf.random.stateless_uniform([2], [1, 2, 3]); tf.random.stateless_normal([2], ids, one, 0.0)
tf.random.stateless_truncated_normal([2], big, one, 0.0)
tf.random.stateless_categorical([[-1e9, 0.0]], 2, ids); tf.zeros_like(tf.random.split(ids, 3))
tf.zeros_like(tf.random.fold_in(ids, 3)); tf.debugging.Assert(b[0, 0], [x])
tf.debugging.Assert(b[0, 1], [x]); tf.debugging.assert_rank(x, 2); tf.debugging.assert_rank(x, 1)
tf.cond(one > 0, lambda: x * 2, lambda: p); tf.cond(one < 0, lambda: (x, i), lambda: (p, -i))
tf.cond(b[0], lambda: x, lambda: p)
tf.while_loop(lambda n, y: n < 3, lambda n, y: (n + 1, y * p), (ids[1], x))
tf.while_loop(lambda y: one > 0, lambda y: [y * 2], [x], maximum_iterations=2)
tf.map_fn(lambda row: row * one, x)
tf.map_fn(lambda pair: pair[0] * pair[1], (x, p), fn_output_signature=tf.float32)
tf.as_dtype('float32').name; tf.as_dtype(np.int64).size; tf.as_dtype('nothing')
tf.as_dtype(s.dtype).name; tf.nest.flatten({'b': i, 'a': (b, [ids])}); tf.nest.flatten(i)
tf.nest.is_nested([1]); tf.nest.is_nested(i); tf.nest.map_structure(tf.add, [i, ids], [i, 1])
tf.nest.map_structure(tf.add, [i], [i, i])
tf.nest.pack_sequence_as({'b': 0, 'a': 0}, [i, ids])['a']; tf.nest.pack_sequence_as([0, 0], [i])
tf.constant_initializer([1, 2, 3, 4])([2, 2], tf.float32); tf.constant_initializer(2)([2], tf.int32)
tf.constant_initializer([1, 2, 3])([2]); tf.zeros_initializer()([2])
tf.ones_initializer()([2], tf.int64); tf.random_normal_initializer(1.0, 0.0)([2])
tf.random_uniform_initializer(2.0, 2.0)([2]); tf.keras.backend.clip(z, 0, 1)
tf.keras.backend.relu(z, 0.5, 5.0); tf.keras.backend.dot(m, x); tf.keras.backend.dot(cube, m)
tf.keras.backend.concatenate([x, p]); tf.keras.backend.mean(b)
tf.keras.backend.permute_dimensions(cube, (1, 0, 2)); tf.keras.backend.gather(x, [1])
tf.keras.backend.one_hot(ids, 3); tf.keras.backend.dropout(x, 0.0)
tf.keras.backend.random_normal([2], 1.0, 0.0); tf.keras.backend.random_uniform([2], 1.0, 1.0)
tf.keras.backend.constant([1, 2]); tf.keras.backend.binary_crossentropy(p, p[::-1])
tf.keras.backend.categorical_crossentropy(p, x, True)
tf.keras.backend.sparse_categorical_crossentropy(ids, p)
tf.math.polyval([one, 2.0, p], x); tf.math.polyval([], x); tf.linalg.lstsq(m, x)
tf.linalg.logdet(m + tf.transpose(m)); tf.linalg.matrix_rank(x); tf.linalg.matrix_rank(m * 0)
tf.broadcast_dynamic_shape([2, 1], [3]); tf.broadcast_dynamic_shape([2], [3])
tf.reverse_sequence(cube, ids, 1, 0); tf.reverse_sequence(x, [2, 0, 1], 0, 1)
tf.reverse_sequence(x, [4, 0], 1, 0); tf.dynamic_partition(x, ids, 3)
tf.dynamic_partition(x, ids, 2); tf.nest.assert_same_structure([i], (i, i))
tf.nn.conv2d_transpose(image[..., :1], kernel, [1, 7, 6, 2], 2)
tf.nn.conv2d_transpose(image[..., :1], kernel, [1, 5, 4, 2], 1, 'VALID')
tf.nn.conv2d_transpose(image[..., :1], kernel, [1, 4, 4, 2], 1)
tf.case([(one < 0, lambda: x), (one > 1, lambda: x * p)], lambda: p)
tf.case([(one < 0, lambda: x)], lambda: p); tf.case([(one < 0, lambda: x)])
tf.case([(one > 0, lambda: x), (one > 1, lambda: p)], lambda: p, exclusive=True)
tf.switch_case(ids[1], [lambda: x * p, lambda: p]); tf.switch_case(ids[0], [lambda: x, lambda: p])
tf.switch_case(ids[0], {0: lambda: x}, lambda: -p); tf.switch_case(ids[0], {1: lambda: x})
tf.scan(lambda total, row: total * row, x); tf.scan(lambda total, y: total + y * y, z, one)
tf.scan(lambda total, row: total - row, i, reverse=True)
tf.vectorized_map(lambda row: tf.tensordot(row, p[0], 1), x)
tf.vectorized_map(lambda pair: pair[0] * pair[1], (x, z))
tf.custom_gradient(lambda y: (y * 2, lambda slope: slope * 5))(x); tf.recompute_grad(tf.sin)(x)
tf.TensorArray(tf.float32, 2).write(0, x[1]).write(1, p[0]).stack()
tf.TensorArray(tf.float32, 2).unstack(x).read(1)
tf.TensorArray(tf.float32, 1).unstack(x[:1]).read(3)
tf.py_function(lambda y: y * y, [x], tf.float32); tf.numpy_function(np.sort, [i], tf.int32)
tf.as_string(i); tf.as_string(b); tf.as_string(x, precision=2); tf.math.real(x); tf.math.imag(x)
tf.math.angle(x); tf.math.bincount(i[1]); tf.math.bincount(ids, minlength=5); tf.math.bincount(i[0])
tf.math.confusion_matrix(ids, ids[::-1]); tf.math.confusion_matrix(ids, ids, 2)
"""


def _expressions():
    for names, calls in _FAMILIES.items():
        prefix, *functions = names.split()
        for function in functions:
            for arguments in calls.split(";"):
                yield f"{prefix}{function}({' '.join(arguments.split())})"
    yield from (each.strip() for each in re.split("[;\n]", _SINGLES.strip()))


EXPRESSIONS = list(dict.fromkeys(_expressions()))


def operands_of(expression):
    return sorted(set(re.findall(r"(?<![\w.'])\w+(?![\w'(])", expression)) & OPERANDS.keys())


def _leaves(result):
    if isinstance(result, list | tuple) and not hasattr(result, "dtype"):
        return [leaf for part in result for leaf in _leaves(part)]
    return [result]


def evaluate(tf, expression, operands, differentiate):
    """Its results, and the gradients of a weighted sum of the floats among them."""
    sources = [operands[name] for name in operands_of(expression) if name in DIFFERENTIATED]
    scope = {"__builtins__": builtins, "tf": tf, "np": np, **operands}
    if not differentiate or not sources:
        return _leaves(eval(expression, scope)), []
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = _leaves(eval(expression, scope))
        floats = [y for y in results if tf.is_tensor(y) and "float" in y.dtype.name]
        flat = [tf.cast(tf.reshape(y, [-1]), tf.float64) for y in floats]
        # Unequal weights tell apart the results that a gradient comes from.
        totals = [tf.reduce_sum(y * tf.cumsum(tf.ones_like(y))) for y in flat]
    if not totals:
        return results, []
    slopes = tape.gradient(totals, sources, unconnected_gradients="zero")
    return results, [tf.convert_to_tensor(slope) for slope in slopes]


def _plain(element):
    if isinstance(element, bytes):
        return element.decode()
    if isinstance(element, np.floating):
        number = float(str(element))
        return int(number) if number.is_integer() and abs(number) < 1e9 else number
    return element.item() if isinstance(element, np.generic) else element


def encode(value):
    """A tensor is "dtype", shape and elements. Anything else is wrapped in a list."""
    if not hasattr(value, "dtype"):
        return [value]
    array = np.asarray(value)
    return [array.dtype.name, list(array.shape), list(map(_plain, array.ravel()))]
