"""`tf.case` and `tf.switch_case`, as chains of `plait.cond`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import plait
from plait._trace.convert import convert_if_tracing
from plait.tf import debugging

Branch = Callable[[], Any]


def _first_that_holds(pairs: Sequence[tuple[Any, Branch]], default: Branch) -> Any:
    if not pairs:
        return convert_if_tracing(default)()
    (holds, branch), *rest = pairs
    return plait.cond(holds, branch, lambda: _first_that_holds(rest, default))


def case(
    pred_fn_pairs: Sequence[tuple[Any, Branch]],
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = None,
) -> Any:
    """Without a `default`, one of the conditions must hold."""
    pairs = list(pred_fn_pairs)
    count = plait.sum(plait.asarray([holds for holds, _ in pairs], "int32"))
    if exclusive:
        debugging.assert_less_equal(count, 1, "case: more than one condition holds.")
    if default is None:
        debugging.assert_positive(count, "case: no condition holds.")
        default = pairs.pop()[1]
    return _first_that_holds(pairs, default)


def switch_case(
    branch_index: Any, branch_fns: Any, default: Branch | None = None, name: str | None = None
) -> Any:
    """An index out of range takes `default`, or without that the last branch."""
    is_keyed = isinstance(branch_fns, Mapping) or not all(map(callable, branch_fns))
    branches = dict(branch_fns if is_keyed else enumerate(branch_fns))
    if not branches or sorted(branches) != [*range(len(branch_fns))]:
        raise ValueError(f"switch_case: the keys must count from 0, not be {sorted(branches)}.")
    default = default or branches.pop(len(branches) - 1)
    pairs = [(plait.equal(branch_index, key), branch) for key, branch in branches.items()]
    return _first_that_holds(pairs, default)
