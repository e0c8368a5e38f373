"""Runs the race several times, on the CPU or on a GPU, and prints the standings."""

import argparse
import dataclasses
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

from matmul import SHAPES
from race import (
    AVX2_ENV,
    PEER_ENV,
    Heat,
    Track,
    add_track_options,
    fastest_peer,
    require_plait,
    track_of,
)
from standings import Results, publish, standings, table
from stopwatch import EVERY, FURTHER, NAMES

HERE = Path(__file__).parent
# A peer that takes longer than this, beside the fastest, is not run again.
IN_CONTENTION = 1.5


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


def versions(track: Track) -> dict[str, str]:
    found = {}
    for name in ("keras", "tensorflow", "jax", "torch"):
        probe = f"import importlib.util as u; u.find_spec('{name}') or exit(1)"
        probe += f"; import {name}; print({name}.__version__)"
        env = {"KERAS_BACKEND": "plait" if name == "keras" else name, "TF_CPP_MIN_LOG_LEVEL": "3"}
        try:
            found[name] = output_of(track.pythons.get(name, sys.executable), "-c", probe, env=env)
        except (OSError, subprocess.CalledProcessError):
            continue
    return {name: version.strip() for name, version in found.items()}


def describe_machine(track: Track, fma_peak: str) -> Results:
    probe = "from plait import _core; print(_core.thread_count(), _core.simd_target())"
    count, simd = output_of(sys.executable, "-c", probe).split()
    threads = min(int(count), track.threads or int(count))
    peak = float(output_of(fma_peak, threads, *["avx2"] * track.avx2))
    print(f"{cpu_name()}, {threads} threads, {simd}")
    print(f"FMA peak: {peak:.0f} GFLOP/s in float32", flush=True)
    return Results(cpu_name(), threads, simd, peak, track.seconds, versions(track))


def describe_gpu(track: Track) -> Results:
    import plait

    try:
        info = plait.device_info(track.device_env()["PLAIT_DEVICE"])
    except (plait.DeviceError, ValueError) as error:
        raise SystemExit(f"--device cuda: {error}") from None
    threads = track.threads or len(os.sched_getaffinity(0))
    results = Results(cpu_name(), threads, "", 0, track.seconds, versions(track))
    results.gpu, results.is_simulated = info.name, info.is_simulated
    print(results.machine(), flush=True)
    return results


def contenders(first: Heat) -> list[str]:
    best = fastest_peer(first)
    most = IN_CONTENTION * first[best]["step_ms"] if best else 0
    return [name for name, row in first.items() if name == "plait" or row["step_ms"] <= most]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=", ".join(EVERY))
    parser.add_argument("--fma-peak", help="the program built from fma_peak.cpp; for the CPU")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--json", type=Path, help="where to keep the figures as they come")
    parser.add_argument("--resume", action="store_true", help="run only what that file lacks")
    parser.add_argument("--publish", type=Path, metavar="DOCS", help="rewrite the table and chart")
    parser.add_argument(
        "--no-extras", action="store_true", help="leave out the matrix products and one thread"
    )
    add_track_options(parser)
    args = parser.parse_args()
    on_cpu = args.device == "cpu"
    args.workloads = args.workloads or (NAMES if args.reduced else EVERY)
    has_extras = on_cpu and not (args.no_extras or args.reduced)
    if on_cpu and not args.fma_peak:
        parser.error("the race on the CPU needs --fma-peak")
    if args.publish and (args.reduced or not on_cpu or args.precision != "float32"):
        parser.error("--publish rewrites the table of the CPU at full sizes, in float32")
    if args.resume and not args.json:
        parser.error("--resume needs --json")
    if unknown := set(args.workloads) - set(EVERY):
        parser.error(f"there is no workload {min(unknown)}")
    track = track_of(args)
    os.environ.update(track.device_env())
    if track.avx2:
        os.environ.update(AVX2_ENV)

    if args.resume:
        results = Results(**json.loads(args.json.read_text()))
        if (results.gpu is None, results.is_reduced) != (on_cpu, args.reduced):
            parser.error(f"{args.json} was written with another --device or --reduced")
    else:
        results = describe_machine(track, args.fma_peak) if on_cpu else describe_gpu(track)
        results.is_reduced = args.reduced
        if has_extras and track.threads is None:
            torch_python = track.pythons.get("torch", sys.executable)
            report_matrix_kernels(torch_python, results.peak, track.seconds / 5)

    def keep() -> None:
        if args.json:
            args.json.write_text(json.dumps(dataclasses.asdict(results), indent=1))

    # A workload's runs are far apart, so that a bad minute of the machine spoils only one.
    for run in range(args.runs):
        for workload in args.workloads:
            heats = results.heats.setdefault(workload, [])
            if len(heats) == run and (run == 0 or workload not in FURTHER):
                names = contenders(heats[0]) if heats else args.only.split(",")
                heats.append(track.heat(workload, names))
                keep()
    alone = dataclasses.replace(track, threads=1)
    for workload in args.workloads:
        if has_extras and results.threads > 1 and workload not in (*results.one_thread, *FURTHER):
            print("one thread: ", end="")
            results.one_thread[workload] = alone.heat(
                workload, contenders(results.heats[workload][0])
            )
            keep()

    print(table(results))
    require_plait(track, args.only, (heat for own in results.heats.values() for heat in own))
    if results.gpu and not results.is_simulated and args.only != "plait" and not standings(results):
        raise SystemExit("No peer ran on the GPU, so there was no race.")
    if args.publish:
        publish(results, args.publish)


if __name__ == "__main__":
    main()
