"""`StringLookup` and `IntegerLookup`."""

import codecs
import functools
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from keras.src.backend.config import floatx
from keras.src.layers.preprocessing import index_lookup, integer_lookup, string_lookup
from keras.src.utils.progbar import Progbar

import plait
from keras_plait.preprocessing import tf_data
from keras_plait.preprocessing.hashing import encoded, hashed
from keras_plait.preprocessing.stand_in import as_tensor, replace_methods, tf
from keras_plait.src.unsupported import refuse
from plait import Tensor, _core


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


class Table:
    """The words of a layer, without its special tokens."""

    def __init__(self, layer: Any, words: Any) -> None:
        self._count, self._first, self._inverts = (
            len(words),
            layer._token_start_index(),
            layer.invert,
        )
        self.vocabulary = None
        if self._count:
            with _core.eager_scope():
                self._words = plait.asarray(words, layer.vocabulary_dtype)
                self.vocabulary = _core.Vocabulary(layer.name, self._words)

    def size(self) -> int:
        return self._count

    def export(self) -> tuple[Tensor, Tensor]:
        ids = plait.asarray(np.arange(self._first, self._first + self._count))
        return (ids, self._words) if self._inverts else (self._words, ids)

    def ids(self, words: Tensor) -> Tensor:
        """-1 for an unknown word."""
        if self.vocabulary is None:
            return plait.full(words.shape, -1, "int64")
        return plait.add(self.vocabulary.ids(words, 0, -1 - self._first, False), self._first)

    def words(self, ids: Tensor, unknown: Tensor) -> Tensor:
        if self.vocabulary is None:
            return plait.broadcast_to(unknown, ids.shape)
        places = plait.clip(ids - self._first, 0, self._count - 1)
        return plait.where(places + self._first == ids, plait.take(self._words, places, 0), unknown)


def _refuse_unknown(name: str, arrays: list[Any]) -> None:
    words, is_unknown = arrays
    if is_unknown.any():
        raise ValueError(
            f"{name}: with `num_oov_indices=0` all inputs should be in vocabulary, but found OOV "
            f"values {words[is_unknown][:5].tolist()}. Set `num_oov_indices=1` to accept them."
        )


def _ids(layer: Any, words: Tensor) -> Tensor:
    """Unless the output is ids, the mask token's is negative."""
    ids: Tensor = layer.lookup_table.ids(words)
    if layer.mask_token is not None:
        mask_id = 0 if layer.output_mode == "int" else -2
        ids = plait.where(plait.equal(words, layer._mask_key), mask_id, ids)
    buckets = layer.num_oov_indices
    if buckets == 0:
        _core.run_effect(functools.partial(_refuse_unknown, layer.name), [words, ids == -1])
        return ids
    bucket: Tensor | int = 0
    if buckets > 1:
        is_hashed = words.dtype.kind == "O" or layer.oov_method == "farmhash"
        bucket = hashed(layer.name, words, buckets, layer.salt) if is_hashed else words % buckets
    return plait.where(ids == -1, bucket + layer._oov_start_index(), ids)


def depth_of(layer: Any) -> int:
    layer._ensure_known_vocab_size()
    return int(layer.max_tokens if layer.pad_to_max_tokens else layer._frozen_vocab_size)


def weighted(layer: Any, counts: Tensor) -> Tensor:
    weights: Tensor | None = getattr(layer, "idf_weights_const", None)
    if weights is None:
        raise ValueError(f"{layer.name}: 'tf_idf' needs `idf_weights`. Give them, or call `adapt`.")
    return counts.astype(weights.dtype) * weights


def look_up(layer: Any, inputs: Any) -> Tensor:
    keys = as_tensor(inputs, layer._key_dtype)
    if layer.invert:
        unknown = plait.asarray(layer.oov_token, layer.vocabulary_dtype)
        words: Tensor = layer.lookup_table.words(keys, unknown)
        is_masked = layer.mask_token is not None
        return plait.where(keys == 0, layer._mask_value, words) if is_masked else words
    ids = _ids(layer, keys)
    if layer.output_mode == "int":
        return ids
    if layer.output_mode == "tf_idf":
        return weighted(layer, encoded(ids, "count", depth_of(layer), "int64"))
    return encoded(ids, layer.output_mode, depth_of(layer), "int64")


def count_documents(layer: Any, documents: Iterable[Sequence[Any]]) -> None:
    if layer._has_input_vocabulary:
        raise ValueError(
            f"Cannot adapt layer '{layer.name}' after setting a static vocabulary via `vocabulary` "
            "argument or `set_vocabulary()` method."
        )
    total = 0
    for document in documents:
        total += 1
        layer.token_counts.of.update(document)
        if layer.output_mode == "tf_idf":
            layer.token_document_counts.of.update(set(document))
    if layer.output_mode == "tf_idf":
        layer.num_documents.assign_add(total)


