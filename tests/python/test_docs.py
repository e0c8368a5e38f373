"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MANUAL = sorted(ROOT.glob("docs/*.md"))
REFERENCE = (ROOT / "docs" / "api.md").read_text()
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLES = {page.name: blocks for page in MANUAL if (blocks := BLOCK.findall(page.read_text()))}


def download_presets(names):
    hub = pytest.importorskip("huggingface_hub")
    try:
        for name in names:
            hub.hf_hub_download(name, "model.safetensors")
    except OSError as error:
        pytest.skip(f"A pretrained model cannot be downloaded: {error}")


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run(page, tmp_path):
    """Those of one page share a process."""
    if sys.version_info < (3, 11) and re.search("keras|estimator|feature_col", str(EXAMPLES[page])):
        pytest.skip("Keras 3.16 needs Python 3.11.")
    if page == "gpu.md" and "PLAIT_CUDA_DRIVER" not in os.environ:
        pytest.skip("`make test-cuda-quick` runs it on the simulator.")
    if page == "pretrained.md":
        download_presets(re.findall(r'"hf://(.*?)"', "".join(EXAMPLES[page])))
    script = tmp_path / "example.py"
    script.write_text("\n".join(EXAMPLES[page]))
    # A reader has chosen no backend, so each page must.
    variables = os.environ | {"KERAS_HOME": str(tmp_path)}
    variables.pop("KERAS_BACKEND", None)
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


def test_the_readme_s_example_is_the_manual_s_first():
    assert BLOCK.findall((ROOT / "README.md").read_text()) == EXAMPLES["start.md"][:1]


def test_the_pretrained_examples_are_the_manual_s():
    scripts = sorted(ROOT.glob("examples/pretrained/*.py"))
    bodies = [script.read_text().partition('"""\n\n')[2] for script in scripts]
    assert bodies == EXAMPLES["pretrained.md"]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_worked_function_has_the_graphs_shown(device, tmp_path):
    if device == "cuda" and "PLAIT_CUDA_DRIVER" not in os.environ:
        pytest.skip("`make test-cuda-quick` runs it on the simulator.")
    script = tmp_path / "example.py"
    script.write_text(
        EXAMPLES["architecture.md"][0]
        + "plain = plait.function(score.__wrapped__, jit_compile=False)\n"
        + "plain(np.ones((8, 4), 'float32'), 0.5)\n"
        + "print(score._graph_text(), plain._graph_text(), sep='---', end='')"
    )
    variables = {"PLAIT_DEVICE": device, "PLAIT_CUDA_DUMP": str(tmp_path), "PLAIT_TF32": "1"}
    printed = subprocess.check_output([sys.executable, script], env=os.environ | variables)
    # The width of a packed weight is the instruction set's.
    compiled, traced = re.sub(r"\(1, 4, \d+\)", "(1, 4, 64)", printed.decode()).split("---")
    page = (ROOT / "docs" / "architecture.md").read_text()
    assert f"```text\n{compiled}```" in page
    if device == "cpu":
        assert f"```text\n{traced}```" in page
        return
    sources = [path.read_text() for path in tmp_path.glob("*.cu")]
    (kernel,) = (source for source in sources if "PLAIT_KERNEL(tasks" in source)
    lines = map(str.strip, page.partition("```cuda\n")[2].partition("```")[0].splitlines())
    assert [x for x in lines if not x.startswith("//") and x not in kernel] == []


def test_the_make_targets_in_the_manual_exist():
    rules = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("scripts/*.mk")])
    text = "".join(page.read_text() for page in [*ROOT.glob("*.md"), *MANUAL])
    named = re.findall(r"(?:`|^    )make ([a-z][a-z0-9-]*)", text, re.MULTILINE)
    named += re.findall(r"`((?:test|conformance|sanitize|fuzz)-[a-z0-9-]+)`", text)
    assert [name for name in named if not re.search(f"^{name}:", rules, re.MULTILINE)] == []


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_resolves():
    pages = [*ROOT.glob("*.md"), ROOT / "bench" / "README.md", *MANUAL]
    every = [(page, link) for page in pages for link in links(page)]
    assert [f"{page.name}: {link}" for page, link in every if not resolves(page, link)] == []


def test_the_contents_list_every_page():
    listed = {Path(link).name for link in links(ROOT / "README.md")} | {"README.md"}
    assert [page.name for page in MANUAL if page.name not in listed] == []


def test_the_reference_names_every_header_variable_and_option():
    names = [header.name for header in ROOT.glob("include/**/*.h")]
    for source in [*ROOT.glob("src/**/*.cpp"), *ROOT.glob("python/**/*.py")]:
        names += re.findall(r'"(PLAIT_[A-Z_]+)"', source.read_text())
    names += re.findall(r'"(--[a-z-]+)"', (ROOT / "python" / "plait" / "cli.py").read_text())
    words = set(re.findall(r"[\w.-]+", REFERENCE))
    assert [name for name in names if name not in words] == []
