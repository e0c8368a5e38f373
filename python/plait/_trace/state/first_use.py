"""Tells whether a trace that set something on its way is right for the calls that find it set."""

import ast
import linecache

from plait._trace.state.record import Moment


def _only_stores(statement: ast.stmt, names: set[object]) -> bool:
    """Whether it binds nothing but outside state, and runs nothing for its effect."""
    if isinstance(statement, ast.AnnAssign | ast.AugAssign):
        targets: list[ast.expr] = [statement.target]
    elif isinstance(statement, ast.Assign):
        targets = statement.targets
    elif isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return getattr(statement.value.func, "attr", None) == "append"
    else:
        return False
    parts = [part for target in targets for part in getattr(target, "elts", [target])]
    is_local = any(isinstance(part, ast.Name) and part.id not in names for part in parts)
    called = (node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute))
    return not is_local and not any(name.startswith("assign") for name in called)


def branch_at(tested: Moment) -> ast.If | None:
    """The innermost `if` around that line, if its source is at hand."""
    try:
        tree = ast.parse("".join(linecache.getlines(tested.file)))
    except SyntaxError:
        return None
    branches = (node for node in ast.walk(tree) if isinstance(node, ast.If))
    around = [b for b in branches if b.lineno <= tested.line <= (b.end_lineno or 0)]
    return max(around, key=lambda branch: branch.lineno, default=None)


def is_plain_setup(branch: ast.If, names: set[object]) -> bool:
    """Whether it has no `else`, and its body only stores. The calls that skip such a body compute
    what the traced call did. `names` are the keys that changed."""
    return not branch.orelse and all(_only_stores(line, names) for line in branch.body)
