"""Keeps a custom gradient's rule in a branch or a loop from going stale.

Such a rule is traced where it is made, and eagerly it runs only when the gradient is taken. So it
is guarded as a traced function is, and its guards must still hold then.
"""

import functools
from collections.abc import Callable
from typing import Any

from plait import _core
from plait._trace.convert import convert_if_tracing
from plait._trace.session import Site, current_session
from plait._trace.state import call_with_guards

Rule = Callable[[Any], Any]


def guarded(rule: Rule) -> Rule:
    """For a rule as it is made. It gives what is to be called in its place."""

    def run(upstream: Any) -> Any:
        return convert_if_tracing(rule)(upstream)

    if not _core.is_in_branch() or not (session := current_session()):
        return run
    site = Site.of_user()

    def trace(upstream: Any) -> Any:
        gradients, guards = call_with_guards(rule, functools.partial(run, upstream))

        # Guards refer weakly to what the rule read, so this holds the rule.
        def check(_held: Rule = rule) -> None:
            if guards and not guards.state.holds():
                raise session.refuse_call(
                    "a gradient rule in a branch or a loop is out of date when the gradient is "
                    f"taken: {guards.refusal()}. Give the rule's value a name of its own",
                    site,
                )

        session.rule_checks.append(check)
        return gradients

    return trace


def count_rules() -> int:
    return len(session.rule_checks) if (session := current_session()) else 0


def check_rules(first: int) -> None:
    """Comes before a gradient is taken. `first` is `count_rules()` from when recording began."""
    if session := current_session():
        for check in session.rule_checks[first:]:
            check()


def call_to_differentiate(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """For a function whose gradient is taken as soon as it returns."""
    first = count_rules()
    result = fn(*args, **kwargs)
    check_rules(first)
    return result
