"""Makes ONNX's messages of what a `Builder` holds, checks them, and puts the files in place."""

import contextlib
import os
import re
import secrets
import shutil
import tempfile
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import helper, numpy_helper

from plait import _core
from plait._export.onnx.builder import STRING, Builder, Scope, Value
from plait._export.onnx.graph import Array
from plait._export.onnx.sizes import symbol_of

# A protobuf message holds 2 GiB. The rest is left for the nodes.
MOST_INLINE_BYTES = 2**31 - 2**26
# Shape inference reads small constants, and does not look for them in other files.
_LEAST_EXTERNAL_BYTES = 1024
# A runtime can map weights into memory if they start on a page.
_ALIGNMENT = 4096


def _declared(x: Value, names_sizes: bool) -> onnx.ValueInfoProto:
    def dimension(size: Any) -> int | str | None:
        symbol = symbol_of(size) if names_sizes else None
        return size if isinstance(size, int) else symbol[2] if symbol else None

    dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
    return helper.make_tensor_value_info(x.name, dtype, [*map(dimension, x.shape)])


class _Assembler:
    """Leaves out the nodes and constants that no output needs."""

    def __init__(self) -> None:
        self.needed: dict[Value, None] = {}
        self.domains: set[str] = set()

    def graph(self, scope: Scope, name: str, is_main: bool = False) -> onnx.GraphProto:
        self.needed.update(dict.fromkeys(scope.outputs))
        nodes = []
        for op, domain, label, inputs, outputs, attributes in reversed(scope.operations):
            if not any(x in self.needed for x in outputs):
                continue
            self.needed.update(dict.fromkeys(filter(None, inputs)))
            self.domains.add(domain)
            settings: dict[str, Any] = {
                key: self.graph(x, f"{label}/{key}") if isinstance(x, Scope) else x
                for key, x in attributes.items()
            }
            names = [x.name if x else "" for x in inputs], [x.name for x in outputs]
            nodes.append(helper.make_node(op, *names, label, domain=domain or None, **settings))
        takes, gives = ([_declared(x, is_main) for x in xs] for xs in (scope.inputs, scope.outputs))
        return helper.make_graph(nodes[::-1], name, takes, gives)


def _external(name: str, array: Array, file: BinaryIO) -> onnx.TensorProto:
    dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = onnx.TensorProto(name=name, data_type=dtype, dims=array.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    file.write(bytes(-file.tell() % _ALIGNMENT))
    place = {"location": os.path.basename(file.name), "offset": file.tell(), "length": array.nbytes}
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return tensor


def _sync(file: BinaryIO) -> None:
    # A full disk may go unreported until then.
    file.flush()
    os.fsync(file.fileno())


def _stage(builder: Builder, path: str, data_path: str) -> None:
    assembler = _Assembler()
    graph = assembler.graph(builder.scopes[0], "main", is_main=True)
    opsets = [helper.make_opsetid("", builder.opset)]
    if "ai.onnx.ml" in assembler.domains:
        opsets.append(helper.make_opsetid("ai.onnx.ml", 2))
    model = helper.make_model(
        graph,
        opset_imports=opsets,
        # A runtime refuses a newer version than it knows, whatever the file holds.
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="plait",
        producer_version=_core.version(),
    )
    weights = [(x.name, x.array) for x in reversed(assembler.needed) if x.array is not None]
    total = model.ByteSize() + sum(array.nbytes for _, array in weights)
    with open(data_path, "wb") if total > MOST_INLINE_BYTES else contextlib.nullcontext() as data:
        for name, array in weights:
            if data and array.nbytes >= _LEAST_EXTERNAL_BYTES and array.dtype != STRING:
                model.graph.initializer.append(_external(name, array, data))
            else:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
        if data:
            _sync(data)
    with open(path, "wb") as file:
        file.write(model.SerializeToString())
        _sync(file)


def write(builder: Builder, path: str) -> None:
    """External data gets a new name each time, so the one rename of the model switches both."""
    folder, file_name = os.path.split(target := os.path.realpath(path))
    stem = file_name.encode(errors="replace").decode()
    data_name = f"{stem}.{secrets.token_hex(4)}.data"
    if os.path.exists(target) and not (os.path.isfile(target) and os.access(target, os.W_OK)):
        raise OSError(f"export: {path} is not a file that may be written.")
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"export: cannot write {path}, since its folder does not exist.")
    with tempfile.TemporaryDirectory(".part", ".onnx-", folder) as staging:
        model, data = os.path.join(staging, "model.onnx"), os.path.join(staging, data_name)
        _stage(builder, model, data)
        try:
            onnx.checker.check_model(model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise NotImplementedError(f"export: the file would not be valid: {error}") from None
        for staged in filter(os.path.exists, (model, data)):
            with contextlib.suppress(FileNotFoundError):
                shutil.copymode(target, staged)
        if os.path.exists(data):
            os.replace(data, os.path.join(folder, data_name))
        os.replace(model, target)
    for other in os.listdir(folder):
        if other != data_name and re.fullmatch(re.escape(stem) + r"\.[0-9a-f]{8}\.data", other):
            with contextlib.suppress(OSError):
                os.remove(os.path.join(folder, other))
