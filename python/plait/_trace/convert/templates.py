"""Builds syntax trees from text with holes in it."""

import ast
from typing import Any


class _Filler(ast.NodeTransformer):
    def __init__(self, holes: dict[str, Any]) -> None:
        self._holes = holes

    def visit_Name(self, node: ast.Name) -> Any:
        return self._holes.get(node.id, node)

    def visit_Expr(self, node: ast.Expr) -> Any:
        value = self.visit(node.value)
        if isinstance(value, list):
            return value or ast.copy_location(ast.Pass(), node)
        node.value = value
        return node


def statements(text: str, at: Any, **holes: Any) -> list[ast.stmt]:
    """`text`, placed on the first line of `at`. A hole takes an expression or some statements."""
    module = ast.parse(text)
    for node in ast.walk(module):
        if isinstance(node, ast.stmt | ast.expr | ast.arg):
            node.lineno = node.end_lineno = at.lineno
            node.col_offset = node.end_col_offset = at.col_offset
    filled: ast.Module = _Filler(holes).visit(module)
    return ast.fix_missing_locations(filled).body


def expression(text: str, at: Any, **holes: Any) -> ast.expr:
    statement: Any = statements(f"_ = {text}", at, **holes)[0]
    value: ast.expr = statement.value
    return value
