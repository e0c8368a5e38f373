"""Each layer of the source uses only those above it, as docs/architecture.md lists them."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = [
    *("core", "cpu", "numerics", "ir", "runtime", "compile", "trace", "ops"),
    *("data", "distributed", "nn", "export", "profile"),
]
# A public header belongs to the layer that implements it.
PUBLIC = {
    "core": "array dim dtype errors ints system",
    "compile": "compile_options",
    "trace": "debug function tensor variable",
    "ops": "autodiff control_flow ops transforms",
    "data": "columns data text",
    "distributed": "distributed",
    "nn": "nn",
    "export": "export plait",
}
ONLY_USER = {"hwy": "cpu", "Eigen": "numerics", "unsupported": "numerics", "nanobind": None}


def layer_of(header):
    folder, name = header.split("/")[:2]
    if folder != "plait":
        return folder
    (layer,) = (key for key, stems in PUBLIC.items() if name.removesuffix(".h") in stems.split())
    return layer


def includes():
    for root in (ROOT / "src", ROOT / "include"):
        for path in (*root.rglob("*.h"), *root.rglob("*.cpp")):
            for header in re.findall(r'#include [<"](.*/.*)[>"]', path.read_text()):
                yield path.relative_to(root).as_posix(), header


def may_include(file, header):
    own, folder = layer_of(file), header.split("/")[0]
    if file.startswith("plait/") and folder != "plait":
        return False
    if folder == "plait" or folder in LAYERS:
        return LAYERS.index(layer_of(header)) <= LAYERS.index(own)
    return ONLY_USER.get(folder, own) == own


def test_cpp_includes_only_the_layers_above():
    assert {path.name for path in (ROOT / "src").iterdir()} == set(LAYERS)
    assert {pair for pair in includes() if not may_include(*pair)} == set()


def imports(path):
    """Of its top level. A function may import what it needs when it is called."""
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def python_rank(module):
    """plait itself, then Keras and its backend, then what is built on both."""
    if re.match(r"plait\.(demo|estimator|feature_column|tf)\b", module):
        return 2
    return int(bool(re.match(r"(keras|keras_plait|plait\.keras)\b", module)))


def test_python_imports_only_the_layers_above():
    wrong = []
    for package in ("plait", "keras_plait"):
        for path in (ROOT / "python" / package).rglob("*.py"):
            module = ".".join(path.relative_to(ROOT / "python").parts)
            wrong += [(module, x) for x in imports(path) if python_rank(x) > python_rank(module)]
    assert wrong == []
