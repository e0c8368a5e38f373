"""plait under TensorFlow 2's spellings: `import plait.tf as tf`. It only translates.

Importing this makes plait the backend of Keras.
"""

# ruff: noqa: F401  (Every name without an underscore is public.)
import plait.keras as _backend

# isort: split
from plait import Tensor, name_scope
from plait.tf import (
    _forwarding,
    _names,
    debugging,
    distribute,
    errors,
    keras,
    linalg,
    math,
    nn,
    random,
    saved_model,
    summary,
)
from plait.tf._arrays import *  # noqa: F403
from plait.tf._autodiff import *  # noqa: F403
from plait.tf._branches import case, switch_case
from plait.tf._clipping import *  # noqa: F403
from plait.tf._control_flow import *  # noqa: F403
from plait.tf._devices import device, executing_eagerly
from plait.tf._dtypes import BY_NAME as _DTYPES
from plait.tf._dtypes import DType, as_dtype
from plait.tf._functions import function, init_scope, print
from plait.tf._graph.graph import Graph, disable_eager_execution, group, no_op
from plait.tf._graph.training import gradients
from plait.tf._indexing import *  # noqa: F403
from plait.tf._initializers import constant_initializer
from plait.tf._input import *  # noqa: F403
from plait.tf._modules import (
    UnconnectedGradients,
    autograph,
    bitwise,
    compat,
    config,
    dtypes,
    estimator,
    feature_column,
    get_logger,
    nest,
    test,
    train,
    types,
)
from plait.tf._shapes import TensorShape, TensorSpec
from plait.tf._sorting import *  # noqa: F403
from plait.tf._variables import Module, Variable, VariableAggregation
from plait.tf.debugging import Assert, assert_equal, assert_greater, assert_less, assert_rank
from plait.tf.keras import losses, optimizers
from plait.tf.linalg import einsum, eye, matmul, norm, tensordot
from plait.tf.math import (
    abs,
    acos,
    acosh,
    add,
    add_n,
    argmax,
    argmin,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    cumsum,
    divide,
    equal,
    exp,
    floor,
    greater,
    greater_equal,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    maximum,
    minimum,
    multiply,
    negative,
    not_equal,
    pow,
    reduce_all,
    reduce_any,
    reduce_logsumexp,
    reduce_max,
    reduce_mean,
    reduce_min,
    reduce_prod,
    reduce_sum,
    round,
    scalar_mul,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    truediv,
    truncatediv,
    truncatemod,
)

bool = _DTYPES["bool"]
string = _DTYPES["string"]
bfloat16 = _DTYPES["bfloat16"]
float16 = _DTYPES["float16"]
half = _DTYPES["half"]
float32 = _DTYPES["float32"]
float64 = _DTYPES["float64"]
double = _DTYPES["double"]
int8 = _DTYPES["int8"]
int16 = _DTYPES["int16"]
int32 = _DTYPES["int32"]
int64 = _DTYPES["int64"]
uint8 = _DTYPES["uint8"]
uint16 = _DTYPES["uint16"]
uint32 = _DTYPES["uint32"]
uint64 = _DTYPES["uint64"]

initializers = keras.initializers
ones_initializer = initializers.Ones
random_normal_initializer = initializers.RandomNormal
random_uniform_initializer = initializers.RandomUniform
zeros_initializer = initializers.Zeros
metrics = keras.metrics
newaxis = None

# Scripts test it to choose between TensorFlow 1's spellings and these.
__version__ = "2.15.0+plait"
version = _names.module("version", VERSION=__version__)
__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _names.fallback(globals())
_forwarding.install(__name__)
