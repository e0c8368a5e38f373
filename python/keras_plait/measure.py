"""`plait.bench` and `plait.compare` for a Keras model."""

import dataclasses
import inspect
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras

from keras_plait.src.scored_step import Logs, ScoredStep
from keras_plait.src.step import MODES, Step
from keras_plait.src.trainer import Trainer
from plait import _core, distributed
from plait._internal import (
    Benchmark,
    Comparison,
    Fit,
    Limits,
    Recording,
    Trial,
    findings,
    measuring,
    run_comparison,
    time_together,
    units,
)

# The first step, and enough others for a median.
_FEWEST_STEPS = 6


def _fit_arguments(op: str, args: Sequence[Any], options: dict[str, Any]) -> dict[str, Any]:
    try:
        bound = inspect.signature(Trainer.fit).bind(None, *args, **options)
    except TypeError as error:
        raise TypeError(f"{op}: a model takes the arguments of fit, but {error}.") from None
    given = dict(list(bound.arguments.items())[1:])
    if given.get("x") is None:
        raise TypeError(f"{op}: a model needs data: {op}(model, x, y, batch_size=...).")
    return given


def _trains(model: keras.Model, given: dict[str, Any]) -> bool:
    """Arrays with no targets are for predicting, unless the model learns without any."""
    if given.get("y") is not None:
        return True
    if not model.compiled:
        return False
    if type(model).train_step is not Trainer.train_step:
        return True
    are_arrays = all(hasattr(leaf, "__array__") for leaf in keras.tree.flatten(given["x"]))
    return not are_arrays and model.loss is not None


def _refuse_ranks(op: str) -> None:
    """Each rank would stop by its own clock."""
    if distributed.size() > 1:
        raise NotImplementedError(f"{op}: it times training in one process. Use plait.profile.")


def _first_batch(op: str, model: keras.Model, given: dict[str, Any]) -> Any:
    names = ("x", "y", "sample_weight", "batch_size", "steps_per_epoch", "shuffle", "class_weight")
    for _, _, group in model._batches(*map((given | {"shuffle": False}).get, names)):
        return group[0]
    raise ValueError(f"{op}: the data has no batches.")


def _training(name: str, step: ScoredStep, batch: Any) -> Trial:
    return Trial(name, lambda: step([batch]), batch)


def _predicting(name: str, step: Step, batch: Any) -> Trial:
    return Trial(name, lambda: step(batch), batch)


class _Stopwatch:
    """Stands in for a model's `train_function`, and times each call of it."""

    def __init__(self, model: keras.Model, max_time: float | None) -> None:
        self.step: ScoredStep = model.make_train_function()
        self.batch: Any = None
        self.steps = 0
        self.each: list[float] = []
        self._model, self._max_time = model, max_time
        self._steady_from = 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.step, name)

    def __call__(self, batches: Sequence[Any]) -> Logs:
        start = _core.now()
        logs = self.step(batches)
        _core.synchronize()
        end = _core.now()
        self.each.append((end - start) / len(batches))
        self.steps += len(batches)
        if self.batch is None:
            self.batch, self._steady_from = batches[0], end
        is_long = self._max_time is not None and end - self._steady_from > self._max_time
        if is_long and len(self.each) >= _FEWEST_STEPS:
            self._model.stop_training = True
        return logs


@contextmanager
def _watching(model: keras.Model, stopwatch: _Stopwatch) -> Iterator[None]:
    before = {name: vars(model).get(name, ...) for name in ("history", "stop_training")}
    model.train_function = stopwatch
    try:
        yield
    finally:
        if model.train_function is stopwatch:
            model.train_function = stopwatch.step
        for name, value in before.items():
            if value is ...:
                vars(model).pop(name, None)
            else:
                vars(model)[name] = value


def _of_fit(fit: Fit, recording: Recording) -> list[str]:
    found = findings.of_retracing(recording.retraces, "during fit")
    others = {name: s for name, s in fit.parts().items() if name != "the step"}
    name = max(others, key=others.__getitem__)
    if fit.wall_s > 1.2 * fit.step_s:
        found.append(
            f"fit takes {units.seconds(fit.wall_s / fit.steps)} for each step of "
            f"{units.seconds(fit.median_step_s)}. The largest other part is {name}, with "
            f"{others[name] / fit.wall_s:.0%} of its time."
        )
    return found


def _bench_training(model: keras.Model, given: dict[str, Any], limits: Limits) -> Benchmark:
    _refuse_ranks("bench")
    is_bounded = "epochs" in given or "steps_per_epoch" in given
    with measuring("bench") as undo:
        stopwatch = _Stopwatch(model, None if is_bounded else limits.max_time)
        with _watching(model, stopwatch), Recording() as recording:
            model.fit(**({"verbose": 0} | given))
        if stopwatch.batch is None:
            raise ValueError("bench: fit ran no step.")
        # Saving the weights, to put them back, happens in the first step but is none of its work.
        saving, split = undo.journal.seconds(), recording.split
        split = dataclasses.replace(
            split, wall_s=split.wall_s - saving, step_s=max(split.step_s - saving, 0)
        )
        first_call = max(stopwatch.each[0] - saving, 0)
        steady = statistics.median(stopwatch.each[1:] or [split.step_s / stopwatch.steps])
        fit = Fit(**dataclasses.asdict(split), steps=stopwatch.steps, median_step_s=steady)

        trial = _training(f"{model.name}, one training step", stopwatch.step, stopwatch.batch)
        trial.note_first_call(first_call, recording)
        trial.count(undo)
        result = time_together([trial], limits)[0][0]
    return dataclasses.replace(result, fit=fit, warnings=result.warnings + _of_fit(fit, recording))


def bench(
    model: keras.Model, args: Sequence[Any], options: dict[str, Any], limits: Limits
) -> Benchmark:
    given = _fit_arguments("bench", args, options)
    if _trains(model, given):
        return _bench_training(model, given, limits)
    with measuring("bench") as undo:
        batch = _first_batch("bench", model, given)
        trial = _predicting(f"{model.name}, one prediction", model.make_predict_function(), batch)
        trial.call_first(undo)
        trial.count(undo)
        return time_together([trial], limits)[0][0]


def compare(
    model: keras.Model, args: Sequence[Any], options: dict[str, Any], limits: Limits
) -> Comparison:
    given = _fit_arguments("compare", args, options)
    trains = _trains(model, given)
    if trains:
        _refuse_ranks("compare")
        model._assert_compile_called("compare")
    with measuring("compare") as undo:
        batch = _first_batch("compare", model, given)
        trials = [
            _training(mode, ScoredStep(model, model.train_step, mode), batch)
            if trains
            else _predicting(mode, Step(model, model.predict_step, mode=mode), batch)
            for mode in MODES
        ]
        return run_comparison(trials, limits, undo)
