"""Python ints and floats that differ between the calls of one trace."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from plait import _core
from plait._trace.exact import operate, rounded, whole
from plait._trace.recipe import Recipe, check_fits
from plait._trace.session import current_session

EXACT_DTYPES: dict[type, str] = {bool: "bool", int: "int64", float: "float64"}
_NEEDS_VALUE = "needs its value in Python"


class Number:
    """A bool, an int or a float, which meets a tensor just as a plain one does.

    A *known* number follows from the call's arguments and sizes. Python can have its value, under
    a guard. Any other, such as a loop's counter, exists only while the program runs.
    """

    __slots__ = ("_dtype", "_exact", "_recipe", "_size", "_slot", "_text", "kind")
    __array_priority__ = 100

    kind: type
    _recipe: Recipe | None
    _slot: int
    _text: str
    _exact: _core.Tensor | None
    _size: _core.Dim | None
    # What an int is as a tensor, once that has been guarded.
    _dtype: str | None

    @staticmethod
    def known(recipe: Recipe, slot: int, text: str) -> "Number":
        number = Number()
        number.kind, number._recipe, number._slot = type(recipe.seen[slot]), recipe, slot
        number._text = text if len(text) < 60 else "a number"
        number._exact = number._size = number._dtype = None
        return number

    @staticmethod
    def traced(exact: _core.Tensor) -> "Number":
        """`exact` is a scalar, which is widened to 64 bits."""
        number = Number()
        number.kind = {"b": bool, "i": int, "u": int}.get(exact.dtype.kind, float)
        number._recipe, number._text = None, f"a traced {number.kind.__name__}"
        number._size = number._dtype = None
        number._exact = _core.astype(exact, EXACT_DTYPES[number.kind])
        return number

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # So that `isinstance(n, int)` gives the eager answer.
        return self.kind

    @property
    def is_known(self) -> bool:
        return self._recipe is not None

    @property
    def seen(self) -> Any:
        """A known number's value in the call being traced, with no guard."""
        assert self._recipe is not None
        return self._recipe.seen[self._slot]

    def _open_recipe(self) -> Recipe | None:
        """None once the trace has ended: a number that was kept is then the value it had."""
        return self._recipe if self._recipe is not None and self._recipe.is_open else None

    def value(self, use: str = _NEEDS_VALUE) -> Any:
        if self._recipe is None:
            raise _core.TracingError(
                f"this {self.kind.__name__} is computed while the function runs, so Python cannot "
                "have its value. Use plait.cond or plait.where to choose by it, or index a tensor."
            )
        if self._open_recipe() is None:
            return self._recipe.seen[self._slot]
        return self._recipe.guard(self._slot, self._text, use)

    def _is_live(self) -> bool:
        session = current_session()
        return session is not None and session.recipe is self._recipe

    def exact(self) -> _core.Tensor:
        """As a bool, int64 or float64 scalar."""
        dtype = EXACT_DTYPES[self.kind]
        if self._recipe is not None and not self._is_live():
            return _core.as_data(self.value(), dtype)
        if self._exact is None:
            assert self._recipe is not None
            self._exact = self._recipe.supply_input(self._slot, dtype)
        return self._exact

    def __plait_tensor__(self) -> _core.Tensor:
        if self.is_known and not self._is_live():
            return _core.as_operand(self.value())
        if self.kind is bool:
            return self.exact()
        if self.kind is float:
            return _core.as_literal(self.exact(), "float32")
        if self._dtype is None:
            narrow = not self.is_known or compute(_fits_int32, [self], "{} fits in int32")
            self._dtype = "int32" if narrow else "int64"
        return _core.as_literal(self.exact(), self._dtype)

    def _is_run_time_size(self) -> bool:
        """Whether an op that needs it as a size is to compute that while the program runs."""
        session = current_session()
        if session is None or self.kind is not int or self.is_known or self._size is not None:
            return False
        # Otherwise Python runs those sites, after which this is a plain number.
        session.sizing.update(session.staged)
        return session.may_run_again or not session.staged

    def __plait_size__(self) -> _core.Dim | int:
        if self._recipe is None and self._size is not None:
            return self._size
        if self.kind is not int or self._recipe is None or not self._is_live():
            return self.__index__()
        if self._size is None:
            self._size = self._recipe.supply_size(self._slot, self._text)
        return self._size

    def __bool__(self) -> bool:
        return bool(truth(self).value("branches on it"))

    def __index__(self) -> int:
        if self.kind is float:
            raise TypeError("'float' object cannot be interpreted as an integer")
        return int(self.value("uses it as an index or a count"))

    def __int__(self) -> int:
        return int(to_kind(self, int).value())

    def __float__(self) -> float:
        return float(self.value())

    def __hash__(self) -> int:
        return hash(self.value("uses it as a key"))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.value("passes it to NumPy"), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy needs the value. An operator whose result is new gives a tensor, and no guard."""
        symbolic = (Number, _core.Dim)
        has_array = any(isinstance(x, np.ndarray | np.generic) for x in inputs)
        is_operator = ufunc in _UFUNCS and method == "__call__" and not options
        if has_array and is_operator and all(_may_be_tensor(x, self) for x in inputs):
            return _noting_array(_UFUNCS[ufunc](*(_beside(self, x) for x in inputs)))
        values = [
            x.value("passes it to NumPy")
            if type(x) is Number
            else int(x)
            if type(x) in symbolic
            else x
            for x in inputs
        ]
        return getattr(ufunc, method)(*values, **options)

    def __format__(self, spec: str) -> str:
        return format(self.value("formats it"), spec)

    def __repr__(self) -> str:
        is_readable = self.is_known or current_session() is not None
        return repr(self.value("formats it")) if is_readable else f"<{self._text}>"

    def __str__(self) -> str:
        return str(self.value("formats it"))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.kind, name):
            raise AttributeError(f"'{self.kind.__name__}' object has no attribute '{name}'")
        return getattr(self.value(), name)

    def __copy__(self) -> "Number":
        return self

    def __deepcopy__(self, memo: object) -> "Number":
        return self

    def __neg__(self) -> Any:
        return compute(operator.neg, [self], "-{}", operator.neg)

    def __pos__(self) -> Any:
        return compute(operator.pos, [self], "+{}", operator.pos)

    def __abs__(self) -> Any:
        return compute(abs, [self], "abs({})", abs)

    def __invert__(self) -> Any:
        return compute(operator.invert, [self], "~{}", operator.invert)

    def __trunc__(self) -> Any:
        return to_kind(self, int)

    def __floor__(self) -> Any:
        return compute(math.floor, [self], "floor({})", lambda x: whole(_core.floor(x)))

    def __ceil__(self) -> Any:
        return compute(math.ceil, [self], "ceil({})", lambda x: whole(_core.ceil(x)))

    def __round__(self, digits: int | None = None) -> Any:
        if digits is None:
            return compute(round, [self], "round({})", lambda x: whole(_core.rint(x)))
        if not self.is_known and self.kind is float and type(digits) is int and 0 <= digits < 16:
            return Number.traced(rounded(self.exact(), digits))
        return compute(round, [self, digits], "round({}, {})")

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return operator.floordiv(other, self), operator.mod(other, self)


def _may_be_tensor(value: Any, symbolic: Any) -> bool:
    """For an operand beside a number or a size. If not, NumPy is given that one's value."""
    if not isinstance(value, np.ndarray):
        return True
    session = current_session()
    is_known = type(symbolic) is not Number or symbolic.is_known
    return type(value) is np.ndarray and not (is_known and session and session.keeps_arrays)


