"""The loop of Keras's recurrent layers, which is one node of a traced function."""

from collections.abc import Callable
from typing import Any, NoReturn

from keras.src import tree

import plait
from keras_plait.src.conversion import convert_to_tensor
from keras_plait.src.logits import without_attributes
from keras_plait.src.unsupported import refuse
from plait import Tensor


def _swapped(nest: Any) -> Any:
    return tree.map_structure(lambda x: plait.swapaxes(x, 0, 1), nest)


def _where(kept: Tensor, new: Tensor, old: Any) -> Tensor:
    return plait.where(plait.reshape(kept, (*kept.shape, *[1] * (new.ndim - 1))), new, old)


def _select(kept: Tensor, new: Any, old: Any) -> Any:
    return tree.map_structure(lambda a, b: _where(kept, a, b), new, old)


def _bare(x: Any) -> Tensor:
    """A state must be alike on every step, with or without the logits of a sigmoid."""
    return without_attributes(convert_to_tensor(x))


def _repeat_over_masked(outputs: Any, kept: Tensor | None, reverse: bool) -> Any:
    """Each masked step gets the output before it, or zeros."""

    def step(previous: Any, row: tuple[Any, Tensor]) -> tuple[Any, Any]:
        output = _select(row[1], row[0], previous)
        return output, output

    zeros = tree.map_structure(lambda y: plait.zeros(y.shape[1:], y.dtype), outputs)
    return plait.scan(step, zeros, (outputs, kept), reverse=reverse)[1]


def _last_output_in(states: Any) -> Any:
    """Where Keras's cells keep their output: the first state, of the last cell if stacked."""
    return states[-1][0] if tree.is_nested(states[0]) else states[0]


def rnn(
    step_function: Callable[[Any, Any], tuple[Any, Any]],
    inputs: Any,
    initial_states: Any,
    go_backwards: bool = False,
    mask: Any = None,
    constants: Any = None,
    unroll: bool = False,
    input_length: Any = None,
    time_major: bool = False,
    zero_output_for_mask: bool = False,
    return_all_outputs: bool = True,
) -> tuple[Any, Any, Any]:
    """`unroll` is a hint that changes no result, and plait has no use for it."""
    steps = tree.map_structure(convert_to_tensor, inputs)
    first = tree.map_structure(_bare, initial_states)
    kept = None if mask is None else convert_to_tensor(mask, "bool")
    if kept is not None and kept.ndim > 2:
        kept = plait.any(kept, axis=tuple(range(2, kept.ndim)))
    if not time_major:
        steps, kept = _swapped(steps), None if kept is None else _swapped(kept)

    def timestep(states: Any, row: tuple[Any, Tensor | None]) -> tuple[Any, Any]:
        output, following = step_function(row[0], [*states, *constants] if constants else states)
        following = tree.pack_sequence_as(states, tree.flatten(following))
        # The last state then has the last output, and the others need not be stored.
        is_state = output is _last_output_in(following) if tree.flatten(states) else False
        output, following = tree.map_structure(_bare, (output, following), none_is_leaf=False)
        if (keep := row[1]) is not None:
            following = _select(keep, following, states)
            if zero_output_for_mask:
                output, is_state = tree.map_structure(lambda y: _where(keep, y, 0), output), False
            elif is_state:
                output = _last_output_in(following)
            else:
                return following, (None, output)
        return following, (None if is_state and not return_all_outputs else output, None)

    states, (outputs, unmasked) = plait.scan(timestep, first, (steps, kept), reverse=go_backwards)
    if unmasked is not None:
        outputs = _repeat_over_masked(unmasked, kept, go_backwards)
    if outputs is None:
        outputs = _last_output_in(states)[None]
    elif go_backwards:
        outputs = tree.map_structure(lambda y: y[::-1], outputs)
    last = tree.map_structure(lambda y: y[-1], outputs)
    return last, outputs if time_major else _swapped(outputs), states


def cudnn_ok(*args: Any, **kwargs: Any) -> bool:
    return False


def lstm(*args: Any, **kwargs: Any) -> NoReturn:
    """Keras then runs the layer's cell through `rnn`, and the compiler fuses that."""
    refuse("cuDNN's recurrent kernels")


gru = bidirectional_lstm = bidirectional_gru = lstm
