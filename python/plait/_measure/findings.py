"""Says in words where a figure would mislead, and which costs are probably mistakes."""

from collections.abc import Iterable, Iterator, Sequence

from plait import _core, _devices, _units
from plait._measure.gpus import GpuUse
from plait._phases import NewTrace
from plait._trace.explain import describe_dense_update, place_of

# An interval wider than this share of its median cannot tell a real change of 5% from chance.
_WIDEST_INTERVAL = 0.1
# Folding less than this is the arithmetic on constants that any function has.
_LEAST_FOLDED_FLOPS = 10_000


def _amount(amount: _core.Amount) -> str:
    return f"{_units.count(amount.operations, 'operation')} ({_units.flops(amount.flops)})"


def _of_trace(report: _core.TraceReport) -> Iterator[str]:
    name, review = report.name, report.review
    kept, dropped, folded = review.kept, review.dropped, review.folded
    if dropped.operations and not kept.operations:
        yield (
            f"{name} does no work: it returns nothing that it computes and changes no variable, "
            f"so plait dropped its {_amount(dropped)} as unused. Return the result to time it."
        )
    elif dropped.flops > kept.flops:
        yield (
            f"Most of the work of {name} is not done: plait dropped {_amount(dropped)} as unused, "
            f"and kept {_amount(kept)}. Return every result that should be timed."
        )
    is_all_folded = review.is_constant or not (kept.operations or dropped.operations)
    if folded.operations and folded.flops >= max(
        kept.flops, 0 if is_all_folded else _LEAST_FOLDED_FLOPS
    ):
        yield (
            f"The work of {name} was folded to a constant: {_amount(folded)} used no argument "
            "and no variable, and so ran once, during tracing. Pass the inputs as arguments."
        )
    for crossing in review.crossings:
        yield (
            f"{crossing.op}{place_of(crossing.origin)} broadcasts the batch axis against itself: "
            f"{crossing.first} with {crossing.second} gives {crossing.result}, so each row meets "
            "every other. If these are labels and results, give them the same shape."
        )
    for update in review.dense_updates:
        yield describe_dense_update(update)


def of_traces(reports: Iterable[_core.TraceReport]) -> list[str]:
    return list(dict.fromkeys(text for report in reports for text in _of_trace(report)))


def of_retracing(traces: Sequence[NewTrace], when: str) -> list[str]:
    if not traces:
        return []
    last = traces[-1]
    why = "it is a new function each time" if last.number == 1 else last.reason
    return [
        f"{last.report.name} was retraced {when}: {_units.count(len(traces), 'trace')}, the last "
        f"because {why}. The figures include that tracing and compiling."
    ]


def of_simulator(gpus: Sequence[GpuUse]) -> list[str]:
    return [_devices.SIMULATED] if any(use.is_simulated for use in gpus) else []


def of_gpus(gpus: Sequence[GpuUse]) -> list[str]:
    others = [
        f"The call also used {use.device}, whose memory is not in the figures of {gpus[0].device}."
        for use in gpus[1:]
    ]
    return of_simulator(gpus) + others


def of_noise(median: float, low: float, high: float) -> list[str]:
    if high - low <= _WIDEST_INTERVAL * median:
        return []
    return [
        f"The timings are too noisy to trust: the median may be anywhere from "
        f"{_units.seconds(low)} to {_units.seconds(high)}. Stop other programs, or raise max_time."
    ]


def of_overhead(median: float, in_kernels: float) -> list[str]:
    if in_kernels >= median / 2:
        return []
    return [
        f"The call is mostly Python overhead: plait's kernels take {_units.seconds(in_kernels)} "
        f"of its {_units.seconds(median)}. Larger inputs, or more work in one plait.function, "
        "would time the work itself."
    ]
