"""Small programs that run unchanged on TensorFlow and on `plait.tf`. Each gives plain values.

They use the global `tf`, as a script does, and get an empty folder.
"""

import os
import pickle
import warnings

import numpy as np

if os.environ.get("KERAS_BACKEND") == "tensorflow":
    import tensorflow as tf
else:
    import plait.tf as tf

PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def raises(kind, call):
    try:
        call()
    except kind:
        return True
    return False


def values(tensors):
    return [np.round(np.asarray(x, "float64"), 5).tolist() for x in tensors]


@program
def shapes(folder):
    shape, partial, unknown = tf.ones([2, 3]).shape, tf.TensorShape([None, 3]), tf.TensorShape(None)
    return [
        [shape == [2, 3], shape == (2, 3), shape != [2, 3], [2, 3] == shape, shape == [3, 2]],  # noqa: SIM300
        [shape.as_list(), shape.rank, shape.ndims, shape.num_elements(), str(shape), len(shape)],
        [shape[1:].as_list(), (shape + [4]).as_list(), ([1] + shape).as_list(), shape[-1]],  # noqa: RUF005
        [partial.is_fully_defined(), partial.num_elements(), partial.is_compatible_with(shape)],
        [partial.merge_with([5, None]).as_list(), partial.concatenate(shape).as_list()],
        [unknown.rank, str(unknown), bool(unknown), unknown == [], unknown.with_rank(1).as_list()],
        [raises(ValueError, unknown.as_list), raises(ValueError, lambda: tf.TensorShape([-1]))],
        [raises(ValueError, lambda: shape.assert_is_compatible_with([2]))],
        [tf.Variable([1, 2]).shape == [2], tf.ones([2]).get_shape().as_list()],
        [raises(ValueError, lambda: tf.ones([2]).set_shape([3])), tf.ones([2]).set_shape([None])],
        tf.keras.Sequential([tf.keras.Input((2,)), tf.keras.layers.Dense(3)])
        .weights[0]
        .shape.as_list(),
        tf.function(lambda x: tf.zeros(x.shape[1:] + [2]))(tf.ones([2, 3])).shape.as_list(),  # noqa: RUF005
        int(tf.function(lambda x: x.shape.rank + int(x.shape[1:] == [3]))(tf.ones([2, 3]))),
    ]


@program
def specs(folder):
    spec = tf.TensorSpec([None, 2], tf.int32, "ids")
    return [
        [spec.shape.as_list(), spec.dtype == tf.int32, spec.name, repr(spec)],
        [
            spec.is_compatible_with(tf.ones([n, 2], kind))
            for n, kind in [(1, "int32"), (1, "int64")]
        ],
        tf.TensorSpec.from_tensor(tf.ones([2])) == tf.TensorSpec([2]),
        tf.TensorSpec(None).shape.rank,
    ]


@program
def dtypes(folder):
    dtype, variable = tf.constant(1.0).dtype, tf.Variable(1)
    return [
        [dtype is tf.float32, isinstance(dtype, tf.DType), dtype.is_floating, dtype.name],
        [dtype == np.float32, dtype == "float32", dtype != tf.float64, dtype.size, repr(dtype)],
        [variable.dtype is tf.int32, {tf.int32: 4}[variable.dtype], int(variable.dtype.max)],
        [tf.constant("a").dtype is tf.string, dtype.base_dtype is dtype, dtype.is_complex],
        np.zeros(1, dtype.as_numpy_dtype).dtype.name,
        pickle.loads(pickle.dumps(dtype)) == dtype,
        bool(tf.function(lambda x: x.dtype is tf.int64)(tf.constant(1, tf.int64))),
    ]


@program
def numpy_values(folder):
    number, text, texts = (
        tf.constant(3).numpy(),
        tf.constant("é").numpy(),
        tf.constant(["a b"]).numpy(),
    )
    total = before = tf.constant(1.5).numpy()
    total += 1
    return [
        [
            {3: "three"}[number],
            repr(number),
            isinstance(number, np.int32),
            type(number + 1).__name__,
        ],
        [round(tf.constant(1.75).numpy()), float(round(tf.Variable(1.25).numpy(), 0))],
        [float(total), float(before), f"{before:.2f}", list(range(number)), np.isscalar(number)],
        [isinstance(text, bytes), text == "é".encode(), text.decode(), len(text), repr(text)],
        [texts[0] == b"a b", texts[0].decode(), (texts == b"a b").tolist(), texts.dtype.name],
        [b"-".join(texts).decode(), len(texts[0].split(b" ")), texts.tolist() == [b"a b"]],
        [x.decode() for x in tf.data.Dataset.from_tensor_slices(["a"]).as_numpy_iterator()],
    ]


