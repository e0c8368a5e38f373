"""Rewrites calls, `and`, `or`, `not` and conditional expressions."""

import ast
import copy
import itertools
from typing import Any, NamedTuple

from plait._trace.convert.templates import expression
from plait._trace.user_code import RUNTIME

_ROWS = frozenset({"range", "arange", "count", "enumerate", "zip", "reversed"})


def _can_defer(*nodes: ast.AST) -> bool:
    """Whether they mean the same inside a lambda."""
    kinds = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await
    return not any(isinstance(inner, kinds) for node in nodes for inner in ast.walk(node))


def _is_print(function: ast.expr) -> bool:
    match function:
        case ast.Name("print") | ast.Attribute(ast.Name("plait" | "tf"), "print"):
            return True
    return False


def _is_text_summary(function: ast.expr) -> bool:
    return ast.unparse(function) in ("summary.text", "plait.summary.text", "tf.summary.text")


def _orders(node: ast.Compare) -> bool:
    return not isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn)


class Source(NamedTuple):
    file: str
    # The names of the properties that it defines.
    properties: frozenset[str]


class ExpressionRewriter(ast.NodeTransformer):
    def __init__(self, source: Source) -> None:
        self.source = source
        # Outside loops a subscript stays as it is, which lets state guards see the one entry read.
        self.loop_depth = 0
        self._sites = itertools.count()

    def site(self, node: Any, is_loop: bool = False) -> str:
        return repr((self.source.file, node.lineno, next(self._sites), is_loop))

    def test(self, node: ast.expr, lift_sizes: bool = False) -> ast.expr:
        """An expression of which only the truth matters. A loop's test must compare sizes without
        a guard, or it would unroll. No test can guard a size that is known only at run time."""

        def truth(operand: ast.expr) -> ast.expr:
            return expression(f"{RUNTIME}.truth(X)", operand, X=self.test(operand, lift_sizes))

        if isinstance(node, ast.BoolOp) and _can_defer(node):
            return self._short_circuit(node, [truth(value) for value in node.values])
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and (lift_sizes or _orders(node)):
            lift = "lift" if lift_sizes else "lift_late"
            sides = [self.visit(side) for side in (node.left, node.comparators[0])]
            lifted = [expression(f"{RUNTIME}.{lift}(X)", node, X=side) for side in sides]
            return ast.copy_location(ast.Compare(lifted[0], node.ops, lifted[1:]), node)
        result: ast.expr = self.visit(node)
        return result

    def iterable(self, node: ast.expr) -> ast.expr:
        """What a `for` goes over. Only there may `range` and its like give symbolic lengths."""
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name) as function) if name in _ROWS:
                node.args = [self.iterable(argument) for argument in node.args]
                node.keywords = [self.visit(keyword) for keyword in node.keywords]
                node.func = expression(f"{RUNTIME}.rows_maker(F)", function, F=self.visit(function))
                return node
        result: ast.expr = self.visit(node)
        return result

    def _short_circuit(self, node: ast.BoolOp, operands: list[ast.expr]) -> ast.expr:
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        result = operands[-1]
        for operand, at in zip(operands[-2::-1], node.values[-1:0:-1], strict=True):
            text = f"{RUNTIME}.{name}({self.site(at)}, A, lambda: B)"
            result = expression(text, node, A=operand, B=result)
        return result

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if not _can_defer(node):
            return self.generic_visit(node)
        return self._short_circuit(node, [self.visit(value) for value in node.values])

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) == 1 and isinstance(node.ops[0], ast.In | ast.NotIn):
            holes = {"A": self.visit(node.left), "B": self.visit(node.comparators[0])}
            text = f"{RUNTIME}.contains(A, B)"
            is_negated = isinstance(node.ops[0], ast.NotIn)
            return expression(f"{RUNTIME}.not_({text})" if is_negated else text, node, **holes)
        match node:
            case ast.Compare(_, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                pass
            case ast.Compare(left, [ast.Is() | ast.IsNot() as op], [right]):
                text = f"{RUNTIME}.is_(A, B)"
                text = f"{RUNTIME}.not_({text})" if isinstance(op, ast.IsNot) else text
                return expression(text, node, A=self.visit(left), B=self.visit(right))
        middle = node.comparators[:-1]
        if not middle or not all(isinstance(x, ast.Name | ast.Constant) for x in middle):
            return self.generic_visit(node)
        sides = itertools.pairwise([node.left, *node.comparators])
        pairs: list[ast.expr] = [
            ast.copy_location(ast.Compare(copy.copy(a), [op], [b]), a)
            for op, (a, b) in zip(node.ops, sides, strict=True)
        ]
        return self.visit(ast.copy_location(ast.BoolOp(ast.And(), pairs), node))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        is_property = node.attr in self.source.properties and not node.attr.startswith("__")
        if not is_property or not isinstance(node.ctx, ast.Load):
            return node
        return expression(f"{RUNTIME}.attribute(A, {node.attr!r})", node, A=node.value)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        is_fixed = all(isinstance(part, ast.Constant | ast.Slice) for part in parts)
        if is_fixed or self.loop_depth == 0 or not isinstance(node.ctx, ast.Load):
            return node
        return expression(
            f"{RUNTIME}.subscript(A, {RUNTIME}.key[B])", node, A=node.value, B=node.slice
        )

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return expression(f"{RUNTIME}.not_(X)", node, X=self.test(node.operand))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _can_defer(node.body, node.orelse):
            return self.generic_visit(node)
        text = f"{RUNTIME}.choose({self.site(node)}, TEST, lambda: A, lambda: B)"
        holes = {"A": self.visit(node.body), "B": self.visit(node.orelse)}
        return expression(text, node, TEST=self.test(node.test), **holes)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Attribute) and ast.unparse(node.func.value) == RUNTIME:
            return node
        is_print, is_summary = _is_print(node.func), _is_text_summary(node.func)
        node.args = [
            self._text(argument) if is_print or (is_summary and i == 1) else self.visit(argument)
            for i, argument in enumerate(node.args)
        ]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        node.func = expression(f"{RUNTIME}.convert(F)", node.func, F=self.visit(node.func))
        return node

    def _text(self, node: ast.expr) -> ast.expr:
        """Text to print or log. If it formats values, that waits until they are known."""
        operands: list[ast.expr]
        match node:
            case ast.JoinedStr():
                fields = [part for part in node.values if isinstance(part, ast.FormattedValue)]
                operands = [field.value for field in fields]
                for i, field in enumerate(fields):
                    field.value = expression(f"__values__[{i}]", node)
                formatter = expression("lambda *__values__: TEXT", node, TEXT=node)
            case ast.BinOp(ast.Constant(str()) as text, ast.Mod(), right):
                formatter, operands = expression("TEXT.__mod__", node, TEXT=text), [right]
            case ast.Call(ast.Attribute(ast.Constant(str()), "format") as method, given, []):
                formatter, operands = method, given
            case _:
                result: ast.expr = self.visit(node)
                return result
        call: Any = expression(f"{RUNTIME}.formatted(F)", node, F=formatter)
        call.args += [self.visit(operand) for operand in operands]
        return ast.fix_missing_locations(call)  # type: ignore[no-any-return]
