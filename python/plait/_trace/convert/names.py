"""Which names a block binds, and which of them are read afterwards."""

import ast
from collections.abc import Iterable, Iterator

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """All nodes, but not the insides of nested functions and classes."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from walk_scope([node.iter, *node.ifs])
        elif not isinstance(node, SCOPES):
            yield from walk_scope(ast.iter_child_nodes(node))


def bound(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in walk_scope(nodes):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if node.name:
                names.add(node.name)
    return names


def _read(*nodes: ast.AST) -> set[str]:
    names = set()
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        match node:
            case ast.Name(name, ast.Load() | ast.Del()) | ast.AugAssign(ast.Name(name)):
                names.add(name)
            case ast.Nonlocal():
                names.update(node.names)
    return names


class Liveness:
    """For each `if` and loop of a function that has no jumps left, the names that matter when one
    of its blocks ends. It may find a dead name live, never the reverse."""

    def __init__(self, body: list[ast.stmt]) -> None:
        # A closure, a generator or an exception handler can read a name at any time.
        self.always: set[str] = set()
        for node in walk_scope(body):
            if isinstance(node, (*SCOPES, ast.GeneratorExp)):
                own = {a.arg for a in ast.walk(node) if isinstance(a, ast.arg)}
                is_flat = sum(isinstance(inner, SCOPES) for inner in ast.walk(node)) == 1
                self.always |= _read(node) - (own if is_flat else set())
            elif isinstance(node, ast.Try):
                self.always |= _read(*node.handlers, *node.finalbody)
        self.after: dict[ast.AST, set[str]] = {}
        self._block(body, set())

    def _block(self, body: list[ast.stmt], live: set[str]) -> set[str]:
        for statement in reversed(body):
            live = self._statement(statement, live)
        return live

    def _statement(self, node: ast.stmt, live: set[str]) -> set[str]:
        match node:
            case ast.If():
                self.after[node] = live
                return (
                    _read(node.test) | self._block(node.body, live) | self._block(node.orelse, live)
                )
            case ast.While() | ast.For():
                head = live | (_read(node.test) if isinstance(node, ast.While) else set())
                target = [node.target] if isinstance(node, ast.For) else []
                head |= (self._block(node.body, head) - bound(target)) | _read(*target)
                self._block(node.body, head)
                self.after[node] = head
                return head | (_read(node.iter) if isinstance(node, ast.For) else set())
            case ast.With():
                return _read(*node.items) | (self._block(node.body, live) - bound(node.items))
            case ast.Assign() if not any(isinstance(n, ast.NamedExpr) for n in ast.walk(node)):
                return (live - bound(node.targets)) | _read(node)
        # Any other statement may run its blocks in part, or not at all.
        live = live | _read(node)
        for inner in walk_scope(ast.iter_child_nodes(node)) if not isinstance(node, SCOPES) else ():
            if isinstance(inner, ast.If | ast.While | ast.For):
                self.after[inner] = live
        return live
