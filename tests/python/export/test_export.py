"""A loaded function gives the eager answer, and a bad file or a bad call a clear error."""

import os
import resource
import signal
import stat
import struct
from pathlib import Path

import numpy as np
import op_cases
import optree
import pytest
import rare_op_cases
from export_cases import CASES, SIGNATURE, rows
from numeric import assert_matches

import plait
from plait import TensorSpec

KEPT = Path(__file__).parents[2] / "export"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.plait"


@pytest.fixture
def reloaded(path):
    def reload(fn, signature=SIGNATURE, **options):
        plait.export(fn, path, signature, **options)
        return plait.load(path)

    return reload


@pytest.mark.parametrize("name", CASES)
def test_every_primitive_and_kernel_is_stored(name, reloaded):
    loaded = reloaded(CASES[name])
    for count in (2, 7):
        eager = CASES[name](plait.asarray(rows(count)))
        assert_matches(optree.tree_leaves(loaded(rows(count))), optree.tree_leaves(eager))


def test_every_op_loads_and_equals_numpy(reloaded):
    for case in op_cases.CASES + rare_op_cases.CASES:
        shapes = [[None if size == op_cases.B else size for size in s] for s in case.shapes]
        specs = [TensorSpec(shape, "float64") for shape in shapes]
        loaded = reloaded(lambda *xs, fn=case.fn: fn(plait, *xs), specs)
        for batch in (1, 5):
            assert_matches(loaded(*case.inputs(batch)), case.fn(np, *case.inputs(batch)))


def test_a_version_1_file_gives_the_answers_that_it_gave_then():
    loaded = plait.load(KEPT / "version_1.plait")
    with np.load(KEPT / "version_1.npz") as recorded:
        for call in ("first", "second"):
            results = optree.tree_leaves(loaded(recorded[f"{call}_input"]))
            assert_matches(results, [recorded[f"{call}_{i}"] for i in range(len(results))])
            assert len(results) == len(recorded) // 2 - 1


def test_nests_and_plain_values_come_back(reloaded):
    def fn(pair, named):
        return {"z": [pair[0] - named["a"], None], "a": (pair[1] * named["b"], "text", 2)}

    scalar, whole = TensorSpec(()), TensorSpec((None,), "int32")
    signature = [(scalar, scalar), {"b": whole, "a": scalar}]
    loaded = reloaded(fn, signature)
    result = loaded([5, 2.0], {"a": 1, "b": [1, 2]})
    assert list(result) == ["z", "a"]
    assert optree.tree_map(lambda x: x.tolist() if type(x) is plait.Tensor else x, result) == {
        "z": [4, None],
        "a": ([2, 4], "text", 2),
    }
    assert loaded.input_signature == signature
    assert loaded.output_signature["a"][0] == TensorSpec((None,))
    with pytest.raises(TypeError, match="must be nested as"):
        loaded([5, 2.0], {"a": 1})
    with pytest.raises(TypeError, match=r"argument 2 is float32\(1,\), but"):
        loaded([5, 2.0], {"a": 1, "b": [1.5]})


def test_the_signature_may_be_that_of_a_function_or_a_method(reloaded):
    class Scaler:
        @plait.function(input_signature=SIGNATURE)
        def scale(self, x):
            return 3 * x

    assert_matches(reloaded(Scaler().scale, None)(rows(3)), 3 * rows(3))
    assert reloaded(lambda: plait.ones(2), None)().tolist() == [1, 1]
    for fn in (lambda x: x, plait.exp):
        with pytest.raises(TypeError, match="pass input_signature"):
            reloaded(fn, None)


def test_a_loaded_step_has_variables_of_its_own_and_can_be_exported_again(reloaded):
    total = plait.Variable(np.ones(4, np.float32), name="total", trainable=False)
    loaded = reloaded(lambda x: total.assign_add(x.sum(0)))
    loaded(rows(3))
    (variable,) = loaded.variables
    assert (variable.name, variable.trainable, total.numpy().tolist()) == ("total", False, [1] * 4)
    assert_matches(reloaded(loaded, None)(rows(2)), 1 + rows(3).sum(0) + rows(2).sum(0))


