"""Finds a dataset's folder, or has tensorflow-datasets prepare it."""

import fnmatch
import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from plait._files import require_local
from plait.tfds._info import read_json

_NAME = re.compile(r"(\w+)(?:/([\w+.-]+))?(?::([\d*]+\.[\d*]+\.[\d*]+))?")
_PREPARE = (
    "import sys, tensorflow_datasets as tfds; "
    "tfds.builder(sys.argv[1], data_dir=sys.argv[2]).download_and_prepare()"
)


def root_of(data_dir: Any) -> Path:
    given = os.fspath(data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets")
    require_local(given)
    return Path(given).expanduser().absolute()


def _newest(parent: Path, version: str) -> Path | None:
    found = [
        path.parent
        for path in parent.glob("*/dataset_info.json")
        if re.fullmatch(r"\d+\.\d+\.\d+", path.parent.name)
        and fnmatch.fnmatch(path.parent.name, version)
    ]
    return max(found, key=lambda path: list(map(int, path.name.split("."))), default=None)


def find(name: str, root: Path) -> Path | None:
    """`name` is as in "mnist", "glue/cola" or "mnist:3.*.*"."""
    if not (match := _NAME.fullmatch(name)):
        raise ValueError(f"{name!r} is not a dataset's name, such as 'mnist' or 'glue/cola:2.0.0'.")
    base, config, version = root / match[1], match[2], match[3] or "*"
    if config is None and (metadata := base / ".config" / "metadata.json").is_file():
        config = read_json(metadata).get("default_config_name")
        if config is not None and not (type(config) is str and config.isprintable()):
            raise ValueError(f"{metadata} is damaged: {config!r} is not the name of a config.")
    folder = _newest(base / (config or ""), version)
    others = sorted({path.parts[-3] for path in base.glob("*/*/dataset_info.json")})
    if folder is None and config is None and others:
        raise ValueError(
            f"{base} holds the configs {others}. Name one, as in '{name}/{others[0]}'."
        )
    return folder


def not_prepared(name: str, root: Path, cause: str) -> FileNotFoundError:
    return FileNotFoundError(
        f"the dataset {name!r} is not prepared in {root}, and {cause}. Prepare it once, in any "
        "environment or on any machine, and copy the folder if need be:\n"
        "  pip install tensorflow tensorflow-datasets\n"
        f'  python -c "import tensorflow_datasets as t; t.load({name!r}, data_dir={str(root)!r})"'
    )


def prepare(name: str, root: Path) -> Path:
    if importlib.util.find_spec("tensorflow_datasets") is None:
        raise not_prepared(name, root, "tensorflow-datasets is not installed")
    # In a process of its own, since TensorFlow would stay loaded, and take a GPU's memory.
    environment = {key: value for key, value in os.environ.items() if key != "KERAS_BACKEND"}
    command = [sys.executable, "-c", _PREPARE, name, str(root)]
    failed = subprocess.run(command, env=environment, check=False).returncode
    if failed or (folder := find(name, root)) is None:
        raise not_prepared(name, root, "tensorflow-datasets could not prepare it, as it says above")
    return folder
