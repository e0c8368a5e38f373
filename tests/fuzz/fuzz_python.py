"""Fuzzes one of the parsers of users' files that are written in Python. It needs atheris.

    fuzz_python.py PARSER [libFuzzer's flags]

With no parser it lists them. A file must be read, or be refused by the documented error, whose
message names it. Any other exception fails the run, and so does an input that takes 20 seconds.
The corpus and any failing input stay in build/fuzz/python/PARSER. Name an input to run it again.
"""

import contextlib
import gzip
import inspect
import io
import json
import logging
import random
import shutil
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import atheris
import numpy as np

import plait.tf as tf

# isort: split
import keras

import keras_plait.preprocessing.lookup  # noqa: F401
import plait
import plait.data._csv
from plait import feature_column as fc
from plait import tfds
from plait._export import stored_nest
from plait.estimator import _checkpoints

INSTRUMENTED = (
    *("plait.data._csv", "plait._checkpoint", "plait.tfds", "plait._columns", "plait.tf._csv"),
    *("plait._export.stored_nest", "plait.estimator._checkpoints", "plait.tf._loading"),
    *("keras_plait.dense_features", "keras_plait.preprocessing.lookup"),
)
ROOT = Path(__file__).resolve().parents[2]
TFDS = ROOT / "tests" / "python" / "data" / "tfds"
TABLE = 'City,Floor Area,sold,note\nKöln,71.5,true,"a, ""b""\nc"\nOslo,NA,false,\nRom,1e3,true,x\n'
ODD_VALUES = [None, True, -1, 0, 1, 2**31, 2**70, 1.5, 1e999, "", "a", "..", "\0", [], [[]], {}]


class Parser(NamedTuple):
    seeds: list[bytes]
    read: Callable[[bytes], object]
    errors: tuple[type[Exception], ...] = (ValueError,)
    # Whether the message must hold the path of the folder that the file is in.
    names_file: bool = True


def through(path: Path, read: Callable[[], object]) -> Callable[[bytes], object]:
    def write_and_read(data: bytes) -> None:
        # File systems flush a file that is written over, which takes longer than reading it.
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        read()

    return write_and_read


def encoded(text: str, *encodings: str) -> list[bytes]:
    return [text.encode(encoding) for encoding in ("utf-8", *encodings)]


def csv(folder: Path) -> Parser:
    path = folder / "table.csv"
    german = "Titel;;\n\nort;preis;plz\nKöln;1.200,5;01234\nTotal;-2,5;9\n"
    seeds = [*encoded(TABLE, "utf-16", "utf-16-be"), *encoded(german, "cp1252", "utf-8-sig")]
    seeds += [gzip.compress(TABLE.encode()), b"x\r1\r\r3\r", b'a\tb\t\r\n1\t "2" \t\r\n\x1a']

    def read() -> None:
        rows = plait.data.read_csv(path, defaults=-1 if path.stat().st_size % 2 else None)
        counts = (len(next(iter(batch.values()))) for batch in rows.batch(1000))
        assert sum(counts) == len(rows)

    return Parser(seeds, through(path, read))


def tf_csv(folder: Path) -> Parser:
    path = folder / "table.csv"

    def read() -> object:
        return list(tf.data.experimental.make_csv_dataset(path, 8, num_epochs=1, shuffle=False))

    return Parser([TABLE.encode(), b"a,b\n1,2.5\n3000000000,\n"], through(path, read))


def vocabulary(folder: Path) -> Parser:
    path = folder / "words.txt"

    def read() -> None:
        dtype = "int64" if path.stat().st_size % 2 else "string"
        fc.categorical_column_with_vocabulary_file("word", path, dtype=dtype)

    seeds = [*encoded("tea\r\ncafé \nmilk\n", "utf-16", "utf-8-sig"), b"1\n-2\n30\n", b"1\n-2\n3\n"]
    return Parser(seeds, through(path, read))