def test_one_trace_serves_every_size(reloaded):
    loaded = reloaded(lambda x: x.mean(0))
    before = plait.stats().traces
    for count in (1, 83, 5000):
        assert_matches(loaded(rows(count)), rows(count).astype(float).mean(0).astype(np.float32))
    assert plait.stats().traces == before + 1


def test_arithmetic_and_branches_on_sizes_go_into_the_graph(reloaded):
    def fn(x):
        y = x / x.shape[0] ** 0.5
        if plait.asarray(x.shape[0]) > 3:
            y = -y
        for i in range(x.shape[0]):
            y = y + i
        return y.reshape(int(x.shape[0]), 2, 2)

    loaded = reloaded(fn)
    for count in (1, 2, 4, 9):
        assert_matches(loaded(rows(count)), fn(rows(count)))


def test_a_size_that_the_trace_does_not_serve_is_refused(reloaded):
    def fn(x):
        if x.shape[0] < 3:
            raise ValueError("too few")
        return x[:3]

    loaded = reloaded(fn)
    assert_matches(loaded(rows(3)), rows(3))
    with pytest.raises(ValueError, match=r"batch >= 3 \(from test_export.py:\d+\), but batch is 2"):
        loaded(rows(2))
    with pytest.raises(ValueError, match=r"axis 0 of x is free, but .*test_export.py:\d+ needs"):
        reloaded(lambda x: x * list(range(99))[x.shape[0]])


