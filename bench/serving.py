#!/usr/bin/env python3
"""Races plait's inference against the runtimes that Keras models are exported to for serving.

    serving.py [MODEL ...] --plait PYTHON --peers PYTHON [--batch 1 16] [--runs 3] [--json FILE]

The peers' environment has keras, tensorflow-cpu, tf2onnx, onnxruntime, openvino and ai-edge-litert.
Every contestant runs the same weights in float32, in a process of its own, and must give Keras's
answer. A peer that cannot is reported and left out. Converted models are kept in --cache.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import devices
from report import cpu_name
from serving_contestant import CONTESTANTS, THREADS
from serving_models import MODELS

NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}
LEGEND = """\
Speed is the fastest peer's time over plait's, and memory is plait's peak over that peer's.
Peak memory is the whole process's resident set, with Python and the imports.
A first answer is timed from the start of loading the model, after the imports."""

# One run's figures, by contestant.
Heat = dict[str, dict[str, float]]


def fastest_peer(heat: Heat) -> str | None:
    peers = [name for name in heat if name != "plait"]
    return min(peers, key=lambda name: heat[name]["ms"], default=None)


def ratios(heat: Heat) -> dict[str, float]:
    """Empty unless plait and a peer both ran."""
    best = fastest_peer(heat)
    if best is None or "plait" not in heat:
        return {}
    ours, theirs = heat["plait"], heat[best]
    return {"speed": theirs["ms"] / ours["ms"], "memory": ours["peak_mib"] / theirs["peak_mib"]}


def medians(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    """Of each figure, over the rows that are not empty."""
    full = [row for row in rows if row]
    return {key: statistics.median(row[key] for row in full) for key in next(iter(full), ())}


@dataclass
class Race:
    """One model at one batch size."""

    model: str
    batch: int
    heats: list[Heat] = field(default_factory=list)

    def stem(self, cache: Path) -> Path:
        return cache / (self.model if self.batch == 1 else f"{self.model}-batch{self.batch}")

    def figures(self) -> Heat:
        rows = {name: medians(heat.get(name, {}) for heat in self.heats) for name in CONTESTANTS}
        return {name: row for name, row in rows.items() if row}

    def ratios(self) -> dict[str, float]:
        """Times drift between runs, so a ratio is taken within each."""
        return medians(map(ratios, self.heats))


def table(races: list[Race]) -> str:
    header = ["Model", "Batch", "Contestant", "ms", "Peak MiB", "First answer, s", "Imports, s"]
    rows = [[*header, "Speed", "Memory"], ["---", "---:", "---", *["---:"] * 6]]
    for race in races:
        figures = race.figures()
        for name, row in figures.items():
            label = f"{name} (fastest peer)" if name == fastest_peer(figures) else name
            cells = "{ms:.3f} {peak_mib:.0f} {first_answer_s:.2f} {import_s:.2f}".format(**row)
            own = race.ratios() if name == "plait" else {}
            against = [f"{own[key]:.2f}x" if own else "" for key in ("speed", "memory")]
            rows.append([f"`{race.model}`", str(race.batch), label, *cells.split(), *against])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def cpu_ticks() -> tuple[int, int]:
    """The time that the host has kept from this machine's CPUs, and all of their time."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[7], sum(ticks)


def child(python: str, backend: str, task: str, subject: str, *arguments: object) -> str | None:
    """The last line that it printed, or None if it failed."""
    env = os.environ | {"KERAS_BACKEND": backend, "PYTHONDONTWRITEBYTECODE": "1"}
    env |= NO_TELEMETRY | devices.ENV["cpu"]
    script = Path(__file__).with_name("serving_contestant.py")
    command = [python, str(script), task, subject, *map(str, arguments)]
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    except OSError as error:
        reason = str(error)
    else:
        if done.returncode == 0:
            return (done.stdout.splitlines() or [""])[-1]
        reason = (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1]
    print(f"  could not {task} {subject}: {reason[:150]}", flush=True)
    return None


def is_converted(race: Race, args: argparse.Namespace) -> bool:
    stem = race.stem(args.cache)
    if Path(f"{stem}.npz").exists():
        return True
    print(f"converting {race.model} at batch {race.batch}", flush=True)
    return child(args.peers, "tensorflow", "convert", race.model, race.batch, stem) is not None


def run_heat(race: Race, args: argparse.Namespace) -> Heat:
    heat: Heat = {}
    for name in args.only:
        python = args.plait if name == "plait" else args.peers
        if line := child(python, "plait", "measure", name, race.stem(args.cache), args.seconds):
            heat[name] = json.loads(line)
    times = ", ".join(f"{name} {row['ms']:.3f} ms" for name, row in heat.items())
    speed = f": {own['speed']:.2f}x" if (own := ratios(heat)) else ""
    print(f"{race.model} at batch {race.batch}: {times}{speed}", flush=True)
    return heat


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--plait", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--peers", default=sys.executable, metavar="PYTHON")
    parser.add_argument("--only", default=",".join(CONTESTANTS), help="default: %(default)s")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "plait-serving")
    parser.add_argument("--json", type=Path, help="where to keep the figures as they come")
    args = parser.parse_args()
    args.only = args.only.split(",")
    if unknown := set(args.models) - set(MODELS):
        parser.error(f"there is no model {min(unknown)}")
    if unknown := set(args.only) - set(CONTESTANTS):
        parser.error(f"there is no contestant {min(unknown)}")
    if min(*args.batch, args.runs, args.seconds) <= 0:
        parser.error("--batch, --runs and --seconds must be positive")
    return args


def main() -> None:
    args = parse()
    args.cache.mkdir(parents=True, exist_ok=True)
    wanted = [Race(model, batch) for batch in args.batch for model in args.models]
    races = [race for race in wanted if is_converted(race, args)]
    cpu, steal = cpu_name(), 0.0
    stolen_before, all_before = cpu_ticks()

    # A model's runs are far apart, so that a bad minute of the machine spoils only one.
    for race in races * args.runs:
        race.heats.append(run_heat(race, args))
        stolen, every = cpu_ticks()
        steal = (stolen - stolen_before) / max(every - all_before, 1)
        if args.json:
            machine = {"cpu": cpu, "threads": THREADS, "steal": steal, "seconds": args.seconds}
            results = [asdict(each) | each.ratios() for each in races]
            args.json.write_text(json.dumps(machine | {"races": results}, indent=1))

    runs = "one run" if args.runs == 1 else f"medians of {args.runs} runs"
    print(f"\n{cpu}, {THREADS} threads, {steal:.1%} steal time, {runs}.\n{LEGEND}\n")
    print(table(races))
    if len(races) < len(wanted):
        raise SystemExit("Not every model could be converted.")
    if "plait" in args.only and not all("plait" in heat for race in races for heat in race.heats):
        raise SystemExit("plait did not answer in every run.")


if __name__ == "__main__":
    main()
