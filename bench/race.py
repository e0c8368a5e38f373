#!/usr/bin/env python3
"""Runs each workload on plait and on every peer, one process each, and prints a table.

    race.py [WORKLOAD ...] [--only plait,torch] [--python torch=/path/to/python] [--json FILE]

A contestant whose framework is not installed, or cannot use the GPU of `--device cuda`, is
reported and left out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import devices
from stopwatch import FURTHER, NAMES, PRECISIONS

# name: (framework, script, jit)
CONTESTANTS = {
    "plait": ("plait", "workloads.py", "on"),
    "keras-tf": ("tensorflow", "workloads.py", "off"),
    "keras-tf-xla": ("tensorflow", "workloads.py", "on"),
    "keras-jax": ("jax", "workloads.py", "on"),
    "keras-torch": ("torch", "workloads.py", "off"),
    "torch": ("torch", "plain_torch.py", "off"),
    "torch-compile": ("torch", "plain_torch.py", "on"),
    "torch-graphs": ("torch", "plain_torch.py", "graphs"),
}
# Peers get the allocator tuning their own guides advise: without it they page-fault on every step.
PEER_ENV = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
# Each library that chooses its instructions at run time has a switch of its own.
AVX2_ENV = {
    "PLAIT_SIMD": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
# Where each keeps what it has compiled for a GPU.
CACHES = (
    "PLAIT_CACHE_DIR",
    "JAX_COMPILATION_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "CUDA_CACHE_PATH",
)

Figures = dict[str, Any]
# By contestant.
Heat = dict[str, Figures]


def script_for(name: str, workload: str) -> str | None:
    """None if the contestant has no such program."""
    framework, script, _ = CONTESTANTS[name]
    if workload in NAMES:
        return script
    if script != "workloads.py":
        return None
    if workload in FURTHER:
        return "further.py"
    return "rank_loop.py" if framework in ("plait", "tensorflow") else None


def fastest_peer(heat: Heat) -> str | None:
    peers = [name for name in heat if name != "plait"]
    return min(peers, key=lambda name: heat[name]["step_ms"], default=None)


@dataclass(frozen=True)
class Track:
    """The conditions that all contestants run in."""

    pythons: dict[str, str]
    seconds: float
    threads: int | None = None
    avx2: bool = False
    device: str = "cpu"
    reduced: bool = False
    precision: str = "float32"

    def device_env(self) -> dict[str, str]:
        """PLAIT_DEVICE may have chosen one of several GPUs."""
        chosen = os.environ.get("PLAIT_DEVICE", "")
        keeps = self.device == "cuda" and chosen.startswith(("cuda", "gpu"))
        return devices.ENV[self.device] | ({"PLAIT_DEVICE": chosen} if keeps else {})

    def run(self, name: str, workload: str, script: str) -> Figures | None:
        if self.device == "cuda":
            figures = self.cold_then_cached(name, workload, script)
        else:
            # Only a GPU has CUDA graphs.
            figures = None if name == "torch-graphs" else self.once(name, workload, script, {})
        if figures is None:
            return None
        row = "{step_ms:10.3f} ms/step {first_step_s:8.3f} s to first step {peak_mib:6} MiB"
        if "gpu" in figures:
            row += ", {gpu_mib} MiB on {gpu}" + " (simulator)" * figures["is_simulated"]
            row += ", {cold_step_s:.3f} s to first step with empty caches"
        print(f"  {name:14}" + row.format(**figures), flush=True)
        return figures

    def cold_then_cached(self, name: str, workload: str, script: str) -> Figures | None:
        with tempfile.TemporaryDirectory() as folder:
            env = {cache: os.path.join(folder, cache) for cache in CACHES}
            env["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
            cold = replace(self, seconds=0).once(name, workload, script, env)
            cached = cold and self.once(name, workload, script, env)
        return cold and cached and cached | {"cold_step_s": cold["first_step_s"]}

    def once(self, name: str, workload: str, script: str, caches: dict[str, str]) -> Figures | None:
        framework, _, jit = CONTESTANTS[name]
        env = os.environ | {"KERAS_BACKEND": framework, "PYTHONDONTWRITEBYTECODE": "1"}
        env |= (PEER_ENV if name != "plait" else {}) | (AVX2_ENV if self.avx2 else {})
        env |= self.device_env() | caches
        command = [self.pythons.get(framework, sys.executable), Path(__file__).with_name(script)]
        command += [workload, "--jit", jit, "--seconds", str(self.seconds)]
        command += ["--device", self.device, *["--reduced"] * self.reduced]
        command += ["--precision", self.precision]
        # Every framework sizes its pools by the CPUs that it may use.
        cpus = sorted(os.sched_getaffinity(0))[: self.threads]
        done = subprocess.run(
            command,
            env=env,
            capture_output=True,
            text=True,
            check=False,
            preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        )
        if done.returncode:
            reason = (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1]
            print(f"  {name:14} did not run: {reason[:120]}", flush=True)
            return None
        figures: Figures = json.loads(done.stdout.splitlines()[-1])
        return figures

    def heat(self, workload: str, names: Iterable[str]) -> Heat:
        print(workload, flush=True)
        scripts = {name: script for name in names if (script := script_for(name, workload))}
        rows = {name: self.run(name, workload, script) for name, script in scripts.items()}
        heat = {name: row for name, row in rows.items() if row}
        if heat.get("plait", {}).get("is_simulated"):
            print(f"  {devices.SIMULATED}", flush=True)
        elif "plait" in heat and (best := fastest_peer(heat)):
            ratio = heat[best]["step_ms"] / heat["plait"]["step_ms"]
            print(f"  plait runs at {ratio:.2f}x the speed of {best}", flush=True)
        return heat


def require_plait(track: Track, only: str, heats: Iterable[Heat]) -> None:
    """A peer may be left out, but a race on a GPU that plait did not finish has failed."""
    is_entered = track.device == "cuda" and "plait" in only.split(",")
    if is_entered and not all("plait" in heat for heat in heats):
        raise SystemExit("plait did not run every workload on the GPU.")


def add_track_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", default=",".join(CONTESTANTS))
    parser.add_argument("--python", action="append", default=[], metavar="FRAMEWORK=PATH")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--threads", type=int, help="the CPUs that each contestant may use")
    parser.add_argument("--avx2", action="store_true", help="keep all from using AVX-512")
    parser.add_argument("--device", choices=devices.ENV, default="cpu", help="where all must run")
    parser.add_argument("--reduced", action="store_true", help="small sizes, for a rehearsal")
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default="float32",
        help="a Keras policy; plain PyTorch uses autocast",
    )


def track_of(args: argparse.Namespace) -> Track:
    pythons = dict(pair.split("=", 1) for pair in args.python)
    return Track(
        pythons, args.seconds, args.threads, args.avx2, args.device, args.reduced, args.precision
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=NAMES)
    parser.add_argument("--json", type=Path)
    add_track_options(parser)
    args = parser.parse_args()
    track = track_of(args)
    results = {name: track.heat(name, args.only.split(",")) for name in args.workloads}
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    require_plait(track, args.only, results.values())


if __name__ == "__main__":
    main()
