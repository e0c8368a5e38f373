#!/usr/bin/env python3
"""Races KerasHub's generate() on plait against llama.cpp, in float32, int8 and int4.

plait's environment has KerasHub. That of --llama has gguf and llama-cpp-python.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import devices
from generate_contestant import GGUF_TYPES, NEW, PROMPT, THREADS, Figures
from report import cpu_name

LEGEND = f"""\
A rate is new tokens a second, over {NEW} of one sequence, after a prompt of {PROMPT}.
The prompt's time includes the first new token. Memory is the peak resident set while generating."""


def run(python: str, name: str, precision: str, cache: Path) -> Figures:
    script = Path(__file__).with_name("generate_contestant.py")
    env = os.environ | {"KERAS_BACKEND": "plait"} | devices.ENV["cpu"]
    command = [python, script, name, precision, cache]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{name} did not run: {(done.stderr.strip().splitlines() or [''])[-1]}")
    figures: Figures = json.loads(done.stdout.splitlines()[-1])
    print(f"{precision}, {name}: {figures['rate']:.1f} tokens/s", flush=True)
    return figures


def row_of(precision: str, runs: list[tuple[Figures, Figures]]) -> str:
    own, peer = (
        {key: statistics.median(run[key] for run in side) for key in side[0]}
        for side in zip(*runs, strict=True)
    )
    speeds = [ours["rate"] / theirs["rate"] for ours, theirs in runs]
    cells = [precision, *(f"{side['rate']:.0f}" for side in (own, peer))]
    cells += [f"**{statistics.median(speeds):.2f}x**", f"{min(speeds):.2f} to {max(speeds):.2f}"]
    cells += [f"{1e3 * side['prompt_s']:.0f}" for side in (own, peer)]
    cells += [f"{mib:.0f}" for mib in (own["peak_mib"], own["idle_mib"], peer["peak_mib"])]
    return f"| {' | '.join(cells)} | {own['first_s']:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("precisions", nargs="*", default=list(GGUF_TYPES))
    parser.add_argument("--plait", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--llama", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--cache", type=Path, default=Path(tempfile.gettempdir()) / "plait-generate"
    )
    args = parser.parse_args()
    if unknown := set(args.precisions) - set(GGUF_TYPES):
        parser.error(f"there is no precision {min(unknown)}")
    if args.runs < 1:
        parser.error("--runs must be positive")
    args.cache.mkdir(parents=True, exist_ok=True)
    runs: dict[str, list[tuple[Figures, Figures]]] = {name: [] for name in args.precisions}
    for precision in list(runs) * args.runs:
        own = run(args.plait, "plait", precision, args.cache)
        runs[precision].append((own, run(args.llama, "llama.cpp", precision, args.cache)))
    print(f"\n{cpu_name()}, {THREADS} threads, medians of {args.runs}.\n{LEGEND}\n")
    print(
        "| | Rate | llama.cpp's | Speed | Range | Prompt, ms | llama.cpp's "
        "| MiB | Of which imports | llama.cpp's | First call, s |"
    )
    print("|---|" + "---:|" * 10)
    for precision, figures in runs.items():
        print(row_of(precision, figures))


if __name__ == "__main__":
    main()
