"""Runs the race, beside what this CPU can do: its FMA peak, and the matrix product of MKL."""

import argparse
import itertools
import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from matmul import SHAPES
from race import CONTESTANTS, PEER_ENV
from stopwatch import NAMES

from plait import _core

HERE = Path(__file__).parent


def inference_flops(rows: int, *widths: int) -> int:
    return 2 * rows * sum(a * b for a, b in itertools.pairwise(widths))


def training_flops(rows: int, *widths: int, input_gradient: bool = False) -> int:
    """Each layer has a product forward, one for its weights' gradient and one for its input's."""
    spared = 0 if input_gradient else inference_flops(rows, *widths[:2])
    return 3 * inference_flops(rows, *widths) - spared


# The matrix arithmetic of one step.
FLOPS = {
    "ragged_batches": training_flops(55_000, 2, 64, 128, 128, 2),
    "deep_mlp": training_flops(64, 784, *20 * [4096], 10),
    "tabular": training_flops(256, 141, 64, 64, 1000, input_gradient=True),
    "small_fit": training_flops(32, 20, 64, 64, 10),
    "top_k": inference_flops(200, 4, 64, 10_000),
    "predict_one": inference_flops(1, 8, 64, 64, 4),
    "convnet": training_flops(128 * 26**2, 9, 32)
    + training_flops(128 * 11**2, 288, 64, input_gradient=True)
    + training_flops(128, 1600, 10, input_gradient=True),
    "lstm": training_flops(64 * 80, 64 + 128, 512, input_gradient=True),
    # A block has four projections, the scores, their product with the values, and two layers.
    "transformer": 2 * training_flops(32 * 128, *7 * [128], 512, 128, input_gradient=True),
}


def output_of(*command: object, env: dict[str, str] | None = None) -> str:
    words = [str(word) for word in command]
    return subprocess.check_output(words, env=os.environ | (env or {}), text=True)


def cpu_name() -> str:
    for line in output_of("lscpu", env={"LC_ALL": "C"}).splitlines():
        if line.startswith("Model name:"):
            return line.partition(":")[2].strip()
    return platform.machine()


def why_not_mkl(python: str) -> str | None:
    """Asks MKL to log its calls: a PyTorch that links it may still multiply with something else."""
    probe = "import torch; torch.ones(512, 512) @ torch.ones(512, 512)"
    try:
        log = output_of(python, "-c", probe, env={"MKL_VERBOSE": "1"})
    except (OSError, subprocess.CalledProcessError):
        return f"{python} cannot run PyTorch"
    return None if "SGEMM" in log else "this PyTorch does not multiply with MKL"


def report_matrix_kernels(torch_python: str, peak: float, seconds: float) -> None:
    script = HERE / "matmul.py"
    rates = {"plait": json.loads(output_of(sys.executable, script, "plait", seconds))}
    if reason := why_not_mkl(torch_python):
        print(f"MKL is left out: {reason}.")
    else:
        rates["MKL"] = json.loads(output_of(torch_python, script, "torch", seconds, env=PEER_ENV))
    print("matrix product (rows x inner x columns), GFLOP/s and share of peak")
    for index, shape in enumerate(SHAPES):
        cells = (f"{name} {r[index]:5.0f} {r[index] / peak:4.0%}" for name, r in rates.items())
        print(f"  {' x '.join(map(str, shape)):20}", "    ".join(cells), flush=True)


def report_limits(results: dict[str, dict[str, dict[str, float]]], peak: float) -> None:
    print("limit: the fastest peer's time over that of the matrix arithmetic at peak")
    for workload, rows in results.items():
        peers = {name: row["step_ms"] for name, row in rows.items() if name != "plait"}
        if peers and workload in FLOPS:
            fastest = min(peers, key=peers.__getitem__)
            floor_ms = FLOPS[workload] / peak / 1e6
            print(
                f"  {workload:16}{peers[fastest] / floor_ms:8.1f}x"
                f"  ({fastest} {peers[fastest]:.3g} ms, arithmetic {floor_ms:.3g} ms)"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(FLOPS), help=", ".join(NAMES))
    parser.add_argument("--fma-peak", required=True, help="the program built from fma_peak.cpp")
    parser.add_argument("--only", default=",".join(CONTESTANTS))
    parser.add_argument("--python", action="append", default=[], metavar="FRAMEWORK=PATH")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--json", type=Path, help="where to keep the race's figures")
    args = parser.parse_args()
    pythons = dict(pair.split("=", 1) for pair in args.python)

    threads = _core.thread_count()
    peak = float(output_of(args.fma_peak, threads))
    print(f"{cpu_name()}, {threads} threads, {_core.simd_target()}")
    print(f"FMA peak: {peak:.0f} GFLOP/s in float32", flush=True)
    report_matrix_kernels(pythons.get("torch", sys.executable), peak, args.seconds / 5)

    with tempfile.TemporaryDirectory() as scratch:
        figures = args.json or Path(scratch, "race.json")
        options = [f"--only={args.only}", f"--seconds={args.seconds}", f"--json={figures}"]
        options += [f"--python={pair}" for pair in args.python]
        subprocess.run([sys.executable, HERE / "race.py", *args.workloads, *options], check=True)
        report_limits(json.loads(figures.read_text()), peak)


if __name__ == "__main__":
    main()
