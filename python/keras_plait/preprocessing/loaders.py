"""Where TensorFlow is not installed, `keras.utils`' loaders give a `plait.data.Dataset`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from keras.src.utils import image_dataset_utils, text_dataset_utils, timeseries_dataset_utils
from keras.src.utils.module_utils import tensorflow

import plait
from keras_plait.preprocessing.stand_in import tf
from plait import Tensor, TensorSpec
from plait._internal import generated_dataset, split_element
from plait.data import AUTOTUNE, Dataset


def _from_files(
    read: Callable[[Any], Any],
    spec: TensorSpec | None,
    paths: Sequence[str],
    labelling: tuple[Any, str | None, int],
    shuffling: tuple[bool, int | None, int | None],
) -> Dataset:
    """`read` is traced, unless it is Python's and gives arrays of `spec`."""
    (labels, mode, classes), (shuffles, buffer_size, seed) = labelling, shuffling
    order = Dataset.range(len(paths))
    order = order.shuffle(buffer_size or 1024, seed) if shuffles else order
    labels = np.asarray(labels if mode else [])
    if labels.dtype.kind in "if":
        labels = labels.astype("int32" if mode != "binary" and labels.dtype.kind == "i" else "f4")

    if spec is None:
        names = plait.asarray(list(paths), "string")
        table = plait.asarray(labels, "string" if labels.dtype.kind == "U" else None)

        def element(index: Tensor) -> Any:
            if not mode:
                return read(names[index])
            label = table[index][..., None] if mode != "int" else table[index]
            if mode == "categorical":
                label = (plait.arange(classes) == label).astype("float32")
            return read(names[index]), label

        return order.map(element, AUTOTUNE, seed=0)

    def label_at(index: int) -> Any:
        if mode == "categorical":
            return (np.arange(classes) == labels[index, ..., None]).astype("float32")
        return labels[index, ..., None] if mode == "binary" else labels[index, ...]

    def elements() -> Iterator[Any]:
        for index in order.as_numpy_iterator():
            yield (read(paths[index]), label_at(index)) if mode else read(paths[index])

    label_spec = TensorSpec(label_at(0).shape, label_at(0).dtype) if mode else None
    specs, structure = split_element((spec, label_spec) if mode else spec)
    return generated_dataset(elements, specs, structure, len(paths))


def _is_jpeg_or_png(path: str) -> bool:
    """The name does not tell: scraped folders hold GIFs that are called .jpg."""
    with open(path, "rb", buffering=0) as file:
        return file.read(4).startswith((b"\xff\xd8", b"\x89PNG"))


def _images(
    image_paths: Sequence[str],
    image_size: Sequence[int],
    num_channels: int,
    labels: Any,
    label_mode: str | None,
    num_classes: int,
    interpolation: str,
    data_format: str,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    shuffle: bool = False,
    shuffle_buffer_size: int | None = None,
    seed: int | None = None,
) -> Dataset:
    options = (interpolation, data_format, crop_to_aspect_ratio, pad_to_aspect_ratio)

    def read(path: str) -> Any:
        try:
            return image_dataset_utils._load_image_grain(path, image_size, num_channels, *options)
        except OSError as error:
            raise OSError(f"Cannot read the image {path}: {error}") from None

    is_last = data_format == "channels_last"
    shape = (*image_size, num_channels) if is_last else (num_channels, *image_size)
    labelling, shuffling = (labels, label_mode, num_classes), (shuffle, shuffle_buffer_size, seed)
    if not all(map(_is_jpeg_or_png, image_paths)):
        return _from_files(read, TensorSpec(shape, "float32"), image_paths, labelling, shuffling)

    def decode(path: Tensor) -> Tensor:
        pixels = plait.io.decode_image(plait.io.read_file(path), num_channels)
        fit = (crop_to_aspect_ratio, pad_to_aspect_ratio)
        image = plait.image.resize(pixels, image_size, interpolation, False, *fit).astype("float32")
        return image if is_last else plait.moveaxis(image, -1, 0)

    return _from_files(decode, None, image_paths, labelling, shuffling)


def _texts(
    file_paths: Sequence[str],
    labels: Any,
    label_mode: str | None,
    num_classes: int,
    max_length: int | None,
    shuffle: bool = False,
    shuffle_buffer_size: int | None = None,
    seed: int | None = None,
) -> Dataset:
    def read(path: Tensor) -> Tensor:
        text = plait.io.read_file(path)
        return text if max_length is None else plait.strings.substr(text, 0, max_length)

    labelling, shuffling = (labels, label_mode, num_classes), (shuffle, shuffle_buffer_size, seed)
    return _from_files(read, None, file_paths, labelling, shuffling)


def _timeseries(
    data: Any,
    targets: Any,
    sequence_length: int,
    sequence_stride: int,
    sampling_rate: int,
    batch_size: int | None,
    shuffle: bool,
    seed: int | None,
    start_index: int | None,
    end_index: int | None,
) -> Dataset:
    series = plait.asarray(np.asarray(data)[start_index:end_index])
    offsets = plait.asarray(np.arange(sequence_length) * sampling_rate)
    count = len(series) - (sequence_length - 1) * sampling_rate
    if targets is not None:
        targets = plait.asarray(np.asarray(targets)[start_index:end_index])
        count = min(count, len(targets))

    def windows(starts: Tensor) -> Any:
        x = plait.take(series, starts[..., None] + offsets, 0)
        return x if targets is None else (x, plait.take(targets, starts, 0))

    starts = Dataset.range(0, max(count, 0), sequence_stride)
    if shuffle:
        starts = starts.shuffle(max(count, 1), seed)
    if batch_size is not None:
        starts = starts.batch(batch_size)
    return starts.map(windows).prefetch(AUTOTUNE)


class _TensorFlowOrStandIn:
    def __getattr__(self, name: str) -> Any:
        return getattr(tensorflow if tensorflow.available else tf, name)


def _provide(module: Any, name: str, ours: Callable[..., Dataset]) -> None:
    theirs = getattr(module, name)

    def load(*args: Any, **kwargs: Any) -> Any:
        return (theirs if tensorflow.available else ours)(*args, **kwargs)

    module.tf = _TensorFlowOrStandIn()
    setattr(module, name, load)


def install() -> None:
    _provide(image_dataset_utils, "_paths_and_labels_to_dataset_tf", _images)
    _provide(text_dataset_utils, "_paths_and_labels_to_dataset_tf", _texts)
    _provide(timeseries_dataset_utils, "_timeseries_dataset_tf", _timeseries)
