"""Applies the table of patches to the modules of Keras and KerasHub."""

import functools
import importlib
import inspect
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any

from keras_plait.hook import SERIES, refusal
from keras_plait.patches.table import CONFIG, HUB_PATCHES, PATCHES, Patch

HUB_SERIES = "0.32."

# Those that have taken effect.
fired: set[Patch] = set()

# For each feature that is not yet used: its patches, and the targets that stand in wait for it.
_waiting: dict[str, list[tuple[Patch, Any, str, Any]]] = {}
_lock = threading.RLock()


def _function(path: str) -> Callable[..., Any]:
    module, _, name = path.rpartition(".")
    function: Callable[..., Any] = getattr(importlib.import_module(f"keras_plait.{module}"), name)
    return function


def _lacking(name: str) -> ImportError:
    if not name.startswith("keras_hub."):
        return refusal(f"this Keras has no {name}")
    return ImportError(
        f"plait supports KerasHub {HUB_SERIES}x, and this one has no {name}. "
        f"Run: pip install --no-deps 'keras-hub~={HUB_SERIES}0'"
    )


def _find(module: ModuleType, target: str) -> tuple[Any, str, Any]:
    """The target's owner, its name there, and itself."""
    owner: Any = None
    value: Any = module
    for name in target.split("."):
        if not hasattr(value, name):
            raise _lacking(f"{module.__name__}.{target}")
        owner, value = value, getattr(value, name)
    return owner, name, value


def _install_feature(by: str) -> None:
    with _lock:
        if by not in _waiting:
            return
        install = _function(by)
        # The targets stay in place until the feature is whole, so that other threads wait here.
        install()
        for patch, owner, name, original in _waiting.pop(by):
            if getattr(getattr(owner, name), "_waits_for", None) == by:
                setattr(owner, name, original)
            fired.add(patch)


def _wait_for_use(patch: Patch, owner: Any, name: str, original: Any) -> None:
    @functools.wraps(original)
    def first_use(*args: Any, **kwargs: Any) -> Any:
        if patch.by not in _waiting:
            return original(*args, **kwargs)
        _install_feature(patch.by)
        # The feature may have replaced this very function.
        return getattr(owner, name)(*args, **kwargs)

    # Keras reads a layer's arguments with `getfullargspec`, which does not look through wrappers.
    vars(first_use).update(__signature__=inspect.signature(original), _waits_for=patch.by)
    _waiting.setdefault(patch.by, []).append((patch, owner, name, original))
    setattr(owner, name, first_use)


def apply_to(module: ModuleType) -> None:
    if module.__name__ == CONFIG:
        version = importlib.import_module("keras.src.version").__version__
        if not version.startswith(SERIES):
            raise refusal(f"this is Keras {version}")
    for patch in PATCHES + HUB_PATCHES:
        if patch.module != module.__name__:
            continue
        for target in patch.targets.split():
            owner, name, original = _find(module, target)
            if patch.on_first_use:
                _wait_for_use(patch, owner, name, original)
                continue
            if (replacement := _function(patch.by)(original, *patch.arguments)) is not None:
                setattr(owner, name, replacement)
            fired.add(patch)