def keras_vocabulary(folder: Path) -> Parser:
    path = folder / "words.txt"
    layers = [keras.layers.StringLookup(), keras.layers.IntegerLookup()]

    def read() -> None:
        layer = layers[path.stat().st_size % 2]
        layer._lookup_table_from_file(str(path))

    return vocabulary(folder)._replace(read=through(path, read))


def state() -> plait.Checkpoint:
    parts = [plait.Variable(np.ones(2, "float32")), {"a/b": plait.Variable(["x"])}]
    half = plait.Variable(1, dtype="bfloat16")
    return plait.Checkpoint(parts=parts, half=half, rows=iter(plait.data.Dataset.range(3)))


def checkpoint(folder: Path) -> Parser:
    path = Path(state().write(folder / "state") + ".npz")
    np.savez_compressed(folder / "plain", **{"parts/0": np.ones(2, "float32")})
    seeds = [path.read_bytes(), (folder / "plain.npz").read_bytes()]
    return Parser(seeds, through(path, lambda: state().restore(path).expect_partial()))


def checkpoint_index(folder: Path) -> Parser:
    """Behind the checksums, which few changed archives pass."""
    whole = checkpoint(folder)
    with zipfile.ZipFile(folder / "state.npz") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def read(index: bytes) -> None:
        with zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
            for name, data in (members | {"index.json": index}).items():
                archive.writestr(name, data)
        whole.read(changed.getvalue())

    return Parser([members["index.json"]], read)


def checkpoint_list(folder: Path) -> Parser:
    state().save(folder / "state")
    path = folder / "checkpoints.json"
    return Parser([path.read_bytes()], through(path, lambda: plait.latest_checkpoint(folder)))


def estimator_checkpoint(folder: Path) -> Parser:
    variables = {"dnn/kernel": plait.Variable(np.ones((2, 3), "float32"))}
    _checkpoints.save(str(folder), 1, variables, None)
    (path,) = _checkpoints.saved_in(folder)
    np.savez_compressed(folder / "packed", **{"dnn/kernel": np.ones((2, 3), "float32")})
    seeds = [path.read_bytes(), (folder / "packed.npz").read_bytes()]
    return Parser(seeds, through(path, lambda: _checkpoints.restore(path, variables, "dnn/")))


def saved_model(folder: Path) -> Parser:
    module = tf.Module()
    module.parts = [tf.Variable(2.0), {"bias": tf.Variable(1.0)}]
    module.scale = tf.function(
        lambda x, flag=True: x * module.parts[0], input_signature=[tf.TensorSpec([None])]
    )
    tf.saved_model.save(module, folder)
    path = folder / "saved_model.json"
    read = through(path, lambda: tf.saved_model.load(folder))
    return Parser([path.read_bytes()], read, (ValueError, FileNotFoundError))


def export_nests(folder: Path) -> Parser:
    slots = [stored_nest.Slot(index) for index in range(2)]
    seed = stored_nest.to_json(({"x": slots[0], 1: [slots[1], None]},), (slots[0], "text", 1.5))

    def read(data: bytes) -> None:
        takes, gives = stored_nest.parse(str(folder), data.decode(errors="replace"), 2, 1)
        stored_nest.fill(gives, [0])
        stored_nest.match(takes, stored_nest.fill(takes, [0, 1]), [None, None])

    return Parser([seed.encode()], read)


def feature_columns(folder: Path) -> Parser:
    """The settings in a .keras file. Keras does not tell a layer the file's name."""
    words = fc.categorical_column_with_vocabulary_list("word", ["a", "b"], num_oov_buckets=1)
    ranges = fc.bucketized_column(fc.numeric_column("x"), [0, 1])
    crossed = fc.crossed_column([words, ranges, "y"], 9)
    layer = fc.DenseFeatures([ranges, fc.indicator_column(crossed), fc.embedding_column(words, 2)])
    saved = keras.saving.serialize_keras_object(layer)

    def read(data: bytes) -> None:
        config = saved["config"] | {"feature_columns": json.loads(data)}
        keras.saving.deserialize_keras_object(saved | {"config": config})

    seed = json.dumps(saved["config"]["feature_columns"]).encode()
    return Parser([seed], read, (TypeError, ValueError), names_file=False)


