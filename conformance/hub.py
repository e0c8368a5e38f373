"""Builds KerasHub's backbones at toy size, and checks that compiled calls give the eager answers.

Each predicts, trains, and generates if it has a language model. Two batch sizes must share a trace.
"""

import plait.keras  # isort: skip  (Keras picks its backend when it is imported.)

import argparse
import concurrent.futures
import multiprocessing
import os
import time
import traceback
import warnings
from collections.abc import Callable
from typing import Any

import keras
import keras_hub
import numpy as np
from hub_toys import WORDS, backbones, inputs_for, language_models, toy

import plait


def batches_for(model: Any) -> tuple[int, int]:
    """SAM 3 gives attention a mask of (batch, keys), which suits only a batch of one."""
    return (1, 1) if "SAM3" in type(getattr(model, "backbone", model)).__name__ else (2, 3)


class Trained(keras.Model):
    """Its output is a loss, to which every float output of the backbone adds."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone = backbone
        self.built = True

    def call(self, inputs: Any, training: bool = False) -> Any:
        outputs = keras.tree.flatten(self.backbone(inputs, training=training))
        return sum(
            keras.ops.mean(keras.ops.sin(x))
            for x in outputs
            if x is not None and x.dtype.kind == "f"
        )

    def compute_loss(self, x: Any, y: Any, y_pred: Any, *args: Any, **kwargs: Any) -> Any:
        return y_pred


def compare(model: Any, prepare: Callable[[bool], object], run: Callable[[int], Any]) -> None:
    start = [variable.numpy() for variable in model.variables]
    answers = []
    for is_eager in (True, False):
        for variable, value in zip(model.variables, start, strict=False):
            variable.assign(value)
        prepare(is_eager)
        first, second = batches_for(model)
        results = [run(first)]
        traces = plait.stats().traces
        results.append(run(second))
        assert plait.stats().traces == traces, "other sizes were traced again"
        answers.append([np.asarray(x) for x in keras.tree.flatten(results) if x is not None])
    for eager, compiled in zip(*answers, strict=True):
        assert np.isfinite(eager).any() or not np.size(eager), "the eager answer has no number"
        scale = np.max(np.abs(eager, dtype=float), where=np.isfinite(eager), initial=1e-2)
        np.testing.assert_allclose(compiled, eager, rtol=1e-3, atol=1e-3 * scale)


def check_predicting(backbone: Any) -> None:
    compare(
        backbone,
        lambda is_eager: backbone.compile(run_eagerly=is_eager),
        lambda batch: backbone.predict_on_batch(inputs_for(backbone, batch)),
    )


def check_training(backbone: Any) -> None:
    model = Trained(backbone)

    def step(batch: int) -> Any:
        """At a rate of 1 the update is the gradient. It is undone, so that errors cannot grow."""
        before = [weight.numpy() for weight in backbone.trainable_weights]
        loss = model.train_on_batch(inputs_for(backbone, batch))
        gradients = []
        for weight, value in zip(backbone.trainable_weights, before, strict=True):
            gradients.append(np.ravel(value - weight.numpy()))
            weight.assign(value)
        return loss, np.concatenate(gradients)

    compare(
        backbone,
        lambda is_eager: model.compile(keras.optimizers.SGD(1.0), run_eagerly=is_eager),
        step,
    )


def check_generating(task: Any) -> None:
    def generate(batch: int) -> Any:
        length = 2 * batch + 3
        tokens = np.random.default_rng(batch).integers(1, WORDS, (batch, length), "int32")
        given = np.arange(length) < batch + np.arange(batch)[:, None] % 2
        prompt = {"token_ids": tokens * given, "padding_mask": given}
        if isinstance(task, keras_hub.models.Seq2SeqLM):
            prompt = {
                f"{side}_{key}": x for side in ("encoder", "decoder") for key, x in prompt.items()
            }
        return task.make_generate_function()(prompt, stop_token_ids=[2])

    compare(task, lambda is_eager: task.compile(sampler="greedy", run_eagerly=is_eager), generate)


def check(name: str) -> None:
    keras.utils.set_random_seed(0)
    # BASNet normalises a few pixels so often that float32's rounding shows in its gradient.
    keras.config.set_dtype_policy("float64" if name == "BASNetBackbone" else "float32")
    backbone = toy(name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", plait.EagerWarning)
        for kind in language_models(name):
            check_generating(kind(backbone=backbone, preprocessor=None))
        check_predicting(backbone)
        check_training(backbone)


def outcome(name: str) -> tuple[bool, str]:
    start = time.perf_counter()
    try:
        check(name)
    except Exception as error:
        frames = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
        stage = next((frame for frame in frames if frame.startswith("check_")), "building")
        return False, f"FAILED {name} in {stage}: {error!r:.600}"
    return True, f"passed {name} in {time.perf_counter() - start:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=backbones(), help="such as BertBackbone")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    if unknown := set(args.names) - set(backbones()):
        parser.error(f"KerasHub has no {min(unknown)}")
    if args.jobs > 1:
        os.environ["PLAIT_NUM_THREADS"] = "1"
    passed = 0
    with concurrent.futures.ProcessPoolExecutor(
        args.jobs, multiprocessing.get_context("spawn")
    ) as pool:
        for has_passed, line in pool.map(outcome, args.names):
            print(line, flush=True)
            passed += has_passed
    print(f"{passed} of {len(args.names)} passed.")
    raise SystemExit(passed < len(args.names))


if __name__ == "__main__":
    main()
