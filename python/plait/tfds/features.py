"""The kinds of feature: how each is stored in an `Example`, and what it becomes."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import plait
from plait import _core, io

__all__ = ["Audio", "ClassLabel", "FeaturesDict", "Image", "Sequence", "Tensor", "Text"]

_Shape = tuple[int | None, ...]
_Parsed = dict[str, plait.Tensor]


def _list_of(shape: _Shape, dtype: Any) -> io.Feature:
    """An `Example` holds flat lists of three dtypes."""
    kind = _core.as_dtype(dtype).kind
    stored = "string" if kind == "O" else "int64" if kind in "biu" else "float32"
    known = [size for size in shape if size is not None]
    if len(known) == len(shape):
        return io.Feature(known, stored)
    return io.Feature(known if shape[0] is None else [math.prod(known)], stored, sequence=True)


class _Feature:
    """One that plait cannot decode, unless a subclass says how. `outer` are the axes that the
    sequences around it add."""

    def __init__(self, kind: str = "") -> None:
        self._kind = kind

    def _stored(self, key: str, outer: _Shape, raw: Any) -> dict[str, io.Feature]:
        raise NotImplementedError(
            f"plait cannot decode the feature {key!r}, which is {self._kind or self!r}"
            f"{' in a Sequence' * len(outer)}. Leave it out with as_supervised=True, or adopt "
            "TensorFlow's dataset with Dataset.from_tf."
        )

    def _decoded(self, key: str, parsed: _Parsed, outer: _Shape, raw: Any) -> Any:
        raise NotImplementedError

    def __repr__(self) -> str:
        shown = ", ".join(f"{k}={v}" for k, v in vars(self).items() if k[0] != "_")
        return f"{type(self).__name__}({shown or self._kind})"


class Tensor(_Feature):
    def __init__(self, shape: _Shape, dtype: Any, encoding: str = "none") -> None:
        super().__init__()
        self.shape, self.dtype, self._encoding = shape, _core.as_dtype(dtype), encoding

    @property
    def np_dtype(self) -> Any:
        return self.dtype.type

    def _stored(self, key: str, outer: _Shape, raw: Any) -> dict[str, io.Feature]:
        if self._encoding == "none" and (outer + self.shape).count(None) < 2:
            return {key: _list_of(outer + self.shape, self.dtype)}
        if outer or self._encoding != "bytes":
            return super()._stored(key, outer, raw)
        if self.shape.count(None) < 2:
            return {key: _list_of((), "string")}
        sizes = _list_of((len(self.shape),), "int64")
        return {f"{key}/shape": sizes, f"{key}/value": _list_of((), "string")}

    def _decoded(self, key: str, parsed: _Parsed, outer: _Shape, raw: Any) -> Any:
        shape: list[Any] = [-1 if size is None else size for size in outer + self.shape]
        if key not in parsed:
            shape = [parsed[f"{key}/shape"][i] if n < 0 else n for i, n in enumerate(shape)]
        x = parsed[key if key in parsed else f"{key}/value"]
        if self._encoding == "bytes":
            return x if raw else io.decode_raw(x, self.dtype).reshape(shape)
        return (x.reshape(shape) if -1 in shape[1:] else x).astype(self.dtype)


class Text(Tensor):
    def __init__(self) -> None:
        super().__init__((), "string")


class Audio(Tensor):
    def __init__(self, shape: _Shape, dtype: Any, encoding: str, sample_rate: int | None) -> None:
        super().__init__(shape, dtype, encoding)
        self.sample_rate = sample_rate


class ClassLabel(Tensor):
    def __init__(self, num_classes: int | None, names: list[str] | None) -> None:
        super().__init__((), "int64")
        self.num_classes, self._names = len(names) if names else num_classes, names

    @property
    def names(self) -> list[str]:
        return list(self._names or map(str, range(self.num_classes or 0)))

    def int2str(self, int_value: Any) -> str:
        if not 0 <= (number := int(int_value)) < (self.num_classes or 0):
            raise ValueError(f"int2str: {number} is not one of the {self.num_classes} classes.")
        return self._names[number] if self._names else str(number)

    def str2int(self, str_value: str | bytes) -> int:
        return self.names.index(str_value if isinstance(str_value, str) else str_value.decode())


class Image(Tensor):
    def _stored(self, key: str, outer: _Shape, raw: Any) -> dict[str, io.Feature]:
        if outer and not raw:
            return _Feature._stored(self, key, outer, raw)
        return {key: _list_of(outer, "string")}

    def _decoded(self, key: str, parsed: _Parsed, outer: _Shape, raw: Any) -> Any:
        if raw:
            return parsed[key]
        if self.dtype.kind == "f":
            # The four channels of a PNG hold the bytes of each float.
            x = _core.view(io.decode_image(parsed[key], 4), "float32")
        else:
            x = io.decode_image(parsed[key], self.shape[-1] or 0, self.dtype, fast_dct=True)
        for axis, size in enumerate(self.shape):
            if size is not None and x.shape[axis] != size:
                raise ValueError(f"the image {key!r} has the shape {x.shape}, not {self.shape}.")
        return x.reshape([given or own for given, own in zip(self.shape, x.shape, strict=True)])


class FeaturesDict(_Feature, Mapping[str, Any]):
    def __init__(self, features: dict[str, Any]) -> None:
        super().__init__()
        self._features = dict(sorted(features.items()))

    def __getitem__(self, name: str) -> Any:
        return self._features[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)

    def __repr__(self) -> str:
        return f"FeaturesDict({self._features})"

    @property
    def shape(self) -> dict[str, Any]:
        return {name: feature.shape for name, feature in self.items()}

    @property
    def dtype(self) -> dict[str, Any]:
        return {name: feature.dtype for name, feature in self.items()}

    def _parts(self, key: str, raw: Any) -> Iterator[tuple[str, str, Any, Any]]:
        for name, feature in self.items():
            own = raw.get(name) if isinstance(raw, Mapping) else raw
            yield name, f"{key}/{name}" if key else name, feature, own

    def _stored(self, key: str, outer: _Shape, raw: Any) -> dict[str, io.Feature]:
        stored: dict[str, io.Feature] = {}
        for _, path, feature, own in self._parts(key, raw):
            stored |= feature._stored(path, outer, own)
        return stored

    def _decoded(self, key: str, parsed: _Parsed, outer: _Shape, raw: Any) -> Any:
        parts = self._parts(key, raw)
        return {name: x._decoded(path, parsed, outer, own) for name, path, x, own in parts}


class Sequence(_Feature):
    """It has the items and the attributes of its `feature`."""

    def __init__(self, feature: Any, length: int | None) -> None:
        super().__init__()
        self.feature, self._length = feature, length

    def __getitem__(self, name: str) -> Any:
        return self.feature[name]

    def __getattr__(self, name: str) -> Any:
        if name[0] == "_" or name == "feature":
            raise AttributeError(name)
        return (
            (self._length, *self.feature.shape) if name == "shape" else getattr(self.feature, name)
        )

    def _stored(self, key: str, outer: _Shape, raw: Any) -> Any:
        if outer:
            return super()._stored(key, outer, raw)
        return self.feature._stored(key, (self._length,), raw)

    def _decoded(self, key: str, parsed: _Parsed, outer: _Shape, raw: Any) -> Any:
        return self.feature._decoded(key, parsed, (self._length,), raw)


def _size(text: Any) -> int | None:
    return None if int(text) < 0 else int(text)


def _from_json(described: dict[str, Any], folder: Path, name: str = "") -> Any:
    """By the fields of features.json. The class that it names is never imported."""
    kind = next((key for key in described if key not in _COMMON_FIELDS), "")
    fields = described.get(kind, {})
    if kind == "featuresDict":
        parts = fields["features"].items()
        prefix = f"{name}-" if name else ""
        return FeaturesDict(
            {k: _from_json(v, folder, prefix + k.replace("/", ".")) for k, v in parts}
        )
    if kind == "sequence" and not described["pythonClassName"].endswith(".Dataset"):
        return Sequence(_from_json(fields["feature"], folder, name), _size(fields.get("length", 0)))
    if kind == "classLabel":
        path = folder / f"{name}.labels.txt"
        lines = path.read_text("utf-8-sig").split("\n") if path.is_file() else []
        names = [line.strip() for line in lines if line.strip()]
        return ClassLabel(_size(fields.get("numClasses", -1)), names or None)
    if kind == "text":
        return Text()
    if kind == "translation" and not fields.get("variableLanguagesPerExample"):
        return FeaturesDict({language: Text() for language in fields["languages"]})
    if kind not in ("tensor", "image", "audio", "boundingBox") or fields.get("optional"):
        return _Feature(f"a {described['pythonClassName'].rpartition('.')[2]}")
    shape = tuple(map(_size, fields.get("shape", {}).get("dimensions", ())))
    dtype = "string" if fields["dtype"] in ("object", "str", "str_") else fields["dtype"]
    encoding = fields.get("encoding", "none").lower()
    if kind == "audio":
        if fields.get("lazyDecode"):
            return _Feature("an audio file")
        return Audio(shape, dtype, encoding, _size(fields.get("sampleRate", -1)))
    return (Image if kind == "image" else Tensor)(shape, dtype, encoding)


_COMMON_FIELDS = ("pythonClassName", "description", "valueRange")
