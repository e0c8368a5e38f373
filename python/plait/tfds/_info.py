"""What a prepared dataset's dataset_info.json and features.json say."""

import json
from pathlib import Path
from typing import Any

from plait.tfds import features
from plait.tfds._splits import Piece, SplitInfo, Splits

_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


def read_json(path: Path) -> dict[str, Any]:
    try:
        if isinstance(described := json.loads(path.read_bytes()), dict):
            return described
        raise ValueError("it holds no JSON object")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}. Prepare the dataset again.") from None


def _keys(nest: dict[str, Any]) -> Any:
    if "tuple" in nest:
        return tuple(map(_keys, nest["tuple"]["items"]))
    if "dict" in nest:
        return {name: _keys(part) for name, part in nest["dict"]["dict"].items()}
    return nest["featureKey"] if "featureKey" in nest else (nest["input"], nest["output"])


class DatasetInfo:
    def __init__(self, folder: Path) -> None:
        self.data_dir = str(folder)
        described = read_json(folder / "dataset_info.json")
        has_features = (folder / "features.json").is_file()
        kinds = read_json(folder / "features.json") if has_features else {}
        if "pythonClassName" not in kinds:
            raise NotImplementedError(
                f"{folder} does not describe its features as tensorflow-datasets does since "
                "version 4.5. Remove it, and prepare the dataset again."
            )
        try:
            self._read(described, folder)
            self.features = features._from_json(kinds, folder)
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            OverflowError,
            RecursionError,
        ) as error:
            raise ValueError(f"the description in {folder} is damaged: {error!r}.") from None

    def _read(self, described: dict[str, Any], folder: Path) -> None:
        self.name: str = described["name"]
        self.version: str = described.get("version", "")
        self.config_name: str = described.get("configName", "")
        self.full_name = "/".join(filter(None, (self.name, self.config_name, self.version)))
        self.description: str = described.get("description", "")
        self.citation: str = described.get("citation", "")
        self.homepage: str = next(iter(described.get("location", {}).get("urls", ())), "")
        self.disable_shuffling: bool = described.get("disableShuffling", False)
        self.file_format: str = described.get("fileFormat", "tfrecord")
        keys = described.get("supervisedKeys")
        self.supervised_keys: Any = _keys(keys) if keys else None
        self.splits = Splits({x["name"]: self._split(x, folder) for x in described["splits"]})

    def _split(self, described: dict[str, Any], folder: Path) -> SplitInfo:
        lengths, pieces = described.get("shardLengths", ()), []
        for index, length in enumerate(lengths):
            name = described.get("filepathTemplate", _TEMPLATE)
            for variable, value in {
                "DATASET": self.name,
                "SPLIT": described["name"],
                "FILEFORMAT": self.file_format,
                "SHARD_INDEX": f"{index:05d}",
                "NUM_SHARDS": f"{len(lengths):05d}",
                "SHARD_X_OF_Y": f"{index:05d}-of-{len(lengths):05d}",
            }.items():
                name = name.replace(f"{{{variable}}}", value)
            pieces.append(Piece(folder / name, 0, int(length)))
        return SplitInfo(described["name"], tuple(pieces), int(described.get("numBytes", 0)))

    def __repr__(self) -> str:
        shown = ("full_name", "description", "data_dir", "features", "supervised_keys", "splits")
        return "DatasetInfo(\n" + "".join(f"    {k}={getattr(self, k)!r},\n" for k in shown) + ")"
