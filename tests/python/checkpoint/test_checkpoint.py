"""A checkpoint gives back all state, now or as it is made, and a failure loses nothing."""

import copy
import gc
import os
import types
import zipfile

import keras
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plait
from plait import Checkpoint, CheckpointManager, Variable, latest_checkpoint
from plait.data import Dataset

X = np.random.RandomState(0).normal(size=(8, 3)).astype("float32")
ARRAYS = [
    np.float32([[1.5, np.nan]]),
    np.float64(0.1),
    np.array([1.5], ml_dtypes.bfloat16),
    np.uint64([2**64 - 1]),
    np.zeros((0, 2), "int8"),
    np.array([True]),
    np.array(["é\0", "\udcff"], object),
]
NAMES = st.text("a/%.é ", max_size=2)
NESTS = st.recursive(
    st.integers(0, len(ARRAYS) - 1),
    lambda parts: (
        st.lists(parts, max_size=3) | st.tuples(parts) | st.dictionaries(NAMES, parts, max_size=3)
    ),
    max_leaves=6,
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(NESTS)
def test_any_nest_of_variables_comes_back(tmp_path_factory, nest):
    def made(make):
        return keras.tree.map_structure(lambda i: Variable(make(ARRAYS[i])), nest)

    prefix = Checkpoint(nest=made(copy.copy)).write(tmp_path_factory.mktemp("nest") / "c")
    blank = made(lambda x: np.full_like(x, "" if x.dtype.hasobject else 0))
    Checkpoint(nest=blank).restore(prefix).assert_consumed()
    for variable, i in zip(*map(keras.tree.flatten, (blank, nest)), strict=True):
        assert repr(variable.numpy()) == repr(np.asarray(ARRAYS[i]))


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [keras.layers.Dense(4), keras.layers.BatchNormalization()]
        self.tail = keras.Sequential([keras.layers.Dropout(0.5), keras.layers.Dense(1)])

    def build(self, shape):
        self.add_weight(shape=(), initializer="random_normal")

    def call(self, x, training=False):
        return self.tail(self.blocks[1](self.blocks[0](x))) + self.weights[0]


def trainer(how):
    net, optimizer = Net(), keras.optimizers.Adam(0.1)

    def step():
        with plait.GradientTape() as tape:
            loss = plait.mean(net(X, training=True) ** 2)
        optimizer.apply(tape.gradient(loss, net.trainable_weights), net.trainable_weights)
        return loss

    if how == "fit":
        net.compile(optimizer, "mse")
    steps = {"eager": step, "traced": plait.function(step)}
    run = steps.get(how, lambda: net.fit(X, X[:, :1], shuffle=False, verbose=0).history["loss"][0])
    return Checkpoint(net=net, optimizer=optimizer), lambda: [float(run()) for _ in range(2)]


@pytest.mark.parametrize("how", ["eager", "traced", "fit"])
def test_training_goes_on_in_a_model_that_is_built_after_the_restore(tmp_path, how):
    checkpoint, train = trainer(how)
    train()
    prefix = checkpoint.save(tmp_path / "c")
    expected = train()
    checkpoint, train = trainer(how)
    status = checkpoint.restore(prefix)
    del checkpoint
    np.testing.assert_allclose(train(), expected, rtol=1e-5)
    status.assert_consumed()


@pytest.mark.parametrize("as_root", [False, True])
def test_a_variable_that_a_trace_makes_gets_its_value_once(tmp_path, as_root):
    class Lazy:
        w = None

        @plait.function
        def __call__(self, key, n):
            if self.w is None:
                self.w = Variable(plait.random.normal(key, [2]))
            self.w.assign_add(plait.ones([2]))
            # A size as a list's index makes the first attempt at a trace fail.
            return self.w * [1, 1, 1][n] if n > 0 else None

    def checkpoint(model):
        return Checkpoint(model) if as_root else Checkpoint(model=model)

    prefix = checkpoint(types.SimpleNamespace(w=Variable([5.0, 6.0]))).write(tmp_path / "c")
    lazy = Lazy()
    checkpoint(lazy).restore(prefix)
    gc.collect()
    assert [lazy(3, 1).tolist(), lazy(3, 1).tolist()] == [[6, 7], [7, 8]]
    lazy.w = Variable([0.0, 0.0])
    assert lazy.w.tolist() == [0, 0]


def test_a_trace_sees_a_checkpoints_attribute_change():
    checkpoint = Checkpoint(v=Variable(1))
    read = plait.function(lambda: checkpoint.v * 1)
    assert int(read()) == 1
    checkpoint.v = Variable(2)
    assert int(read()) == 2


def test_the_last_restore_decides_a_variable_that_is_made_later(tmp_path):
    late = Checkpoint(items={})
    for n in (1, 2):
        late.restore(Checkpoint(items={7: Variable(n)}).write(tmp_path / "c")).expect_partial()
    late.items[7] = Variable(0)
    assert int(late.items[7]) == 2


def test_an_iterator_goes_on_where_it_was(tmp_path):
    rows = plait.data.Dataset.range(9).shuffle(9).repeat().batch(2)
    first = iter(rows)
    for _ in range(3):
        next(first)
    prefix = Checkpoint(rows=first, step=Variable(3)).write(tmp_path / "c")
    expected = [next(first).tolist() for _ in range(4)]
    late, second = Checkpoint(), iter(rows)
    late.restore(prefix).expect_partial()
    late.rows = second
    with pytest.raises(ValueError, match="step"):
        Checkpoint(rows=second, step=Variable(0.0)).restore(prefix)
    assert [next(second).tolist() for _ in range(4)] == expected


def test_what_preprocessing_layers_have_learnt_comes_back(tmp_path):
    def layers():
        return [
            keras.layers.Normalization(),
            keras.layers.Discretization(num_bins=3),
            keras.layers.StringLookup(),
            keras.layers.IntegerLookup(),
            keras.layers.TextVectorization(output_mode="tf_idf"),
        ]

    words = np.array(["b a", "a", "c a"])
    inputs = [X, X, words, np.int64([5, 9, 5]), words]
    adapted, fresh = layers(), layers()
    for layer, x in zip(adapted, inputs, strict=True):
        layer.adapt(x)
    fresh[0].build(X.shape)
    Checkpoint(layers=fresh).restore(
        Checkpoint(layers=adapted).write(tmp_path / "c")
    ).expect_partial()
    for old, new, x in zip(adapted, fresh, inputs, strict=True):
        np.testing.assert_array_equal(new(x), old(x))


@pytest.mark.parametrize("wrong", [[0, 0], 0.0])
def test_a_variable_that_does_not_fit_stops_the_whole_restore(tmp_path, wrong):
    prefix = Checkpoint(a=Variable(1), b=[Variable(2)]).write(tmp_path / "c")
    target = Checkpoint(a=Variable(0), b=[Variable(wrong)])
    with pytest.raises(ValueError, match=r"b/0 is int32\(\) in"):
        target.restore(prefix)
    assert int(target.a) == 0


def test_values_that_nothing_takes_are_reported(tmp_path, caplog):
    prefix = Checkpoint(model=Variable(1)).save(tmp_path / "c")
    target = Checkpoint(modle=Variable(0))
    status = target.restore(prefix)
    for check in (status.assert_nontrivial_match, status.assert_existing_objects_matched):
        with pytest.raises(AssertionError):
            check()
    del status, check
    target.restore(prefix).expect_partial()
    gc.collect()
    assert caplog.text.count(f"Nothing took these values of the checkpoint {prefix}: model.") == 1


def test_a_failed_save_changes_nothing(tmp_path, monkeypatch):
    checkpoint = Checkpoint(v=Variable(1))
    manager = CheckpointManager(checkpoint, tmp_path, 1)
    prefix, files = manager.save(7), sorted(os.listdir(tmp_path))
    checkpoint.v.assign(2)

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(os, "fsync", fail)
        manager.save(7)
    assert (sorted(os.listdir(tmp_path)), int(checkpoint.save_counter)) == (files, 1)
    assert manager.restore_or_initialize() == prefix and int(checkpoint.v) == 1


def test_a_manager_takes_over_a_folder_that_has_moved(tmp_path):
    step, started = Variable(0), []
    options = {"step_counter": step, "checkpoint_interval": 2, "init_fn": lambda: started.append(1)}
    manager = CheckpointManager(Checkpoint(step=step), tmp_path / "old", 2, **options)
    assert manager.restore_or_initialize() is None and started == [1]
    saves = [manager.save(step.assign_add(1)) is not None for _ in range(5)]
    assert saves == [True, False, True, False, True]
    folder = (tmp_path / "old").rename(tmp_path / "new")
    manager = CheckpointManager(Checkpoint(step=step.assign(0)), folder, 2, **options)
    assert manager.restore_or_initialize() == latest_checkpoint(folder) == f"{folder}/ckpt-5"
    assert manager.save() is None and manager.save(step.assign_add(1), check_interval=False)
    assert sorted(os.listdir(folder)) == ["checkpoints.json", "ckpt-5.npz", "ckpt-6.npz"]


def test_a_manager_deletes_nothing_outside_its_folder(tmp_path):
    (tmp_path / "checkpoints.json").write_text('{"checkpoints": ["../other"]}')
    with pytest.raises(ValueError, match=r"checkpoints\.json is damaged"):
        CheckpointManager(Checkpoint(), tmp_path, 1)


def test_no_damage_gives_a_wrong_value(tmp_path):
    path = tmp_path / "c.npz"
    Checkpoint(v=Variable([1.5, 2.5])).write(tmp_path / "c")
    whole = path.read_bytes()
    flipped = (whole[:i] + bytes([whole[i] ^ 4]) + whole[i + 1 :] for i in range(0, len(whole), 3))
    for data in (*flipped, *(whole[:i] for i in range(0, len(whole), 40))):
        path.write_bytes(data)
        target = Checkpoint(v=Variable([0.0, 0.0]))
        try:
            target.restore(path)
        except ValueError as error:
            assert f"{path} is damaged" in str(error)
        else:
            assert target.v.tolist() == [1.5, 2.5]


def rewrite_member(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for each, data in members.items():
            archive.writestr(each, change(data) if each == name else data)


def test_an_array_with_an_unclosed_header_is_damage(tmp_path):
    path = Checkpoint(v=Variable([1.5])).write(tmp_path / "c") + ".npz"
    rewrite_member(path, "v.npy", lambda data: data.replace(b"}", b" "))
    with pytest.raises(ValueError, match=r"c\.npz is damaged"):
        Checkpoint(v=Variable([0.0])).restore(path)


def test_a_state_that_does_not_fit_is_named_with_its_file(tmp_path):
    checkpoint = Checkpoint(rows=iter(Dataset.range(3)))
    path = checkpoint.write(tmp_path / "c") + ".npz"
    rewrite_member(path, "index.json", lambda data: data.replace(b'"keys"', b'"other"'))
    with pytest.raises(ValueError, match=r"rows in .*c\.npz: .* not an iterator"):
        checkpoint.restore(path)


def test_numpy_reads_a_checkpoint_and_writes_one_but_no_pickle_is_loaded(tmp_path):
    prefix = Checkpoint(net={"w": Variable([1, 2])}).write(tmp_path / "c")
    with np.load(f"{prefix}.npz") as arrays:
        assert arrays["net/w"].tolist() == [1, 2]
    target = Checkpoint(net={"a/b.S": Variable(0.0)})
    np.savez(prefix, **{"net/a.Sb..S/.ATTRIBUTES/VARIABLE_VALUE": np.float32(3)})
    target.restore(prefix).assert_consumed()
    assert float(target.net["a/b.S"]) == 3
    np.savez(prefix, **{"net/0": np.array([print], object)})
    with pytest.raises(ValueError, match="damaged"):
        target.restore(prefix)


def test_tensorflows_own_files_get_advice(tmp_path):
    for name in ("checkpoint", "ckpt-1.index", "ckpt-1.data-00000-of-00001"):
        (tmp_path / name).write_bytes(b"x")
    with pytest.raises(ValueError, match=r"TensorFlow's checkpoint format(.|\n)*savez"):
        Checkpoint().restore(tmp_path / "ckpt-1")
    with pytest.raises(ValueError, match="TensorFlow's checkpoint format"):
        latest_checkpoint(tmp_path)


def test_what_cannot_be_restored_is_refused(tmp_path):
    for value in (3, np.ones(2), iter([1])):
        with pytest.raises(ValueError, match="cannot be restored"):
            Checkpoint(value=value)
    with pytest.raises(ValueError, match="set layers"):
        Checkpoint(layers={keras.metrics.Mean()}).write(tmp_path / "c")
    with pytest.raises(TypeError, match="outside the function"):
        plait.function(lambda: Checkpoint().write(tmp_path / "c"), strict=True)()
