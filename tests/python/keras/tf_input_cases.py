"""Input pipelines and their ops, which run unchanged on TensorFlow and on `plait.tf`.

To record TensorFlow's answers again, run this file with the current TensorFlow. It also writes the
files in `tf_input_files/`, so plait reads what TensorFlow wrote.
"""

# ruff: noqa: E501  (Each case is one line.)
import json
from pathlib import Path

import numpy as np

FILES = Path(__file__).with_name("tf_input_files")
ANSWERS = FILES / "answers.jsonl"

_rng = np.random.default_rng(0)
OPERANDS = {
    "s": np.array(["Hello, Wörld", "  a b  c ", "", "x/y//z"], object),
    "one": np.array("dir/Rösé/1.jpg", object),
    "n": np.array(["1", " -2.5e1", "+7", "inf"], object),
    "u8": _rng.integers(0, 256, (5, 6, 3), "uint8"),
    "f": _rng.random((2, 4, 4, 3), "float32"),
    "wave": _rng.normal(size=(2, 21)).astype("float32"),
    "ids": np.int32([1, 1, 4, 0, 2, 1]),
}

# Each runs eagerly and traced.
OPS = r"""
S.lower(s), S.upper(s), S.lower(s, "utf-8"), S.upper(one, "utf-8"), S.strip(s)
S.length(s), S.length(s, unit="UTF8_CHAR"), S.substr(one, 4, 4, unit="UTF8_CHAR")
S.substr(one, [0, -3], [3, 9]), S.substr(s, 0, 2)
S.substr(one, 99, 1)
S.join([s, "-", s], separator="|"), S.reduce_join(s, separator=", "), S.reduce_join([s, s], 0, True)
S.regex_replace(s, r"(\w)(\w+)", r"\2\1"), S.regex_replace(s, " ", "_", False)
S.regex_full_match(s, ".*b.*")
S.regex_replace(s, "(", "")
S.to_number(n), S.to_number(n[0], tf.int64)
S.to_number(n, tf.int32)
S.as_string(ids), S.as_string(wave[0, :3], precision=2), S.as_string(ids, width=3, fill="0")
S.as_string(ids > 1), S.as_string(wave[0, :2], scientific=True), S.as_string(wave[0, :2])
S.split(one, "/"), S.split(one, "/")[-2], S.split(s[1]), S.split(one, "/", 1), S.split(s[2], "/")
S.split(s).to_tensor(), S.split(s, "/").to_tensor("?"), S.split(s).row_lengths(), S.split(s)[1]
S.split(s)[:, -2:].to_tensor(), S.split(s).flat_values, S.split(s, maxsplit=1).to_tensor()
S.split(s).to_tensor(shape=[None, 2]), S.reduce_join(S.split(s), -1, separator="++")
S.to_number(S.split(S.join([n[0], " 2"])[None])).to_tensor(), S.length(S.split(s)).to_tensor()
S.unicode_split(one, "UTF-8"), S.bytes_split(s[3]), S.unicode_decode(s, "UTF-8").to_tensor()
S.unicode_encode(S.unicode_decode(s, "UTF-8"), "UTF-8"), S.ngrams(S.split(s), 2).to_tensor()
S.to_hash_bucket_fast(s, 1000), S.to_hash_bucket_strong(s, 1000, [1, 2])
tf.io.decode_csv(S.join([n, ',,"a ""b"", c"']), [0.0, 5, ""])
tf.io.decode_csv(S.join([n, ";NA;x"]), [[0.0], [7]], ";", na_value="NA", select_cols=[0, 1])
tf.io.decode_csv(s, [0, 0])
tf.io.decode_raw(s[3], tf.uint8), tf.io.decode_raw(s[3], tf.int16, False)
tf.io.decode_raw(s, tf.uint8, fixed_length=4)
tf.io.serialize_tensor(ids), tf.io.serialize_tensor(s), tf.io.serialize_tensor(wave[:0])
tf.io.decode_jpeg(read("a.jpg")), tf.io.decode_jpeg(read("a.jpg"), 1, 2), tf.io.is_jpeg(read("a.png"))
tf.io.decode_jpeg(read("a.jpg"), dct_method="INTEGER_ACCURATE"), tf.io.decode_jpeg(read("a.png"))
tf.io.decode_png(read("a.png"), 1), tf.io.decode_png(read("a.png"), 4, tf.uint16)
tf.io.decode_image(read("a.png"), dtype=tf.float32), tf.io.decode_png(tf.io.encode_png(u8))
tf.io.decode_and_crop_jpeg(read("a.jpg"), [0, 0, 3, 9])
tf.io.decode_jpeg(S.substr(read("a.jpg"), 0, 300))
I.resize(u8, [3, 8]), I.resize(u8, [2, 3], "nearest"), I.resize(f, [3, 2], antialias=True)
I.resize(f, [2, 6], "lanczos3"), I.resize(u8, [3, 9], preserve_aspect_ratio=True)
I.resize(f[0], [5, 3], "bicubic", antialias=True)
I.resize(tf.io.decode_jpeg(read("a.jpg")), [4, 3]), I.central_crop(tf.io.decode_png(read("a.png")), 0.5)
I.resize_with_pad(tf.io.decode_png(read("a.png"), 3), 4, 7), I.resize_with_pad(f, 5, 2)
I.resize_with_crop_or_pad(u8, 2, 9), I.resize_with_crop_or_pad(tf.io.decode_png(read("a.png")), 8, 3)
I.crop_to_bounding_box(f, 1, 2, 3, 1), I.pad_to_bounding_box(u8[:2, :2], 1, 0, 4, 3)
I.crop_to_bounding_box(u8, 3, 0, 3, 1)
I.pad_to_bounding_box(u8, 1, 0, 5, 6)
I.convert_image_dtype(u8, tf.float32), I.convert_image_dtype(f[0] * 3 - 1, tf.uint8, True)
I.convert_image_dtype(u8, tf.uint16), I.convert_image_dtype(u8, tf.int8)
I.flip_left_right(u8), I.flip_up_down(f[:1]), I.transpose(u8), I.rot90(u8, 3), I.rot90(f[0], ids[0])
I.rgb_to_grayscale(u8), I.grayscale_to_rgb(u8[..., :1]), I.rgb_to_hsv(f[0]), I.hsv_to_rgb(f[0, 0])
I.per_image_standardization(u8), I.adjust_brightness(u8, 0.2), I.adjust_brightness(f[0], -0.5)
I.adjust_contrast(f, 1.7), I.adjust_gamma(f[0], 2.0, 0.5), I.adjust_hue(f[0], -0.3)
I.adjust_saturation(f[0], 1.6), I.psnr(f, f * 0.9, 1.0), I.total_variation(f), I.sobel_edges(f[:1])
tf.shape(I.random_crop(tf.io.decode_png(read("a.png"), 3), [2, 3, 3]))
I.random_crop(u8, [9, 2, 3])
tf.abs(tf.signal.stft(wave, 6, 4)), tf.abs(tf.signal.stft(wave[0], 7, 5, 9, pad_end=True))
tf.signal.frame(wave, 4, 9, True, 1), tf.signal.frame(wave, 1, 1, axis=0), tf.signal.frame(ids, 9, 1)
tf.signal.hann_window(5), tf.signal.hamming_window(4), tf.signal.irfft(tf.signal.rfft(wave[0, :8]))
tf.math.real(tf.signal.rfft(wave)), tf.math.imag(tf.signal.rfft(wave, [4]))
tf.signal.linear_to_mel_weight_matrix(3, 9, 8000, 100.0, 3000.0)
tf.math.bincount(ids), tf.math.bincount(ids, wave[0, :6], 7), tf.math.bincount(ids, maxlength=2)
tf.math.bincount(tf.reshape(ids, [2, 3]), axis=-1, binary_output=True), tf.math.bincount(ids[:0])
tf.math.bincount(ids - 1)
tf.math.confusion_matrix(ids, ids[::-1]), tf.math.confusion_matrix(ids, ids % 2, 6, ids, tf.float32)
tf.math.confusion_matrix(ids, ids, 3)
""".strip().splitlines()

