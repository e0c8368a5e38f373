"""Rewrites a function so that its branches, loops and calls go through the runtime.

A block becomes a closure that declares its names nonlocal. The runtime then reads and sets them
through their cells, where a name that is not bound yet needs no special case.
"""

import ast
import itertools
from typing import Any, TypeVar

from plait._trace.convert import names
from plait._trace.convert.expressions import ExpressionRewriter, Source
from plait._trace.convert.jumps import JUMP, has_jump_in_finally, lower_jumps
from plait._trace.convert.templates import expression, statements
from plait._trace.convert.unbound import flag_unbound
from plait._trace.user_code import RESULT, RUNTIME

Definition = TypeVar("Definition", bound=ast.FunctionDef | ast.Lambda)


def _can_rewrite(body: list[Any]) -> bool:
    """Generators, and code that looks at its own frame, cannot be cut into closures."""
    for node in names.walk_scope(body):
        match node:
            case ast.Yield() | ast.YieldFrom() | ast.Await():
                return False
            case ast.stmt() if type(node).__name__ == "TryStar":  # Python 3.10 has no such class.
                return False
            case ast.Call(ast.Name("locals" | "eval" | "exec")) | ast.Call(ast.Name("vars"), []):
                return False
    return not has_jump_in_finally(body)


class _Normalizer(ast.NodeTransformer):
    """Takes out of a function's own scope what closures would change the meaning of."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self._first = next(iter([*function.args.posonlyargs, *function.args.args]), None)

    def visit(self, node: Any) -> Any:
        match node:
            case ast.Global() | ast.Nonlocal():
                (self.globals if isinstance(node, ast.Global) else self.nonlocals).update(
                    node.names
                )
                return ast.copy_location(ast.Pass(), node)
            case ast.AnnAssign(target, _, value):
                plain = ast.Pass() if value is None else ast.Assign([target], self.visit(value))
                return ast.copy_location(plain, node)
            case ast.Assert(test, message):
                text = f"if not TEST: raise AssertionError({'' if message is None else 'MESSAGE'})"
                return statements(text, node, TEST=self.visit(test), MESSAGE=message)
            case ast.Call(ast.Name("super"), []) if self._first is not None:
                return expression(f"super(__class__, {self._first.arg})", node)
        return node if isinstance(node, names.SCOPES) else self.generic_visit(node)


class _FunctionRewriter(ExpressionRewriter):
    def __init__(self, function: ast.FunctionDef, source: Source) -> None:
        super().__init__(source)
        self._function = function
        normalizer = _Normalizer(function)
        module = normalizer.generic_visit(ast.Module(function.body, []))
        assert isinstance(module, ast.Module)
        function.body = module.body
        self._globals, self._nonlocals = normalizer.globals, normalizer.nonlocals
        own = names.bound(function.body) - self._globals - self._nonlocals
        self._unchecked = flag_unbound(function, own, source.file) | self._globals | self._nonlocals
        self._stoppable = lower_jumps(function)
        self._liveness = names.Liveness(function.body)
        self._numbers = itertools.count()

    def run(self) -> None:
        function = self._function
        own = names.bound(function.body) - self._globals - self._nonlocals
        own -= {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
        # An annotation makes a name local without binding it.
        lines = [*self._declarations(self._nonlocals), *(f"{name}: 0" for name in sorted(own))]
        header = statements("\n".join(lines), function.body[0])
        function.body = header + self._visit_all(function.body)

    def _declarations(self, outer: set[str]) -> list[str]:
        groups = [("global", self._globals), ("nonlocal", outer - self._globals)]
        return [f"{word} {', '.join(sorted(group))}" for word, group in groups if group]

    def _visit_all(self, body: list[ast.stmt]) -> list[ast.stmt]:
        results = [self.visit(statement) for statement in body]
        return [new for result in results for new in (result if type(result) is list else [result])]

    def _block(
        self, body: list[ast.stmt], at: ast.stmt, bound: set[str], parameter: str = ""
    ) -> tuple[str, list[ast.stmt]]:
        name = f"__block_{next(self._numbers)}__"
        header = statements("\n".join(self._declarations(bound)), at)
        text = f"def {name}({parameter}): BODY"
        self.loop_depth += isinstance(at, ast.For | ast.While)
        body = self._visit_all(body)
        self.loop_depth -= isinstance(at, ast.For | ast.While)
        return name, statements(text, at, BODY=header + body)

    def _scope(self, node: ast.stmt, bound: set[str]) -> str:
        """The cells whose values do not matter after the block, at all or if it returns, and those
        that it may leave unbound."""
        private = bound - self._globals - self._nonlocals - self._liveness.always - {JUMP, RESULT}
        groups = (private - self._liveness.after[node], private, bound - self._unchecked)
        closures = [f"lambda: [{', '.join(sorted(group))}]" for group in groups]
        return f"{RUNTIME}.Scope({', '.join(closures)}, lambda: {JUMP})"

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        bound = names.bound(node.body + node.orelse)
        then, first = self._block(node.body, node, bound)
        otherwise, second = self._block(node.orelse, node, bound)
        call = f"if_({self.site(node)}, TEST, {then}, {otherwise}, {self._scope(node, bound)})"
        return [*first, *second, *statements(f"{RUNTIME}.{call}", node, TEST=self.test(node.test))]

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        bound = names.bound([node.test, *node.body])
        condition = self.test(node.test, lift_sizes=True)
        test, first = self._block([], node, bound)
        definition: Any = first[0]
        definition.body += statements("return TEST", node, TEST=condition)
        body, second = self._block(node.body, node, bound)
        arguments = f"{test}, {body}, {self._scope(node, bound)}, {node in self._stoppable}"
        call = f"{RUNTIME}.while_({self.site(node, is_loop=True)}, {arguments})"
        return [*first, *second, *statements(call, node)]

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        bound = names.bound([node.target, *node.body])
        take = statements("TARGET = __item__", node, TARGET=node.target)
        body, definition = self._block(take + node.body, node, bound, "__item__")
        arguments = f"ITEMS, {body}, {self._scope(node, bound)}, {node in self._stoppable}"
        call = f"{RUNTIME}.for_({self.site(node, is_loop=True)}, {arguments})"
        return [*definition, *statements(call, node, ITEMS=self.iterable(node.iter))]

    def visit_Raise(self, node: ast.Raise) -> ast.Raise:
        if node.exc is not None:
            node.exc = expression(f"{RUNTIME}.raised(ERROR)", node, ERROR=self.visit(node.exc))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return rewrite(node, self.source)

    def visit_AsyncFunctionDef(self, node: ast.AST) -> ast.AST:
        return node

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return [node]
        return [*statements(f"{RUNTIME}.updating({node.target.id})", node), node]

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        if any(
            isinstance(inner, ast.MatchSingleton) and inner.value is not None
            for inner in ast.walk(node)
        ):
            node.subject = expression(f"{RUNTIME}.with_plain_flags(X)", node, X=node.subject)
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.body = self._visit_all(node.body)
        return node


def rewrite(function: Definition, source: Source) -> Definition:
    """Changes `function` in place, unless it cannot be rewritten, and returns it."""
    if isinstance(function, ast.FunctionDef):
        if _can_rewrite(function.body):
            _FunctionRewriter(function, source).run()
    elif _can_rewrite([function.body]):
        function.body = ExpressionRewriter(source).visit(function.body)
    return ast.fix_missing_locations(function)
