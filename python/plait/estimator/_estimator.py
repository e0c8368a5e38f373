"""The estimators. Each call starts from a checkpoint, and runs Keras's own loop or step."""

import contextlib
import math
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from typing_extensions import Self

from keras_plait.dense_features import DenseFeatures
from plait import distributed, summary
from plait._checks import checked_integer
from plait._columns import NumericColumn
from plait._typing import PathLike
from plait.estimator import _checkpoints, _heads, _inputs
from plait.estimator._config import EvalSpec, RunConfig, TrainSpec
from plait.estimator._monitor import Monitor, log
from plait.estimator._network import GLOBAL_STEP, TRAINING, WEIGHTS, Design, Network

InputFn = Callable[..., Any]


def _callbacks(hooks: Iterable[Any] | None) -> list[Any]:
    listed = list(hooks or ())
    for hook in listed:
        if not isinstance(hook, keras.callbacks.Callback):
            raise TypeError(f"An estimator's hooks are Keras callbacks, not {hook!r}.")
    return listed


class Estimator:
    def __init__(
        self,
        head: _heads.Head,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: PathLike | None,
        weight_column: str | NumericColumn | None,
        optimizer: Any,
        activation_fn: Any,
        dropout: float | None,
        config: RunConfig | None,
        warm_start_from: PathLike | None,
        loss_reduction: str,
        batch_norm: bool,
    ) -> None:
        kind = type(self).__name__
        if distributed.size() > 1:
            raise NotImplementedError(f"{kind}: estimators run in one process. Use Keras's fit.")
        if not isinstance(weight_column, str | NumericColumn | None):
            raise TypeError(f"{kind}: weight_column must be a name or a numeric column.")
        if dropout is not None and not 0 <= dropout < 1:
            raise ValueError(f"{kind}: dropout must be at least 0 and below 1, not {dropout}.")
        if loss_reduction not in ("sum_over_batch_size", "sum"):
            raise ValueError(
                f"{kind}: loss_reduction is 'sum_over_batch_size' or 'sum', not {loss_reduction!r}."
            )
        self._design = Design(
            DenseFeatures(feature_columns)._columns,
            [checked_integer(f"{kind}: each of hidden_units", units) for units in hidden_units],
            head,
            weight_column,
            optimizer,
            keras.activations.get(activation_fn),
            dropout,
            loss_reduction == "sum",
            bool(batch_norm),
        )
        self._design.new_optimizer()
        config = config or RunConfig()
        given = {os.path.abspath(d) for d in (model_dir, config.model_dir) if d is not None}
        if len(given) > 1:
            raise ValueError(f"{kind}: model_dir and config.model_dir differ: {sorted(given)}.")
        self._directory = given.pop() if given else tempfile.mkdtemp(prefix="plait-estimator-")
        self._config = config.replace(model_dir=self._directory)
        self._warm_start_from = warm_start_from
        # Networks that no call is using. They are kept for their traces, not their weights.
        self._idle: list[Network] = []

    @property
    def model_dir(self) -> str:
        return self._directory

    @property
    def config(self) -> RunConfig:
        return self._config

    def latest_checkpoint(self) -> str | None:
        """The path of the checkpoint with the most steps, if there is one."""
        path = _checkpoints.latest_in(self._directory)
        return None if path is None else str(path)

    def get_variable_names(self) -> list[str]:
        """Those in the latest checkpoint."""
        return _checkpoints.names_in(self._required_checkpoint())

    def get_variable_value(self, name: str) -> Any:
        """As a NumPy array, from the latest checkpoint."""
        return _checkpoints.read(self._required_checkpoint(), name)

    def train(
        self,
        input_fn: InputFn,
        hooks: Iterable[Any] | None = None,
        steps: int | None = None,
        max_steps: int | None = None,
    ) -> Self:
        """Goes on from the latest checkpoint: for `steps`, up to `max_steps`, or to the data's end.

        `input_fn` gives batches of (features, labels). `hooks` are Keras callbacks.
        """
        self._train(input_fn, hooks, steps, max_steps, lambda: None)
        return self

    def evaluate(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Iterable[Any] | None = None,
        checkpoint_path: PathLike | None = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """The metrics over `steps` batches or all. They also go to `model_dir` as summaries."""
        limit = None if steps is None else checked_integer("evaluate: steps", steps)
        if name and os.sep in name:
            raise ValueError(f"evaluate: the name {name!r} cannot be part of a folder's name.")
        with self._network(self._trained_checkpoint(checkpoint_path)) as network:
            data = _inputs.batches(input_fn, "eval", self._config, limit)
            network.evaluate(data, verbose=0, callbacks=_callbacks(hooks), return_dict=True)
            results, step = network.score_results(), int(network.global_step)
        if results is None:
            raise ValueError("evaluate: input_fn gave no batches.")
        writer = summary.create_file_writer(self.eval_dir(name))
        with contextlib.closing(writer), writer.as_default(step):
            for tag, value in results.items():
                summary.scalar(tag, value)
        return {**dict(sorted(results.items())), GLOBAL_STEP: np.int64(step)}

    def eval_dir(self, name: str | None = None) -> str:
        """Where `evaluate` writes its summaries."""
        return os.path.join(self._directory, f"eval_{name}" if name else "eval")

    def predict(
        self,
        input_fn: InputFn,
        predict_keys: str | Sequence[str] | None = None,
        *,
        checkpoint_path: PathLike | None = None,
        yield_single_examples: bool = True,
    ) -> Iterator[dict[str, Any]]:
        """A dict of NumPy arrays for each row, or for each batch, as the data is read."""
        keys = [predict_keys] if isinstance(predict_keys, str) else predict_keys
        with self._network(self._trained_checkpoint(checkpoint_path)) as network:
            step = network.make_predict_function()
            for data in _inputs.batches(input_fn, "infer", self._config, None):
                arrays = {key: value.numpy() for key, value in step(data).items()}
                batch = self._design.head.finish_predictions(arrays)
                if unknown := [key for key in keys or () if key not in batch]:
                    raise ValueError(f"predict: there is no {unknown[0]!r}, only {sorted(batch)}.")
                batch = {key: batch[key] for key in keys or batch}
                if yield_single_examples:
                    for row in zip(*batch.values(), strict=True):
                        yield dict(zip(batch, row, strict=True))
                else:
                    yield batch

    def _train(
        self,
        input_fn: InputFn,
        hooks: Iterable[Any] | None,
        steps: int | None,
        max_steps: int | None,
        after_saving: Callable[[], None],
    ) -> None:
        if steps is not None and max_steps is not None:
            raise ValueError("train: give steps or max_steps, not both.")
        limit = None if steps is None else checked_integer("train: steps", steps)
        callbacks = _callbacks(hooks)
        # A directory that cannot be made is better found before the training than after it.
        os.makedirs(self._directory, exist_ok=True)
        checkpoint = _checkpoints.latest_in(self._directory)
        start = 0 if checkpoint is None else int(_checkpoints.read(checkpoint, GLOBAL_STEP))
        if (
            max_steps is not None
            and (limit := checked_integer("train: max_steps", max_steps) - start) <= 0
        ):
            log.info("Step %d is already saved, so max_steps leaves nothing to train.", start)
            return
        with self._network(checkpoint, training=True) as network:

            def save() -> None:
                self._save(network)
                after_saving()

            data = _inputs.batches(input_fn, "train", self._config, limit)
            monitor = Monitor(self._config, self._directory, start, save)
            with contextlib.closing(monitor):
                try:
                    network.fit(data, verbose=0, callbacks=[monitor, *callbacks], shuffle=False)
                except KeyboardInterrupt:
                    # A step changes all of the variables or none.
                    if int(network.global_step) != start:
                        self._save(network)
                    raise
            if int(network.global_step) == start:
                raise ValueError("train: input_fn gave no batches.")
            monitor.save_if_behind()

    def _save(self, network: Network) -> None:
        step = int(network.global_step)
        variables = network.named_weights() | network.named_training_state() | network.named_seeds()
        variables[GLOBAL_STEP] = network.global_step
        _checkpoints.save(self._directory, step, variables, self._config.keep_checkpoint_max)
        log.info("Saved step %d in %s.", step, self._directory)

    def _required_checkpoint(self) -> Path:
        if path := _checkpoints.latest_in(self._directory):
            return path
        raise ValueError(f"There is no checkpoint in {self._directory}. Call train first.")

    def _trained_checkpoint(self, given: PathLike | None) -> Path | None:
        path = _checkpoints.latest_in(self._directory) if given is None else Path(given)
        if path is None and self._warm_start_from is None:
            message = f"There is no checkpoint in {self._directory}, so the weights are random."
            warnings.warn(message, stacklevel=3)
        return path

    @contextlib.contextmanager
    def _network(self, checkpoint: Path | None, training: bool = False) -> Iterator[Network]:
        """Each call has one to itself, so training cannot change a prediction that is under way."""
        if checkpoint is not None and self._idle:
            network = self._idle.pop()
        else:
            self._idle.clear()
            with self._config._seeded():
                network = Network(self._design)
        if checkpoint is not None:
            self._restore(network, checkpoint, training)
        elif self._warm_start_from is not None:
            source = Path(self._warm_start_from)
            path = _checkpoints.latest_in(source) if source.is_dir() else source
            if path is None:
                raise ValueError(f"warm_start_from: {source} holds none of plait's checkpoints.")
            _checkpoints.restore(path, network.named_weights(), WEIGHTS)
        try:
            yield network
        finally:
            self._idle.append(network)

    @staticmethod
    def _restore(network: Network, checkpoint: Path, training: bool) -> None:
        _checkpoints.restore(checkpoint, network.named_weights(), WEIGHTS)
        network.global_step.assign(_checkpoints.read(checkpoint, GLOBAL_STEP))
        if training:
            _checkpoints.restore(checkpoint, network.named_training_state(), TRAINING)
            # Dropout may have been added or removed since.
            seeds = network.named_seeds()
            for name in seeds.keys() & _checkpoints.names_in(checkpoint):
                seeds[name].assign(_checkpoints.read(checkpoint, name))


class DNNClassifier(Estimator):
    """Dense layers on feature columns, which choose one of `n_classes` classes.

    Labels are integers below `n_classes`, or the strings in `label_vocabulary`.
    """

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: PathLike | None = None,
        n_classes: int = 2,
        weight_column: str | NumericColumn | None = None,
        label_vocabulary: Sequence[str] | None = None,
        optimizer: Any = "Adagrad",
        activation_fn: Any = "relu",
        dropout: float | None = None,
        config: RunConfig | None = None,
        warm_start_from: PathLike | None = None,
        loss_reduction: str = "sum_over_batch_size",
        batch_norm: bool = False,
    ) -> None:
        classes = checked_integer("DNNClassifier: n_classes", n_classes, 2)
        words = label_vocabulary
        super().__init__(
            _heads.TwoClasses(words) if classes == 2 else _heads.Classes(classes, words),
            *(hidden_units, feature_columns, model_dir, weight_column, optimizer, activation_fn),
            *(dropout, config, warm_start_from, loss_reduction, batch_norm),
        )


