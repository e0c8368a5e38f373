"""Cases that run unchanged on TensorFlow and on `plait.tf`.

To record TensorFlow's answers again, run this file with tensorflow-cpu 2.15, the last release
that has estimators.
"""

import functools
import json
import tempfile
from pathlib import Path

import numpy as np

ANSWERS = Path(__file__).with_name("tf_answers.jsonl")

OPERANDS = {
    "x": np.float32([[0.5, -1.5, 2.5], [2.0, 0.0, -0.25]]),
    "p": np.float32([[0.2, 0.3, 0.5], [0.9, 0.05, 0.05]]),
    "d": np.float64([0.1, 0.7]),
    "i": np.int32([[7, -2, -9], [3, 3, 1]]),
    "small": np.int8([100, 100, -3]),
    "big": np.int64([2**40, 5]),
    "ids": np.int32([2, 0]),
    "cube": np.arange(24, dtype="float32").reshape(2, 3, 4),
}
_UNARY = """abs acos asin asinh atan atanh ceil cos cosh erf erfinv exp expm1 floor is_finite is_inf
    is_nan log log1p log_sigmoid negative reciprocal rint round rsqrt sigmoid sign sin sinh softplus
    sqrt square tan tanh softmax log_softmax l2_normalize cumsum cumprod argmax argmin"""
_BINARY = """add subtract multiply divide floordiv floormod maximum minimum equal not_equal less
    less_equal greater greater_equal atan2 squared_difference"""
_REDUCTIONS = "sum mean prod max min std variance logsumexp"
_ACTIVATIONS = "relu relu6 elu selu gelu leaky_relu silu swish softplus softsign l2_loss"
_BACKEND = """mean sum max min prod std var sqrt argmax argmin flatten batch_flatten transpose
    expand_dims l2_normalize softmax relu int_shape ndim dtype cumsum"""
