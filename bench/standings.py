"""From the figures of several runs to one table, and into the docs."""

import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

import devices
import limits
from chart import Bar, draw
from race import Heat, fastest_peer
from stopwatch import EVERY

LABELS = {
    "keras-tf": "Keras, TensorFlow",
    "keras-tf-xla": "Keras, XLA",
    "keras-jax": "Keras, JAX",
    "keras-torch": "Keras, PyTorch",
    "torch": "PyTorch",
    "torch-compile": "`torch.compile`",
    "torch-graphs": "`torch.compile` with CUDA graphs",
}
PRODUCTS = {"keras": "Keras", "tensorflow": "TensorFlow", "jax": "JAX", "torch": "PyTorch"}
MARKER = "<!-- Written by `make bench`. -->"


@dataclass
class Results:
    cpu: str
    threads: int
    simd: str
    peak: float
    seconds: float
    versions: dict[str, str]
    # By workload.
    heats: dict[str, list[Heat]] = field(default_factory=dict)
    one_thread: dict[str, Heat] = field(default_factory=dict)
    gpu: str | None = None
    is_simulated: bool = False
    is_reduced: bool = False

    def machine(self) -> str:
        if self.gpu:
            return f"{self.gpu}{' (simulator)' * self.is_simulated}, with {self.cpu}"
        return f"{self.cpu}, {self.threads} threads, {self.simd}"


def speed(heat: Heat) -> float | None:
    best = fastest_peer(heat)
    return heat[best]["step_ms"] / heat["plait"]["step_ms"] if best and "plait" in heat else None


@dataclass(frozen=True)
class Standing:
    """A workload's run with the median speed."""

    workload: str
    heat: Heat
    peer: str
    speed: float
    spread: tuple[float, float]
    floor_ms: float | None


def standings(results: Results) -> list[Standing]:
    found = []
    for workload in EVERY:
        heats = results.heats.get(workload, [])
        runs = sorted(((s, heat) for heat in heats if (s := speed(heat))), key=lambda run: run[0])
        if not runs:
            continue
        median, heat = runs[(len(runs) - 1) // 2]
        peer = str(fastest_peer(heat))
        floor = limits.floor_ms(workload, results.peak) if results.peak else None
        spread = runs[0][0], runs[-1][0]
        found.append(Standing(workload, heat, peer, median, spread, floor))
    return found


def first_step_lead(heats: list[Heat]) -> float | None:
    def median(name: str) -> float | None:
        times = [heat[name]["first_step_s"] for heat in heats if name in heat]
        return statistics.median(times) if times else None

    own, jax = median("plait"), median("keras-jax")
    return jax / own if own and jax else None


def times(ratio: float | None) -> str:
    return f"{ratio:.{2 if ratio < 10 else 1}f}×" if ratio else ""  # noqa: RUF001


def milliseconds(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def cells_of(standing: Standing, results: Results) -> dict[str, str]:
    workload, own = standing.workload, standing.heat["plait"]
    low, high = standing.spread
    cells = {
        "Workload": f"`{workload}`",
        "Fastest peer": LABELS[standing.peer],
        "Its ms": milliseconds(standing.heat[standing.peer]["step_ms"]),
        "plait's ms": milliseconds(own["step_ms"]),
        "Speed": f"**{times(standing.speed)}**",
        "Range": f"{low:.2f} to {high:.2f}" if low < high else "",
        "One thread": times(speed(results.one_thread.get(workload, {}))),
        "Of peak": f"{standing.floor_ms / own['step_ms']:.0%}" if standing.floor_ms else "",
        "First step": times(first_step_lead(results.heats[workload])),
        "MiB": f"{own['peak_mib']:,}",
    }
    if results.gpu:
        cells["GPU MiB"] = f"{own['gpu_mib']:,}"
        del cells["One thread"]
    if results.gpu or results.is_reduced:
        # It is the CPU's, at full sizes.
        del cells["Of peak"]
    return cells


def table(results: Results) -> str:
    if results.is_simulated:
        return f"There are no standings. {devices.SIMULATED}"
    rows = [cells_of(standing, results) for standing in standings(results)]
    if not rows:
        return "No workload ran on both plait and a peer."
    versions = ", ".join(f"{PRODUCTS[name]} {number}" for name, number in results.versions.items())
    peak = "" if results.gpu else f"FMA peak {results.peak:.0f} GFLOP/s; "
    return "\n".join(
        [
            f"{results.machine()}; {peak}{'reduced sizes; ' * results.is_reduced}"
            f"{results.seconds:g} s of timing in each process.",
            f"{versions}.",
            "",
            f"| {' | '.join(rows[0])} |",
            "|---|---|" + "---:|" * (len(rows[0]) - 2),
            *(f"| {' | '.join(row.values())} |" for row in rows),
        ]
    )


def publish(results: Results, docs: Path) -> None:
    """Replaces what lies between the page's two markers, and the chart."""
    page = docs / "performance.md"
    parts = re.split(re.escape(MARKER), page.read_text())
    if len(parts) != 3:
        raise SystemExit(f"{page} must have the line {MARKER} before and after its table.")
    page.write_text(MARKER.join([parts[0], f"\n\n{table(results)}\n\n", parts[2]]))
    bars = [
        Bar(each.workload, each.speed, f"{times(each.speed)} {LABELS[each.peer].strip('`')}")
        for each in standings(results)
    ]
    title = f"plait's speed over that of the fastest peer ({results.machine()})"
    (docs / "race.svg").write_text(draw(title, bars))
