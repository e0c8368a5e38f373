"""`tf.train.Example` and its kin: real protocol buffers, made from their schema."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from plait.tf._values import Text

__all__ = [
    "BytesList",
    "Example",
    "Feature",
    "FeatureList",
    "FeatureLists",
    "Features",
    "FloatList",
    "Int64List",
    "SequenceExample",
]

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "bytes": _Field.TYPE_BYTES,
    "float": _Field.TYPE_FLOAT,
    "int64": _Field.TYPE_INT64,
    "string": _Field.TYPE_STRING,
}
# Each message's fields, numbered from 1. A list is a repeated field, and a dict a map by name.
_SCHEMA: dict[str, dict[str, Any]] = {
    "BytesList": {"value": ["bytes"]},
    "FloatList": {"value": ["float"]},
    "Int64List": {"value": ["int64"]},
    "Feature": {"bytes_list": "BytesList", "float_list": "FloatList", "int64_list": "Int64List"},
    "Features": {"feature": {"key": "string", "value": "Feature"}},
    "FeatureList": {"feature": ["Feature"]},
    "FeatureLists": {"feature_list": {"key": "string", "value": "FeatureList"}},
    "Example": {"features": "Features"},
    "SequenceExample": {"context": "Features", "feature_lists": "FeatureLists"},
}


def _describe(message: Any, fields: dict[str, Any]) -> None:
    for number, (name, kind) in enumerate(fields.items(), 1):
        label = _Field.LABEL_OPTIONAL if isinstance(kind, str) else _Field.LABEL_REPEATED
        field = message.field.add(name=name, number=number, label=label)
        if isinstance(kind, dict):
            entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
            entry.options.map_entry = True
            _describe(entry, kind)
            kind = f"{message.name}.{entry.name}"
        kind = kind[0] if isinstance(kind, list) else kind
        field.type = _SCALARS.get(kind, _Field.TYPE_MESSAGE)
        if kind not in _SCALARS:
            field.type_name = f".tensorflow.{kind}"
        if message.name == "Feature":
            field.oneof_index = 0


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="example", package="tensorflow", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        if name == "Feature":
            message.oneof_decl.add(name="kind")
        _describe(message, fields)
    # A pool of their own, since TensorFlow may put the same names in the shared one.
    pool = descriptor_pool.DescriptorPool()
    described = pool.AddSerializedFile(file.SerializeToString()).message_types_by_name
    return {name: message_factory.GetMessageClass(described[name]) for name in _SCHEMA}


def _taking_text(message: Any) -> None:
    """The elements of `x.numpy()` stand for bytes, but protobuf takes only real ones."""
    plain = message.__init__

    def init(self: Any, *, value: Any = None) -> None:
        is_several = value is not None and not isinstance(value, str | bytes)
        plain(
            self, value=[bytes(x) if type(x) is Text else x for x in value] if is_several else value
        )

    message.__init__ = init


_MADE = _classes()
_taking_text(_MADE["BytesList"])
BytesList, FloatList, Int64List = _MADE["BytesList"], _MADE["FloatList"], _MADE["Int64List"]
Feature, Features = _MADE["Feature"], _MADE["Features"]
FeatureList, FeatureLists = _MADE["FeatureList"], _MADE["FeatureLists"]
Example, SequenceExample = _MADE["Example"], _MADE["SequenceExample"]
