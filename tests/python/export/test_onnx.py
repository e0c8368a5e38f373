"""What an ONNX file holds beside ops: branches, loops, guards and names; and what it refuses."""

import inspect
import os
import sys

import numpy as np
import onnx
import pytest
from onnx_files import Exported, assert_same, check, exported

import plait
from plait import TensorSpec, _core
from plait._export.onnx import writing

ROWS = [TensorSpec((None, 4))]


def rows(count, dtype=np.float32):
    return np.random.default_rng(count).uniform(0.05, 0.95, (count, 4)).astype(dtype)


def line_in(fn, offset=1):
    return f"test_onnx.py:{inspect.getsourcelines(fn)[1] + offset}"


def test_nested_branches_and_loops_and_their_gradients():
    def run(x):
        def step(state, row):
            state = plait.tanh(state + row) if row[0] > 0.5 else state * row
            return state, state * 2

        last, stack = plait.scan(step, plait.ones(4, "float64"), x, reverse=True)
        while last.sum() < 20:
            for _ in range(x.shape[0] % 3):
                last = last + 0.25
            last = last * 1.5 + 0.5
        return plait.remat(plait.sqrt)(stack * last + 1).sum()

    fn = plait.function(plait.value_and_grad(run))
    assert "Loop" in check(fn, *([rows(n, np.float64)] for n in (1, 2, 6, 0))).ops


def test_a_loop_of_no_iterations_keeps_its_state_and_the_shape_of_its_rows():
    @plait.function
    def fn(x):
        total = x.sum()
        while total > 100:
            total = total / 2
        return total, plait.scan(
            lambda state, row: (state + row, row[:, None] * state), x.sum(0), x
        )

    calls = [[np.ones(shape, np.float32)] for shape in [(0, 3), (2, 0), (30, 5)]]
    check(fn, *calls)
    check(fn, calls[0])


def test_only_the_branch_that_is_taken_can_fail():
    @plait.function
    def fn(x, i):
        return x[i] if i < x.shape[0] else -x.sum(0)

    assert "If" in check(fn, [rows(3), np.int32(1)], [rows(2), np.int32(9)]).ops


def test_sizes_divide_as_python_s_do():
    def fn(x):
        n = x.shape[0]
        return (n - 5) // 3, (n - 5) % 3, 7 // (n + 1), -7 % (n + 1), n * n - 2 * n, x[: n // 2]

    file = exported(fn, ROWS)
    for count in range(8):
        x = rows(count)
        assert [y.tolist() for y in file(x)] == [*fn(x)[:-1], x[: count // 2].tolist()]


def test_a_guard_is_checked_even_where_no_result_depends_on_the_argument():
    def fn(x):
        return plait.asarray(1.0 if x.shape[0] > 3 else 2.0)

    file = exported(fn, ROWS)
    assert file(rows(4)) == [1.0]
    with pytest.raises(Exception, match=rf"right only where batch .*\(from {line_in(fn)}\)"):
        file(rows(3))


def test_sizes_that_must_be_equal_do_not_broadcast():
    file = exported(lambda a, b: a + b, ROWS * 2)
    assert_same(file(rows(2), rows(2)), rows(2) * 2)
    with pytest.raises(Exception, match=r"right only where|Shape mismatch"):
        file(rows(2), rows(1))


def test_a_size_that_python_needs_is_refused():
    with pytest.raises(ValueError, match="axis 0 of x is free, but the trace would serve only"):
        exported(lambda x: x * list(range(100))[x.shape[0]], ROWS)


def dividing(n):
    total = 0
    for i in range(n):
        total = total + 7 // (4 - i)
    return total


def growing(n):
    total = 1
    for i in range(n):
        total = total * 1000 + i
    return total


@pytest.mark.parametrize(
    ("fn", "good", "bad", "message"),
    [
        (lambda i: plait.take(rows(3), i, 0), -3, 3, "out of data bounds"),
        (lambda i: plait.take_along_axis(rows(2), plait.full((2, 1), i), 1), 3, 4, "out of data"),
        (lambda i: plait.scatter_update(rows(3), i[None, None], rows(1)), -1, -4, "out of data"),
        (lambda i: 3**i, 4, -1, "negative power"),
        (lambda i: _core.identity_ids("c", i[None, None], 3), 2, 3, "not below 3"),
        (dividing, 2, 5, "divided by zero"),
        (growing, 2, 9, "Python integer"),
    ],
)
def test_what_raises_in_plait_fails_in_the_runtime(fn, good, bad, message):
    file = check(plait.function(fn), [np.int32(good)])
    with pytest.raises((ValueError, IndexError, ArithmeticError)):
        plait.function(fn)(plait.asarray(bad, "int32"))
    with pytest.raises(Exception, match=message):
        file(np.int32(bad))


def test_nests_give_their_names_and_free_sizes_stay_free():
    def fn(batch, scale):
        return {"sum": batch["é"] + batch["pair"][1], "scale": scale, "more": [scale, None, 3]}

    signature = [{"é": ROWS[0], "pair": (TensorSpec((2,)), TensorSpec((4,)))}, TensorSpec(())]
    file = exported(fn, signature)
    assert file.inputs == ["batch/é", "batch/pair/0", "batch/pair/1", "scale"]
    assert [name.split("_")[0] for name in file.outputs] == ["sum", "scale", "more/0", "more/2"]
    assert file.session.get_outputs()[0].shape == ["batch", 4]
    x, two = rows(3), np.float32(2)
    assert_same(file(x, x[0, :2], x[0], two), [x + x[0], two, two, np.int32(3)])


def test_a_loaded_function_exports_with_its_variables(tmp_path):
    weights = plait.Variable(rows(4), name="weights")
    plait.export(lambda x: x @ weights, tmp_path / "f.plait", ROWS)
    file = exported(plait.load(tmp_path / "f.plait"))
    assert [tensor.name for tensor in file.model.graph.initializer] == ["weights"]
    assert_same(file(rows(2)), rows(2) @ rows(4))


def test_a_file_does_not_name_the_folders_of_its_source():
    file = exported(lambda x: x[3], ROWS)
    assert b"test_onnx.py" in file.model.SerializeToString()
    assert os.path.dirname(__file__).encode() not in file.model.SerializeToString()


counter = plait.Variable(0.0, name="counter")


def factors(x):
    return plait.linalg.cholesky(x.T @ x)


def prints(x):
    plait.print(x)
    return x


def counts(x):
    counter.assign(counter + x.sum())
    return x


def in_a_loop(x):
    return plait.scan(lambda state, row: (plait.lgamma(row), state), x[0], x)


def bits(x):
    return plait.view(x, "int32")


def not_text(x):
    return plait.take(np.array([b"\xff", b"a"], object), x.astype("int32"))


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        (factors, "uses cholesky, which plait cannot write in ONNX"),
        (prints, "prints, raises"),
        (counts, "gives the variable counter a new value"),
        (in_a_loop, "uses lgamma"),
        (bits, "uses the bits of a float"),
    ],
)
def test_a_refusal_names_its_line_and_leaves_the_old_file(fn, message, tmp_path):
    path = tmp_path / "f.onnx"
    path.write_bytes(b"old")
    with pytest.raises(NotImplementedError, match=f"{line_in(fn)} {message}"):
        plait.export(fn, path, ROWS, format="onnx")
    assert (os.listdir(tmp_path), path.read_bytes(), counter.numpy()) == (["f.onnx"], b"old", 0)


