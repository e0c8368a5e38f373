"""Replaces `break`, `continue` and `return` by a flag, so that every block runs to its end."""

import ast
from typing import Any

from plait._trace.convert.names import SCOPES, walk_scope
from plait._trace.convert.templates import statements
from plait._trace.user_code import RESULT

JUMP = "__jump__"
GOING, CONTINUED, BROKEN, RETURNED = range(4)


def _jumps(body: list[Any]) -> set[int]:
    """The kinds of jump that leave `body`."""
    kinds = set()
    for node in body:
        match node:
            case ast.Continue():
                kinds.add(CONTINUED)
            case ast.Break():
                kinds.add(BROKEN)
            case ast.Return():
                kinds.add(RETURNED)
            case ast.For() | ast.While():
                kinds |= _jumps(node.body) & {RETURNED} | _jumps(node.orelse)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case() if not isinstance(
                node, SCOPES
            ):
                kinds |= _jumps(list(ast.iter_child_nodes(node)))
    return kinds


def _falls_through(body: list[ast.stmt]) -> bool:
    match body[-1] if body else None:
        case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
            return False
        case ast.If(_, then, otherwise):
            return _falls_through(then) or _falls_through(otherwise)
        case ast.While(ast.Constant(True), inner):
            return BROKEN in _jumps(inner)
    return True


def has_jump_in_finally(body: list[ast.stmt]) -> bool:
    """Such a jump swallows an exception, which a flag cannot do."""
    return any(isinstance(n, ast.Try) and _jumps(n.finalbody) for n in walk_scope(body))


def _unless_jumped(body: list[ast.stmt]) -> list[ast.stmt]:
    return statements(f"if {JUMP} == {GOING}: BODY", body[0], BODY=body) if body else []


class _Lowering:
    def __init__(self) -> None:
        # The loops that a flag can end.
        self.stoppable: set[ast.AST] = set()

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        for i, node in enumerate(body):
            if not _jumps([node]):
                continue
            before = [new for old in body[:i] for new in self._statement(old)]
            rest = body[i + 1 :]
            if isinstance(node, ast.If) and not _falls_through(node.body):
                # One branch node, where a flag would need two.
                node.orelse, rest = node.orelse + rest, []
            return before + self._statement(node) + _unless_jumped(self.block(rest))
        return [new for old in body for new in self._statement(old)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Continue():
                return statements(f"{JUMP} = {CONTINUED}", node)
            case ast.Break():
                return statements(f"{JUMP} = {BROKEN}", node)
            case ast.Return(value):
                text = f"{RESULT} = VALUE; {JUMP} = {RETURNED}"
                return statements(text, node, VALUE=value or ast.Constant(None))
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Try() if _jumps(node.body):
                self._blocks_of(node)
                node.orelse = _unless_jumped(node.orelse)
            case _ if not isinstance(node, SCOPES):
                self._blocks_of(node)
        return [node]

    def _blocks_of(self, node: Any) -> None:
        for part in [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]:
            for field in ("body", "orelse", "finalbody"):
                if getattr(part, field, None):
                    setattr(part, field, self.block(getattr(part, field)))

    def _loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        kinds = _jumps(node.body)
        otherwise, node.orelse = self.block(node.orelse), []
        node.body = self.block(node.body)

        def clear(kind: int) -> list[ast.stmt]:
            text = f"{JUMP} = {JUMP} * ({JUMP} != {kind})"
            return statements(text, node) if kind in kinds else []

        node.body += clear(CONTINUED)
        if kinds <= {CONTINUED}:
            return [node, *otherwise]
        self.stoppable.add(node)
        if not otherwise:
            return [node, *clear(BROKEN)]
        ended = f"__ended_{node.lineno}__"
        return [
            node,
            *statements(f"{ended} = {JUMP} == {GOING}", node),
            *clear(BROKEN),
            *statements(f"if {ended}: BODY", node, BODY=otherwise),
        ]


def lower_jumps(function: ast.FunctionDef) -> set[ast.AST]:
    """Changes `function` in place, and returns the loops that the flag must also end."""
    body = function.body
    if _falls_through(body):
        body = body + statements("return None", body[-1])
    lowering = _Lowering()
    function.body = [
        *statements(f"{JUMP} = {GOING}", body[0]),
        *lowering.block(body),
        *statements(f"return {RESULT}", body[-1]),
    ]
    return lowering.stoppable
