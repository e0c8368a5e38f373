"""Makes the read of a name that only some paths bind raise on the others, as it does in Python.

A node gives each of its results some value on every path. So such a name gets a flag, which the
node carries too, and each read that might find the name unbound checks the flag first.
"""

import ast
from typing import Any

from plait._trace.convert.names import SCOPES, bound, walk_scope
from plait._trace.convert.templates import expression, statements
from plait._trace.user_code import RUNTIME

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BLOCKS = (ast.If, ast.For, ast.While)
# None stands for a point that is never reached.
Names = frozenset[str] | None


def _meet(*paths: Names) -> Names:
    reached = [names for names in paths if names is not None]
    return frozenset.intersection(*reached) if reached else None


def _own_names(function: ast.Lambda | ast.FunctionDef) -> set[str]:
    body = function.body if isinstance(function.body, list) else []
    declared = (node.names for node in walk_scope(body) if isinstance(node, ast.Nonlocal))
    parameters = (node.arg for node in walk_scope([function.args]) if isinstance(node, ast.arg))
    return bound(body).difference(*declared).union(parameters)


class _UnsureReads:
    """Finds the reads of `names` that are not sure to find them bound."""

    def __init__(self, body: list[ast.stmt], names: set[str], parameters: set[str]) -> None:
        self._names = names
        self.reads: set[ast.Name] = set()
        # Names that are read later by a closure, or bound or unbound where no flag can follow.
        self.unflaggable: set[str] = set()
        self._deleted: set[str] = set()
        for node in walk_scope(body):
            match node:
                case ast.Name(name, ast.Del()) | ast.ExceptHandler(_, str(name)):
                    self._deleted.add(name)
                case ast.NamedExpr(ast.Name(name)):
                    self.unflaggable.add(name)
                case ast.match_case(pattern):
                    self.unflaggable |= bound([pattern])
                case _ if isinstance(node, SCOPES):
                    inner = (n for n in ast.walk(node) if isinstance(n, ast.Nonlocal))
                    self.unflaggable.update(*(declaration.names for declaration in inner))
        self.unflaggable |= self._deleted
        self._block(body, frozenset(parameters))

    def _read(self, node: ast.AST, sure: frozenset[str], is_later: bool = False) -> None:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            if node.id in self._names and (node.id not in sure or node.id in self._deleted):
                self.reads.add(node)
                self.unflaggable |= {node.id} if is_later else set()
        elif isinstance(node, _COMPREHENSIONS):
            self._read(node.generators[0].iter, sure, is_later)
            sure |= bound(part.target for part in node.generators)
        elif isinstance(node, ast.Lambda | ast.FunctionDef):
            self._read(node.args, sure, is_later)
            sure |= _own_names(node)
        for child in ast.iter_child_nodes(node):
            self._read(child, sure, is_later or isinstance(node, SCOPES))

    def _block(self, body: list[ast.stmt], sure: Names) -> Names:
        for statement in body:
            sure = None if sure is None else self._statement(statement, sure)
        return sure

    def _statement(self, node: ast.stmt, sure: frozenset[str]) -> Names:
        match node:
            case ast.If(test, then, otherwise):
                self._read(test, sure)
                return _meet(self._block(then, sure), self._block(otherwise, sure))
            case ast.For() | ast.While():
                head = [node.iter, node.target] if isinstance(node, ast.For) else [node.test]
                for part in head:
                    self._read(part, sure)
                self._block(node.body, sure | bound(head[1:]))
                self._block(node.orelse, sure)
                return sure
            case ast.With(items, body):
                for item in items:
                    self._read(item, sure)
                    sure |= bound([item])
                return self._block(body, sure)
            case ast.Try(body, handlers, otherwise, last):
                ends = [self._block(handler.body, sure) for handler in handlers]
                self._block(last, sure)
                return _meet(self._block(body + otherwise, sure), *ends)
            case ast.Match(subject, cases):
                for part in [subject, *(case.guard for case in cases if case.guard)]:
                    self._read(part, sure)
                return _meet(sure, *(self._block(c.body, sure | bound([c.pattern])) for c in cases))
            case ast.AugAssign(ast.Name(name) as target) if name in self._names - sure:
                self.reads.add(target)
        self._read(node, sure)
        if isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue):
            return None
        has_walrus = any(isinstance(inner, ast.NamedExpr) for inner in walk_scope([node]))
        return sure if has_walrus else sure | bound([node])


def _flag(name: str) -> str:
    return f"__bound_{name}__"


class _Flagger(ast.NodeTransformer):
    def __init__(self, names: set[str], reads: set[ast.Name], file: str) -> None:
        self._names, self._reads, self._file = names, reads, file

    def _check(self, node: ast.Name) -> str:
        site = (self._file, node.lineno, -1, False)
        return f"{RUNTIME}.require_bound({site!r}, {_flag(node.id)}, {node.id!r})"

    def _marks(self, nodes: list[Any], at: ast.AST) -> list[ast.stmt]:
        names = sorted(bound(nodes) & self._names)
        return statements("\n".join(f"{_flag(name)} = True" for name in names), at)

    def visit(self, node: Any) -> Any:
        if node in self._reads and node.id in self._names and isinstance(node.ctx, ast.Load):
            return expression(f"({self._check(node)}, NAME)[1]", node, NAME=node)
        if not isinstance(node, SCOPES):
            self.generic_visit(node)
        match node:
            case ast.For(target):
                node.body = self._marks([target], node) + node.body
            case ast.With(items):
                node.body = self._marks(items, node) + node.body
            case ast.AugAssign(ast.Name(name) as target) if (
                target in self._reads and name in self._names
            ):
                return [*statements(self._check(target), node), node]
            case ast.stmt() if isinstance(node, SCOPES) or (
                not hasattr(node, "body") and not isinstance(node, ast.Match)
            ):
                return [node, *self._marks([node], node)]
        return node


def flag_unbound(function: ast.FunctionDef, own: set[str], file: str) -> set[str]:
    """Changes `function` in place. Gives those of its `own` names whose reads it cannot check."""
    body = function.body
    parameters = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    in_blocks = bound(node for node in walk_scope(body) if isinstance(node, _BLOCKS))
    found = _UnsureReads(body, own & in_blocks, parameters)
    unsure = {read.id for read in found.reads}
    if flagged := unsure - found.unflaggable:
        start = statements("\n".join(f"{_flag(name)} = False" for name in sorted(flagged)), body[0])
        module: Any = _Flagger(flagged, found.reads, file).generic_visit(ast.Module(body, []))
        function.body = start + module.body
    return unsure & found.unflaggable