def test_bytes_that_are_not_text_are_refused():
    with pytest.raises(NotImplementedError, match="not UTF-8"):
        exported(not_text, ROWS)


@pytest.mark.parametrize("version", [14, 17, 21])
def test_another_opset_serves_or_says_which_would(version):
    def fn(x):
        return plait.nn.softmax(x), plait.argsort(x), plait.cumprod(x, 0), x[::-1].reshape(-1)

    file = check(fn, [rows(2)], [rows(5)], opset_version=version)
    assert [entry.version for entry in file.model.opset_import] == [version]
    if version < 18:
        with pytest.raises(NotImplementedError, match="needs an opset_version of 18"):
            exported(lambda x: x.astype("int32") & 1, ROWS, opset_version=version)


@pytest.mark.parametrize(
    ("fn", "options", "message"),
    [
        (plait.sin, {"format": "litert"}, '"plait" or "onnx", not \'litert\''),
        (plait.sin, {"format": "onnx", "opset_version": 9}, "must be from 14 to"),
        (plait.sin, {"opset_version": 18}, 'only for format="onnx"'),
        (lambda x: None, {"format": "onnx"}, "returns no tensor"),
    ],
)
def test_bad_arguments(fn, options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        plait.export(fn, tmp_path / "f", ROWS, **options)


def test_a_path_that_cannot_be_written(tmp_path):
    with pytest.raises(FileNotFoundError, match="its folder does not exist"):
        plait.export(plait.sin, tmp_path / "no" / "f.onnx", ROWS, format="onnx")
    with pytest.raises(OSError, match="is not a file"):
        plait.export(plait.sin, tmp_path, ROWS, format="onnx")


def test_without_the_package_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "plait\[onnx\]"'):
        exported(plait.sin, ROWS)


def test_large_weights_lie_beside_the_file_and_change_with_it_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MOST_INLINE_BYTES", 4000)
    path, weights = tmp_path / "f.onnx", plait.Variable(rows(500))

    def export():
        plait.export(lambda x: x @ weights.T, path, ROWS, format="onnx")

    def fail(*args, **kwargs):
        raise OSError("the disk is full")

    export()
    path.chmod(0o600)
    weights.assign(rows(500) * 2)
    export()
    files = sorted(tmp_path.iterdir())
    assert [file.suffix for file in files] == [".onnx", ".data"]
    assert path.stat().st_size < 1000 and {file.stat().st_mode & 0o777 for file in files} == {0o600}

    weights.assign(rows(500) * 3)
    for owner, name in (os, "fsync"), (onnx.checker, "check_model"):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is full"):
            patch.setattr(owner, name, fail)
            export()
    assert sorted(tmp_path.iterdir()) == files
    assert_same(Exported(path)(rows(3)), rows(3) @ (rows(500) * 2).T)
