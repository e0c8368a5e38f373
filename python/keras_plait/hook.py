"""Applies `patches.table` to Keras's modules as they are imported, if its backend is plait.

`keras_plait.pth` installs this when Python starts, so at first it imports nothing that is not
already loaded by then.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

SERIES = "3.16."
OLD_PYTHON = f"plait's backend needs Keras {SERIES}x, which needs Python 3.11 or later."


def refusal(problem: str) -> ImportError:
    if sys.version_info < (3, 11):
        return ImportError(OLD_PYTHON)
    return ImportError(f"plait needs Keras {SERIES}x, but {problem}. Install 'keras~={SERIES}0'.")


class _PatchingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        from keras_plait.patches.table import CONFIG

        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        backend = getattr(sys.modules.get(CONFIG), "backend", None)
        if backend is not None and backend() == "plait":
            from keras_plait.patches.applying import apply_to

            apply_to(module)


class _PlaitWatcher:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in ("keras", "keras_hub"):
            return None
        from keras_plait.patches.table import MODULES

        if name not in MODULES:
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
