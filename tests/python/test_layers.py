"""Each layer of the source uses only those below it, as docs/architecture.md lists them."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = [
    *("core", "ir", "runtime", "compile", "backends", "trace", "ops", "transforms"),
    *("data", "distributed", "nn", "export", "profile"),
]
# A public header belongs to the layer that implements it, or to the first that needs its types.
PUBLIC = {
    "core": "array device dim dtype errors ints system",
    "runtime": "compile_options",
    "trace": "callback debug function tensor variable",
    "ops": "autodiff control_flow io ops strings transforms",
    "data": "columns data text",
    "distributed": "distributed",
    "nn": "nn",
    "export": "export plait",
}
ONLY_USER = {
    "hwy": "backends/cpu/",
    "Eigen": "backends/cpu/numerics/",
    "unsupported": "backends/cpu/numerics/",
    "nanobind": "nothing",
}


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
    return file.startswith(ONLY_USER.get(folder, ""))


def test_cpp_includes_only_the_layers_above():
    assert {path.name for path in (ROOT / "src").iterdir()} == set(LAYERS)
    assert {pair for pair in includes() if not may_include(*pair)} == set()


def test_only_the_list_of_devices_knows_the_cuda_back_end():
    users = {file for file, header in includes() if header.startswith("backends/cuda/")}
    assert {file for file in users if not file.startswith("backends/cuda/")} == {
        "backends/devices.cpp"
    }
    assert not [
        (file, header)
        for file, header in includes()
        if file.startswith("backends/cuda/") and header.startswith("backends/cpu/")
    ]


def imports(path):
    """Also those inside functions, and the backend's modules where a string names them."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"^keras_plait\.[\w.]+$", node.value)


def python_rank(module):
    """plait itself, then Keras and its backend, then what is built on both."""
    if re.match(r"plait\.(demo|estimator|feature_column|tf|cli|_cli|__main__)\b", module):
        return 2
    return int(bool(re.match(r"(keras|keras_plait|plait\.keras)\b", module)))


def test_the_backend_uses_one_internal_interface():
    wrong = [
        (path.name, name)
        for path in (ROOT / "python" / "keras_plait").rglob("*.py")
        for name in imports(path)
        if re.match(r"plait\.(\w+\.)*_(?!internal\.|core\b|_)", name)
    ]
    assert wrong == []


def test_python_imports_only_the_layers_above():
    wrong = []
    for package in ("plait", "keras_plait"):
        for path in (ROOT / "python" / package).rglob("*.py"):
            module = ".".join(path.relative_to(ROOT / "python").parts)
            wrong += [(module, x) for x in imports(path) if python_rank(x) > python_rank(module)]
    assert wrong == []
