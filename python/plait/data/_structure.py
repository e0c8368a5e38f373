"""How an element's tensors are nested. As in tf.data, a list is one tensor and not a nest."""

from collections.abc import Iterable
from typing import Any

import optree

from plait import _core

Structure = optree.PyTreeSpec


def _is_list(node: Any) -> bool:
    return type(node) is list


def split(nest: Any) -> tuple[list[Any], Structure]:
    return optree.tree_flatten(nest, _is_list, namespace="plait")


LEAF = split(0)[1]


def split_like(op: str, structure: Structure, nest: Any) -> list[Any]:
    """The parts of `nest` where `structure` has leaves. A list may stand for its outer tuple."""
    if type(nest) is list and structure.type is tuple:
        nest = tuple(nest)
    try:
        return structure.flatten_up_to(nest)
    except ValueError:
        given, wanted = outline(split(nest)[1]), outline(structure)
        raise TypeError(f"{op}: it is nested as {given}, but must be as {wanted}.") from None


def outline(structure: Structure) -> str:
    stars: Any = ["*"] * structure.num_leaves
    return str(structure.unflatten(stars)).replace("'*'", "*")


def to_tensors(op: str, leaves: Iterable[Any]) -> list[_core.Tensor]:
    tensors = []
    for leaf in leaves:
        try:
            tensors.append(_core.as_data(leaf))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{op}: {str(error).removeprefix('asarray: ')}") from None
    return tensors


def to_numpy(element: Any) -> Any:
    tensors, structure = optree.tree_flatten(element, namespace="plait")
    return structure.unflatten([_core.numpy_for_user(x.numpy()[()]) for x in tensors])