PIPELINES = r"""
D.range(1, 6).interleave(lambda n: D.range(n).map(lambda i: 10 * n + i), 3, 2)
D.range(7).interleave(lambda n: D.from_tensors(n).repeat(n % 3), 4, num_parallel_calls=2, name="x")
D.from_tensor_slices(s).flat_map(lambda x: D.from_tensor_slices(S.split(x)), name="words")
D.range(3).flat_map(lambda n: D.from_generator(range, tf.int64, (), args=(n,)))
D.from_generator(lambda: ([[1]] * n for n in (1, 2)), tf.int32).shuffle(-2).map(tf.size).filter(lambda n: n > 1)
D.range(9).window(3, 2, 2).flat_map(lambda w: w.batch(3))
D.range(9).window(2, 4, drop_remainder=True).map(lambda w: w.reduce(np.int64(0), lambda a, b: a + b))
D.from_tensor_slices((ids, {"a": -ids})).window(4).flat_map(lambda x, d: D.zip((x, d["a"])).batch(4))
D.range(5).scan(np.int64(1), lambda state, x: (state * 2, {"sum": state + x}))
D.from_tensors(D.range(4).reduce(tf.zeros([0], tf.int64), lambda a, x: tf.concat([a, [x]], 0)))
D.range(3).batch(2).concatenate(D.range(7, 10).batch(3)).take_while(lambda x: x[0] < 9)
D.range(7).batch(3).rebatch(2), D.counter(5, -2, tf.int32).take(3)
D.choose_from_datasets([D.range(2), D.range(10, 14)], D.range(2).repeat(9), False)
D.choose_from_datasets([D.range(2), D.range(10, 14)], D.range(2).repeat(9))
D.sample_from_datasets([D.range(3), D.range(10, 14)], [0.0, 1.0])
lengths.bucket_by_sequence_length(lambda x: tf.shape(x)[0], [2, 4], [2, 3, 1])
lengths.bucket_by_sequence_length(tf.size, [3, 6], [2, 2, 2], None, -1, True, drop_remainder=True)
D.from_tensor_slices(n).map(lambda x: S.to_number(x, tf.int32)).ignore_errors()
D.range(3).apply(tf.data.experimental.assert_cardinality(4))
D.from_tensors(D.range(4, 5).get_single_element()).with_options(tf.data.Options())
D.list_files(path("a.*g"), shuffle=False).map(lambda x: S.split(x, "/")[-1])
tf.data.TextLineDataset([path("table.csv")] * 2, num_parallel_reads=2).skip(3)
tf.data.TFRecordDataset(path("plain.tfrecord")).map(lambda x: tf.io.parse_single_example(x, spec))
tf.data.TFRecordDataset(path("gzip.tfrecord"), "GZIP").batch(3).map(lambda x: tf.io.parse_example(x, spec))
tf.data.TFRecordDataset(D.from_tensors(path("zlib.tfrecord")), "ZLIB").map(S.length)
records.map(lambda x: tf.io.parse_single_example(x, {"rare": tf.io.FixedLenFeature([], tf.int64)}))
records.map(lambda x: tf.io.parse_single_example(x, {"id": tf.io.FixedLenFeature([], tf.float32)}))
records.map(lambda x: tf.io.parse_single_example(x, {"id": tf.io.FixedLenFeature([2], tf.int64)}))
records.batch(3).map(lambda x: tf.sparse.to_dense(tf.io.parse_example(x, {"pairs": tf.io.VarLenFeature(tf.int64)})["pairs"], -1))
records.map(lambda x: tf.io.parse_single_example(x, {"words": tf.io.VarLenFeature(tf.string)})["words"].values)
D.from_tensors(wave).map(tf.io.serialize_tensor).map(lambda x: tf.io.parse_tensor(x, tf.float32)[:, 1])
tf.keras.layers.StringLookup(vocabulary=["a", "c"])(S.split(s)).to_tensor()
tf.data.experimental.CsvDataset(path("table.csv"), [tf.int64, "?"], header=True, select_cols=[0, 2])
tf.data.experimental.make_csv_dataset(path("*.csv"), 2, label_name="id", num_epochs=1, shuffle=False)
tf.data.experimental.make_csv_dataset(path("table.csv"), 2, select_columns=[1], shuffle=False).take(2)
""".strip().splitlines()


