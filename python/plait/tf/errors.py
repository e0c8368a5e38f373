"""`tf.errors`. What an op raises is an InvalidArgumentError, and one of Python's errors too."""

from typing import Any

from plait import _core
from plait.tf import _names


class OpError(Exception):
    """It takes a message, or as in TensorFlow a node, an op and a message."""

    node_def = op = None
    error_code = 2

    def __init__(self, *args: Any) -> None:
        super().__init__(*(args[2:3] or args))

    @property
    def message(self) -> str:
        return str(self)


class InvalidArgumentError(OpError):
    error_code = 3


class FailedPreconditionError(OpError):
    error_code = 9


def _variant(*builtins: type) -> Any:
    """The InvalidArgumentError that is also each of `builtins`."""
    name = "_".join(("", "Invalid", *(kind.__name__ for kind in builtins)))
    made = type("InvalidArgumentError", (InvalidArgumentError, *builtins), {"__module__": __name__})
    # pickle finds a class by its qualified name, which a traceback shows.
    made.__reduce__ = lambda self: (_rebuilt, (name, self.args), vars(self))  # type: ignore[assignment,method-assign,misc]
    _VARIANTS[name] = made
    return made


def _rebuilt(name: str, args: tuple[Any, ...]) -> Any:
    return _VARIANTS[name](*args)


_VARIANTS: dict[str, Any] = {}
# By the class of plait's own error.
_SUBCLASSES: dict[type, Any] = {
    kind: _variant(kind)
    for kind in (
        *(ValueError, TypeError, IndexError, FloatingPointError),
        *(_core.TooLargeError, _core.ByZeroError),
    )
}


class _NotFoundError(FileNotFoundError, OpError):
    error_code = 5


class _OutOfRangeError(OpError, StopIteration):
    error_code = 11


_SUBCLASSES |= {FileNotFoundError: _NotFoundError, StopIteration: _OutOfRangeError}
# For arguments that do not suit a signature. TensorFlow raises a TypeError, and plait a ValueError.
_SignatureError = _variant(TypeError, ValueError)

# Python's own functions and iterators raise these as well, so they are Python's classes.
AlreadyExistsError = FileExistsError
NotFoundError = FileNotFoundError
OutOfRangeError = StopIteration
PermissionDeniedError = PermissionError
ResourceExhaustedError = MemoryError
UnimplementedError = NotImplementedError
DataLossError = ValueError
InternalError = UnknownError = RuntimeError

__all__ = [
    "AlreadyExistsError",
    "DataLossError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnimplementedError",
    "UnknownError",
]
__getattr__ = _names.fallback(globals())
