"""`fit`, `evaluate`, `predict` and their one-batch forms."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from keras.src import tree
from keras.src.backend import config
from keras.src.callbacks import CallbackList
from keras.src.optimizers import Optimizer
from keras.src.trainers.data_adapters.array_slicing import train_validation_split
from keras.src.trainers.data_adapters.data_adapter_utils import unpack_x_y_sample_weight
from keras.src.trainers.epoch_iterator import EpochIterator
from keras.src.trainers.trainer import BaseTrainer
from keras.src.utils.traceback_utils import filter_traceback

import plait
from keras_plait import ranks
from keras_plait.src import one_batch, parallel, placement
from keras_plait.src.datasets import adapted
from keras_plait.src.epochs import Batches, batch_hook, only_batch
from keras_plait.src.one_batch import has_method
from keras_plait.src.prefetch import prefetcher
from keras_plait.src.scored_step import Logs, ScoredStep, to_python
from keras_plait.src.step import Step
from keras_plait.src.unwatched import run_unwatched
from plait import _core
from plait._internal import convert_if_tracing, phases


def _to_numpy(outputs: Any, ndmin: int = 0) -> Any:
    if type(outputs) is plait.Tensor:
        array = outputs.numpy()
        return array if array.ndim >= ndmin else np.array(array, ndmin=ndmin)
    return tree.map_structure(lambda x: np.array(x, ndmin=ndmin), outputs, none_is_leaf=False)


def _join(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate(parts) if parts[0].ndim else np.stack(parts)


def _joined(outputs: list[Any]) -> Any:
    return tree.map_structure(_join, *outputs, none_is_leaf=False)


def _stateful(model: Any, name: str) -> Callable[..., Any]:
    """Refuses a step that was written for JAX."""
    step: Callable[..., Any] = getattr(model, name)
    signature = inspect.signature(step, follow_wrapped=False)
    try:
        signature.bind("data")
    except TypeError:
        raise TypeError(
            f"{name}{signature} must take the batch alone. plait's steps are stateful, as on "
            f"TensorFlow: write {name}(self, data), take gradients with plait.GradientTape, "
            "call optimizer.apply, and return no state."
        ) from None
    return step


class Trainer(BaseTrainer):  # type: ignore[misc]
    """The steps are stateful: they assign variables, and return only what they report."""

    def __init__(self) -> None:
        super().__init__()
        # `compile` sets these back to None.
        self.train_function: ScoredStep | None = None
        self.test_function: ScoredStep | None = None
        self.predict_function: Step | None = None
        self._device_at_creation = placement.scoped_device()

    def train_step(self, data: Any) -> Logs:
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        with plait.GradientTape() as tape:
            y_pred = self._forward(x, training=True)
            loss = self._tracked_loss(x, y, y_pred, sample_weight, training=True)
            if self.optimizer is not None:
                loss = self.optimizer.scale_loss(loss)
        if weights := self.trainable_weights:
            self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        else:
            warnings.warn("The model has no trainable weights.", stacklevel=1)
        return self._logs(x, y, y_pred, sample_weight)

    def test_step(self, data: Any) -> Logs:
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        y_pred = self._forward(x, training=False)
        self._tracked_loss(x, y, y_pred, sample_weight, training=False)
        return self._logs(x, y, y_pred, sample_weight)

    def predict_step(self, data: Any) -> Any:
        return self._forward(unpack_x_y_sample_weight(data)[0], training=False)

    def make_train_function(self, force: bool = False) -> ScoredStep:
        if force or self.train_function is None:
            self.train_function = parallel.scored_step(self, _stateful(self, "train_step"))
            self.train_function.skips_empty_batches = True
        return self.train_function

    def make_test_function(self, force: bool = False) -> ScoredStep:
        if force or self.test_function is None:
            self.test_function = parallel.scored_step(self, _stateful(self, "test_step"))
        return self.test_function

    def make_predict_function(self, force: bool = False) -> Step:
        if force or self.predict_function is None:
            self.predict_function = Step(self, _stateful(self, "predict_step"))
        return self.predict_function

    @filter_traceback  # type: ignore[untyped-decorator]
    @placement.on_own_device
    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool | str = True,
        class_weight: Mapping[Any, float] | None = None,
        sample_weight: Any = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_batch_size: int | None = None,
        validation_freq: int | list[int] = 1,
    ) -> Any:
        self._assert_compile_called("fit")
        if (limit := config.max_epochs()) and limit < epochs:
            warnings.warn(f"keras.config.max_epochs() limits fit to {limit} epochs.", stacklevel=4)
            epochs = limit
        if (
            (verbose, epochs, initial_epoch) == (0, 1, 0)
            and type(epochs) is type(initial_epoch) is int
            and callbacks is validation_data is None
            and class_weight is None
            and steps_per_epoch is None
            and not validation_split
            and self._fit_one_batch(x, y, sample_weight, batch_size, shuffle, verbose)
        ):
            return self.history
        if validation_split and validation_data is None:
            (x, y, sample_weight), validation_data = train_validation_split(
                (x, y, sample_weight), validation_split
            )
        batches = self._batches(
            x, y, sample_weight, batch_size, steps_per_epoch, shuffle, class_weight
        )
        validate = self._validator(
            validation_data, validation_batch_size or batch_size, validation_steps
        )
        self._prepare("train", self.make_train_function(), batches)
        hooks = self._callbacks(callbacks, batches, verbose, epochs, add_history=True)

        self.stop_training = False
        with phases.CALLBACKS:
            hooks.on_train_begin()
        logs = None
        # A callback that restores a backup sets `_initial_epoch`.
        for epoch in range(self._initial_epoch or initial_epoch, epochs):
            self.reset_metrics()
            with phases.CALLBACKS:
                hooks.on_epoch_begin(epoch)
            logs = self._score("train", batches, hooks)
            if validate and self._should_eval(epoch, validation_freq):
                logs |= validate(hooks)
            with phases.CALLBACKS:
                hooks.on_epoch_end(epoch, logs)
            if self.stop_training:
                break
        if epochs > 0:
            self._finalize_weights()
        with phases.CALLBACKS:
            hooks.on_train_end(logs)
        return self.history

    @filter_traceback  # type: ignore[untyped-decorator]
    @placement.on_own_device
    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        steps: int | None = None,
        callbacks: Any = None,
        return_dict: bool = False,
        *,
        _batches: Batches | None = None,
        _use_cached_eval_dataset: bool = False,
    ) -> Any:
        self._assert_compile_called("evaluate")
        batches = _batches or self._batches(x, y, sample_weight, batch_size, steps)
        step = self.make_test_function()
        self._prepare("test", step, batches)
        hooks = self._callbacks(callbacks, batches, verbose)

        self.stop_evaluating = False
        with phases.CALLBACKS:
            hooks.on_test_begin()
        self.reset_metrics()
        logs = self._score("test", batches, hooks)
        with phases.CALLBACKS:
            hooks.on_test_end(logs)
        return logs if return_dict else step.in_order(logs)

    @filter_traceback  # type: ignore[untyped-decorator]
    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        steps: int | None = None,
        callbacks: Any = None,
    ) -> Any:
        step = self.make_predict_function()
        is_unwatched = verbose == 0 and callbacks is None and steps is None
        if is_unwatched and (batch := only_batch(x, batch_size)) is not None:
            # Keras's adapter and callbacks cost twenty times as much as a small model's step.
            with phases.STEP:
                return _to_numpy(step(batch), ndmin=1)
        batches = self._batches(x, None, None, batch_size, steps)
        hooks = self._callbacks(callbacks, batches, verbose)

        self.stop_predicting = False
        hooks.on_predict_begin()
        outputs: list[Any] = []
        begin, end = (batch_hook(hooks, "predict", event) for event in ("begin", "end"))
        ahead = prefetcher(self, batches, hooks, "predict") if type(step) is Step else None
        launch = ahead.overlapping(step) if ahead else step
        run = phases.timed(phases.STEP, lambda batch: _to_numpy(launch(batch)))
        for first, last, group in ahead or phases.timed_input(batches):
            if begin:
                begin(first)
            outputs += map(run, group)
            if end:
                latest = outputs[-1] if len(group) == 1 else _joined(outputs[-len(group) :])
                end(last, {"outputs": latest})
            if self.stop_predicting:
                break
        hooks.on_predict_end()
        if not outputs:
            raise ValueError("predict: the data has no batches.")
        return _joined(outputs)

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Mapping[Any, float] | None = None,
        return_dict: bool = False,
    ) -> Any:
        self._assert_compile_called("train_on_batch")
        if class_weight is not None and sample_weight is not None:
            raise ValueError("train_on_batch: give sample_weight or class_weight, not both.")
        step = self.make_train_function()
        logs = step.alone((x, y, sample_weight), class_weight)
        return logs if return_dict else step.in_order(logs)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: Any = None, return_dict: bool = False
    ) -> Any:
        self._assert_compile_called("test_on_batch")
        step = self.make_test_function()
        logs = step.alone((x, y, sample_weight))
        return logs if return_dict else step.in_order(logs)

    def predict_on_batch(self, x: Any) -> Any:
        with phases.STEP:
            return _to_numpy(self.make_predict_function()((x,)))

    def _fit_one_batch(
        self, x: Any, y: Any, sample_weight: Any, batch_size: Any, shuffle: Any, verbose: Any
    ) -> bool:
        """False, with nothing done, unless the arrays make one batch and all has been built."""
        step = self.train_function
        if type(step) is not ScoredStep or not step.is_prepared or self._initial_epoch:
            return False
        if not has_method(self, "make_train_function", Trainer.make_train_function):
            return False
        with phases.INPUT:
            batch = one_batch.training_batch(x, y, sample_weight, batch_size, shuffle)
        if batch is None:
            return False
        one_batch.fit_batch(self, batch, verbose, step.runs(Trainer.train_step))
        self._finalize_weights()
        return True

    def _finalize_weights(self) -> None:
        optimizer = self.optimizer
        if not isinstance(optimizer, Optimizer):
            return
        # Keras's own has work only with moving averages, and to list the weights takes time.
        finalize = Optimizer.finalize_variable_values
        if optimizer.use_ema or not has_method(optimizer, "finalize_variable_values", finalize):
            optimizer.finalize_variable_values(self.trainable_weights)

    def _forward(self, x: Any, training: bool) -> Any:
        return self(x, training=training) if self._call_has_training_arg else self(x)

    def _compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        extra = {"training": training} if self._compute_loss_has_training_arg else {}
        with _core.in_layer("loss"):
            return convert_if_tracing(self.compute_loss)(x, y, y_pred, sample_weight, **extra)

    def _logs(self, x: Any, y: Any, y_pred: Any, sample_weight: Any) -> Logs:
        with _core.in_layer("metrics"):
            logs: Logs = self.compute_metrics(x, y, y_pred, sample_weight=sample_weight)
        return logs

    def _tracked_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool
    ) -> plait.Tensor:
        loss: plait.Tensor = self._compute_loss(x, y, y_pred, sample_weight, training=training)
        if training and (replica := ranks.local.replica):
            replica.check_reduced(loss)
        rows = next(part for part in tree.flatten(x) if part is not None).shape[0]
        self._loss_tracker.update_state(loss, sample_weight=rows)
        return loss

    def _batches(self, *arguments: Any) -> Batches:
        with phases.INPUT:
            return Batches(*adapted(*arguments), steps_per_execution=self.steps_per_execution)

    def _prepare(self, mode: str, step: ScoredStep, batches: Batches) -> None:
        """Callbacks, and Keras's own `if built`, must find all the state before the first step."""
        # It needs Keras's models, which are built on this class.
        from keras_plait.src import building

        if isinstance(step, ScoredStep) and not step.is_prepared:
            body = getattr(getattr(self, f"{mode}_step"), "__func__", None)
            is_custom = body is not getattr(Trainer, f"{mode}_step")
            building.build(self, step, batches, mode == "train", is_custom)
            step.is_prepared = True
        batches.reset()

    def _callbacks(
        self, given: Any, batches: EpochIterator, verbose: int | str, epochs: int = 1, **extra: bool
    ) -> CallbackList:
        settings = {"verbose": verbose, "epochs": epochs, "steps": batches.num_batches, **extra}
        if plait.distributed.size() > 1:
            return parallel.callback_list(self, given, add_progbar=verbose != 0, **settings)
        if isinstance(given, CallbackList):
            return given
        return CallbackList(given, add_progbar=verbose != 0, model=self, **settings)

    def _validator(
        self, data: Any, batch_size: int | None, steps: int | None
    ) -> Callable[[CallbackList], Logs] | None:
        if data is None:
            return None
        x, y, sample_weight = unpack_x_y_sample_weight(data)
        batches = self._batches(x, y, sample_weight, batch_size, steps)

        def validate(hooks: CallbackList) -> Logs:
            # Through `evaluate`, which a subclass may have overridden.
            logs = self.evaluate(
                x=x,
                y=y,
                sample_weight=sample_weight,
                batch_size=batch_size,
                steps=steps,
                callbacks=hooks,
                return_dict=True,
                _batches=batches,
                # By this an override, such as KerasHub's, knows that `fit` has prepared the data.
                _use_cached_eval_dataset=True,
            )
            return {f"val_{name}": value for name, value in logs.items()}

        return validate

    def _score(self, mode: str, batches: EpochIterator, hooks: CallbackList) -> Logs:
        """One pass over `batches`, in the mode "train" or "test"."""
        make_step = getattr(self, f"make_{mode}_function")
        begin, end = (batch_hook(hooks, mode, event) for event in ("begin", "end"))
        # The step is asked for each time, because a callback may compile the model again.
        run = phases.timed(phases.STEP, lambda group: make_step()(group))

        def one_by_one() -> Iterator[Logs]:
            # The step of several ranks cuts its shard on the host.
            is_plain = type(make_step()) is ScoredStep
            ahead = prefetcher(self, batches, hooks, mode) if is_plain else None
            launch = ahead.overlapping(run) if ahead else run
            for first, last, group in ahead or phases.timed_input(batches):
                if begin:
                    begin(first)
                logs = launch(group)
                if end:
                    end(last, to_python(logs))
                yield logs

        unwatched = run_unwatched(make_step(), batches, hooks, mode)
        logs: Logs = {}
        for logs in unwatched or one_by_one():  # noqa: B007  (The last are the result.)
            if self.stop_training if mode == "train" else self.stop_evaluating:
                break
        return to_python(self._get_metrics_result_or_logs(to_python(logs)))