@program
def errors(folder):
    invalid, x = tf.errors.InvalidArgumentError, tf.ones([2])
    iterator = iter(tf.data.Dataset.range(0))
    return [
        raises(invalid, lambda: x + tf.ones([3])),
        raises(tf.errors.OpError, lambda: x[2]),
        raises(invalid, lambda: tf.function(lambda i: tf.gather(x, i))(tf.constant(5))),
        raises(invalid, lambda: tf.function(lambda i: 1 // i)(tf.constant(0))),
        raises(invalid, lambda: tf.function(lambda y: (tf.debugging.assert_positive(y), y)[1])(-x)),
        raises(tf.errors.OutOfRangeError, iterator.get_next),
        raises(tf.errors.NotFoundError, lambda: tf.train.Checkpoint().restore(f"{folder}/none")),
        invalid(None, None, "text").message,
    ]


@program
def variables(folder):
    v, n = tf.Variable([1.0, 2.0, 3.0]), tf.Variable(1)
    v[1:].assign([5.0, 6.0])
    v[0].assign(v[2])
    v.scatter_nd_add([[1]], [0.5])
    v.scatter_nd_sub([[0]], [2.0])
    v.scatter_nd_update([[2]], [7.0])

    def add_in_place():
        alias = v
        alias += 1

    return [
        values([v, n.assign_add(2), *v]),
        [raises(RuntimeError, add_in_place), raises(ValueError, lambda: v.assign([1.0]))],
        [raises(TypeError, lambda f=f: f(2.7)) for f in (n.assign, n.assign_add, n.assign_sub)],
        [raises(TypeError, lambda: tf.Variable(1.5, dtype=tf.int32)), int(n)],
        [{v.ref(): 1}[v.ref()], v.ref().deref() is v, v.ref() == n.ref()],
    ]


class HTTPPart2D(tf.Module):
    def __init__(self, first, *parts):
        super().__init__()
        self.z = tf.Variable(first, trainable=first != 3)
        self.parts = list(parts)

    @tf.Module.with_name_scope
    def __call__(self, x):
        return x * self.z


@program
def modules(folder):
    shared = HTTPPart2D(5.0)
    whole = HTTPPart2D(3.0, HTTPPart2D(4.0, shared), HTTPPart2D(6.0, shared))
    whole.heads = {"z": tf.Variable(2.0), "a": (tf.Variable(1.0), whole.z)}
    whole.parts[0].parent = whole
    return [
        [values(whole.variables), values(whole.trainable_variables)],
        [values(whole.non_trainable_variables), values(part.z for part in whole.submodules)],
        [whole.name, tf.Module("given").name, float(whole(2.0))],
    ]


@program
def functions(folder):
    count = tf.Variable(0)

    @tf.function
    def describe(x, n):
        count.assign_add(1)
        return {"size": tf.size(x), "half": 0.5, "n": n, "flag": True, "count": count, "none": None}

    first, second = describe(tf.ones([2, 3]), 4), describe(tf.ones([1, 3]), 5)
    with tf.GradientTape():
        taped = describe(tf.ones([1]), 6)
    any_rank = tf.function(lambda x: x * 2, input_signature=[tf.TensorSpec(None, tf.float64)])
    vector = tf.function(lambda x: x, input_signature=[tf.TensorSpec([None], tf.int32)])
    vector(tf.constant([1]))
    return [
        [
            [
                [key, x.dtype.name, x.numpy().item()]
                for key, x in sorted(each.items())
                if x is not None
            ]
            for each in (first, second, taped)
        ],
        [values([any_rank(0.5), any_rank([[1.0]])]), any_rank(np.ones(1)).dtype.name],
        [raises(TypeError, lambda x=x: vector(tf.constant(x))) for x in ([[1]], [1.5])],
        [
            raises(TypeError, lambda: any_rank(tf.constant("a"))),
            vector.input_signature[0].shape.rank,
        ],
    ]


@program
def concrete_functions(folder):
    @tf.function
    def scale(x, k, shift=1.0):
        return {"y": x * k + shift, "total": tf.reduce_sum(x)}

    class Lazy(tf.Module):
        w = None

        @tf.function
        def __call__(self, x):
            if self.w is None:
                self.w = tf.Variable(2.0)
            return x * self.w

    lazy, x = Lazy(), tf.ones([2, 3])
    lazy.__call__.get_concrete_function(tf.TensorSpec([2]))
    concrete = scale.get_concrete_function(tf.TensorSpec([None, 3]), 2.0)
    traces = scale.experimental_get_tracing_count()
    return [
        values(
            f(x)["y"][0]
            for f in (concrete, lambda x: concrete(x, 2.0, 1.0), lambda x: concrete(x=x))
        ),
        [traces, scale.experimental_get_tracing_count(), values(lazy.variables)],
        [raises(TypeError, lambda: concrete(x, 3.0)), raises(TypeError, concrete)],
        raises(TypeError, lambda: concrete(x, 2.0, shift=0.0)),
        raises(tf.errors.InvalidArgumentError, lambda: concrete(tf.ones([2, 3], tf.int32))),
        {name: spec.shape.as_list() for name, spec in concrete.structured_outputs.items()},
        scale.get_concrete_function(x, 5.0).structured_outputs["y"].shape.as_list(),
        concrete.structured_input_signature[0][0].shape.as_list(),
        len(concrete.graph.as_graph_def().node) > 2,
    ]


@program
def op_seeds(folder):
    def pair():
        return tf.stack([tf.random.uniform([], seed=1), tf.random.uniform([], seed=1)])

    def pattern(*draws):
        """Which draws are equal. The numbers themselves are each library's own."""
        seen = {}
        return [seen.setdefault(x, len(seen)) for draw in draws for x in np.ravel(draw).tolist()]

    tf.random.set_seed(3)
    traced, other = tf.function(pair), tf.function(lambda: pair())
    in_functions = pattern(traced(), traced(), other(), traced())
    eager = pattern(pair(), pair())
    tf.random.set_seed(3)
    first = tf.random.normal([2])
    tf.random.set_seed(3)
    replayed = pattern(first, tf.random.normal([2]))
    return [in_functions, eager, replayed, pattern(*tf.data.Dataset.range(3).map(lambda _: pair()))]


@program
def generators(folder):
    first, same, other = (tf.random.Generator.from_seed(seed) for seed in (1, 1, 2))
    a, traced = first.normal([2]), tf.function(lambda: same.normal([2]))
    checks = [a == traced(), a == other.normal([2]), first.normal([2]) == traced()]
    copy = tf.random.Generator(copy_from=first)
    checks += [copy.uniform([2]) == first.uniform([2]), first.normal([2]) == first.normal([2])]
    first.reset_from_seed(1)
    checks.append(first.normal([2]) == a)
    left, right = first.split(2)
    checks.append(left.normal([2]) == right.normal([2]))
    before = tf.random.get_global_generator()
    tf.random.set_global_generator(left)
    is_global = tf.random.get_global_generator() is left
    tf.random.set_global_generator(before)
    drawn = [
        *(first.state, first.make_seeds(3), first.uniform([1], 0, 5, tf.int64)),
        *(first.truncated_normal([2]), first.uniform_full_int([1]), first.binomial([2], 3.0, 0.5)),
    ]
    return [
        [check.numpy().tolist() for check in checks],
        [[x.dtype.name, x.shape.as_list()] for x in drawn],
        [is_global, raises(ValueError, lambda: tf.random.Generator.from_seed(1, "nothing"))],
    ]


@program
def compiled_loss(folder):
    class Model(tf.keras.Sequential):
        def train_step(self, data):
            x, y = data
            with tf.GradientTape() as tape:
                y_pred = self(x, training=True)
                loss = self.compiled_loss(y, y_pred, regularization_losses=self.losses)
            self.optimizer.apply(tape.gradient(loss, self.weights), self.weights)
            self.compiled_metrics.update_state(y, y_pred)
            return {"own": loss} | {m.name: m.result() for m in self.metrics}

    dense = tf.keras.layers.Dense(1, kernel_initializer="ones", kernel_regularizer="l2")
    model = Model([tf.keras.Input((2,)), dense])
    model.compile("sgd", "mse", metrics=["mae"])
    with warnings.catch_warnings(action="ignore"):
        logs = model.fit(np.ones((4, 2)), np.ones((4, 1)), epochs=2, verbose=0).history
    return values([*model.weights, logs["own"], logs["mae"]])


@program
def strategies(folder):
    strategy, outside = tf.distribute.MirroredStrategy(), tf.distribute.has_strategy()
    with strategy.scope():
        w, optimizer = tf.Variable(1.0), tf.keras.optimizers.SGD(0.1)
        inside = [
            tf.distribute.get_strategy() is strategy,
            tf.distribute.in_cross_replica_context(),
        ]

    def step(x):
        with tf.GradientTape() as tape:
            losses = (w * x) ** 2
            loss = tf.nn.compute_average_loss(losses, global_batch_size=2)
        optimizer.apply_gradients([(tape.gradient(loss, w), w)])
        return losses, tf.distribute.get_replica_context().all_reduce("SUM", loss)

    batches = strategy.experimental_distribute_dataset(
        tf.data.Dataset.from_tensor_slices([1.0, 2.0, 3.0, 0.5]).batch(2)
    )
    losses, loss = [tf.function(lambda x: strategy.run(step, (x,)))(x) for x in batches][-1]
    return [
        [outside, inside, strategy.num_replicas_in_sync],
        values([w, strategy.reduce(tf.distribute.ReduceOp.MEAN, losses, 0)]),
        values([strategy.reduce("SUM", loss, None), strategy.gather(losses, 0)]),
        values(strategy.experimental_local_results(loss)),
    ]


@program
def checkpoints(folder):
    saved = tf.train.Checkpoint(step=tf.Variable(7), net=HTTPPart2D(1.0, HTTPPart2D(2.0)))
    manager = tf.train.CheckpointManager(saved, folder, max_to_keep=2)
    names = [manager.latest_checkpoint, tf.train.latest_checkpoint(folder)]
    names += [os.path.basename(manager.save(number)) for number in (None, None, 10)]
    net = HTTPPart2D(0.0)
    loaded = tf.train.Checkpoint(net=net)
    status = loaded.restore(tf.train.latest_checkpoint(folder))
    early = [float(net.z), raises(AssertionError, status.assert_consumed)]
    status.assert_existing_objects_matched()
    net.parts.append(HTTPPart2D(0.0))
    loaded.step = tf.Variable(0)
    status.assert_consumed()
    wrong = tf.train.Checkpoint(step=tf.Variable([0, 0]))
    key = "net/z/.ATTRIBUTES/VARIABLE_VALUE"
    return [
        [names, list(map(os.path.basename, manager.checkpoints)), early],
        values([*net.variables, loaded.step, loaded.save_counter]),
        os.path.basename(loaded.save(f"{folder}/other")),
        [entry for entry in map(list, tf.train.list_variables(folder)) if "/" in entry[0]],
        [
            float(tf.train.load_variable(folder, key)),
            tf.train.load_checkpoint(folder).has_tensor(key),
        ],
        raises(ValueError, lambda: wrong.restore(manager.latest_checkpoint).expect_partial()),
        raises(ValueError, lambda: tf.train.Checkpoint(step=3)),
        raises(AssertionError, tf.train.Checkpoint().restore(None).assert_consumed),
    ]


@program
def saved_models(folder):
    class Counter(tf.Module):
        def __init__(self):
            self.total = tf.Variable(1.0)
            self.parts = {"inner": [HTTPPart2D(3.0)]}

        @tf.function
        def __call__(self, x, twice=False):
            return self.parts["inner"][0](x) * self.total * (2 if twice else 1)

        @tf.function(input_signature=[tf.TensorSpec([], tf.float32, "amount")])
        def add(self, x):
            return {"total": self.total.assign_add(x)}

    counter, x = Counter(), tf.constant([1.0, 2.0])
    counter(x)
    counter(x, twice=True)
    tf.saved_model.save(
        counter, folder, signatures=counter.add, options=tf.saved_model.SaveOptions()
    )
    loaded = tf.saved_model.load(folder, options=tf.saved_model.LoadOptions())
    serve = loaded.signatures["serving_default"]
    results = [loaded(x), loaded.add(1.0)["total"], serve(amount=tf.constant(2.0))["total"]]
    return [
        values([*results, loaded(x, True), loaded.total, counter.total]),
        [float(loaded.parts["inner"][0].z), loaded.parts["inner"][0].z.trainable],
        [list(loaded.signatures), list(serve.structured_outputs)],
        raises(ValueError, lambda: loaded(tf.constant([1, 2]))),
        raises(OSError, lambda: tf.saved_model.load(f"{folder}/none")),
    ]


@program
def backend_variables(folder):
    backend = tf.keras.backend
    variable = backend.variable([1, 2])
    backend.set_value(variable, [3, 4])
    return [variable.dtype.name, backend.get_value(variable).tolist()]


@program
def modes(folder):
    seen = []

    @tf.function
    @tf.autograph.experimental.do_not_convert
    def look():
        with tf.init_scope():
            seen.append(tf.executing_eagerly())
        return tf.constant(tf.executing_eagerly())

    code = tf.autograph.to_code(raises)
    tf.no_op()
    return [bool(look()), seen, tf.executing_eagerly(), "raises" in code]
