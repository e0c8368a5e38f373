"""`plait.bench`."""

from collections.abc import Callable
from typing import Any

from plait._measure import subjects
from plait._measure.results import Benchmark
from plait._measure.trial import Limits, Trial, measuring, time_together


def bench(fn: Callable[..., Any], /, *args: Any, **options: Any) -> Benchmark:
    """Measures the time, work and memory of `fn(*args)`, and says where a figure would mislead.

    For a Keras model, `bench(model, x, y, batch_size=...)` measures its step, and splits the time
    of one `fit`, whose other arguments may be given too. Without targets it measures prediction.

    `max_time` bounds the seconds of timing, and `warmup` and `repeats` fix the counts of calls.
    `kwargs` is a dict of keywords for `fn`. Variables and random state are put back afterwards.
    """
    limits = Limits.take_from("bench", options)
    if support := subjects.model_support("bench", fn):
        result: Benchmark = support.bench(fn, args, options, limits)
        return result
    keywords = subjects.take_keywords("bench", options)
    trial = subjects.trial_of("bench", subjects.name_of(fn), fn, args, keywords)
    return _measure("bench", trial, limits, keeps_changes=False)


def bench_and_keep(op: str, call: Callable[[], Any], warmup: int, repeats: int) -> Benchmark:
    """As `bench`, but the variables stay as the calls leave them."""
    limits = Limits.take_from(op, {"warmup": warmup, "repeats": repeats})
    return _measure(op, Trial(op, call, ()), limits, keeps_changes=True)


def _measure(op: str, trial: Trial, limits: Limits, *, keeps_changes: bool) -> Benchmark:
    with measuring(op) as undo:
        undo.keeps_changes = keeps_changes
        trial.call_first(undo)
        trial.count(undo)
        return time_together([trial], limits)[0][0]
