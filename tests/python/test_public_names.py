"""The public names, the type stubs and the manual match the extension."""

import runpy
from pathlib import Path

import plait


def test_the_stubs_are_current():
    script = Path(__file__).parents[2] / "python" / "bindings" / "write_stubs.py"
    for path, text in runpy.run_path(str(script))["stubs"]().items():
        assert path.read_text() == text, f"run {script}"


def test_every_public_name_is_in_all():
    public = {name for name, value in vars(plait).items() if callable(value) and name[0] != "_"}
    assert public == {name for name in plait.__all__ if callable(getattr(plait, name))}


def test_the_manual_names_every_op():
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    assert [name for name in plait.__all__ if name[0] != "_" and name not in manual] == []
