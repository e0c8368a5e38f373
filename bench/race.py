#!/usr/bin/env python3
"""Runs each workload on plait and on every peer, one process each, and prints a table.

    race.py [WORKLOAD ...] [--only plait,torch] [--python torch=/path/to/python] [--json FILE]

A contestant whose framework is not installed is reported and left out.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from stopwatch import NAMES

# name: (framework, script, jit)
CONTESTANTS = {
    "plait": ("plait", "workloads.py", "on"),
    "keras-tf": ("tensorflow", "workloads.py", "off"),
    "keras-tf-xla": ("tensorflow", "workloads.py", "on"),
    "keras-jax": ("jax", "workloads.py", "on"),
    "keras-torch": ("torch", "workloads.py", "off"),
    "torch": ("torch", "plain_torch.py", "off"),
    "torch-compile": ("torch", "plain_torch.py", "on"),
}
# Peers get the allocator tuning their own guides advise: without it they page-fault on every step.
PEER_ENV = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}


def run(name, workload, pythons, seconds):
    framework, script, jit = CONTESTANTS[name]
    env = os.environ | {"KERAS_BACKEND": framework, "PYTHONDONTWRITEBYTECODE": "1"}
    if name != "plait":
        env |= PEER_ENV
    command = [pythons.get(framework, sys.executable), Path(__file__).with_name(script), workload]
    command += ["--jit", jit, "--seconds", str(seconds)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        reason = (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1]
        print(f"  {name:14} did not run: {reason[:120]}", flush=True)
        return None
    figures = json.loads(done.stdout.splitlines()[-1])
    row = "{step_ms:10.3f} ms/step {first_step_s:8.3f} s to first step {peak_mib:6} MiB"
    print(f"  {name:14}" + row.format(**figures), flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=NAMES)
    parser.add_argument("--only", default=",".join(CONTESTANTS))
    parser.add_argument("--python", action="append", default=[], metavar="FRAMEWORK=PATH")
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    pythons = dict(pair.split("=", 1) for pair in args.python)

    results = {}
    for workload in args.workloads:
        print(workload, flush=True)
        rows = {name: run(name, workload, pythons, args.seconds) for name in args.only.split(",")}
        results[workload] = rows = {name: row for name, row in rows.items() if row}
        peers = {name: row["step_ms"] for name, row in rows.items() if name != "plait"}
        if peers and "plait" in rows:
            best = min(peers, key=peers.get)
            print(
                f"  plait runs at {peers[best] / rows['plait']['step_ms']:.2f}x the speed of {best}"
            )
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