def tfds_file(name: str) -> Callable[[Path], Parser]:
    def parser(folder: Path) -> Parser:
        shutil.copytree(TFDS / "kinds", folder / "kinds")
        path = next(folder.rglob(name))

        def read() -> None:
            info = tfds.builder("kinds", data_dir=folder).info
            repr(info), info.splits.total_num_examples

        seeds = [each.read_bytes() for each in TFDS.rglob(name)]
        errors = (ValueError, FileNotFoundError, NotImplementedError)
        return Parser(seeds, through(path, read), errors)

    return parser


PARSERS: dict[str, Callable[[Path], Parser]] = {
    "csv": csv,
    "tf-csv": tf_csv,
    "vocabulary": vocabulary,
    "keras-vocabulary": keras_vocabulary,
    "checkpoint": checkpoint,
    "checkpoint-index": checkpoint_index,
    "checkpoint-list": checkpoint_list,
    "estimator-checkpoint": estimator_checkpoint,
    "saved-model": saved_model,
    "export-nests": export_nests,
    "feature-columns": feature_columns,
    "tfds-info": tfds_file("dataset_info.json"),
    "tfds-features": tfds_file("features.json"),
    "tfds-config": tfds_file("metadata.json"),
    "tfds-labels": tfds_file("*.labels.txt"),
}


def places_in(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each list or dict in a JSON value, with each of its keys."""
    for key in node if type(node) is dict else range(len(node)) if type(node) is list else ():
        yield node, key
        yield from places_in(node[key])


def mutate(data: bytes, most_bytes: int, seed: int) -> bytes:
    """Few changes of bytes leave JSON whole, so most of its mutations change a value."""
    rng = random.Random(seed)
    with contextlib.suppress(ValueError, RecursionError):
        if rng.random() < 0.8:
            root = [json.loads(data)]
            places = list(places_in(root))
            (node, key), (donor, other) = rng.choices(places, k=2)
            if node is not root and rng.random() < 0.2:
                del node[key]
            else:
                node[key] = json.loads(json.dumps(rng.choice([*ODD_VALUES, *[donor[other]] * 8])))
            return json.dumps(root[0]).encode()[:most_bytes]
    return atheris.Mutate(data, most_bytes)


def instrument() -> None:
    """An editable install's importer comes before that of `atheris.instrument_imports`."""
    for name, module in list(sys.modules.items()):
        own = (
            [x for x in vars(module).values() if getattr(x, "__module__", "") == name]
            if name.startswith(INSTRUMENTED)
            else []
        )
        methods = [x for kind in filter(inspect.isclass, own) for x in vars(kind).values()]
        for function in set(filter(inspect.isfunction, own + methods)):
            if function.__globals__ is vars(module):
                atheris.instrument_func(function)


def main() -> None:
    if len(sys.argv) < 2:
        return print(*PARSERS, sep="\n")
    if sys.argv[1] not in PARSERS:
        sys.exit(f"There is no parser {sys.argv[1]!r}. Choose from: {', '.join(PARSERS)}.")
    warnings.simplefilter("ignore")
    logging.disable()
    work = ROOT / "build" / "fuzz" / "python" / sys.argv[1]
    files, corpus = work / "files", work / "corpus"
    shutil.rmtree(files, ignore_errors=True)
    files.mkdir(parents=True)
    corpus.mkdir(exist_ok=True)
    parser = PARSERS[sys.argv[1]](files)
    for number, seed in enumerate(parser.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    instrument()

    def check(data: bytes) -> None:
        try:
            parser.read(data)
        except parser.errors as error:
            if parser.names_file and str(files) not in str(error):
                raise

    # Given files, libFuzzer only runs those again, and takes no folder beside them.
    is_replay = any(Path(argument).is_file() for argument in sys.argv[2:])
    flags = ["-timeout=20", f"-artifact_prefix={work}/", *([] if is_replay else [str(corpus)])]
    atheris.Setup([sys.argv[0], *flags, *sys.argv[2:]], check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