def test_example_sizes_are_the_sizes_traced(reloaded):
    def pairs(x):
        return x.reshape(x.shape[0] // 2, 8)

    with pytest.raises(ValueError, match="cannot reshape"):
        reloaded(pairs)
    assert_matches(reloaded(pairs, example_sizes=64)(rows(6)), pairs(rows(6)))
    steps = reloaded(lambda x, y: x[1:] - y, SIGNATURE * 2, example_sizes=[9, 8])
    assert_matches(steps(rows(4), rows(3)), rows(4)[1:] - rows(3))
    with pytest.raises(ValueError, match="2 example sizes for 1 free"):
        reloaded(pairs, example_sizes=[2, 4])
    assert_matches(reloaded(pairs, example_sizes=np.array([4]))(rows(6)), pairs(rows(6)))
    with pytest.raises(ValueError, match="example size -2 is negative"):
        reloaded(pairs, example_sizes=-2)
    for wrong in (None, 2.5, "64"):
        with pytest.raises(TypeError, match="example_sizes must be an integer or a list"):
            reloaded(pairs, example_sizes=wrong)


def test_a_repeated_constant_is_stored_once(reloaded, path):
    assert reloaded(lambda x: plait.ones((1000, 1000)) * x.sum())(rows(1)).shape == (1000, 1000)
    assert path.stat().st_size < 2000


def test_a_traced_function_may_call_it_but_it_has_no_gradient(reloaded):
    loaded = reloaded(lambda x: plait.cond(x.sum() > 0, lambda: x * x, lambda: x))
    assert_matches(plait.function(lambda x: loaded(x) + 1)(rows(3)), rows(3) ** 2 + 1)
    frozen = plait.grad(lambda x: (plait.stop_gradient(loaded(x)) * x).sum())
    through = plait.grad(lambda x: loaded(x).sum())
    for wrap in (lambda fn: fn, plait.function):
        assert_matches(wrap(frozen)(plait.asarray(rows(3))), rows(3) ** 2)
        with pytest.raises(NotImplementedError, match="a loaded function has no gradient"):
            wrap(through)(plait.asarray(rows(3)))


def test_an_error_in_a_call_names_the_line(reloaded):
    loaded = reloaded(lambda i: plait.take(rows(3), i, 0), [TensorSpec((), "int32")])
    with pytest.raises(IndexError, match=r"index 3 is out of range.* at test_export.py:\d+"):
        loaded(3)


def test_what_no_file_can_hold_is_refused_and_the_old_file_stays(reloaded, path):
    def prints(x):
        print(x)
        return x

    def reads(x):
        for batch in dataset:
            x = x + batch
        return x

    dataset = plait.data.Dataset.from_tensor_slices(rows(3))
    path.write_text("old")
    for fn in (prints, reads):
        with pytest.raises(NotImplementedError, match=r"test_export.py:\d+ prints, .* a dataset"):
            reloaded(fn)
    with pytest.raises(TypeError, match="cannot hold this object"):
        reloaded(lambda x: (x, object()))
    with pytest.raises(TypeError, match="text made of tensors"):
        reloaded(lambda x: f"{x.sum()}")
    with plait.GradientTape(), pytest.raises(TypeError, match="outside traced functions"):
        reloaded(lambda x: x)
    assert path.read_text() == "old"


def test_a_write_that_fails_midway_leaves_the_old_file_and_no_other(reloaded, path):
    weights = plait.Variable(rows(10_000))
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            reloaded(lambda x: x @ weights.value().T)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [(path.name, "old")]


def test_paths(reloaded, path):
    target = path.with_name("modèle 1")
    target.touch(0o600)
    path.symlink_to(target)
    reloaded(lambda x: x)
    assert path.is_symlink() and stat.S_IMODE(target.stat().st_mode) == 0o600
    with pytest.raises(FileNotFoundError, match="absent"):
        plait.load(path.with_name("absent"))
    with pytest.raises(FileNotFoundError, match="absent"):
        plait.export(lambda x: x, path.parent / "absent" / "model", SIGNATURE)
    os.mkfifo(path.with_name("pipe"))
    for other in (path.parent, path.with_name("pipe")):
        with pytest.raises(ValueError, match="is not a file"):
            plait.load(other)
        with pytest.raises(ValueError, match="is not a file"):
            plait.export(lambda x: x, other, SIGNATURE)


def test_a_link_to_a_file_that_is_yet_to_be_written_stays_a_link(reloaded, path):
    path.symlink_to("version_2")
    reloaded(lambda x: x)
    assert path.is_symlink() and path.with_name("version_2").is_file()
    path.unlink()
    path.symlink_to(f"absent/../{path.name}")
    with pytest.raises(ValueError, match="loop of links"):
        reloaded(lambda x: x)


def test_errors_survive_a_path_that_is_not_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"mod\xe8le")
    plait.export(lambda x: x, path, SIGNATURE)
    with pytest.raises(ValueError, match=r"mod.le: argument 0 is"):
        plait.load(path)(1)
    path.write_text("something else")
    with pytest.raises(ValueError, match=r"mod.le is not a file that plait exported"):
        plait.load(path)


def test_a_damaged_file_is_refused(reloaded, path):
    weights = plait.Variable(rows(4))
    reloaded(lambda x: x @ weights)
    good = path.read_bytes()

    def refusal(data):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=r"load: .*model\.plait") as caught:
            plait.load(path)
        return str(caught.value)

    for at in range(len(good)):
        assert "truncated" in refusal(good[:at])
        message = refusal(good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :])
        assert at < 24 or "checksum" in message
    assert "too long" in refusal(good + b"\n")
    assert "copied as text" in refusal(good.replace(b"\r\n", b"\n"))
    assert "keras.saving.load_model" in refusal(b"PK\3\4" + good)
    assert "version 2, and this plait reads up to 1" in refusal(good[:8] + b"\2" + good[9:])


def test_a_file_larger_than_memory_is_refused_unread(reloaded, path):
    reloaded(lambda x: x)
    with path.open("r+b") as file:
        (program,) = struct.unpack("<12xI", file.read(16))
        file.write(struct.pack("<Q", 2**43))
        file.truncate(32 + program + 2**43)
    try:
        with pytest.raises(MemoryError, match="this machine allows"):
            plait.load(path)
    finally:
        path.unlink()
