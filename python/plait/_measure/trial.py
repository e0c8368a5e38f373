"""The measurements of one callable: its first call, a counted call, and the timed ones."""

import dataclasses
import numbers
import resource
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from plait import _core, _phases
from plait._measure import findings
from plait._measure.recording import Recording
from plait._measure.results import Benchmark
from plait._measure.undo import Undo
from plait._memory import Memory
from plait._nest import flatten_fully
from plait._trace.explain import NoEffectWarning, RetraceWarning

# Less than this, of what Python allocates in a call, is its own bookkeeping.
_LEAST_PYTHON_BYTES = 256 << 10
# Calls quicker than this are recorded several times to find their kernels' share.
_SHARE_SECONDS = 0.05


@dataclasses.dataclass(frozen=True)
class Limits:
    max_time: float = 5.0
    warmup: int | None = None
    repeats: int | None = None

    @classmethod
    def take_from(cls, op: str, options: dict[str, Any]) -> "Limits":
        names = [field.name for field in dataclasses.fields(cls)]
        limits = cls(**{name: options.pop(name) for name in names if name in options})
        if not isinstance(limits.max_time, numbers.Real) or not 0 < limits.max_time < np.inf:
            raise ValueError(f"{op}: max_time must be seconds above 0, not {limits.max_time!r}.")
        for name, least in (("warmup", 0), ("repeats", 1)):
            value = getattr(limits, name)
            if value is not None and (not isinstance(value, numbers.Integral) or value < least):
                raise ValueError(
                    f"{op}: {name} must be a whole number from {least}, not {value!r}."
                )
        return limits


@contextmanager
def measuring(op: str) -> Iterator[Undo]:
    if _core.must_inline():
        raise TypeError(f"{op}: cannot measure inside a traced function, a tape or check_numerics.")
    with Undo() as undo, warnings.catch_warnings():
        # The report says what these would.
        warnings.simplefilter("ignore", NoEffectWarning)
        warnings.simplefilter("ignore", RetraceWarning)
        yield undo


@contextmanager
def _python_bytes() -> Iterator[list[int]]:
    """Gives what Python and NumPy still hold of what they allocated, and the most they held."""
    was_on = tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before = tracemalloc.get_traced_memory()[0]
    added: list[int] = []
    try:
        yield added
        counts = (count - before for count in tracemalloc.get_traced_memory())
        added += [count if count >= _LEAST_PYTHON_BYTES else 0 for count in counts]
    finally:
        if not was_on:
            tracemalloc.stop()


def resident_peak_bytes() -> int:
    # Unlike `getrusage`, this does not count the memory of the process that started this one.
    try:
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) << 10
    except (OSError, StopIteration):
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def _arrays(nest: Any) -> list[Any]:
    def is_array(leaf: Any) -> bool:
        is_numeric = isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biuf"
        return is_numeric or isinstance(leaf, _core.Tensor)

    return list(filter(is_array, flatten_fully(nest)[0]))


@dataclasses.dataclass
class Trial:
    name: str
    call: Callable[[], Any]
    arguments: Any

    def call_first(self, undo: Undo) -> Any:
        saving = undo.journal.seconds()
        with Recording() as recording:
            start = _core.now()
            result = self.call()
            _core.synchronize()
            seconds = _core.now() - start
        self.note_first_call(seconds - (undo.journal.seconds() - saving), recording)
        return result

    def note_first_call(self, seconds: float, recording: Recording) -> None:
        self._first_call_s = seconds
        # A function that was traced earlier is reported with what that cost.
        reports = [trace.report for trace in recording.traces] or recording.reports
        self._compile_s = sum(report.compile_seconds for report in reports)
        self._trace_s = sum(report.trace_seconds for report in reports)
        if recording.traces:
            self._trace_s = max(self._trace_s, recording.split.tracing_s - self._compile_s)

    def count(self, undo: Undo) -> None:
        """Counts the work and the memory of one call."""
        undo.journal.take_used("cpu")
        watch = _core.MemoryWatch()
        with watch:
            with Recording() as self._counted, _core.every_op_timed():
                for array in _arrays(self.arguments):
                    watch.note_input(array)
                with _python_bytes() as python:
                    result = self.call()
            device = self._counted.device
            held, most = python if device == "cpu" else (0, 0)
            most += watch.most_added(device)
            outputs = min(max(watch.still_added(device), 0) + held, most)
            inputs = watch.input_bytes(device)
            host_inputs, host_added = watch.input_bytes("cpu"), watch.most_added("cpu") + python[1]
        del result
        state = undo.journal.take_used(device)
        inputs += sum(report.review.constant_bytes for report in self._counted.reports)
        gpus = self._counted.gpus
        # The copies of the host's arrays are made during the call, but they are its inputs.
        sent = min(host_inputs, gpus[0].bytes_to_device, most - outputs) if gpus else 0
        parts = state.weights, state.optimizer_state, inputs + sent, outputs, most - outputs - sent
        self._memory = Memory(*parts)
        if gpus:
            self._memory = self._memory._on_gpu(device, state.host + host_inputs + host_added)

    def _kernel_seconds(self, median: float) -> float:
        calls = min(int(_SHARE_SECONDS / median), 200)
        recording = self._counted
        if calls > 1:
            with Recording() as recording, _core.every_op_timed():
                for _ in range(calls):
                    self.call()
        return sum(site.seconds for site in recording.roots) / max(calls, 1)

    def report(self, timings: _core.Timings, traces: Sequence[_phases.NewTrace]) -> Benchmark:
        median, low, high = _core.estimate_median(timings.rounds)
        found = findings.of_traces(self._counted.reports)
        if timings.traces:
            found += findings.of_retracing(traces[-timings.traces :], "while it was being timed")
        elif not found and self._counted.sites:
            found += findings.of_overhead(median, self._kernel_seconds(median))
        return Benchmark(
            name=self.name,
            trace_s=self._trace_s,
            compile_s=self._compile_s,
            first_call_s=self._first_call_s,
            median_s=median,
            ci_s=(low, high),
            p99_s=timings.quantile(0.99),
            warmup=timings.warmup,
            repeats=timings.repeats,
            flops=sum(site.flops for site in self._counted.roots),
            memory=self._memory,
            resident_peak_bytes=resident_peak_bytes(),
            warnings=findings.of_gpus(self._counted.gpus)
            + found
            + findings.of_noise(median, low, high),
        )


def time_together(
    trials: Sequence[Trial], limits: Limits
) -> tuple[list[Benchmark], list[_core.Timings]]:
    with _phases.logging_traces() as traces:
        calls = [trial.call for trial in trials]
        timings = _core.time_interleaved(calls, *dataclasses.astuple(limits))
    return [trial.report(own, traces) for trial, own in zip(trials, timings, strict=True)], timings
