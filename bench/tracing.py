"""Times tracing against TensorFlow, compiled calls and vmap against JAX, and eager ops against
PyTorch.

Each contestant has a process of its own. One that cannot run is reported and left out.
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import devices
from race import PEER_ENV
from report import cpu_name

from plait import _core

PARTS = ("train", "compiled", "eager", "vmap")


def run(python: str, framework: str, script: str, *arguments: object) -> str | None:
    """What the script printed until it ended or ran out of time."""
    command = [python, str(Path(__file__).with_name(script)), *map(str, arguments)]
    # A process that runs out of time cannot remove its own files.
    with tempfile.TemporaryDirectory() as scratch:
        env = {"KERAS_BACKEND": framework, "PYTHONDONTWRITEBYTECODE": "1", "TMPDIR": scratch}
        env = os.environ | env | ({} if framework == "plait" else PEER_ENV)
        try:
            done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        except OSError as error:
            reason = str(error)
        else:
            if done.returncode in (0, -signal.SIGALRM):
                return done.stdout
            reason = f"exit {done.returncode}: " + "".join(done.stderr.strip().splitlines()[-1:])
    print(f"  {framework:12}did not run: {reason[:120]}", flush=True)
    return None


def report_training(pythons: dict[str, str], counts: list[int], limit: float) -> None:
    print("train(n), tracing included, in seconds")
    print(f"  {'n':12}" + "".join(f"{n:>10}" for n in [*counts, "all"]), flush=True)
    totals, unfinished = {}, set()
    for framework in ("plait", "tensorflow"):
        output = run(pythons[framework], framework, "train_loops.py", framework, limit, *counts)
        if output is None:
            continue
        times = [float(line) for line in output.split()]
        cells = [f"{seconds:.3f}" for seconds in times] + ["-"] * (len(counts) - len(times))
        if len(times) < len(counts):
            unfinished.add(framework)
        totals[framework] = limit if framework in unfinished else sum(times)
        cells.append(f"> {limit:g}" if framework in unfinished else f"{sum(times):.3f}")
        print(f"  {framework:12}" + "".join(f"{cell:>10}" for cell in cells), flush=True)
    for framework in unfinished:
        print(f"  {framework} was stopped after {limit:g} s, so its time is a lower bound")
    if len(totals) == 2 and "plait" not in unfinished:
        speed = f"{'at least ' if unfinished else ''}{totals['tensorflow'] / totals['plait']:.0f}x"
        print(f"  plait has {speed} the speed of tf.function")


def report_overheads(pythons: dict[str, str], group: str, peer: str, seconds: float) -> None:
    outputs = {
        framework: run(pythons[framework], framework, "overheads.py", group, framework, seconds)
        for framework in ("plait", peer)
    }
    times = {framework: json.loads(text) for framework, text in outputs.items() if text}
    for case in next(iter(times.values()), ()):
        cells = [f"{framework} {cases[case]:6.2f}" for framework, cases in times.items()]
        if len(times) == 2:
            cells.append(f"{times[peer][case] / times['plait'][case]:5.2f}x the speed")
        print(f"  {case:22}" + "    ".join(cells), flush=True)


def report_per_example(pythons: dict[str, str], seconds: float) -> None:
    outputs = [
        run(pythons[name], name, "per_example.py", name, seconds) for name in ("plait", "jax")
    ]
    if None in outputs:
        return
    ours, theirs = map(json.loads, outputs)
    for case, (micros, value) in ours.items():
        if not math.isclose(value, theirs[case][1], rel_tol=1e-4):
            raise SystemExit(f"{case}: plait gives {value}, and JAX {theirs[case][1]}.")
        speed = f"{theirs[case][0] / micros:5.2f}x the speed"
        print(
            f"  {case:22}plait {micros:8.1f}    jax {theirs[case][0]:8.1f}    {speed}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--python", action="append", default=[], metavar="FRAMEWORK=PATH")
    parser.add_argument("--counts", type=int, nargs="+", default=[10, 20, 1, 1000])
    parser.add_argument("--limit", type=float, default=180, help="seconds for all of train(n)")
    parser.add_argument("--seconds", type=float, default=1, help="for each call or op")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    pythons = dict.fromkeys(("plait", "tensorflow", "jax", "torch"), sys.executable)
    pythons |= dict(pair.split("=", 1) for pair in args.python)

    print(f"{cpu_name()}, {_core.thread_count()} threads, {_core.simd_target()}")
    devices.announce()
    if "train" in args.parts:
        report_training(pythons, args.counts, args.limit)
    if "compiled" in args.parts:
        print("a call of a compiled a + b on 8 x 8 float32, in microseconds", flush=True)
        report_overheads(pythons, "compiled", "jax", args.seconds)
    if "eager" in args.parts:
        print("an eager op on 8 x 8 float32, in microseconds", flush=True)
        report_overheads(pythons, "eager", "torch", args.seconds)
    if "vmap" in args.parts:
        print("the gradient of each example in a batch, in microseconds", flush=True)
        report_per_example(pythons, args.seconds)


if __name__ == "__main__":
    main()
