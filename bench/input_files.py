"""Reading JPEG files and TFRecords, in plait and in tf.data, each in its own process.

One script runs on both, with only its import changed. The files are made up, and in the page cache.
"""

import argparse
import json
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

BATCH = 64
# Each library is judged by the faster of each pair.
SETTINGS = {
    "JPEG": ("decode, resize, batch",),
    "TFRecord": ("parse, then batch", "batch, then parse"),
}
COUNTS = {"JPEG": 640, "TFRecord": 4}
RECORDS_PER_FILE = 25_600


def photograph(rng):
    """Detail at every scale, so that a file has a photograph's 1.5 bits or so a pixel."""
    import plait

    size = rng.integers(300, 420), rng.integers(400, 560)
    layers = (
        plait.image.resize(rng.normal(0, spread, (n, n, 3)).astype("float32"), size)
        for n, spread in ((4, 50), (16, 25), (64, 18), (256, 12))
    )
    return plait.io.encode_jpeg(plait.clip(128 + sum(layers), 0, 255).astype("uint8"), 85)


def write_files(folder: Path) -> None:
    """In `1` the files that are timed, and in `10` ten links to each."""
    import plait.tf as tf

    def listing(kind, values):
        made = getattr(tf.train, f"{kind.title()}List")(value=values)
        return tf.train.Feature(**{f"{kind}_list": made})

    rng = np.random.default_rng(0)
    for i in range(COUNTS["JPEG"]):
        tf.io.write_file(folder / "1" / f"{i}.jpg", photograph(rng))
    for i in range(COUNTS["TFRecord"]):
        with tf.io.TFRecordWriter(folder / "1" / f"{i}.tfrecord") as writer:
            for _ in range(RECORDS_PER_FILE):
                features = {
                    "label": listing("int64", [rng.integers(10)]),
                    "ids": listing("int64", rng.integers(0, 50_000, 16).tolist()),
                    "dense": listing("float", rng.random(32).tolist()),
                    "weight": listing("float", [rng.random()]),
                    "name": listing("bytes", [b"item %d" % rng.integers(10**9)]),
                }
                example = tf.train.Example(features=tf.train.Features(feature=features))
                writer.write(example.SerializeToString())
    (folder / "10").mkdir()
    for path in (folder / "1").iterdir():
        for copy in range(10):
            (folder / "10" / f"{copy}-{path.name}").hardlink_to(path)


def pipeline(tf, folder: str, setting: str):
    calls = tf.data.AUTOTUNE
    if setting in SETTINGS["JPEG"]:

        def load(path):
            return {"x": tf.image.resize(tf.io.decode_jpeg(tf.io.read_file(path), 3), [224, 224])}

        dataset = tf.data.Dataset.list_files(f"{folder}/*.jpg").map(load, calls).batch(BATCH)
        return dataset.prefetch(calls)
    features = {
        "label": tf.io.FixedLenFeature([], tf.int64),
        "ids": tf.io.FixedLenFeature([16], tf.int64),
        "dense": tf.io.FixedLenFeature([32], tf.float32),
        "weight": tf.io.FixedLenFeature([], tf.float32),
        "name": tf.io.FixedLenFeature([], tf.string),
    }
    records = tf.data.TFRecordDataset(tf.data.Dataset.list_files(f"{folder}/*.tfrecord"))
    if setting == "parse, then batch":
        dataset = records.map(lambda x: tf.io.parse_single_example(x, features), calls).batch(BATCH)
    else:
        dataset = records.batch(BATCH).map(lambda x: tf.io.parse_example(x, features), calls)
    return dataset.prefetch(calls)


def contest(framework: str, folder: str, setting: str, seconds: float) -> dict:
    """The median of whole passes after the first, or with no `seconds` one pass."""
    if framework == "plait":
        import plait.tf as tf
    else:
        import tensorflow as tf
    dataset, key = pipeline(tf, folder, setting), "x" if setting in SETTINGS["JPEG"] else "dense"
    # The first pass shows that both give the same values.
    mean = np.mean([np.mean(batch[key].numpy(), dtype="float64") for batch in dataset])
    rates, costs, deadline = [], [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        used = time.process_time()
        count = BATCH * sum(1 for _ in dataset)
        rates.append(count / (time.perf_counter() - start))
        costs.append((time.process_time() - used) / count)
    return {
        "rate": statistics.median(rates or [0]),
        "cpu": statistics.median(costs or [0]),
        "mean": mean,
        "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", action="append", default=[], metavar="FRAMEWORK=PATH")
    parser.add_argument("--seconds", type=float, default=6, help="for each setting")
    parser.add_argument("--contestant", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        return write_files(args.write)
    if args.contestant:
        return print(json.dumps(contest(*args.contestant, args.seconds)))

    from report import cpu_name
    from tracing import run

    pythons = dict.fromkeys(("plait", "tensorflow"), sys.executable)
    pythons |= dict(pair.split("=", 1) for pair in args.python)

    def measure(framework: str, folder: str, setting: str, seconds: float) -> dict | None:
        options = "--contestant", framework, folder, setting, "--seconds", seconds
        output = run(pythons[framework], framework, "input_files.py", *options)
        return json.loads(output) if output else None

    with tempfile.TemporaryDirectory() as folder:
        run(pythons["plait"], "plait", "input_files.py", "--write", folder)
        size = statistics.mean(path.stat().st_size for path in Path(folder).glob("1/*.jpg"))
        print(f"{cpu_name()}\nJPEG files of {size / 1000:.0f} kB to 224 by 224; batches of {BATCH}")
        for kind, settings in SETTINGS.items():
            print(f"{kind:36}{'per second':>12}{'CPU us each':>14}", flush=True)
            best, means = {}, []
            for setting in settings:
                for framework in ("plait", "tensorflow"):
                    if result := measure(framework, f"{folder}/1", setting, args.seconds):
                        best[framework] = max(best.get(framework, 0), result["rate"])
                        means.append(result["mean"])
                        figures = f"{result['rate']:12,.0f}{result['cpu'] * 1e6:14.2f}"
                        print(f"  {setting:23}{framework:11}{figures}", flush=True)
            np.testing.assert_allclose(means, means[0], rtol=1e-5)
            if len(best) == 2:
                print(f"  plait runs at {best['plait'] / best['tensorflow']:.2f}x tf.data's rate")
            peaks = [measure("plait", f"{folder}/{n}", settings[-1], 0)["peak"] for n in (1, 10)]
            print(
                f"  plait's peak memory: {peaks[0]:.0f} MiB, and {peaks[1]:.0f} with 10x the files"
            )


if __name__ == "__main__":
    main()
