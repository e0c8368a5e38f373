"""The recorded calls on which `plait.tf` differs from TensorFlow. The manual lists each kind."""

_ON_INTEGERS = """acos acosh asin asinh atan atanh ceil cos cosh erf erfc erfinv exp expm1 floor
    is_finite is_inf is_nan lgamma log log1p log_sigmoid reciprocal reciprocal_no_nan rint rsqrt
    sigmoid sin sinh softplus softsign sqrt tan tanh reduce_any reduce_all logical_not"""
_ON_TWO_DTYPES = """add subtract multiply divide floordiv floormod maximum minimum pow
    squared_difference equal not_equal less less_equal greater greater_equal"""


def _calls(names, *arguments):
    return [f"tf.math.{name}({each})" for name in names.split() for each in arguments]


_BY_REASON = {
    "plait promotes a dtype that TensorFlow refuses": [
        *_calls(_ON_INTEGERS, "i"),
        *_calls(_ON_TWO_DTYPES, "x, i"),
        *_calls("sqrt sigmoid", "small", "[1, -2]"),
        *_calls("logical_and logical_or logical_xor", "i, i"),
        *_calls("reduce_logsumexp reduce_std reduce_variance", "i, 1", "small", "b"),
        *_calls("reduce_mean reduce_max reduce_min reduce_euclidean_norm", "b"),
        *("tf.math.squared_difference(small, small)", "tf.math.add(b, b)", "tf.math.is_nan(s)"),
        *("i + 1.5", "tf.concat([x, i], 0)", "tf.where(i, x, p)", "tf.nn.dropout(i, 0.5)"),
    ],
    "plait takes it as NumPy does": ["tf.gather(x, -1)", "tf.reshape(x, 6)", "i / 2"],
    "the function or its slope is not finite there": [
        *_calls("acosh", "x", "z"),
        *_calls("pow", "x, p", "z, t"),
        *("tf.pow(z, 0.0)", "tf.math.lgamma(z)", "tf.math.xlogy(z, t)"),
        *("tf.math.floordiv(edge, edge[::-1])", "tf.linalg.cholesky(-m)"),
        *("tf.linalg.inv(m * 0)", "tf.linalg.slogdet(m * 0)"),
    ],
    "TensorFlow's is the less exact": [
        # It rounds the root of 2 to float32.
        "tf.nn.gelu(d)",
        # Its gradient is right only for labels that add up to 1.
        "tf.nn.softmax_cross_entropy_with_logits(p * 2, x)",
    ],
    "plait refuses strings": [
        "tf.math.zero_fraction(s)",
        "tf.unique(s)",
        "tf.unique_with_counts(s)",
    ],
    "a symbolic size has no dtype": ["tf.shape(x, tf.int64)", "tf.size(x, tf.int64)"],
    "a function runs eagerly for it": ["tf.reshape(x, ids + 1)", "tf.repeat(x, ids, 0)"],
}
KNOWN = {call: reason for reason, calls in _BY_REASON.items() for call in calls}

# What they do depends on the machine or on files, or is plait's own. Another test must use each.
NOT_RECORDED = frozenset(
    {
        *("device", "disable_eager_execution", "get_logger", "name_scope", "print", "Graph"),
        *("group", "gradients"),
        *("Tensor", "UnconnectedGradients", "VariableAggregation", "Algorithm", "Strategy"),
        *("MultiWorkerMirroredStrategy", "OneDeviceStrategy", "InputContext", "ReplicaContext"),
    }
)
