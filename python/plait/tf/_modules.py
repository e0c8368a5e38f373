"""The namespaces of `tf` that only gather what is defined elsewhere."""

import logging

import keras

import plait.estimator
import plait.feature_column
from plait.tf import _arrays, _checkpoints, _concrete, _devices, _dtypes, _example, _functions, _op
from plait.tf._graph import benchmark, graph, session, training
from plait.tf._names import module

training.install()

_LISTING = {
    "get_visible_devices": _devices.get_visible_devices,
    "list_logical_devices": _devices.list_logical_devices,
    "list_physical_devices": _devices.list_physical_devices,
    "set_visible_devices": _devices.set_visible_devices,
}

autograph = module(
    "autograph",
    to_code=_functions.to_code,
    experimental=module("autograph.experimental", do_not_convert=_functions.do_not_convert),
)
bitwise = module(
    "bitwise",
    invert=_op.unary("bitwise", "invert", plait.invert),
    **{
        name: _op.binary("bitwise", name, getattr(plait, name))
        for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift")
    },
)
train = module("train", _example, **_checkpoints.MEMBERS)
types = module(
    "types",
    experimental=module(
        "types.experimental",
        ConcreteFunction=_concrete.ConcreteFunction,
        PolymorphicFunction=_functions.TFFunction,
        TraceType=_functions.TraceType,
    ),
)
config = module(
    "config",
    **_LISTING,
    LogicalDeviceConfiguration=_devices.LogicalDeviceConfiguration,
    set_logical_device_configuration=_devices.set_logical_device_configuration,
    experimental=module(
        "config.experimental",
        **_LISTING,
        VirtualDeviceConfiguration=_devices.LogicalDeviceConfiguration,
        set_virtual_device_configuration=_devices.set_logical_device_configuration,
        get_memory_growth=_devices.get_memory_growth,
        get_memory_info=_devices.get_memory_info,
        get_memory_usage=_devices.get_memory_usage,
        reset_memory_stats=_devices.reset_memory_stats,
        set_memory_growth=_devices.set_memory_growth,
    ),
    experimental_run_functions_eagerly=_functions.run_functions_eagerly,
    functions_run_eagerly=_functions.functions_run_eagerly,
    optimizer=module("config.optimizer", get_jit=_functions.get_jit, set_jit=_functions.set_jit),
    run_functions_eagerly=_functions.run_functions_eagerly,
)
compat = module(
    "compat",
    v1=module(
        "compat.v1",
        ConfigProto=session.ConfigProto,
        Graph=graph.Graph,
        OptimizerOptions=session.OptimizerOptions,
        Session=session.Session,
        data=module(
            "compat.v1.data",
            plait.data,
            make_initializable_iterator=graph.DatasetIterator,
            make_one_shot_iterator=graph.DatasetIterator,
        ),
        disable_eager_execution=graph.disable_eager_execution,
        get_default_graph=graph.get_default_graph,
        global_variables_initializer=graph.global_variables_initializer,
        gradients=training.gradients,
        group=graph.group,
        placeholder=graph.placeholder,
        reset_default_graph=graph.reset_default_graph,
        variables_initializer=graph.variables_initializer,
        enable_eager_execution=_devices.enable_eager_execution,
    ),
)
dtypes = module(
    "dtypes", **_dtypes.BY_NAME, DType=_dtypes.DType, as_dtype=_dtypes.as_dtype, cast=_arrays.cast
)
estimator = module(
    "estimator",
    plait.estimator,
    ModeKeys=module("estimator.ModeKeys", TRAIN="train", EVAL="eval", PREDICT="infer"),
)
feature_column = module("feature_column", plait.feature_column)
nest = module(
    "nest",
    assert_same_structure=keras.tree.assert_same_structure,
    flatten=keras.tree.flatten,
    is_nested=keras.tree.is_nested,
    map_structure=keras.tree.map_structure,
    pack_sequence_as=keras.tree.pack_sequence_as,
)
test = module(
    "test",
    Benchmark=benchmark.Benchmark,
    benchmark_config=benchmark.benchmark_config,
    gpu_device_name=_devices.gpu_device_name,
    is_built_with_cuda=_devices.is_built_with_cuda,
    is_gpu_available=_devices.is_gpu_available,
)


class UnconnectedGradients:
    NONE = "none"
    ZERO = "zero"


def get_logger() -> logging.Logger:
    """Estimators report their progress to it, at the level INFO."""
    return logging.getLogger("plait")