_EXPRESSIONS = """
tf.constant(1), tf.constant(1.5), tf.constant([1, 2.5]), tf.constant(2**40), tf.constant([True])
tf.constant(np.ones(2)), tf.constant(3, tf.float64, (2, 2)), tf.constant([1, 2], shape=(2, 1))
tf.convert_to_tensor([1, 2], dtype_hint=tf.float32), tf.convert_to_tensor(1.5, dtype_hint=tf.int32)
tf.add(1, 2), tf.add(1.0, 2.0), tf.exp(1.0), tf.sqrt(np.float64([2])), tf.pow(x, 2), tf.pow(i, 2)
tf.add(small, 1), tf.multiply(d, 0.1), tf.matmul(x, np.ones((3, 1), "float32"), name="product")
tf.divide(i, 2), tf.divide(small, 2), tf.truediv(big, 3), tf.math.floordiv(i, 2), tf.math.mod(i, 4)
tf.math.divide_no_nan(p, x), tf.math.multiply_no_nan(1 / x, x), tf.add_n([x, p, x]), tf.round(x)
tf.reduce_mean(i, 1), tf.reduce_mean(i), tf.reduce_mean(big), tf.reduce_mean([1, 2])
tf.reduce_sum(small), tf.reduce_prod(small), tf.reduce_sum(d), tf.reduce_sum([x, p], axis=[0, 2])
tf.reduce_any(x > 2, 1), tf.reduce_all(x > -1, 0, keepdims=True), tf.math.count_nonzero(x, 1)
tf.logical_and(x > 0, p > 0.2), tf.logical_or(x > 0, p > 0.2), tf.logical_not(x > 0)
tf.argmax(x, 1, tf.int32), tf.cumsum(small), tf.cumsum(x, 1, True, True)
tf.math.cumprod(i, 1, True), tf.math.top_k(x, 2).values, tf.math.top_k(i, 2).indices
tf.nn.top_k(x)[1], tf.math.in_top_k(ids, x, 1), tf.math.in_top_k([1, 1], p, 2)
tf.math.in_top_k([5, 0], p, 3), tf.math.unsorted_segment_sum(x, ids, 4), tf.cast(x, tf.int32)
tf.cast(1.7, tf.int64), tf.cast(x, tf.bool), tf.cast(i, x.dtype), tf.cast(x, "float16")
tf.identity(d), tf.stop_gradient(x), tf.zeros([2]), tf.ones((1, 2), tf.int64), tf.fill([2], 7)
tf.fill([1], 0.5), tf.zeros_like(i), tf.ones_like(x, tf.bool), tf.eye(2)
tf.eye(2, 3, dtype=tf.int32), tf.zeros(tf.shape(x)), tf.range(3), tf.range(1, 2, 0.5), tf.range(3.0)
tf.range(5, 0, -2), tf.range(2, dtype=tf.float64), tf.range(tf.shape(x)[0]), tf.range(np.int64(2))
tf.linspace(0.0, 1.0, 3), tf.linspace(0, 1, 3), tf.one_hot(ids, 3), tf.one_hot([-1, 3, 1], 3, 5, -5)
tf.one_hot(ids, 3, axis=0, dtype=tf.int64), tf.one_hot(ids, 3, off_value=0.5)
tf.sequence_mask(ids, 3), tf.sequence_mask([1, 2], dtype=tf.int32), tf.identity(tf.shape(x))
tf.identity(tf.size(x)), tf.rank(x), tf.cast(tf.shape(x)[0], tf.float32)
tf.reshape(cube, [tf.shape(cube)[0], -1]), tf.reshape(x, tf.stack([3, tf.shape(x)[0]]))
tf.reshape(cube, tf.concat([tf.shape(cube)[:1], [2, 6]], 0)), tf.reshape(x, tf.shape(p)[::-1])
tf.transpose(x), tf.transpose(cube, [0, 2, 1])[0], tf.expand_dims(x, -1), tf.squeeze(x[:, :1], 1)
tf.concat([x, p], 1), tf.stack([x, p], -1), *tf.unstack(x, axis=1), *tf.split(x, 3, 1)
*tf.split(cube, [1, -1, 1], 2), tf.tile(i, [1, 2]), tf.repeat(ids, 2), tf.repeat([1, 2], [2, 1])
tf.pad(x, [[1, 0], [0, 1]], constant_values=9), tf.pad(i, tf.constant([[0, 0], [2, 1]]), "REFLECT")
tf.reverse(x, [1]), tf.roll(x, 1, 1), tf.broadcast_to(ids, [2, 2]), tf.slice(x, [0, 1], [-1, 2])
tf.gather(x, [1, 1]), tf.gather(x, ids, axis=1), tf.gather(x, ids, batch_dims=1), x[:, tf.newaxis]
tf.gather(cube, [[0, 2], [1, 1]], batch_dims=1), tf.gather(cube, [[3], [1]], axis=2, batch_dims=1)
tf.gather_nd(x, [[0, 2], [1, 0]]), tf.gather_nd(cube, [[1, 2]]), tf.where(x > 0, x, 0.0)
tf.where([[True, False], [False, True]]), tf.boolean_mask([1, 2, 3], [True, False, True])
tf.tensor_scatter_nd_update(x, [[0, 1]], [9.0]), tf.tensor_scatter_nd_add(i, [[1]], [[1, 1, 1]])
tf.scatter_nd([[1], [1]], [2, 3], [3]), tf.sort(x), tf.sort(i, 0, "DESCENDING"), tf.argsort(x)
tf.argsort(i, direction="DESCENDING", stable=True), tf.clip_by_value(x, -1, 1)
tf.clip_by_norm(x, 2.0), tf.clip_by_norm(p * 0, 0.5, [1]), *tf.clip_by_global_norm([x, p], 1.0)[0]
tf.linalg.global_norm([x, p]), tf.matmul(x, p, transpose_b=True), tf.matmul(x, p, True)
tf.linalg.matvec(x, p[0]), tf.linalg.trace(cube), tf.tensordot(x, p, [[1], [1]])
tf.einsum("ij,ik->jk", x, p), tf.linalg.diag_part(cube), tf.norm(x), tf.norm(x, 1, 1)
tf.norm(x, np.inf, 0, True), tf.norm(x, 3), tf.norm(cube, "fro", (1, 2)), tf.nn.bias_add(x, p[0])
tf.nn.embedding_lookup(x, [[1], [0]]), *tf.nn.moments(x, [0])
tf.nn.batch_normalization(x, p[0], p[1], p[0], None, 1e-3), tf.nn.softmax(x, 0)
tf.nn.dropout(x, 0.0), tf.nn.sigmoid_cross_entropy_with_logits(labels=p, logits=x)
tf.nn.gelu(x, approximate=True), tf.nn.softmax_cross_entropy_with_logits(p, x)
tf.nn.sparse_softmax_cross_entropy_with_logits(ids, x), tf.random.uniform([2]) * 0
tf.random.uniform([2], 3, 4, tf.int64), tf.random.normal([1], 2, 0, tf.float64)
tf.random.categorical([[0.0, 99.0]], 2), tf.sort(tf.random.shuffle(ids))
tf.random.truncated_normal([1], 1, 0)
tf.strings.to_hash_bucket_fast(["", "tea", "naïve", "x" * 70, "y" * 300], 2**62)
tf.cond(x[0, 0] > 0, lambda: x, lambda: p), tf.map_fn(lambda row: row * row[0], x)
*tf.while_loop(lambda n, y: n < 3, lambda n, y: (n + 1, y * 2), [0, x])
*tf.while_loop(lambda n, y: n < 9, lambda n, y: (n + 1, y + p), (0, x), maximum_iterations=2)
tf.Variable(1) + 1, tf.Variable(np.ones(1)) * np.float64(0.1), tf.Variable(2**40).read_value()
K.mean(x > 0), K.mean(x, axis=-1, keepdims=True), K.clip(x, 0, 1), K.dot(x, K.transpose(p))
K.any(x, 0), K.concatenate([x, p]), K.one_hot(ids, 3), K.constant([1, 2]), K.cast_to_floatx(i)
K.gather(x, [1]), K.binary_crossentropy(p, p), K.categorical_crossentropy(p, x, from_logits=True)
K.relu(x, 0.1, 2), K.sparse_categorical_crossentropy(ids, p), K.permute_dimensions(x, (1, 0))
tf.keras.losses.MSE(x, p)
tf.shape(x), tf.zeros(tf.shape(x) * 2), tf.shape(x) + tf.shape(p), 9 - tf.shape(x), tf.shape(x) > 2
tf.shape(x) == [2, 4], tf.shape(x) // [2, 1], tf.shape(x) * ids, tf.reduce_prod(tf.shape(cube)[:2])
"""
EXPRESSIONS = [
    *(f"tf.math.{name}(p)," for name in _UNARY.split()),
    *(f"tf.math.{name}(x, p)," for name in _BINARY.split()),
    *(
        f"tf.math.reduce_{name}(x), tf.math.reduce_{name}(x, 1, True)"
        for name in _REDUCTIONS.split()
    ),
    *(f"tf.nn.{name}(x)," for name in _ACTIVATIONS.split()),
    *(f"K.{name}(x)," for name in _BACKEND.split()),
    *_EXPRESSIONS.strip().splitlines(),
]


