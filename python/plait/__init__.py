"""plait: NumPy-style tensors with gradients, and functions that are traced once and compiled."""

from plait import (
    _core,
    _ops,
    data,
    distributed,
    fft,
    image,
    io,
    linalg,
    nn,
    random,
    strings,
    summary,
)
from plait._checkpoint import Checkpoint, CheckpointManager, latest_checkpoint
from plait._core import (
    DeviceError,
    Dim,
    Tensor,
    Variable,
    check_numerics,
    default_device,
    device,
    device_info,
    device_stats,
    devices,
    reset_peak,
    set_tf32_enabled,
    stats,
    synchronize,
    tf32_enabled,
)
from plait._export import LoadedFunction, export, load
from plait._measure import bench, compare, profile
from plait._ops import *  # noqa: F403
from plait._scopes import name_scope
from plait._trace import sizes as _sizes
from plait._trace.callbacks import callback
from plait._trace.control_flow import cond, fori_loop, scan, while_loop
from plait._trace.effects import print
from plait._trace.explain import NoEffectWarning, RetraceWarning
from plait._trace.fallback import EagerWarning
from plait._trace.function import function
from plait._trace.signature import TensorSpec
from plait._trace.state import SideEffectWarning
from plait._trace.tensor_array import TensorArray
from plait._trace.verify import VerificationError, verify
from plait._transforms import (
    GradientTape,
    associative_scan,
    custom_gradient,
    grad,
    hessian,
    jacobian,
    jvp,
    remat,
    value_and_grad,
    vjp,
    vmap,
)

_sizes.install()

__version__ = _core.version()

__all__ = [
    "Checkpoint",
    "CheckpointManager",
    "DeviceError",
    "Dim",
    "EagerWarning",
    "GradientTape",
    "LoadedFunction",
    "NoEffectWarning",
    "RetraceWarning",
    "SideEffectWarning",
    "Tensor",
    "TensorArray",
    "TensorSpec",
    "Variable",
    "VerificationError",
    "__version__",
    "associative_scan",
    "bench",
    "callback",
    "check_numerics",
    "compare",
    "cond",
    "custom_gradient",
    "data",
    "default_device",
    "device",
    "device_info",
    "device_stats",
    "devices",
    "distributed",
    "export",
    "fft",
    "fori_loop",
    "function",
    "grad",
    "hessian",
    "image",
    "io",
    "jacobian",
    "jvp",
    "latest_checkpoint",
    "linalg",
    "load",
    "name_scope",
    "nn",
    "print",
    "profile",
    "random",
    "remat",
    "reset_peak",
    "scan",
    "set_tf32_enabled",
    "stats",
    "strings",
    "summary",
    "synchronize",
    "tf32_enabled",
    "value_and_grad",
    "verify",
    "vjp",
    "vmap",
    "while_loop",
]
__all__ += _ops.__all__
