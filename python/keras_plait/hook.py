"""Adjusts a few of Keras's modules as they are imported, if its backend is plait.

All the patching that the backend does starts here. `keras_plait.pth` installs this when Python
starts, so it imports nothing that is not already loaded by then.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

CONFIG = "keras.src.backend.config"
_SERIES = "3.16."
OLD_PYTHON = f"plait's backend needs Keras {_SERIES}x, which needs Python 3.11 or later."


def _refuse(problem: str) -> ImportError:
    if sys.version_info < (3, 11):
        return ImportError(OLD_PYTHON)
    return ImportError(f"plait needs Keras {_SERIES}x, but {problem}. Install 'keras~={_SERIES}0'.")


def _original(module: ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        raise _refuse(f"this Keras has no {module.__name__}.{name}")
    return getattr(module, name)


def _allow_backend(config: Any) -> None:
    """Does for this process what KERAS_ALLOW_UNOFFICIAL_BACKEND would do for its children too."""
    from keras.src.version import __version__

    if not __version__.startswith(_SERIES):
        raise _refuse(f"this is Keras {__version__}")
    _original(config, "is_unofficial_backend_allowed")
    config.is_unofficial_backend_allowed = lambda: True


def _accept_symbolic_sizes(standardization: Any) -> None:
    """Keras would call `int` on a symbolic size, and so tie the trace to one batch size."""
    from plait import Dim

    standardize = _original(standardization, "standardize_shape")

    def standardize_shape(shape: Any) -> Any:
        if isinstance(shape, (tuple, list)):
            shape = tuple(None if isinstance(size, Dim) else size for size in shape)
        return standardize(shape)

    standardization.standardize_shape = standardize_shape


def _accept_strings(dtypes: Any) -> None:
    """Keras knows only TensorFlow's dtype for strings, and plait's tensors report NumPy's."""
    import functools

    import numpy as np

    standardize = _original(dtypes, "standardize_dtype")

    @functools.wraps(standardize)
    def standardize_dtype(dtype: Any) -> Any:
        is_text = isinstance(dtype, np.dtype) and dtype.kind in "OSTU"
        return "string" if is_text else standardize(dtype)

    dtypes.standardize_dtype = standardize_dtype


def _notice_tracing(jax_utils: Any) -> None:
    """AugMix asks this before it reads a random choice as a Python integer."""
    from plait import Tensor

    ask = _original(jax_utils, "is_in_jax_tracing_scope")
    jax_utils.is_in_jax_tracing_scope = lambda x=None: (
        not x._is_concrete if isinstance(x, Tensor) else ask(x)
    )


def _complete(keras: ModuleType) -> None:
    """Lets a file that holds one of plait's layers load with no further import, and Keras's own
    layers work without TensorFlow."""
    import keras_plait.dense_features
    import keras_plait.preprocessing

    keras_plait.preprocessing.install()


def _converting_overrides(base: str, *names: str) -> Callable[[ModuleType], None]:
    def patch(module: ModuleType) -> None:
        from keras_plait.user_functions import convert_overrides

        convert_overrides(_original(module, base), *names)

    return patch


def _converting_attribute(owner: str, name: str) -> Callable[[ModuleType], None]:
    def patch(module: ModuleType) -> None:
        from keras_plait.user_functions import convert_attribute

        convert_attribute(_original(module, owner), name)

    return patch


def _for_ranks(wrapper: str, *paths: str) -> Callable[[ModuleType], None]:
    """Wraps each "function" or "Class.method" in the function of `keras_plait.ranks` so named."""

    def patch(module: ModuleType) -> None:
        from keras_plait import ranks

        for path in paths:
            inner, _, name = path.rpartition(".")
            owner = _original(module, inner) if inner else module
            setattr(owner, name, getattr(ranks, wrapper)(_original(owner, name)))

    return patch


def _adapt_losses(module: ModuleType) -> None:
    _converting_overrides("Loss", "call")(module)
    _for_ranks("over_whole_batch", "reduce_weighted_values")(module)


def _adapt_means(module: ModuleType) -> None:
    _converting_attribute("MeanMetricWrapper", "_fn")(module)
    _for_ranks("counting_batches_once", "Mean.update_state")(module)


# Other modules import these functions by name, so each patch must directly follow its module.
_PATCHES: dict[str, Callable[[ModuleType], None]] = {
    CONFIG: _allow_backend,
    "keras": _complete,
    "keras.src.backend.common.dtypes": _accept_strings,
    "keras.src.backend.common.standardization": _accept_symbolic_sizes,
    "keras.src.layers.core.lambda_layer": _converting_attribute("Lambda", "function"),
    "keras.src.losses.loss": _adapt_losses,
    "keras.src.losses.losses": _converting_attribute("LossFunctionWrapper", "fn"),
    "keras.src.metrics.metric": _converting_overrides("Metric", "update_state", "result"),
    "keras.src.metrics.reduction_metrics": _adapt_means,
    "keras.src.optimizers.base_optimizer": _for_ranks("averaging_gradients", "BaseOptimizer.apply"),
    "keras.src.optimizers.loss_scale_optimizer": _for_ranks(
        "averaging_gradients", "LossScaleOptimizer.apply"
    ),
    "keras.src.optimizers.schedules.learning_rate_schedule": _converting_overrides(
        "LearningRateSchedule", "__call__"
    ),
    "keras.src.saving.saving_api": _for_ranks("on_first_rank", "save_model", "save_weights"),
    "keras.src.utils.io_utils": _for_ranks("on_first_rank", "print_msg"),
    "keras.src.utils.jax_utils": _notice_tracing,
}


class _PatchingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        backend = getattr(sys.modules.get(CONFIG), "backend", None)
        if backend is not None and backend() == "plait":
            _PATCHES[self._spec.name](module)


class _PlaitWatcher:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _PATCHES:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path, target)
                if spec is not None:
                    spec.loader = _PatchingLoader(spec)  # type: ignore[assignment]
                    return spec
        return None


def install() -> None:
    """Starts watching for Keras's import. A second call does nothing."""
    # By name, because `keras.config.set_backend` reloads every module that starts with "keras".
    if all(type(finder).__name__ != _PlaitWatcher.__name__ for finder in sys.meta_path):
        sys.meta_path.insert(0, _PlaitWatcher())
