"""`TextVectorization`.

The usual settings are one kernel from texts to rows of a fixed width, which can be exported. The
others are composed of the ops on strings.
"""

import functools
from collections.abc import Callable
from typing import Any

from keras.src.backend.common import KerasTensor
from keras.src.layers.preprocessing import text_vectorization

import plait
from keras_plait.preprocessing import lookup, tf_data
from keras_plait.preprocessing.stand_in import as_tensor, replace_methods, tf
from plait import Tensor, TensorSpec, _core, strings
from plait._internal import flatten
from plait.strings import Rows


def _tokenizer(layer: Any) -> _core.Tokenizer:
    return _core.Tokenizer(
        layer._standardize in ("lower", "lower_and_strip_punctuation"),
        layer._standardize in ("strip_punctuation", "lower_and_strip_punctuation"),
        layer._split if isinstance(layer._split, str) else "",
        list(layer._ngrams or [1]),
    )


def _can_trace(fn: Callable[[Any], Any], texts: Tensor) -> bool:
    spec = TensorSpec([n if type(n) is int else None for n in texts.shape], "string")
    try:
        with _core.eager_scope():
            _core.infer_specs(lambda given: [*flatten(fn(given[0]))[0]], [spec])
    except Exception:
        # If it is at fault, and not only written for NumPy, it raises again when it is called.
        return False
    return True


def _call_user(fn: Callable[[Any], Any], texts: Tensor, specs: Any) -> Any:
    """The user's function gets a NumPy array, unless it is traced and takes a traced tensor."""

    def on_array(x: Tensor) -> Any:
        return fn(x.numpy().astype(str))

    if texts._is_concrete:
        return on_array(texts)
    return fn(texts) if _can_trace(fn, texts) else plait.callback(on_array, specs, texts)


def _texts(layer: Any, inputs: Any) -> Tensor:
    """After the user's own standardization, and without a last axis of one text to split."""
    texts = as_tensor(inputs, "string")
    if callable(layer._standardize):
        spec = TensorSpec([None] * texts.ndim, "string")
        clean = _call_user(lambda x: as_tensor(layer._standardize(x), "string"), texts, spec)
        texts = clean.reshape(texts.shape)
    if layer._split is None or texts.ndim < 2:
        return texts
    if texts.shape[-1] != 1:
        raise ValueError(
            "When using `TextVectorization` to tokenize strings, the input rank must be 1 or the "
            f"last shape dimension must be 1, but the shape is {texts.shape}."
        )
    return plait.squeeze(texts, -1)


def _as_rows(given: Any, shape: tuple[Any, ...]) -> Rows:
    """What the user's `split` gave for texts of `shape`."""
    if isinstance(given, Rows) or hasattr(given, "__plait_rows__"):
        rows: Rows = given if isinstance(given, Rows) else given.__plait_rows__()
        return rows
    if isinstance(given, Tensor) or type(given).__name__ == "EagerTensor":
        return _whole_rows(as_tensor(given))
    lists = given.to_list() if hasattr(given, "to_list") else given
    lists = [[as_tensor(word, "string").item() for word in row] for row in lists]
    width = max(map(len, lists), default=0)
    padded = plait.asarray([row + [""] * (width - len(row)) for row in lists], "string")
    lengths = plait.asarray(list(map(len, lists)), "int64")
    return Rows(padded.reshape(*shape, width), lengths.reshape(shape))


def _whole_rows(words: Tensor) -> Rows:
    return Rows(words, plait.full(words.shape[:-1], words.shape[-1], "int64"))


def _documents(layer: Any, texts: Tensor) -> Rows:
    """The tokens of each. Unsplit, the last axis holds a document's words."""
    tokenizer = _tokenizer(layer)
    if isinstance(layer._split, str):
        return Rows(*tokenizer.tokenize(texts))
    clean = tokenizer.standardize(texts)
    if layer._split is None:
        words = _whole_rows(clean if clean.ndim else clean[None])
    else:
        free = [None] * clean.ndim
        specs = Rows(TensorSpec([*free, None], "string"), TensorSpec(free, "int64"))  # type: ignore[arg-type]
        values, lengths = _call_user(lambda x: _as_rows(layer._split(x), x.shape), clean, specs)
        words = Rows(values.reshape(*clean.shape, values.shape[-1]), lengths.reshape(clean.shape))
    return words if layer._ngrams is None else strings.ngrams(words, layer._ngrams)


def _padded_tokens(layer: Any, texts: Tensor) -> Tensor:
    if layer._split is None and layer._ngrams is None:
        return (
            _tokenizer(layer).standardize(texts) if isinstance(layer._standardize, str) else texts
        )
    return _documents(layer, texts).values


def _vectorize(layer: Any, inputs: Any) -> Tensor:
    texts, words = _texts(layer, inputs), layer._lookup_layer
    mode, length = layer._output_mode, layer._output_sequence_length
    if isinstance(layer._split, str):
        encoder = _core.TextEncoder(_tokenizer(layer), words.lookup_table.vocabulary)
        if mode == "int" and length is not None:
            return encoder.sequences(texts, length)
        if mode in ("count", "multi_hot", "tf_idf"):
            counts = encoder.counts(texts, lookup.depth_of(words))
            if mode == "tf_idf":
                return lookup.weighted(words, counts)
            return counts if mode == "count" else plait.minimum(counts, 1)
    result = lookup.look_up(words, _padded_tokens(layer, texts))
    if length is None:
        return result
    widths = [(0, 0)] * (result.ndim - 1) + [(0, length)]
    return plait.pad(result, widths)[..., :length]


def _describe(layer: Any, texts: Any) -> Any:
    shape, mode = tuple(texts.shape), layer._output_mode
    if layer._split is not None:
        shape = (*(shape[:-1] if len(shape) > 1 else shape), None)
    if layer._output_sequence_length is not None or layer._ngrams is not None:
        shape = (*shape[:-1], layer._output_sequence_length)
    words = layer._lookup_layer
    dtype = words.idf_weights_const.dtype if mode == "tf_idf" else "int64"
    return KerasTensor(words.compute_output_shape(shape), dtype)


class _TextVectorization:
    def call(self: Any, inputs: Any) -> Any:
        describe = functools.partial(_describe, self)
        return tf_data.run(functools.partial(_vectorize, self), inputs, describe)

    def adapt(self: Any, data: Any, batch_size: Any = None, steps: int | None = None) -> None:
        lookup.adapt(self, "string", data, steps)

    def update_state(self: Any, data: Any) -> None:
        tokens, lengths = _documents(self, _texts(self, data))
        rows = zip(
            tokens.reshape(lengths.size, tokens.shape[-1]).tolist(),
            lengths.numpy().flat,
            strict=True,
        )
        lookup.count_documents(self._lookup_layer, (row[:length] for row, length in rows))


def install() -> None:
    text_vectorization.tf = tf
    replace_methods(text_vectorization.TextVectorization, _TextVectorization)