def evaluate(tf, expression, operands):
    return eval(f"[{expression}]", {"tf": tf, "K": tf.keras.backend, "np": np, **operands})


FEATURES = {
    "word": np.array(["tea", "", "naïve", "a word of more than sixteen bytes"], object),
    "tags": np.array([["a", "b", "a"], ["c", "", ""], ["", "", ""], ["zz", "b", ""]], object),
    "code": np.int64([[3, 2**40], [-1, -1], [0, -7], [12, -1]]),
    "slot": np.int32([[0, 3], [2, -1], [9, 1], [-1, -1]]),
    "age": np.float32([17.5, 18, 70, np.nan]),
    "point": np.float32([[0, 5], [1, -1], [2.5, 2], [9, 1]]),
}


def columns(tf):
    """Dense columns, by the name of the case."""
    fc = tf.feature_column
    tags = functools.partial(fc.categorical_column_with_vocabulary_list, "tags", ["b", "a", "c"])
    codes = functools.partial(fc.categorical_column_with_vocabulary_list, "code", [12, 2**40])
    ages = fc.bucketized_column(fc.numeric_column("age"), [18, 40.5])
    points = fc.bucketized_column(fc.numeric_column("point", (2,)), [1, 2.5])
    slots = fc.categorical_column_with_identity("slot", 4, default_value=1)
    categorical = {
        "hashed words": fc.categorical_column_with_hash_bucket("word", 13),
        "hashed tags": fc.categorical_column_with_hash_bucket("tags", 13),
        "hashed integers": fc.categorical_column_with_hash_bucket("code", 13, tf.int64),
        "vocabulary": tags(),
        "default word": tags(default_value=2),
        "spare buckets": tags(num_oov_buckets=7),
        "integer vocabulary": codes(num_oov_buckets=7),
        "identity": slots,
        "crossed features": fc.crossed_column(["word", "tags"], 13),
        "crossed integers": fc.crossed_column(["code", "word", "slot"], 13, hash_key=99),
        "crossed columns": fc.crossed_column([tags(), points], 13),
        "crossed mixture": fc.crossed_column(["word", ages, slots], 13),
        "nested cross": fc.crossed_column([fc.crossed_column([ages, "word"], 5), codes()], 13),
    }
    return {
        **{name: [fc.indicator_column(column)] for name, column in categorical.items()},
        **{how: [fc.embedding_column(tags(), 2, how)] for how in ("mean", "sum", "sqrtn")},
        "max_norm": [fc.embedding_column(slots, 2, max_norm=1.0)],
        "embedded buckets": [fc.embedding_column(points, 2)],
        "buckets": [ages, points],
        "order of names": [
            fc.embedding_column(categorical["hashed words"], 1),
            fc.numeric_column("point", 2, normalizer_fn=lambda x: x / 2),
            fc.embedding_column(slots, 3),
            fc.indicator_column(codes()),
        ],
    }