def adapt(layer: Any, dtype: str, data: Any, steps: int | None) -> None:
    layer.reset_state()
    is_whole = isinstance(data, list | tuple | np.ndarray) or tf.is_tensor(data)
    if type(data).__name__ == "RaggedTensor":
        layer.update_state(data)
    elif is_whole or hasattr(data, "iloc") or not hasattr(data, "__iter__"):
        # Each element of a vector is a document.
        values = as_tensor(data, dtype)
        layer.update_state(values[:, None] if values.ndim == 1 else values)
    else:
        if steps is None and isinstance(data, tf.data.Dataset):
            length = int(data.cardinality())
            if length == tf.data.INFINITE_CARDINALITY:
                raise ValueError(f"{layer.name}: the dataset is endless, so `adapt` needs `steps`.")
            steps = length if length >= 0 else None
        progress, done = Progbar(target=steps, unit_name="step"), 0
        for done, batch in enumerate(itertools.islice(data, steps), 1):
            layer.update_state(batch[0] if isinstance(batch, tuple) else batch)
            progress.update(done)
        progress.update(done, finalize=True)
    layer.finalize_state()


def _learn(layer: Any) -> None:
    counts = layer.token_counts.of
    words = [word for word in counts if word not in (layer.mask_token, layer.oov_token)]
    # Ties go by the bytes, descending, so that the ids are those of other backends.
    order = to_bytes if layer.vocabulary_dtype == "string" else int
    words.sort(key=lambda word: (counts[word], order(word)), reverse=True)
    first = layer._token_start_index()
    words = words[: layer.max_tokens - first] if layer.max_tokens else words
    layer.lookup_table = Table(layer, words)
    if layer.output_mode == "tf_idf":
        having = np.array([layer.token_document_counts.of[word] for word in words])
        weights = np.log1p(int(layer.num_documents) / (1 + having))
        spare = layer.max_tokens - first - len(words) if layer.pad_to_max_tokens else 0
        weights = np.concatenate([[weights.mean() if words else 0] * first, weights, [0] * spare])
        layer.idf_weights = plait.Variable(weights, trainable=False, dtype=floatx())


class _IndexLookup:
    def call(self: Any, inputs: Any) -> Any:
        if self.sparse:
            refuse("sparse tensors")
        self._ensure_known_vocab_size()
        if hasattr(inputs, "__plait_map_rows__") and self.output_mode == "int":
            return inputs.__plait_map_rows__(functools.partial(look_up, self))
        return tf_data.run(functools.partial(look_up, self), inputs)

    def vocabulary_size(self: Any) -> int:
        return int(self.lookup_table.size() + self._token_start_index())

    def adapt(self: Any, data: Any, steps: int | None = None) -> None:
        adapt(self, self.vocabulary_dtype, data, steps)

    def update_state(self: Any, data: Any) -> None:
        if type(data).__name__ == "RaggedTensor":
            rows = (plait.ravel(as_tensor(row, self.vocabulary_dtype)).tolist() for row in data)
            return count_documents(self, rows)
        values = np.atleast_2d(as_tensor(data, self.vocabulary_dtype).numpy())
        return count_documents(self, (row.ravel().tolist() for row in values))

    def finalize_state(self: Any) -> None:
        if not self._has_input_vocabulary and self.token_counts.of:
            _learn(self)
            self.reset_state()
        if self.output_mode == "tf_idf":
            self.idf_weights_const = self.idf_weights.value()
        self._record_vocabulary_size()

    def reset_state(self: Any) -> None:
        if not self._has_input_vocabulary:
            self.token_counts.of.clear()
            if self.output_mode == "tf_idf":
                self.token_document_counts.of.clear()
                self.num_documents.assign(0)

    def _uninitialized_lookup_table(self: Any) -> Table:
        return Table(self, [])

    def _lookup_table_from_tokens(self: Any, tokens: Any) -> Table:
        return Table(self, tokens)

    def _lookup_table_from_file(self: Any, filename: str) -> Table:
        data = Path(filename).read_bytes()
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise ValueError(f"{filename} is in UTF-16. Save it as UTF-8.")
        lines = data.removeprefix(codecs.BOM_UTF8).splitlines()
        words: list[Any] = []
        for number, line in enumerate(lines, 1):
            try:
                if not line:
                    raise ValueError("it is empty")
                words.append(line if self.vocabulary_dtype == "string" else int(line))
            except ValueError as error:
                raise ValueError(f"{filename}, line {number}, holds no word: {error}.") from None
        try:
            return Table(self, words)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{filename}: {error}") from None


class _StringLookup:
    def _tensor_vocab_to_numpy(self: Any, vocabulary: Any) -> Any:
        words = as_tensor(vocabulary).tolist()
        return np.array([to_bytes(word).decode(self.encoding) for word in words])


def install() -> None:
    index_lookup.tf = integer_lookup.tf = string_lookup.tf = tf
    replace_methods(index_lookup.IndexLookup, _IndexLookup)
    replace_methods(string_lookup.StringLookup, _StringLookup)
    del integer_lookup.IntegerLookup.call, string_lookup.StringLookup.call
