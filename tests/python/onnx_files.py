"""Exports a function to ONNX, and compares ONNX Runtime's answers with plait's."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import plait

onnxruntime.disable_telemetry_events()
# Tests that expect an error would otherwise print it.
onnxruntime.set_default_logger_severity(4)


class Exported:
    def __init__(self, path):
        onnx.checker.check_model(path, full_check=True)
        self.model = onnx.load(path, load_external_data=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs = [x.name for x in self.model.graph.input]
        self.outputs = [x.name for x in self.model.graph.output]
        self.ops = [node.op_type for node in self.model.graph.node]

    def __call__(self, *arrays):
        return self.session.run(None, dict(zip(self.inputs, map(np.asarray, arrays), strict=True)))


def exported(fn, signature=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "f.onnx"
        plait.export(fn, path, signature, format="onnx", **options)
        return Exported(path)


def leaves(nest):
    if isinstance(nest, tuple | list | dict):
        parts = nest.values() if isinstance(nest, dict) else nest
        return [leaf for part in parts for leaf in leaves(part)]
    return [np.asarray(nest)]


def assert_same(results, expected, absolute=10):
    """Floats may differ by 100 roundings, or by `absolute` roundings of 1."""
    for i, (got, wanted) in enumerate(zip(results, leaves(expected), strict=True)):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"result {i}"
        if wanted.dtype in (np.float32, np.float64):
            eps = np.finfo(wanted.dtype).eps
            np.testing.assert_allclose(
                got, wanted, 100 * eps, absolute * eps, err_msg=f"result {i}"
            )
        else:
            np.testing.assert_array_equal(got, wanted, f"result {i}")


def check(fn, *calls, free=None, absolute=10, **options):
    """Each call is a list of arrays. The axes in `free` are free, or else those that vary."""
    signature = []
    for arrays in zip(*calls, strict=True):
        columns = enumerate(zip(*(x.shape for x in arrays), strict=True))
        shape = [None if len({*n}) > 1 or i in (free or ()) else n[0] for i, n in columns]
        signature.append(plait.TensorSpec(shape, arrays[0].dtype))
    file = exported(fn, signature, **options)
    for arrays in calls:
        assert_same(
            file(*arrays), fn(*map(plait.asarray, arrays, (x.dtype for x in arrays))), absolute
        )
    return file
