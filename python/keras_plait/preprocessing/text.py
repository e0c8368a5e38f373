"""`TextVectorization`.

A trace can make neither strings nor a shape that depends on them. So one kernel goes from texts to
rows of a fixed width, and the settings that it does not cover need concrete texts.
"""

import functools
from typing import Any

import numpy as np
from keras.src.backend.common import KerasTensor
from keras.src.layers.preprocessing import text_vectorization

import plait
from keras_plait.preprocessing import lookup, tf_data
from keras_plait.preprocessing.lookup import to_bytes
from keras_plait.preprocessing.stand_in import as_tensor, replace_methods, tf
from plait import Tensor, _core


def _tokenizer(layer: Any) -> _core.Tokenizer:
    return _core.Tokenizer(
        layer._standardize in ("lower", "lower_and_strip_punctuation"),
        layer._standardize in ("strip_punctuation", "lower_and_strip_punctuation"),
        layer._split if isinstance(layer._split, str) else "",
        list(layer._ngrams or [1]),
    )


def _concrete(texts: Tensor, reason: str) -> Any:
    if not texts._is_concrete:
        raise NotImplementedError(
            f"TextVectorization cannot be traced {reason}. Apply it to the texts beforehand, or "
            "compile the model with run_eagerly=True."
        )
    return texts.numpy()


def _texts(layer: Any, inputs: Any) -> Tensor:
    """After the user's own standardization, and without a last axis of one text to split."""
    texts = as_tensor(inputs, "string")
    if callable(layer._standardize):
        given = _concrete(texts, "with a function as `standardize`")
        texts = as_tensor(layer._standardize(given.astype(str)), "string")
    if layer._split is None or texts.ndim < 2:
        return texts
    if texts.shape[-1] != 1:
        raise ValueError(
            "When using `TextVectorization` to tokenize strings, the input rank must be 1 or the "
            f"last shape dimension must be 1, but the shape is {texts.shape}."
        )
    return plait.squeeze(texts, -1)


def _from_bytes(words: list[bytes]) -> list[str]:
    return [word.decode("utf-8", "surrogateescape") for word in words]


def _documents(layer: Any, texts: Tensor) -> tuple[tuple[int, ...], list[list[str]]]:
    """The shape of the documents, and the tokens of each. Unsplit, the last axis holds words."""
    array = _concrete(texts, "without an `output_sequence_length` and one of its own splits")
    tokenizer = _tokenizer(layer)
    if isinstance(layer._split, str):
        return array.shape, [_from_bytes(tokenizer.tokens(to_bytes(x))) for x in array.flat]
    clean = _from_bytes([tokenizer.standardized(to_bytes(x)) for x in array.flat])
    if layer._split is None:
        shape = array.shape[:-1]
        rows = np.array(clean, object).reshape(int(np.prod(shape)), -1).tolist()
    else:
        shape, rows = array.shape, layer._split(np.array(clean, str))
        rows = rows.to_list() if hasattr(rows, "to_list") else rows
    words = ([_as_bytes(word) for word in row] for row in rows)
    return shape, [_from_bytes(tokenizer.joined(row)) for row in words]


def _as_bytes(word: Any) -> bytes:
    word = word.numpy() if type(word).__name__ == "EagerTensor" else word
    return word if isinstance(word, bytes) else to_bytes(word)


def _padded_tokens(layer: Any, texts: Tensor) -> Tensor:
    if layer._split is None and layer._ngrams is None:
        if not isinstance(layer._standardize, str):
            return texts
        if texts.ndim == 0:
            return _padded_tokens(layer, texts[None])[0]
    shape, documents = _documents(layer, texts)
    width = max(map(len, documents), default=0)
    tokens = np.full((len(documents), width), "", object)
    for row, document in zip(tokens, documents, strict=True):
        row[: len(document)] = document
    return plait.asarray(tokens.reshape(*shape, width), "string")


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
        lookup.count_documents(self._lookup_layer, _documents(self, _texts(self, data))[1])


def install() -> None:
    text_vectorization.tf = tf
    replace_methods(text_vectorization.TextVectorization, _TextVectorization)
