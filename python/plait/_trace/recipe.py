"""The arithmetic that a trace did on Python numbers, kept so that each call can do it again.

Python itself does it, so it follows Python's rules exactly. The results become sizes and scalar
inputs of the graph, or are checked against what the trace relied on.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from plait import _core

Plain = bool | int | float


class TooWideError(OverflowError):
    """An integer beyond 64 bits, which a trace refuses even where Python could go on."""


def check_fits(value: object, what: str) -> None:
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise TooWideError(f"{what} exceeds 64 bits.")


def same_number(a: Plain, b: Plain) -> bool:
    """Unlike `==`, tells -0.0 from 0.0, and finds NaN equal to itself."""
    if a == b:
        return a != 0 or math.copysign(1, a) == math.copysign(1, b)
    return a != a and b != b


class _Guard(NamedTuple):
    slot: int
    text: str
    location: str
    use: str


class Recipe:
    """A straight-line program over slots, which start with the call's number arguments."""

    def __init__(self) -> None:
        self.is_open = True
        # The slots' values in the traced call.
        self.seen: list[Any] = []
        self.sizes: list[_core.Dim] = []
        self._size_slots: list[int] = []
        self._input_slots: list[int] = []
        self._steps: list[Callable[[list[Any], _core.Sizes], object]] = []
        self._guards: dict[int, _Guard] = {}

    def is_needed(self) -> bool:
        return bool(self._steps or self._guards or self._input_slots)

    def add_value(self, value: Plain) -> int:
        self.seen.append(value)
        return len(self.seen) - 1

    def add_step(self, function: Callable[..., Any], operands: Sequence[int], seen: Any) -> int:
        slot, kind = self.add_value(seen), type(seen)

        def step(values: list[Any], _: _core.Sizes) -> None:
            value = values[slot] = function(*[values[operand] for operand in operands])
            if type(value) is not kind:
                raise TypeError(f"a result changed from {kind.__name__} to {type(value).__name__}")
            check_fits(value, "an integer")

        self._steps.append(step)
        return slot

    def read_size(self, size: _core.Dim) -> int:
        slot = self.add_value(_core.seen_size(size))
        self._steps.append(lambda values, sizes: values.__setitem__(slot, sizes.of(size)))
        return slot

    def supply_size(self, slot: int, name: str, least: int = -(2**63)) -> _core.Dim:
        symbol = _core.supplied_size(name, self.seen[slot], least)
        self._steps.append(lambda values, sizes: sizes.set(symbol, values[slot]))
        self._size_slots.append(slot)
        self.sizes.append(symbol)
        return symbol

    def supply_input(self, slot: int, dtype: str) -> _core.Tensor:
        self._input_slots.append(slot)
        return _core.supplied_scalar(dtype)

    def guard(self, slot: int, text: str, use: str) -> Any:
        """The slot's value, which every later call must then have too."""
        if slot not in self._guards:
            self._guards[slot] = _Guard(slot, text, _core.user_location(), use)
        return self.seen[slot]

    def describe_guards(self) -> list[tuple[str, str]]:
        return [(f"{g.text} is {self.seen[g.slot]}", g.location) for g in self._guards.values()]

    def run(self, numbers: list[Plain], sizes: _core.Sizes) -> tuple[list[int], list[Plain]] | str:
        """The supplied sizes and inputs for a call, or why the trace is not right for it."""
        values = self.seen.copy()
        values[: len(numbers)] = numbers
        try:
            for step in self._steps:
                step(values, sizes)
        except (ArithmeticError, TypeError, ValueError) as error:
            # A new trace raises it where the user's code does, or shows that that never runs.
            return f"its arithmetic on numbers went another way ({error})"
        for slot, text, location, use in self._guards.values():
            if not same_number(values[slot], self.seen[slot]):
                change = f"{text} changed from {self.seen[slot]} to {values[slot]}"
                return f"{change}, and {location or 'it'} {use}"
        return [values[i] for i in self._size_slots], [values[i] for i in self._input_slots]
