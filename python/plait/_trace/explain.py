"""Says in words what a function's traces are, and warns of the ones that are probably mistakes."""

import re
import warnings
from typing import NamedTuple

from plait import _core
from plait._trace.attempts import Note

TRACES_BEFORE_WARNING = 10


class RetraceWarning(RuntimeWarning):
    """A function keeps being traced again."""


class NoEffectWarning(RuntimeWarning):
    """A function's work was dropped, because nothing depends on it."""


class Trace(NamedTuple):
    """An entry of `TraceCache.describe`."""

    note: Note
    parameters: list[str]
    guards: list[tuple[str, str]]
    report: _core.TraceReport
    outputs: int
    graph: str

    @property
    def operations(self) -> int:
        review = self.report.review
        return review.kept.operations + review.dropped.operations


def place_of(origin: _core.Origin) -> str:
    layer = f" in {origin.layer}" if origin.layer else ""
    return layer + (f" at {origin.location}" if origin.location else "")


def describe_dense_update(update: _core.DenseUpdate) -> str:
    why = (
        f"its `{update.cause}` changes the unused rows too, as Adam, momentum, weight decay, "
        "regularisers and EMA do. Plain SGD and Adagrad touch only the rows used"
        if update.cause
        else "only a compiled step (jit_compile=True) can leave the unused rows alone"
    )
    return (
        f"The optimizer rewrites the whole embedding table{place_of(update.origin)} on every "
        f"step: all {update.rows:,} rows, for {update.rows_used:,} lookups. That is because {why}."
    )


def warn_of(name: str, trace: Trace) -> None:
    """For a trace that was just made. The warning points at the function's caller."""
    if trace.note.number == TRACES_BEFORE_WARNING:
        warnings.warn(
            f"{name} has been traced {trace.note.number} times, lately because "
            f"{trace.note.reason}. Pass what changes as a number or a tensor, or keep it in a "
            f"plait.Variable, and use it only in arithmetic, ops and control flow. "
            f"{name}.explain() lists the traces.",
            RetraceWarning,
            stacklevel=5,
        )
    if trace.operations > 0 and trace.outputs == 0:
        count = f"{trace.operations} operation{' was' if trace.operations == 1 else 's were'}"
        warnings.warn(
            f"{name} returns no tensor and changes no variable, so its {count} dropped. "
            "Return what it computes.",
            NoEffectWarning,
            stacklevel=5,
        )


_WORDS = {
    "While": "loop",
    "Scan": "scan",
    "Cond": "branch",
    "WithSize": "part sized at run time",
    "Composite derived": "kept until its variables change",
    "Bands": "fused loop over the lines of an image",
}
_NESTING = re.compile(rf"(?:= |^\s*)(Tiled|{'|'.join(_WORDS)})\b(?: (rows of .+?)(?= %|$))?")
_STEP = re.compile(r"= (?!Constant|Reshape|Broadcast|Transpose|Slice|StopGradient)(\w+)")


def _kernel(step: re.Match[str], line: str) -> str:
    terms = line[step.end() :].partition("%")[0].split()
    if "@host" in line[: step.start()]:
        return f"{step[1]} (host)"
    return f"chain of {len(terms)} ops" if step[1] == "Chain" else step[1]


def _outline(graph: str) -> list[str]:
    """The program's loops and branches, indented as they nest, each with the kernels it calls."""
    entries: list[tuple[int, str, list[str]]] = [(0, "outside any loop", [])]
    for line in graph.splitlines():
        depth = (len(line) - len(line.lstrip()) - 2) // 4
        if nesting := _NESTING.search(line):
            title = _WORDS.get(nesting[1]) or f"fused loop over {nesting[2]}"
            entries.append((depth + 1, title, []))
        elif step := _STEP.search(line):
            next(entry for entry in reversed(entries) if entry[0] == depth)[2].append(
                _kernel(step, line)
            )
    # A model has a derived node for each weight.
    kept = [entry for entry in entries if entry[1] == _WORDS["Composite derived"]]
    for entry in kept[1:]:
        kept[0][2].extend(entry[2])
    lines = []
    for depth, title, kernels in (e for e in entries if not any(e is each for each in kept[1:])):
        counts = [f"{kernels.count(kernel)} {kernel}" for kernel in dict.fromkeys(kernels)]
        lines.append(f"{'  ' * depth}{title}: {', '.join(counts) or 'no kernel'}")
    return lines


def _placement(report: _core.TraceReport) -> list[str]:
    if report.device == "cpu":
        return []
    review = report.review
    lines = [f"Device: {report.device}"]
    lines += [f"On the host: {node}" for node in review.host_nodes]
    lines += [f"Transfer: {transfer}" for transfer in review.transfers]
    if review.host_scalars:
        lines.append(f"Kernel arguments worked out from sizes and numbers: {review.host_scalars}")
    return lines


def explain(name: str, total: int, traces: list[Trace], refusals: list[str]) -> str:
    lines = [f"{name} has been traced {total} time{'' if total == 1 else 's'}."]
    if len(traces) < total:
        lines.append(f"It keeps the newest {len(traces)} traces.")
    lines += [f"Some calls run eagerly: {cause}." for cause in dict.fromkeys(refusals)]
    for trace in sorted(traces, key=lambda trace: trace.note.number):
        note, report = trace.note, trace.report
        lines += ["", f"Trace {note.number}, because {note.reason}."]
        lines.append(f"  Tensors: {', '.join(trace.parameters) or 'none'}")
        lines.append(
            f"  Cost: {report.trace_seconds * 1e3:.1f} ms to trace {trace.operations} operations, "
            f"{report.compile_seconds * 1e3:.1f} ms to compile"
        )
        lines += [f"  {describe_dense_update(update)}" for update in report.review.dense_updates]
        for condition, location in [*note.recipe.describe_guards(), *trace.guards]:
            lines.append(f"  Holds while {condition}" + (f" ({location})" if location else ""))
        for site, why in note.unstaged.items():
            lines.append(
                f"  Python runs the {'loop' if site.is_loop else 'branch'} at {site}: {why}"
            )
        lines += [f"  {line}" for line in _placement(report)]
        lines += ["  Program:", *(f"    {line}" for line in _outline(trace.graph))]
    return "\n".join(lines)