class DNNRegressor(Estimator):
    """Dense layers on feature columns, which predict `label_dimension` numbers by least squares."""

    def __init__(
        self,
        hidden_units: Iterable[int],
        feature_columns: Iterable[Any],
        model_dir: PathLike | None = None,
        label_dimension: int = 1,
        weight_column: str | NumericColumn | None = None,
        optimizer: Any = "Adagrad",
        activation_fn: Any = "relu",
        dropout: float | None = None,
        config: RunConfig | None = None,
        warm_start_from: PathLike | None = None,
        loss_reduction: str = "sum_over_batch_size",
        batch_norm: bool = False,
    ) -> None:
        super().__init__(
            _heads.Regression(label_dimension),
            *(hidden_units, feature_columns, model_dir, weight_column, optimizer, activation_fn),
            *(dropout, config, warm_start_from, loss_reduction, batch_norm),
        )


def train_and_evaluate(
    estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec
) -> tuple[dict[str, Any], list[Any]]:
    """Trains, and evaluates checkpoints as they are written.

    It gives the last checkpoint's metrics, and an empty list where TensorFlow has its exports.
    """
    results: dict[str, Any] = {}
    evaluated, when = None, -math.inf

    def evaluate(pause: float) -> None:
        nonlocal results, evaluated, when
        latest = estimator.latest_checkpoint()
        if latest != evaluated and time.monotonic() - when >= pause:
            spec = eval_spec
            results = estimator.evaluate(spec.input_fn, spec.steps, spec.hooks, latest, spec.name)
            evaluated, when = latest, time.monotonic()

    spec = train_spec
    estimator._train(
        spec.input_fn, spec.hooks, None, spec.max_steps, lambda: evaluate(eval_spec.throttle_secs)
    )
    evaluate(0)
    return results, []
