"""A file of events in TensorBoard's format. Importing this imports the tensorboard package."""

import itertools
import os
import socket
import threading
import time
import weakref
from typing import Any

import numpy as np

# Unlike the package's own EventFileWriter, none of these imports TensorFlow where it is installed.
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.metadata import create_summary_metadata
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from plait import io
from plait._typing import NumPyArray


def _histogram(tag: str, data: NumPyArray, buckets: int, description: str | None) -> Any:
    """The package's own takes memory for each element and bucket, and fails on a NaN."""
    values = data.astype(np.float64)
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size > 0 else (0, 0)
    edges = np.linspace(low, high, buckets + 1)
    rows = np.stack([edges[:-1], edges[1:], np.histogram(values, edges)[0]], axis=1)
    metadata = create_summary_metadata(display_name=None, description=description)
    return Summary(
        value=[Summary.Value(tag=tag, metadata=metadata, tensor=make_tensor_proto(rows))]
    )


def _text(tag: str, data: NumPyArray, description: str | None) -> Any:
    strings = [string.encode("utf-8", "surrogateescape") for string in data.flat]
    return text_pb(tag, np.array(strings, object).reshape(data.shape), description)


def _for_plugin(plugin: str, content: bytes, tag: str, strings: NumPyArray) -> Any:
    value = Summary.Value(tag=tag, tensor=make_tensor_proto(strings))
    value.metadata.plugin_data.plugin_name = plugin
    value.metadata.plugin_data.content = content
    return Summary(value=[value])


def _images(tag: str, data: NumPyArray) -> Any:
    """`data` is (images, height, width, channels), from 0 to 1."""
    pixels = (np.clip(np.nan_to_num(data.astype(np.float32)), 0, 1) * 255.5).astype(np.uint8)
    files = [io.encode_png(image).item().encode("utf-8", "surrogateescape") for image in pixels]
    strings = [b"%d" % data.shape[2], b"%d" % data.shape[1], *files]
    return _for_plugin("images", b"", tag, np.array(strings, object))


def _keras_model(tag: str, json: str) -> Any:
    return _for_plugin("graph_keras_model", b"1", tag, np.array(json.encode(), object))


_ENCODERS = {
    "scalar": scalar_pb,
    "histogram": _histogram,
    "text": _text,
    "images": _images,
    "keras_model": _keras_model,
}
_serial_numbers = itertools.count()


class EventFile:
    """Each event goes to the operating system at once, so none is lost if the process dies."""

    def __init__(self, directory: str, suffix: str) -> None:
        # TensorBoard reads a directory's files in the order of their names.
        maker = f"{socket.gethostname()}.{os.getpid()}.{next(_serial_numbers):06}"
        name = f"events.out.tfevents.{int(time.time()):010}.{maker}{suffix}"
        os.makedirs(directory, exist_ok=True)
        self._file = open(os.path.join(directory, name), "xb")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._records = RecordWriter(self._file)
        self._lock = threading.Lock()
        self._append(file_version="brain.Event:2")

    @property
    def closed(self) -> bool:
        return self._file.closed

    def add(self, kind: str, tag: str, data: Any, step: int, **options: Any) -> None:
        self._append(step=step, summary=_ENCODERS[kind](tag, data, **options))

    def _append(self, **fields: Any) -> None:
        record = Event(wall_time=time.time(), **fields).SerializeToString()
        with self._lock:
            self._records.write(record)
            self._file.flush()

    def sync(self) -> None:
        with self._lock:
            if not self.closed:
                os.fsync(self._file.fileno())

    def close(self) -> None:
        with self._lock:
            self._file.close()
