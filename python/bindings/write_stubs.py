"""Writes the type stubs of `plait._core`. Run it after changing the bindings and rebuilding."""

import re
import types
from pathlib import Path

from nanobind.stubgen import StubGen

from plait import _core

DIRECTORY = Path(__file__).resolve().parents[1] / "plait" / "_core"
HEADER = "# Written by python/bindings/write_stubs.py.\n"
# Every parameter lets None through, so that its error can name the op. Few accept it.
NEEDLESS_NONE = re.compile(r" \| None(?=,|\)| = (?!None))")
# It carries its public name, so the generator takes it for an import.
IMPORTED_ERROR = "from plait import DeviceError as DeviceError\n"


class Generator(StubGen):
    def put(self, value: object, name: str | None = None, parent: object = None) -> None:
        # `plait._trace.sizes` and `plait.tf` add these.
        is_added = isinstance(getattr(value, "fget", value), types.FunctionType)
        if not (parent in (_core.Dim, _core.Operand, _core.Tensor) and is_added):
            super().put(value, name, parent)


def stubs() -> dict[Path, str]:
    """The text that each stub file should have."""
    texts = {}
    parts = [
        (name, getattr(_core, name))
        for name in (
            "data",
            "distributed",
            "fft",
            "image",
            "io",
            "linalg",
            "nn",
            "random",
            "strings",
        )
    ]
    for name, module in [("__init__", _core), *parts]:
        generator = Generator(module, include_private=True, quiet=True)
        generator.put(module)
        text = NEEDLESS_NONE.sub("", generator.get())
        if IMPORTED_ERROR in text:
            text = text.replace(IMPORTED_ERROR, "") + "\nclass DeviceError(RuntimeError): ...\n"
        texts[DIRECTORY / f"{name}.pyi"] = HEADER + text
    return texts


if __name__ == "__main__":
    DIRECTORY.mkdir(exist_ok=True)
    for path, text in stubs().items():
        path.write_text(text)
