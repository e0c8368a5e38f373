"""Runs many steps for each return to Python, where no callback has to see every one."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from keras.src.callbacks import CallbackList
from keras.src.trainers.epoch_iterator import EpochIterator

from keras_plait.src.epochs import Batches, batch_hook, only_shows_progress
from keras_plait.src.scored_step import Logs, ScoredStep, to_python
from plait._internal import flatten, phases

# Keras draws its progress bar at most every 50 ms.
_SECONDS_BETWEEN_REPORTS = 0.02
# A few quick steps say little about the next hundreds.
_MOST_GROWTH = 8


def _slices(step: ScoredStep, chunk: Any, rows: int) -> Iterator[tuple[Logs, int]]:
    return iter(phases.timed_items(phases.STEP, step.on_slices(chunk, rows)))


def _reporting(
    step: ScoredStep, chunks: Iterator[Any], rows: int, report: Callable[[int, Logs], None]
) -> Iterator[Logs]:
    """The first step is reported alone, since the bar leaves it out of the time per step."""
    done, pace = 0, 1
    for chunk in phases.timed_input(chunks):
        leaves, structure = flatten(chunk)
        while len(leaves[0]):
            piece = structure.unflatten([leaf[: pace * rows] for leaf in leaves])
            steps = -(-min(len(leaves[0]), pace * rows) // rows)
            start, goal = time.perf_counter(), done + steps
            for logs, calls in _slices(step, piece, rows):
                done += calls
                if done == goal:
                    # On a GPU, reading the logs is what waits for the steps.
                    report(done - 1, to_python(logs))
                yield logs
            seconds = max(time.perf_counter() - start, 1e-9)
            leaves = [leaf[pace * rows :] for leaf in leaves]
            in_time = int(steps * _SECONDS_BETWEEN_REPORTS / seconds)
            pace = max(1, min(in_time, _MOST_GROWTH * pace))


def run_unwatched(
    step: Any, batches: EpochIterator, hooks: CallbackList, mode: str
) -> Iterator[Logs] | None:
    """One pass over `batches`, with logs after some of its steps. None if each must run alone."""
    if type(step) is not ScoredStep or type(batches) is not Batches:
        return None
    chunks = batches.epoch_in_chunks() if only_shows_progress(hooks, mode) else None
    if chunks is None:
        return None
    rows = batches.data_adapter.batch_size
    if report := batch_hook(hooks, mode, "end"):
        return _reporting(step, chunks, rows, report)
    return (logs for chunk in phases.timed_input(chunks) for logs, _ in _slices(step, chunk, rows))