def names_for(tf):
    def path(name):
        return str(FILES / name)

    names = {"tf": tf, "np": np, "S": tf.strings, "I": tf.image, "D": tf.data.Dataset, "path": path}
    sequence = tf.io.FixedLenSequenceFeature
    return names | {
        "read": lambda name: tf.io.read_file(path(name)),
        "records": tf.data.TFRecordDataset(path("plain.tfrecord")),
        "lengths": tf.data.Dataset.from_tensor_slices([1, 5, 2, 3, 1, 4, 2, 0]).map(tf.range),
        "spec": {
            "id": tf.io.FixedLenFeature([], tf.int64),
            "box": tf.io.FixedLenFeature([2, 2], tf.float32),
            "rare": tf.io.FixedLenFeature([], tf.int64, -7),
            "words": sequence([], tf.string, allow_missing=True),
            "pairs": sequence([2], tf.int64, allow_missing=True, default_value=9),
        },
        **{name: tf.constant(value) for name, value in OPERANDS.items()},
    }


def example(tf, i):
    def integers(*values):
        return tf.train.Feature(int64_list=tf.train.Int64List(value=values))

    features = {
        "id": integers(-(2**40) * i),
        "box": tf.train.Feature(float_list=tf.train.FloatList(value=[i, 0.5, -1, 2])),
        "words": tf.train.Feature(bytes_list=tf.train.BytesList(value=[b"\xff", b"b", b""][:i])),
        "pairs": integers(*range(2 * i)),
    }
    features |= {"rare": integers(1)} if i % 2 else {}
    return tf.train.Example(features=tf.train.Features(feature=features))


