"""`plait.compare`."""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from plait import _core, _devices
from plait._measure import differences, subjects
from plait._measure.results import Comparison
from plait._measure.trial import Limits, Trial, measuring, time_together
from plait._measure.undo import Undo
from plait._trace.function import Function

Callables = Sequence[Callable[..., Any]] | Mapping[str, Callable[..., Any]]


def _is_function(value: object) -> bool:
    return inspect.isroutine(value) or isinstance(value, functools.partial) or _is_traced(value)


def _is_traced(value: object) -> bool:
    return callable(value) and hasattr(value, "_with_jit_compile")


def _three_ways(fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Trial]:
    traced: Function = fn if _is_traced(fn) else Function(fn)
    eager = Trial("eager", traced._eager_call(args, kwargs), ())
    graph, jit = (
        subjects.trial_of("compare", name, traced._with_jit_compile(name == "jit"), args, kwargs)
        for name in ("graph", "jit")
    )
    return [eager, graph, jit]


def _named(callables: Callables) -> dict[str, Callable[..., Any]]:
    if isinstance(callables, Mapping):
        return {str(name): fn for name, fn in callables.items()}
    names = [subjects.name_of(fn) for fn in callables]
    if len(set(names)) < len(names):
        names = [f"{name} {number}" for number, name in enumerate(names, 1)]
    return dict(zip(names, callables, strict=True))


def run_comparison(trials: Sequence[Trial], limits: Limits, undo: Undo) -> Comparison:
    """The second result is compared too, since it shows what the first call did to the state."""
    snapshots = []
    for trial in trials:
        undo.rewind()
        first = differences.snapshot(trial.call_first(undo))
        snapshots.append((first, differences.snapshot(trial.call())))
        trial.count(undo)
    found = []
    for trial, own in zip(trials[1:], snapshots[1:], strict=True):
        ways = differences.between(snapshots[0][0], own[0])
        for way in ways or differences.between(snapshots[0][1], own[1]):
            found.append(f"The results of {trials[0].name} and {trial.name} differ in {way}.")
    del snapshots

    results, timings = time_together(trials, limits)
    speedups, intervals = {}, {}
    for result, own_timings in zip(results, timings, strict=True):
        pairs = zip(timings[0].rounds, own_timings.rounds, strict=True)
        speedups[result.name], low, high = _core.estimate_median([a / b for a, b in pairs])
        intervals[result.name] = low, high
        label = result.name
        notes = [text for text in result.warnings if text != _devices.SIMULATED]
        found += [text if text.startswith(label) else f"{label}: {text}" for text in notes]
    if any(_devices.SIMULATED in result.warnings for result in results):
        found.insert(0, _devices.SIMULATED)
    return Comparison({result.name: result for result in results}, speedups, intervals, found)


def compare(fn: Callable[..., Any] | Callables, /, *args: Any, **options: Any) -> Comparison:
    """Times callables in turns on the same arguments, and says if their results differ.

    One function, or a Keras model with its data, is run eagerly, as a graph op by op, and compiled.
    Several functions are given one after another, as a list, or as a dict by name. The options are
    those of `bench`. Speeds are relative to the first.
    """
    limits = Limits.take_from("compare", options)
    if support := subjects.model_support("compare", fn):
        result: Comparison = support.compare(fn, args, options, limits)
        return result
    kwargs = subjects.take_keywords("compare", options)
    others = list(itertools.takewhile(_is_function, args))
    if isinstance(fn, Mapping | list | tuple) or others:
        if callable(fn):
            fn, args = [fn, *others], args[len(others) :]
        named = _named(fn).items()
        trials = [subjects.trial_of("compare", name, each, args, kwargs) for name, each in named]
    elif callable(fn):
        trials = _three_ways(fn, args, kwargs)
    else:
        raise TypeError(f"compare: expected callables or a Keras model, not {type(fn).__name__}.")
    if len(trials) < 2:
        raise ValueError(f"compare: needs at least two callables, not {len(trials)}.")
    with measuring("compare") as undo:
        return run_comparison(trials, limits, undo)
