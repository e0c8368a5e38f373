"""Functions that change how other functions are differentiated or applied, on nests of tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree

from plait import _core
from plait._nest import Template, flatten
from plait._trace.convert import convert_if_tracing
from plait._trace.gradient_rules import call_to_differentiate, check_rules, count_rules, guarded


def _read(leaf: Any) -> Any:
    is_variable = isinstance(leaf, _core.Variable) or hasattr(leaf, "__plait_tensor__")
    return _core.as_operand(leaf) if is_variable else leaf


def _from_numpy(leaf: Any) -> Any:
    return _core.as_data(leaf) if isinstance(leaf, np.ndarray | np.floating) else leaf


def _tensors_of(nest: Any) -> tuple[list[_core.Tensor], Template]:
    leaves, structure = flatten(nest)
    holes = [i for i, leaf in enumerate(leaves) if isinstance(leaf, _core.Tensor)]
    return [leaves[i] for i in holes], Template(structure, leaves, holes)


def _paired(arguments: tuple[Any, ...], gradients: Any) -> list[tuple[Any, Any]]:
    """Each leaf of the arguments, with its gradient. None stands for a whole argument too."""
    is_sequence = isinstance(gradients, tuple | list)
    if len(arguments) == 1 and not (is_sequence and len(gradients) == 1):
        gradients, is_sequence = (gradients,), True
    if not is_sequence or len(gradients) != len(arguments):
        raise ValueError(
            f"custom_gradient: the rule must give a gradient or None for each of the "
            f"{len(arguments)} positional arguments."
        )
    pairs: list[tuple[Any, Any]] = []
    for argument, gradient in zip(arguments, gradients, strict=True):
        leaves = flatten(argument)[0]
        given = optree.tree_leaves(gradient, none_is_leaf=True)
        if gradient is None or not leaves:
            given = [None] * len(leaves)
        if len(given) != len(leaves):
            raise ValueError(
                f"custom_gradient: an argument has {len(leaves)} parts, and its gradient "
                f"{len(given)}."
            )
        pairs += zip(leaves, given, strict=True)
    return pairs


def custom_gradient(fn: Callable[..., tuple[Any, Callable[..., Any]]]) -> Callable[..., Any]:
    """Decorates a function that returns its result, and the rule for its gradient.

    The rule takes the gradient of the result, and gives one, or None, for each positional argument.
    Nothing else that the function uses gets a gradient through it.
    """

    @functools.wraps(fn)
    def call(*args: Any, **kwargs: Any) -> Any:
        args = optree.tree_map(_read, args)  # type: ignore[arg-type, assignment]
        result, rule = convert_if_tracing(fn)(*args, **kwargs)
        rule = guarded(rule)
        # An array that a later op made a tensor of would be a constant to it.
        values, template = _tensors_of(optree.tree_map(_from_numpy, result))

        def pull_back(upstream: list[_core.Tensor]) -> list[Any]:
            pairs = _paired(args, rule(template.fill(upstream)))
            return [gradient for leaf, gradient in pairs if isinstance(leaf, _core.Tensor)]

        return template.fill(_core.with_gradient(values, _tensors_of(args)[0], pull_back))

    return call


def remat(fn: Callable[..., Any]) -> Callable[..., Any]:
    """`fn`, whose gradient in a traced function runs it again instead of keeping its values."""

    @functools.wraps(fn, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        templates = []

        def body() -> list[_core.Tensor]:
            tensors, template = _tensors_of(convert_if_tracing(fn)(*args, **kwargs))
            templates.append(template)
            return tensors

        results = _core.remat(body)
        return templates[0].fill(results)

    return call


def _on_leaves(
    fn: Callable[..., Any], structure: optree.PyTreeSpec, has_aux: bool, seen: list[Any]
) -> Callable[[list[_core.Tensor]], list[Any]]:
    """It adds the structure of the result to `seen`, and then whatever is auxiliary."""

    def flat(inputs: list[_core.Tensor]) -> list[Any]:
        arguments: Any = structure.unflatten(inputs)
        returned = call_to_differentiate(convert_if_tracing(fn), *arguments)
        result, *aux = returned if has_aux else (returned,)
        outputs, nesting = flatten(result)
        seen.extend([nesting, *aux])
        return outputs

    return flat


def jvp(
    fn: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`fn(*primals)`, and its derivative along `tangents`.

    If `has_aux`, `fn` returns `(result, anything)`, and the latter comes third.
    """
    leaves, structure = flatten(tuple(primals))
    directions, given = flatten(tuple(tangents))
    if given != structure:
        raise ValueError(f"jvp: the primals are {structure}, but the tangents {given}.")
    seen: list[Any] = []
    values, slopes = _core.jvp(_on_leaves(fn, structure, has_aux, seen), leaves, directions)
    return seen[0].unflatten(values), seen[0].unflatten(slopes), *seen[1:]


def vjp(fn: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`fn(*primals)`, and a function from that result's cotangent to a tuple of the primals'.

    If `has_aux`, `fn` returns `(result, anything)`, and the latter comes third.
    """
    leaves, structure = flatten(primals)
    seen: list[Any] = []
    rule: Any
    first_rule = count_rules()
    values, rule = _core.vjp(_on_leaves(fn, structure, has_aux, seen), leaves)

    def pull_back(cotangent: Any) -> Any:
        weights, given = flatten(cotangent)
        if given != seen[0]:
            raise ValueError(f"vjp: the result is {seen[0]}, but the cotangent {given}.")
        check_rules(first_rule)
        return structure.unflatten(rule(weights))

    return seen[0].unflatten(values), pull_back, *seen[1:]


def associative_scan(
    fn: Callable[[Any, Any], Any], elems: Any, reverse: bool = False, axis: int = 0
) -> Any:
    """The running results of the associative `fn` along `axis` of the nest `elems`.

    `fn` takes an earlier and a later block of elements, and combines each pair.
    """
    if not callable(fn):
        raise TypeError("associative_scan: the function should be a callable.")
    leaves, structure = flatten(elems)

    def combine(earlier: list[_core.Tensor], later: list[_core.Tensor]) -> list[Any]:
        blocks = structure.unflatten(earlier), structure.unflatten(later)
        return flatten(convert_if_tracing(fn)(*blocks))[0]

    return structure.unflatten(_core.associative_scan(combine, leaves, reverse, axis))