def _noting_array(result: Any) -> Any:
    session = current_session()
    if session is not None and type(result) is _core.Tensor:
        if result.ndim > 0:
            session.arrays[id(result)] = result, None
        else:
            session.stand_ins.add(result, (), None, is_mixed=True)
    return result


def _beside(symbolic: object, value: Any) -> Any:
    """What an operand of NumPy's is beside a number or a size. Sizes and integers give a size."""
    if type(symbolic) is _core.Dim and isinstance(value, np.integer):
        return int(value)
    return _core.as_operand(value) if isinstance(value, np.ndarray | np.generic) else value


def _fits_int32(value: int) -> bool:
    return -(2**31) <= value < 2**31


def is_number(value: object) -> bool:
    """Whether it is, or stands for, one of Python's own numbers."""
    return type(value) in _NUMBER_TYPES


def lift_late(value: Any) -> Any:
    """A size that is known only while the program runs, as a Number. All else stays as it is."""
    if type(value) is not _core.Dim or not current_session() or not _core.is_run_time_size(value):
        return value
    number = Number.traced(_core.as_operand(value))
    number._size = value
    return number


def lift(value: Any) -> Any:
    """A symbolic size as a Number, whose comparisons add no guard until Python needs them."""
    session = current_session() if type(value := lift_late(value)) is _core.Dim else None
    if session is None:
        return value
    if session.has_recipe:
        number = Number.known(session.recipe, session.recipe.read_size(value), str(value))
    else:
        number = Number.traced(_core.as_operand(value))
    number._size = value
    return number


def exact_tensor(value: Any, kind: type) -> _core.Tensor:
    value = lift(value)
    return _core.as_data(value.exact() if type(value) is Number else value, EXACT_DTYPES[kind])


def kind_of(value: Any) -> type:
    return int if type(value) is _core.Dim else value.__class__


def widest(kinds: list[type]) -> type:
    return float if float in kinds else int if int in kinds else bool


