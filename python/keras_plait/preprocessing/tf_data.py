"""Lets a layer that runs on plait's kernels be mapped over a `tf.data.Dataset`."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend.common import KerasTensor
from keras.src.utils.backend_utils import in_tf_graph

from keras_plait.src.ops.core import compute_output_spec
from keras_plait.src.unsupported import refuse
from plait import Tensor

_to_bytes = np.frompyfunc(lambda text: text.encode("utf-8", "surrogateescape"), 1, 1)


def _for_tensorflow(x: Tensor) -> Any:
    array = x.numpy()
    return _to_bytes(array) if array.dtype.kind == "O" else array


def run(
    compute: Callable[[Any], Any], inputs: Any, describe: Callable[[Any], Any] | None = None
) -> Any:
    """`compute(inputs)`, as a node of TensorFlow's graph if one is being made.

    `describe` gives the Keras tensors of the results, if a trace of `compute` cannot.
    """
    leaves = tree.flatten(inputs) if in_tf_graph() else []
    tf: Any = sys.modules.get("tensorflow")
    if tf is None or not any(map(tf.is_tensor, leaves)):
        return compute(inputs)
    if any(isinstance(x, tf.RaggedTensor | tf.SparseTensor) for x in leaves):
        refuse("sparse or ragged tensors")
    leaves = list(map(tf.convert_to_tensor, leaves))
    given = tree.pack_sequence_as(inputs, [KerasTensor(x.shape, x.dtype.name) for x in leaves])
    # Outside the graph, where no sublayer turns to TensorFlow's ops.
    with tf.init_scope():
        specs = describe(given) if describe else compute_output_spec(compute, given)

    def on_arrays(*arrays: Any) -> list[Any]:
        results = compute(tree.pack_sequence_as(inputs, list(arrays)))
        return list(map(_for_tensorflow, tree.flatten(results)))

    flat = tree.flatten(specs)
    outputs = tf.numpy_function(on_arrays, leaves, [tf.as_dtype(spec.dtype) for spec in flat])
    outputs = outputs if isinstance(outputs, list) else [outputs]
    for output, spec in zip(outputs, flat, strict=True):
        output.set_shape(spec.shape)
    return tree.pack_sequence_as(specs, outputs)
