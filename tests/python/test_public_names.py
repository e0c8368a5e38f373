"""The public names, the type stubs and the manual match the extension."""

import re
import runpy
from pathlib import Path

import pytest

import plait
import plait.tfds


def test_the_stubs_are_current():
    script = Path(__file__).parents[2] / "python" / "bindings" / "write_stubs.py"
    for path, text in runpy.run_path(str(script))["stubs"]().items():
        assert path.read_text() == text, f"run {script}"


def test_every_public_name_is_in_all():
    public = {name for name, value in vars(plait).items() if callable(value) and name[0] != "_"}
    assert public == {name for name in plait.__all__ if callable(getattr(plait, name))}


@pytest.mark.parametrize(
    ("page", "modules"),
    [
        ("api.md", [plait, plait.fft, plait.image, plait.linalg, plait.nn, plait.random]),
        ("data.md", [plait.data]),
        ("files.md", [plait.io, plait.strings, plait.tfds]),
        ("distributed.md", [plait.distributed]),
        ("measuring.md", [plait.summary]),
    ],
)
def test_the_manual_has_every_public_name(page, modules):
    words = set(re.findall(r"\w+", (Path(__file__).parents[2] / "docs" / page).read_text()))
    names = [name for module in modules for name in getattr(module, "__all__", dir(module))]
    assert [name for name in names if name[0] != "_" and name not in words] == []