def compute(
    function: Callable[..., Any],
    operands: list[Any],
    text: str,
    on_tensors: Callable[..., _core.Tensor] | None = None,
    least: type = int,
) -> Any:
    """`function` of numbers. Where one is not known, `on_tensors` gets all as at least `least`."""
    operands = [lift(operand) for operand in operands]
    numbers = [operand for operand in operands if type(operand) is Number]
    if on_tensors is not None and not all(number.is_known for number in numbers):
        kind = widest([least, *map(kind_of, operands)])
        return Number.traced(on_tensors(*[exact_tensor(operand, kind) for operand in operands]))
    recipe = next(filter(None, (number._open_recipe() for number in numbers)), None)

    def plain(operand: Any) -> Any:
        return operand.value() if type(operand) is Number else operand

    def slot_of(operand: Any) -> int:
        assert recipe is not None
        is_own = type(operand) is Number and operand._recipe is recipe
        return operand._slot if is_own else recipe.add_value(plain(operand))

    if recipe is not None:
        slots = [slot_of(operand) for operand in operands]
        seen = _or_guarded(function, [recipe.seen[slot] for slot in slots], numbers)
        if type(seen) in EXACT_DTYPES:
            text = text.format(*[x._text if type(x) is Number else x for x in operands])
            check_fits(seen, text)
            return Number.known(recipe, recipe.add_step(function, slots, seen), text)
    return function(*map(plain, operands))


def _or_guarded(function: Callable[..., Any], values: list[Any], numbers: list[Number]) -> Any:
    """The user's code may catch an error and go on, which is right only for these numbers."""
    try:
        return function(*values)
    except Exception:
        for number in numbers:
            number.value("gets an error from it")
        raise


def truth(number: Number) -> Number:
    return to_kind(number, bool)


def to_kind(number: Number, kind: type) -> Number:
    """What `bool`, `int` or `float` gives, still as a Number."""
    if number.kind is kind:
        return number
    if number._recipe is None:
        exact = number.exact()
        return Number.traced(whole(exact) if kind is int else exact.astype(EXACT_DTYPES[kind]))
    recipe, text = number._recipe, f"{kind.__name__}({number._text})"
    seen = _or_guarded(kind, [recipe.seen[number._slot]], [number])
    if not recipe.is_open:
        return Number.known(recipe, recipe.add_value(seen), text)
    check_fits(seen, text)
    return Number.known(recipe, recipe.add_step(kind, [number._slot], seen), text)


_NUMBER_TYPES = frozenset({bool, int, float, Number, _core.Dim})
# Each has its sign, and the narrowest kind that Python does it in.
_OPERATORS: dict[str, tuple[str, type]] = {
    "add": ("+", int),
    "sub": ("-", int),
    "mul": ("*", int),
    "truediv": ("/", float),
    "floordiv": ("//", int),
    "mod": ("%", int),
    "pow": ("**", int),
    "lshift": ("<<", int),
    "rshift": (">>", int),
    "and": ("&", bool),
    "or": ("|", bool),
    "xor": ("^", bool),
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    **{np.add: operator.add, np.subtract: operator.sub, np.multiply: operator.mul},
    **{np.divide: operator.truediv, np.floor_divide: operator.floordiv, np.remainder: operator.mod},
    **{np.power: operator.pow, np.left_shift: operator.lshift, np.right_shift: operator.rshift},
    **{np.bitwise_and: operator.and_, np.bitwise_or: operator.or_, np.bitwise_xor: operator.xor},
    **{np.equal: operator.eq, np.not_equal: operator.ne, np.less: operator.lt},
    **{np.less_equal: operator.le, np.greater: operator.gt, np.greater_equal: operator.ge},
}


def _method(name: str, sign: str, least: type, reflected: bool) -> Callable[[Number, Any], Any]:
    function = getattr(operator, f"__{name}__")

    on_tensors = functools.partial(operate, name)

    def method(self: Number, other: Any) -> Any:
        if isinstance(other, np.ndarray | np.generic):
            # NumPy would need the value. As a tensor it needs no guard.
            if _may_be_tensor(other, self):
                return _noting_array(method(self, _core.as_operand(other)))
            value = self.value("passes it to NumPy")
            return function(other, value) if reflected else function(value, other)
        if is_number(other):
            operands = [other, self] if reflected else [self, other]
            return compute(function, operands, f"({{}} {sign} {{}})", on_tensors, least)
        if isinstance(other, int | float | complex):
            return function(other, self.value()) if reflected else function(self.value(), other)
        if not isinstance(other, _core.Operand):
            return NotImplemented
        own = self.__plait_tensor__()
        return function(other, own) if reflected else function(own, other)

    return method


for _name, (_sign, _least) in _OPERATORS.items():
    setattr(Number, f"__{_name}__", _method(_name, _sign, _least, False))
    setattr(Number, f"__r{_name}__", _method(_name, _sign, _least, True))
for _name, _sign in _COMPARISONS.items():
    setattr(Number, f"__{_name}__", _method(_name, _sign, bool, False))

_SIZE_OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
}


def on_sizes(op: str, a: Any, b: Any) -> Any:
    """Arithmetic on a size that gives no size, for `Dim`. None if no function is being traced."""
    if current_session() is None:
        return None
    size, other = (a, b) if type(a) is _core.Dim else (b, a)
    if not isinstance(other, np.ndarray):
        return _SIZE_OPERATORS[op](lift(a), lift(b))
    if _may_be_tensor(other, size):
        return _noting_array(_SIZE_OPERATORS[op](_beside(size, a), _beside(size, b)))
    return _SIZE_OPERATORS[op](*(int(x) if x is size else x for x in (a, b)))
