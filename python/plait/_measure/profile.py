"""`plait.profile`."""

import contextlib
import dataclasses
import functools
import os
from collections import Counter
from pathlib import Path
from typing import Any

from typing_extensions import Self

from plait import _core, _phases, _units
from plait._measure import findings, page, timeline
from plait._measure.costs import Cost, Costs
from plait._measure.gpus import GpuUse, gpu_table
from plait._measure.recording import Recording, TimeSplit
from plait._measure.results import split_table
from plait._measure.tables import Report, Table
from plait._measure.trial import resident_peak_bytes

# A part of the time split is pointed out from this share on.
_NOTABLE_SHARE = 0.2
_ADVICE = {
    "tracing and compiling": "That is paid once for each trace, however long the run.",
    "waiting for input": "Prefetch the input, or prepare less of it in Python.",
    "callbacks and logging": "Run callbacks less often, or raise steps_per_execution.",
    "the rest": "That is Python outside plait's functions, tapes and datasets.",
}


def _cost_table(title: str, costs: list[Cost], most: int, *, with_places: bool) -> Table:
    header = [title, "time", "FLOP/s", "of peak", "bytes"]
    rows = []
    for cost in costs[:most]:
        row = [cost.name, _units.seconds(cost.seconds), f"{_units.flops(cost.flops_per_s)}/s"]
        share = "" if cost.share_of_peak is None else f"{cost.share_of_peak:.0%}"
        row += [share, _units.size(cost.bytes)]
        lines = [os.path.basename(line) for line in cost.lines]
        places = [f"{cost.runs:,}", _units.first_few(cost.layers, 3), _units.first_few(lines, 3)]
        rows.append(row + places * with_places)
    if rest := costs[most:]:
        row = [f"{len(rest)} more", _units.seconds(sum(cost.seconds for cost in rest))]
        rows.append(row + [""] * (len(rows[0]) - len(row)))
    return Table(header + ["runs", "layers", "lines"] * with_places, rows, range(1, 6))