def plain(tf, x):
    """Nests as lists and dicts, and a tensor as its dtype, its shape and its values."""
    if isinstance(x, dict):
        return {name: plain(tf, part) for name, part in x.items()}
    if isinstance(x, tuple | list | tf.data.Dataset) and not hasattr(x, "dtype"):
        return [plain(tf, part) for part in x]
    x = tf.convert_to_tensor(x)
    values = np.ravel(np.asarray(x.numpy(), object if x.dtype == tf.string else None)).tolist()
    for i, value in enumerate(values):
        if isinstance(value, str | bytes):
            text = (
                str.encode(value, "utf-8", "surrogateescape") if isinstance(value, str) else value
            )
            values[i] = text.decode("latin-1")
        elif isinstance(value, float):
            values[i] = float(f"{value:.7g}")
    return {"type": f"{tf.as_dtype(x.dtype).name}{list(x.shape)}", "values": values}


def _record(tf):
    FILES.mkdir(exist_ok=True)
    pixels = tf.cast(tf.image.resize(OPERANDS["u8"], (7, 9)), tf.uint8)
    (FILES / "a.jpg").write_bytes(tf.io.encode_jpeg(pixels).numpy())
    (FILES / "a.png").write_bytes(tf.io.encode_png(OPERANDS["u8"]).numpy())
    (FILES / "table.csv").write_text('id,size,name,big\n1,2.5,"a,\nb",3000000000\n2,,,1\n3,1,c,2\n')
    for kind in ("", "GZIP", "ZLIB"):
        with tf.io.TFRecordWriter(str(FILES / f"{kind.lower() or 'plain'}.tfrecord"), kind) as file:
            for i in range(4):
                file.write(example(tf, i).SerializeToString(deterministic=True))
    with ANSWERS.open("w") as file:
        for line in OPS + PIPELINES:
            try:
                answer = plain(tf, eval(line, names_for(tf)))
            except (ValueError, tf.errors.OpError) as error:
                print("refused:", line, str(error)[-100:], sep="\n  ")
                answer = None
            print(json.dumps([line, answer], separators=(",", ":")), file=file)


if __name__ == "__main__":
    import tensorflow

    _record(tensorflow)
