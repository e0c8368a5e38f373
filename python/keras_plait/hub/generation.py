"""Compiles `generate()`, for text and for images."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import plait
from keras_plait.src import placement
from plait import _core
from plait._internal import Function, convert_if_tracing, flatten, state


def _sequence_axes(*args: Any, **kwargs: Any) -> list[list[int]]:
    """Token ids and their masks come in any length."""
    arrays = [x for x in flatten((args, kwargs))[0] if isinstance(x, plait.Tensor | np.ndarray)]
    return [[1] if x.ndim == 2 and x.dtype.kind in "biu" else [] for x in arrays]


def _compiled_step(task: Any) -> Function:
    @functools.wraps(task.generate_step)
    def generate_step(*args: Any, **kwargs: Any) -> Any:
        if watch := state.current():
            watch.add_root(task, "model")
        return convert_if_tracing(task.generate_step)(*args, **kwargs)

    # A sampler makes its seed before it has met the model.
    home = placement.device_of(task)
    for seed in getattr(getattr(task, "sampler", None), "variables", ()) if home else ():
        seed._move_to(home)
    placement.gather_state(task)
    return placement.function_on(
        placement.scope_for(task),
        generate_step,
        jit_compile=bool(task.jit_compile),
        share_leading_axis=True,
        symbolic_axes=_sequence_axes,
    )


def compiling(make_generate_function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(make_generate_function)
    def make(task: Any) -> Any:
        if task.generate_function is None and not task.run_eagerly:
            task.generate_function = _compiled_step(task)
        return make_generate_function(task)

    return make


def keeping_schedule(set_sigmas: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    """The levels go into one variable, which has room for any usual number of steps."""

    @functools.wraps(set_sigmas)
    def set_in_place(scheduler: Any, num_steps: Any) -> None:
        held = vars(scheduler).get("sigmas")
        set_sigmas(scheduler, num_steps)
        if _core.is_tracing():
            return
        levels = scheduler.sigmas
        room = max(len(levels), scheduler.num_train_timesteps + 1)
        if not isinstance(held, plait.Variable) or held.shape[0] < room:
            held = plait.Variable(plait.zeros(room, levels.dtype), trainable=False)
        # The last level is zero too.
        held.assign(plait.pad(levels, [(0, held.shape[0] - len(levels))]))
        scheduler.sigmas = held

    return set_in_place
