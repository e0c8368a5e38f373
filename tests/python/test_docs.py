"""The Python examples in the README and the docs run. Those of one page share a process."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLES = {
    str(page.relative_to(ROOT)): blocks
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
    if (blocks := BLOCK.findall(page.read_text()))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path):
    if sys.version_info < (3, 11) and re.search("keras|estimator|feature_col", str(EXAMPLES[page])):
        pytest.skip("Keras 3.16 needs Python 3.11.")
    script = tmp_path / "example.py"
    script.write_text("\n".join(EXAMPLES[page]))
    variables = os.environ | {"KERAS_BACKEND": "plait"}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
