"""What `bench` and `compare` return."""

import dataclasses
from typing import Any

from plait import _units
from plait._measure.recording import TimeSplit
from plait._measure.tables import Report, Table
from plait._memory import GpuMemory, Memory

Interval = tuple[float, float]


def split_table(title: str, split: TimeSplit) -> Table:
    parts = [*split.parts().items(), ("in all", split.wall_s)]
    rows = [(name, _units.seconds(value), f"{value / split.wall_s:.0%}") for name, value in parts]
    return Table((title, "time", "share"), rows, range(1, 3))


@dataclasses.dataclass(frozen=True)
class Fit(TimeSplit):
    """One run of `fit`. `median_step_s` leaves out the first step."""

    steps: int
    median_step_s: float


@dataclasses.dataclass(frozen=True, repr=False)
class Benchmark(Report):
    """The figures of one callable. Those of time and work are for one call."""

    name: str
    trace_s: float
    compile_s: float
    first_call_s: float
    median_s: float
    ci_s: Interval
    p99_s: float
    warmup: int
    repeats: int
    flops: float
    memory: Memory
    resident_peak_bytes: int
    warnings: list[str]
    fit: Fit | None = None

    @property
    def device(self) -> str:
        """Where the work ran, and where `memory` was counted."""
        return self.memory.device

    @property
    def peak_bytes(self) -> int:
        return self.memory.peak_bytes

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"peak_bytes": self.peak_bytes}

    def _figures(self) -> dict[str, str]:
        memory = self.memory
        figures = {
            "median": _units.seconds(self.median_s),
            "  95% interval": " to ".join(map(_units.seconds, self.ci_s)),
            "  p99": _units.seconds(self.p99_s),
            "  calls timed": f"{self.repeats:,}",
            "first call": _units.seconds(self.first_call_s),
            "tracing": _units.seconds(self.trace_s),
            "compiling": _units.seconds(self.compile_s),
            "work": _units.flops(self.flops),
            "  rate": f"{_units.flops(self.flops / self.median_s)}/s",
            "peak memory": _units.size(self.peak_bytes),
            **{f"  {name}": _units.size(value) for name, value in memory._parts().items()},
        }
        if not isinstance(memory, GpuMemory):
            return figures
        return {
            "device": f"{memory.device}{', simulated' if memory.is_simulated else ''}",
            **figures,
            "memory on the host": _units.size(memory.host),
            "the driver reports": _units.size(memory.driver_bytes),
        }

    def _tables(self) -> list[Table]:
        resident = ("process's resident peak", _units.size(self.resident_peak_bytes))
        tables = [Table((self.name, ""), [*self._figures().items(), resident], range(1, 2))]
        if self.fit is not None:
            steps, each = _units.count(self.fit.steps, "step"), self.fit.median_step_s
            tables.append(split_table(f"fit: {steps} of {_units.seconds(each)}", self.fit))
        return tables

    def _notes(self) -> list[str]:
        return self.warnings


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison(Report):
    """`speedups` are over the first of `results`. `comparison[name]` is one of those."""

    results: dict[str, Benchmark]
    speedups: dict[str, float]
    speedup_cis: dict[str, Interval]
    warnings: list[str]

    def __getitem__(self, name: str) -> Benchmark:
        return self.results[name]

    def to_dict(self) -> dict[str, Any]:
        results = {name: result.to_dict() for name, result in self.results.items()}
        return dataclasses.asdict(self) | {"results": results}

    def _tables(self) -> list[Table]:
        figures = [result._figures() for result in self.results.values()]
        labels = max(figures, key=len)
        columns = [{"device": "cpu"} | own for own in figures]
        resident = max(result.resident_peak_bytes for result in self.results.values())
        rows = [
            ("speed", *(f"{ratio:.2f}x" for ratio in self.speedups.values())),
            ("  95% interval", *(f"{a:.2f} to {b:.2f}" for a, b in self.speedup_cis.values())),
            *((label, *(column.get(label, "") for column in columns)) for label in labels),
            ("process's resident peak", *[""] * (len(columns) - 1), _units.size(resident)),
        ]
        return [Table(("", *self.results), rows, range(1, len(columns) + 1))]

    def _notes(self) -> list[str]:
        return self.warnings
