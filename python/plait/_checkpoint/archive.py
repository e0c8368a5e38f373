"""A checkpoint's file: a NumPy archive of arrays, with an index of the objects that held them."""

import json
import os
import zipfile
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

import numpy as np

from plait import _core
from plait._checkpoint import objects
from plait._files import replacing
from plait._variables import is_initialized, is_variable

SUFFIX = ".npz"
# TensorFlow ends the key of a variable with it.
TF_VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
_INDEX = "index.json"
_VERSION = 1


@dataclass(eq=False)
class Node:
    """One saved object."""

    path: str
    parts: dict[str, "Node"] = field(default_factory=dict)
    value: Any = None
    state: dict[str, Any] | None = None


def refuse_tensorflows(path: str) -> ValueError:
    return ValueError(
        f"{path} is in TensorFlow's checkpoint format, which plait does not read. Convert it where "
        "TensorFlow is installed. For a Keras model, restore it there and call "
        "model.save_weights('model.weights.h5'). For modules and variables, run:\n"
        "    reader = tf.train.load_checkpoint(prefix)\n"
        "    keys = [k for k in reader.get_variable_to_shape_map() if k.endswith('_VALUE')]\n"
        "    numpy.savez(prefix + '.npz', **{k: reader.get_tensor(k) for k in keys})\n"
        "and then restore that prefix here."
    )


def _leading_to(kept: set[int], parts: dict[int, dict[str, Any]]) -> set[int]:
    owners: dict[int, list[int]] = {}
    for owner, named in parts.items():
        for part in named.values():
            owners.setdefault(id(part), []).append(owner)
    found, pending = set(kept), list(kept)
    while pending:
        new = set(owners.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


def _write_array(archive: zipfile.ZipFile, key: str, value: Any) -> dict[str, Any]:
    array = np.asarray(value)
    if array.dtype.hasobject:
        texts = np.asarray(_core.as_data(array, "string")).ravel().tolist()
        return {"shape": array.shape, "strings": texts}
    is_bfloat16 = array.dtype.name == "bfloat16"
    with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
        np.save(member, array.view("uint16") if is_bfloat16 else array, allow_pickle=False)
    return {"array": f"{key}.npy"} | ({"dtype": "bfloat16"} if is_bfloat16 else {})


def write(prefix: str, root: Any, keep: Any = ()) -> list[Any]:
    """Saves what leads to state or to an object in `keep`. Gives those in the file's order."""
    found = list(objects.walk(root))
    variables = [x for _, x, _ in found if is_variable(x) and is_initialized(x)]
    values = dict(zip(map(id, variables), _core.read_together(variables), strict=True))
    states = {id(x): held._save_state() for _, x, _ in found if (held := objects.state_holder(x))}
    wanted = {id(root), *values, *states, *map(id, keep)}
    kept = _leading_to(wanted, {id(x): parts for _, x, parts in found})
    found = [entry for entry in found if id(entry[1]) in kept]
    numbers = {id(x): number for number, (_, x, _) in enumerate(found)}
    with replacing(prefix + SUFFIX) as file, zipfile.ZipFile(file, "w") as archive:
        entries = []
        for path, x, parts in found:
            entry: dict[str, Any] = {"path": path}
            entry["parts"] = {name: numbers[id(p)] for name, p in parts.items() if id(p) in kept}
            if id(x) in values:
                entry["value"] = _write_array(archive, path, values[id(x)])
            if id(x) in states:
                entry["state"] = {
                    name: _write_array(archive, objects.joined(f"{path}/%state", name), array)
                    for name, array in states[id(x)].items()
                }
            entries.append(entry)
        archive.writestr(_INDEX, json.dumps({"version": _VERSION, "objects": entries}))
    return [x for _, x, _ in found]


def _read_array(archive: zipfile.ZipFile, entry: dict[str, Any]) -> Any:
    if "strings" in entry:
        return np.array(list(map(str, entry["strings"])), object).reshape(entry["shape"])
    with archive.open(entry["array"]) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is compared at the member's end.
        if member.read(1):
            raise ValueError(f"{entry['array']} is longer than its shape")
    return array.view(_core.as_dtype("bfloat16")) if entry.get("dtype") == "bfloat16" else array


def _from_index(archive: zipfile.ZipFile) -> list[Node]:
    index = json.loads(archive.read(_INDEX))
    if index["version"] != _VERSION:
        raise ValueError(f"it has version {index['version']}, and this plait reads {_VERSION}")
    nodes = [Node(str(entry["path"])) for entry in index["objects"]]
    if not nodes:
        raise ValueError("it has no objects")
    for node, entry in zip(nodes, index["objects"], strict=True):
        node.parts = {name: nodes[number] for name, number in entry["parts"].items()}
        if "value" in entry:
            node.value = _read_array(archive, entry["value"])
        if "state" in entry:
            node.state = {name: _read_array(archive, x) for name, x in entry["state"].items()}
    return nodes


def _names_in(key: str) -> list[str]:
    if not key.endswith(TF_VALUE):
        return list(map(unquote, key.split("/")))
    # TensorFlow writes a name's dots as ".." and its slashes as ".S".
    names = key.removesuffix(TF_VALUE).split("/")
    return [".".join(part.replace(".S", "/") for part in name.split("..")) for name in names]


def _from_names(archive: zipfile.ZipFile) -> list[Node]:
    """What `numpy.savez` wrote, where each array's name is its path."""
    nodes = [Node("")]
    for member in archive.namelist():
        if not member.endswith(".npy"):
            raise ValueError(f"it has {member} and no {_INDEX}")
        node = nodes[0]
        for name in _names_in(member.removesuffix(".npy")):
            if name not in node.parts:
                node.parts[name] = Node(objects.joined(node.path, name))
                nodes.append(node.parts[name])
            node = node.parts[name]
        node.value = _read_array(archive, {"array": member})
    return nodes


def _file_of(prefix: str) -> str:
    for path in (prefix + SUFFIX, *([prefix] if prefix.endswith(SUFFIX) else [])):
        if os.path.isfile(path):
            return path
    tensorflows = (f"{prefix}.index", os.path.join(prefix, "variables", "variables.index"))
    if any(map(os.path.exists, tensorflows)) or (
        os.path.isfile(prefix) and (prefix.endswith(".index") or ".data-0" in prefix)
    ):
        raise refuse_tensorflows(prefix)
    advice = ""
    if os.path.isdir(prefix):
        advice = " That is a folder: latest_checkpoint gives the newest checkpoint in one."
    elif prefix.endswith((".keras", ".h5")):
        advice = " Keras's own files are for the model's load_weights."
    raise _core.error_for_user(FileNotFoundError)(
        f"There is no checkpoint {prefix}{SUFFIX}.{advice}"
    )


def read(prefix: str) -> list[Node]:
    """The root is first. It runs no code from the file."""
    path = _file_of(prefix)
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return (_from_index if _INDEX in archive.namelist() else _from_names)(archive)
        except Exception as error:
            # zipfile, its decompressors and NumPy raise errors of a dozen classes.
            raise ValueError(f"{path} is damaged, or is no checkpoint: {error}.") from None
