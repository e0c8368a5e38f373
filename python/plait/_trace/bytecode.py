"""A function's instructions. Those of Python 3.10 are given as 3.11 spells them."""

import dis
import sys
import types
from collections.abc import Iterator

if sys.version_info >= (3, 11):

    def instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
        return dis.get_instructions(code)

    def line_of(instruction: dis.Instruction) -> int | None:
        return instruction.positions.lineno if instruction.positions else None

else:
    # Each with its argument.
    _STACK_MOVES = {
        "DUP_TOP": [("COPY", 1)],
        "DUP_TOP_TWO": [("COPY", 2), ("COPY", 2)],
        "ROT_TWO": [("SWAP", 2)],
        "ROT_THREE": [("SWAP", 3), ("SWAP", 2)],
    }

    def _respelled(old: dis.Instruction) -> list[dis.Instruction]:
        kind, _, operator = old.opname.partition("_")
        if kind in ("BINARY", "INPLACE") and operator != "SUBSCR":
            text = operator + ("=" if kind == "INPLACE" else "")
            return [old._replace(opname="BINARY_OP", argval=text, argrepr=text)]
        if old.opname in ("CALL_FUNCTION", "CALL_METHOD"):
            return [old._replace(opname="CALL")]
        if old.opname == "CALL_FUNCTION_KW":
            # The keywords are on the stack, above the arguments.
            call = old._replace(opname="CALL", is_jump_target=False)
            return [old._replace(opname="POP_KW_NAMES"), call]
        if old.opname in _STACK_MOVES:
            return [old._replace(opname=op, argval=n) for op, n in _STACK_MOVES[old.opname]]
        return [old]

    def instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
        return (new for old in dis.get_instructions(code) for new in _respelled(old))

    def line_of(instruction: dis.Instruction) -> int | None:
        """None if it is that of the instruction before."""
        return instruction.starts_line
