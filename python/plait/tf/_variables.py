"""`tf.Variable` and `tf.Module`."""

import enum
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
from keras.src.backend.common import KerasVariable

import plait
from plait._checkpoint.objects import Trackable
from plait._trace.convert import convert_if_tracing
from plait._variables import is_variable
from plait.tf import _forwarding, _indexing
from plait.tf._dtypes import exactly
from plait.tf._shapes import TensorShape

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_OPERATORS = (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge")


class VariableAggregation(enum.Enum):
    NONE = "none"
    SUM = "sum"
    MEAN = "mean"
    ONLY_FIRST_REPLICA = "only_first_replica"


class Variable(keras.Variable):  # type: ignore[misc]
    """A Keras variable, so layers track it and optimizers update it, with TensorFlow's dtypes."""

    def __init__(
        self,
        initial_value: Any,
        trainable: bool | None = None,
        *,
        name: str | None = None,
        dtype: Any = None,
        constraint: Callable[[Any], Any] | None = None,
        shape: Any = None,
        validate_shape: bool = True,
        aggregation: VariableAggregation = VariableAggregation.NONE,
    ) -> None:
        given = initial_value() if callable(initial_value) else initial_value
        value = exactly("Variable", given, dtype)
        if shape is not None and TensorShape(shape) != value.shape:
            raise ValueError(f"Variable: its shape is fixed as {value.shape}, and not {shape}.")
        self._storage = None
        # Not through the backend's class, which would hide from a trace that it is made there.
        KerasVariable.__init__(
            self,
            value,
            trainable=trainable is None or trainable,
            aggregation=VariableAggregation(aggregation).value,
            name=name and name.replace("/", "_"),
        )
        self.constraint = constraint

    dtype = _forwarding.dtype
    __getitem__ = _forwarding.slice_of_variable

    @property
    def device(self) -> str:
        return str(self.__plait_variable__().device)

    def read_value(self) -> plait.Tensor:
        return plait.asarray(self)

    def assign(self, value: Any, **_: Any) -> Any:
        """Gives the new value. TensorFlow's `use_locking`, `name` and `read_value` do nothing."""
        return super().assign(exactly("assign", value, self._dtype))

    def assign_add(self, delta: Any = None, *, value: Any = None, **_: Any) -> Any:
        step = exactly("assign_add", value if delta is None else delta, self._dtype)
        return super().assign(self.value + step)

    def assign_sub(self, delta: Any = None, *, value: Any = None, **_: Any) -> Any:
        step = exactly("assign_sub", value if delta is None else delta, self._dtype)
        return super().assign(self.value - step)

    def scatter_nd_update(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        return self.assign(_indexing.tensor_scatter_nd_update(self, indices, updates))

    def scatter_nd_add(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        return self.assign(_indexing.tensor_scatter_nd_add(self, indices, updates))

    def scatter_nd_sub(self, indices: Any, updates: Any, name: str | None = None) -> Any:
        return self.assign(_indexing.tensor_scatter_nd_sub(self, indices, updates))

    def __bool__(self) -> bool:
        return bool(self.value)

    def __index__(self) -> int:
        return int(self.value.__index__())

    def __iter__(self) -> Any:
        return iter(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)


def _refuse_in_place(self: Variable, other: Any) -> Any:
    raise RuntimeError(
        "`variable += value` and its like would replace the variable with a tensor. Use "
        "variable.assign_add(value) or assign to change it, or `x = variable + value` for a tensor."
    )


for _name in (*_OPERATORS, "eq", "ne"):
    setattr(Variable, f"__{_name}__", _forwarding.operator_of_value(f"__{_name}__"))
for _name in ("add", "sub", "mul", "truediv", "pow"):
    setattr(Variable, f"__i{_name}__", _refuse_in_place)


def _leaves(value: Any, seen: set[int]) -> Iterator[Any]:
    """Those not yet seen. A dict's go by its sorted keys."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, Mapping):
        try:
            keys = sorted(value)
        except TypeError:
            keys = list(value)
        for key in keys:
            yield from _leaves(value[key], seen)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, seen)
    else:
        yield value


def _members(owner: Any, seen: set[int]) -> Iterator[Any]:
    """What an object holds itself, by the names of its attributes, and then what its parts do."""
    if isinstance(owner, keras.Layer):
        yield from (leaf for weight in owner.weights for leaf in _leaves(weight, seen))
        return
    own = [leaf for _, value in sorted(vars(owner).items()) for leaf in _leaves(value, seen)]
    yield from own
    for part in own:
        if isinstance(part, Trackable | keras.Layer):
            yield from _members(part, seen)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", name).lower()


class Module(Trackable):
    """Finds the variables in its attributes: in lists, dicts, layers and other modules too."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or _snake_case(type(self).__name__)

    @property
    def name_scope(self) -> Any:
        return plait.name_scope(self.name)

    @classmethod
    def with_name_scope(cls, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def scoped(self: Module, /, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return convert_if_tracing(method)(self, *args, **kwargs)

        return scoped

    @property
    def submodules(self) -> tuple["Module", ...]:
        return tuple(x for x in _members(self, {id(self)}) if isinstance(x, Module))

    @property
    def variables(self) -> tuple[Any, ...]:
        return tuple(filter(is_variable, _members(self, {id(self)})))

    @property
    def trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if variable.trainable)

    @property
    def non_trainable_variables(self) -> tuple[Any, ...]:
        return tuple(variable for variable in self.variables if not variable.trainable)