class profile(Report):
    """Records where time and memory go while it is open, on every thread.

    Afterwards it prints as tables, and has `findings`, `split`, `loops`, `layers`, `lines` and
    `gpus`.
    """

    def __init__(self) -> None:
        self._open: Recording | None = None
        self._closed: Recording | None = None

    def __enter__(self) -> Self:
        if self._open or self._closed:
            raise RuntimeError("profile: this one has been used. Make another.")
        self._hooks = contextlib.ExitStack()
        self._hooks.enter_context(_phases.timing_imports())
        self._open = Recording().__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        if self._open is not None:
            self._open.__exit__()
            self._hooks.close()
            self._open, self._closed = None, self._open
            self._resident_peak_bytes = resident_peak_bytes()
            self._host = _core.stats()

    @property
    def _recording(self) -> Recording:
        if self._closed is None:
            raise RuntimeError("profile: its figures are ready once its `with` block has ended.")
        return self._closed

    @property
    def peak_flops(self) -> float:
        """The float32 operations a second that the CPU reaches on multiply-adds alone."""
        return _core.peak_flops()

    @property
    def _comparable_peak(self) -> float | None:
        return None if self.gpus else self.peak_flops

    @property
    def gpus(self) -> list[GpuUse]:
        """The launches, copies and memory of each GPU that was used."""
        return self._recording.gpus

    @property
    def split(self) -> TimeSplit:
        return self._recording.split

    @property
    def imports_s(self) -> float:
        """The time of `import` statements, which is no part of `split`."""
        return float(self._recording.imports_s)

    @functools.cached_property
    def loops(self) -> list[Cost]:
        """Each fused loop, and each kind of kernel outside them. The slowest is first."""
        return Costs(self._recording, self._comparable_peak).of_loops()

    @functools.cached_property
    def layers(self) -> list[Cost]:
        return Costs(self._recording, self._comparable_peak).grouped(lambda site: site.layer)

    @functools.cached_property
    def lines(self) -> list[Cost]:
        return Costs(self._recording, self._comparable_peak).grouped(lambda site: site.location)

    @functools.cached_property
    def findings(self) -> list[str]:
        recording, wall = self._recording, self.split.wall_s
        if not recording.sites:
            return ["No plait op ran. For a Keras program, check that its backend is plait."]
        found = findings.of_simulator(self.gpus) + findings.of_traces(recording.reports)
        if again := recording.retraces:
            name = Counter(trace.report.name for trace in again).most_common(1)[0][0]
            own = [trace for trace in again if trace.report.name == name]
            found += findings.of_retracing(own, "during the run")
        found += [
            f"{name.capitalize()} took {seconds / wall:.0%} of the time. {_ADVICE[name]}"
            for name, seconds in self.split.parts().items()
            if name in _ADVICE and seconds >= _NOTABLE_SHARE * wall
        ]
        if recording.imports_s >= _NOTABLE_SHARE * wall:
            found.append(
                f"Imports took another {_units.seconds(recording.imports_s)}, which the split "
                "leaves out."
            )
        busy = sum(site.seconds for site in recording.roots)
        flops = sum(site.flops for site in recording.roots)
        if peak := self._comparable_peak:
            ending = f": {flops / busy / peak:.0%} of this machine's peak of {_units.flops(peak)}/s"
        else:
            ending = f", using {' and '.join(use.device for use in self.gpus)}"
        found.append(
            f"plait's kernels ran for {_units.seconds(busy)} of {_units.seconds(wall)}, at "
            f"{_units.flops(flops / busy)}/s{ending}."
        )
        if self.layers:
            slowest = self.layers[0]
            found.append(f"Of that time, {slowest.name} took most: {slowest.seconds / busy:.0%}.")
        return found

    def _trace_table(self) -> Table:
        rows = [
            (
                f"{trace.report.name}, trace {trace.number}",
                _units.seconds(trace.report.started - self._recording.started),
                _units.seconds(trace.report.trace_seconds + trace.report.compile_seconds),
                trace.reason,
            )
            for trace in self._recording.traces[:100]
        ]
        return Table(("function", "at", "cost", "because"), rows, range(1, 3))

    def _cost_tables(self, most: int) -> list[Table]:
        tables = [
            _cost_table("loop or kernel", self.loops, most, with_places=True),
            _cost_table("layer", self.layers, most, with_places=False),
            _cost_table("line", self.lines, most, with_places=False),
        ]
        return [table for table in tables if table.rows]

    def _gpu_tables(self) -> list[Table]:
        return [gpu_table(self.gpus, self._host)] if self.gpus else []

    def _tables(self) -> list[Table]:
        return [split_table("wall time", self.split), *self._gpu_tables(), *self._cost_tables(10)]

    def _notes(self) -> list[str]:
        return self.findings

    def __repr__(self) -> str:
        return super().__repr__() if self._closed else "<a profile that has not ended>"

    def to_dict(self) -> dict[str, Any]:
        traces = [
            {
                "function": trace.report.name,
                "number": trace.number,
                "reason": trace.reason,
                "trace_s": trace.report.trace_seconds,
                "compile_s": trace.report.compile_seconds,
            }
            for trace in self._recording.traces
        ]
        used = {"gpus": list(map(dataclasses.asdict, self.gpus))} if self.gpus else {}
        return {
            "findings": self.findings,
            "split": dataclasses.asdict(self.split),
            "imports_s": self.imports_s,
            "peak_flops": self.peak_flops,
            "resident_peak_bytes": self._resident_peak_bytes,
            "loops": list(map(dataclasses.asdict, self.loops)),
            "layers": list(map(dataclasses.asdict, self.layers)),
            "lines": list(map(dataclasses.asdict, self.lines)),
            "traces": traces,
            **used,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a timeline for Perfetto to a .json file, or one whole page to an .html file."""
        if is_timeline(path):
            text = timeline.render(self._recording)
        else:
            tables = self._cost_tables(15), self._trace_table(), self._gpu_tables()
            text = page.render(self._recording, self.findings, *tables)
        Path(path).write_text(text, encoding="utf-8")


def is_timeline(path: str | os.PathLike[str]) -> bool:
    suffix = Path(path).suffix.lower()
    if suffix not in (".json", ".html", ".htm"):
        raise ValueError(f"profile: cannot save {os.fspath(path)!r}. End it in .json or .html.")
    return suffix == ".json"
