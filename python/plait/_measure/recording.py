"""What the recorder saw, as plain data."""

import dataclasses
from typing import Any, NamedTuple

from typing_extensions import Self

from plait import _core, _phases
from plait._measure import gpus


class Site(NamedTuple):
    """A function, a loop or a kernel. Its figures are totals over its runs."""

    parent: int
    kind: str
    name: str
    layer: str
    location: str
    runs: float
    seconds: float
    flops: float
    bytes: float
    report: _core.TraceReport | None


class Span(NamedTuple):
    site: int
    start: float
    seconds: float
    bytes: int
    thread: int


class PhaseSpan(NamedTuple):
    phase: int
    start: float
    seconds: float


@dataclasses.dataclass(frozen=True)
class TimeSplit:
    """Wall time, less imports, by what it went on. Each moment belongs to one part."""

    wall_s: float
    tracing_s: float
    input_s: float
    step_s: float
    callbacks_s: float
    other_s: float

    def parts(self) -> dict[str, float]:
        names = (*_phases.NAMES[1:], _phases.NAMES[0])
        return dict(zip(names, dataclasses.astuple(self)[1 : len(names) + 1], strict=True))


class Recording:
    """Records while it is open. Times are from its start."""

    def __enter__(self) -> Self:
        self._counters = gpus.read_counters()
        self._logging = _phases.logging_traces()
        self.traces = self._logging.__enter__()
        self._recorder = _core.Recorder.start()
        return self

    def __exit__(self, *error: Any) -> None:
        started, seconds, sites, spans, phases, by_phase, is_cut_short = self._recorder.stop()
        self._logging.__exit__(None, None, None)
        self.started: float = started
        self.seconds: float = seconds
        self.sites = list(map(Site._make, sites))
        self.spans = list(map(Span._make, spans))
        self.phases = list(map(PhaseSpan._make, phases))
        other_s, tracing_s, input_s, step_s, callbacks_s, self.imports_s = by_phase
        wall_s = seconds - self.imports_s
        self.split = TimeSplit(wall_s, tracing_s, input_s, step_s, callbacks_s, other_s)
        self.is_cut_short: bool = is_cut_short
        self.gpus = gpus.used_since(self._counters)

    @property
    def roots(self) -> list[Site]:
        """The functions that ran, and the ops that ran outside any."""
        return [site for site in self.sites if site.parent < 0]

    @property
    def device(self) -> str:
        """Where the work ran: the GPU that launched most, if any was used."""
        return self.gpus[0].device if self.gpus else "cpu"

    @property
    def retraces(self) -> list[_phases.NewTrace]:
        return [trace for trace in self.traces if trace.number > 1]

    @property
    def reports(self) -> list[_core.TraceReport]:
        return [site.report for site in self.sites if site.report is not None]