def dense_features(tf, case):
    layer = tf.keras.layers.DenseFeatures(columns(tf)[case])
    layer(FEATURES)
    tables = layer.get_weights()
    layer.set_weights([np.sin(np.arange(t.size) + 1.0).reshape(t.shape) for t in tables])
    return layer


ESTIMATORS = {
    "two classes": ("DNNClassifier", [0, 1, 1, 0], {"weight_column": "weight"}),
    "two words": ("DNNClassifier", ["no", "yes", "no", "no"], {"label_vocabulary": ["no", "yes"]}),
    "three classes": ("DNNClassifier", [2, 0, 1, 2], {"n_classes": 3, "loss_reduction": "sum"}),
    "one number": ("DNNRegressor", [0.5, 1.0, -1.0, 2.0], {"batch_norm": True}),
    "two numbers": (
        "DNNRegressor",
        [[0.5, 1.0], [-1.0, 2.0], [0.0, 0.0], [1.0, 1.0]],
        {"label_dimension": 2, "weight_column": "weight"},
    ),
}


def estimator(tf, case, directory, **options):
    """With its `input_fn`."""
    kind, labels, settings = ESTIMATORS[case]
    features = {**FEATURES, "weight": np.float32([1, 0.5, 2, 0.25])}
    made = getattr(tf.estimator, kind)(
        [3, 2],
        columns(tf)["order of names"],
        str(directory),
        optimizer=lambda: tf.keras.optimizers.legacy.SGD(lr=0.05),
        activation_fn=tf.tanh,
        config=tf.estimator.RunConfig(tf_random_seed=1),
        **settings | options,
    )
    batch = {key: np.concatenate([value] * 2) for key, value in features.items()}, labels * 2
    return made, lambda: tf.data.Dataset.from_tensor_slices(batch).batch(3)


def weights_of(made):
    names = (name for name in made.get_variable_names() if name.startswith("dnn/"))
    return {name: made.get_variable_value(name) for name in names}


def outcome_of(made, input_fn):
    made.train(input_fn)
    return {
        **{f"weight {name}": value for name, value in weights_of(made).items()},
        **{f"metric {name}": value for name, value in made.evaluate(input_fn).items()},
        **{f"prediction {name}": value for name, value in next(made.predict(input_fn)).items()},
    }


def encode(value):
    """As JSON holds it: the dtype, the shape and the elements."""
    array = np.asarray(value)
    if array.dtype.kind in "OSU":
        return ["string", list(array.shape), list(map(str, array.ravel()))]
    if array.dtype.kind == "f":
        return [array.dtype.name, list(array.shape), [float(str(x)) for x in array.ravel()]]
    return [array.dtype.name, list(array.shape), array.ravel().tolist()]


@functools.cache
def answers():
    return dict(map(json.loads, ANSWERS.read_text().splitlines()))


def assert_is_answer(value, answer, label=""):
    dtype, shape, elements = encode(value)
    assert [dtype, shape] == answer[:2], label
    if "float" in dtype:
        tolerance = 1e-12 if dtype == "float64" else 2e-5
        np.testing.assert_allclose(elements, answer[2], tolerance, tolerance / 20, err_msg=label)
    else:
        assert elements == answer[2], label


def _record(tf):
    operands = {name: tf.constant(value) for name, value in OPERANDS.items()}
    for expression in EXPRESSIONS:
        yield expression, list(map(encode, evaluate(tf, expression, operands)))
    for case in columns(tf):
        yield case, encode(dense_features(tf, case)(FEATURES))
    for case in ESTIMATORS:
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            made, input_fn = estimator(tf, case, first)
            start = weights_of(made.train(input_fn, steps=1))
            warm = tf.estimator.WarmStartSettings(first, ["dnn/.*"])
            outcome = outcome_of(*estimator(tf, case, second, warm_start_from=warm))
        yield f"{case}: start", {name: encode(value) for name, value in start.items()}
        yield case, {name: encode(value) for name, value in outcome.items()}


if __name__ == "__main__":
    import tensorflow

    ANSWERS.write_text("".join(json.dumps(entry) + "\n" for entry in _record(tensorflow)))
