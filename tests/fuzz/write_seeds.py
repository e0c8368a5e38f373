"""Writes a fuzzer's first inputs: write_seeds.py FUZZER FOLDER."""

import gzip
import io
import random
import sys
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

import plait


def write_exports(folder):
    import export_cases
    import op_cases
    import rare_op_cases

    for name, fn in export_cases.CASES.items():
        plait.export(fn, folder / name, export_cases.SIGNATURE, example_sizes=5)

    for i, case in enumerate(op_cases.CASES + rare_op_cases.CASES):
        specs = [
            plait.TensorSpec([None if n == op_cases.B else n for n in shape])
            for shape in case.shapes
        ]
        path = folder / f"op_{i}"
        plait.export(lambda *xs, fn=case.fn: fn(plait, *xs), path, specs, example_sizes=5)

    table = plait.Variable(export_cases.rows(9))
    weights = plait.Variable(export_cases.rows(4))

    def train(ids):
        with plait.GradientTape() as tape:
            loss = plait.mean(plait.nn.relu(plait.take(table, ids, 0) @ weights + 1))
        for variable, gradient in zip(
            (table, weights), tape.gradient(loss, (table, weights)), strict=True
        ):
            variable.assign_sub(0.1 * gradient)
        return loss

    plait.export(train, folder / "train", [plait.TensorSpec((None,), "int32")], example_sizes=5)


def jpegs(_folder):
    noise = np.random.default_rng(0).integers(0, 256, (24, 19, 3), np.uint8)
    for mode in ("L", "RGB", "CMYK"):
        for options in (
            {"quality": 100, "subsampling": 0},
            {"quality": 10, "optimize": True},
            {"optimize": True, "restart_marker_blocks": 1},
            {"subsampling": 1, "restart_marker_rows": 1},
            {"progressive": True},
        ):
            file = io.BytesIO()
            Image.fromarray(noise).convert(mode).save(file, "JPEG", **options)
            yield file.getvalue()


def records(folder):
    with plait.io.RecordWriter(folder / "plain") as writer:
        for record in (b"first", b"", bytes(range(200))):
            writer.write(record)
    plain = (folder / "plain").read_bytes()
    return plain, zlib.compress(plain), 2 * gzip.compress(plain, mtime=0)


def tables(_folder):
    rows = [b"name,x,n", b'"a ""b"",', b'c",1.5,-3', b"", b"NA,,+7"]
    yield from (ending.join(rows) for ending in (b"\n", b"\r\n", b"\r"))
    yield b"\xef\xbb\xbfa\tb\t1\t2e3\t3\t4\n"
    yield from b"0 -128 +65535 18446744073709551615 1.5e-45 -1e400 .5 inf nan(1)".split()


def messages(_folder):
    from plait.tf import train

    features = {
        "s": train.Feature(bytes_list=train.BytesList(value=[b"a", b"", b"bc", b"d"])),
        "f": train.Feature(float_list=train.FloatList(value=[1.5, -2, 0, 3])),
        "i": train.Feature(int64_list=train.Int64List(value=[0, -1, 300, 2**40])),
    }
    context = train.Features(feature=features)
    lists = {name: train.FeatureList(feature=[x, x]) for name, x in features.items()}
    yield train.Example(features=context).SerializeToString()
    yield train.SequenceExample(
        context=context, feature_lists=train.FeatureLists(feature_list=lists)
    ).SerializeToString()
    for x in (np.ones((2, 3), np.float32), np.array([True]), np.array(["a", "bc"]), np.int64(3)):
        yield plait.io.serialize_tensor(x).item().encode(errors="surrogateescape")


def equations(_folder):
    return b"ij,jk->ik ii iij->j ...ij,...jk b...h,h,Ab->A... a,b,c ,i-> ...->...".split()


SAMPLES = {
    "jpeg": jpegs,
    "records": records,
    "csv": tables,
    "example": messages,
    "einsum": equations,
}


def main(fuzzer, folder):
    folder.mkdir(parents=True, exist_ok=True)
    if fuzzer == "loader":
        write_exports(folder)
        return
    # An input ends with four bytes that choose the parser's options. Zeros choose the usual ones.
    draws = random.Random(0)
    for i, sample in enumerate(SAMPLES[fuzzer](folder)):
        choices = [bytes([low, 0, 0, 0]) for low in range(4)]
        for j, tail in enumerate(choices + [draws.randbytes(4) for _ in range(8)]):
            (folder / f"seed_{i}_{j}").write_bytes(sample + tail)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
