"""Finds a function's syntax tree, and compiles a rewritten one in its place."""

import __future__

import ast
import copy
import dis
import functools
import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any

from plait._trace.bytecode import instructions
from plait._trace.convert.rewrite import RUNTIME, rewrite

Definition = ast.FunctionDef | ast.Lambda


def _definitions(node: ast.AST, owner: str | None) -> Iterator[tuple[Definition, str | None]]:
    """Each function, with the class that mangles its private names."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield child, owner
        yield from _definitions(child, child.name if isinstance(child, ast.ClassDef) else owner)


@functools.lru_cache(maxsize=32)
def _by_first_line(text: str) -> dict[int, list[tuple[Definition, str | None]]]:
    found: dict[int, list[tuple[Definition, str | None]]] = {}
    for node, owner in _definitions(ast.parse(text), None):
        lines = [node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))]
        found.setdefault(min(lines), []).append((node, owner))
    return found


def _bare(node: Definition) -> Definition:
    """A copy without what Python evaluated when it made the function."""
    node = copy.deepcopy(node)
    node.args.defaults = []
    node.args.kw_defaults = [None] * len(node.args.kwonlyargs)
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    if isinstance(node, ast.FunctionDef):
        node.decorator_list, node.returns = [], None
        # Its own name must go on meaning what it means in the user's scope.
        node.name = "__converted__"
    return node


def _compile(node: Definition, owner: str | None, like: types.CodeType) -> types.CodeType:
    """Compiles `node` where the free variables of `like`, and the runtime, are in scope."""
    lines = [f"def outer({', '.join([*like.co_freevars, RUNTIME])}):"]
    if owner is not None and owner not in like.co_freevars:
        lines.append(f" global {owner}")
    lines.append(" pass" if owner is None else f" class {owner}: pass")
    module = ast.parse("\n".join(lines))
    parent: Any = module.body[0]
    if owner is not None:
        parent = parent.body[-1]
    parent.body = [node if isinstance(node, ast.stmt) else ast.copy_location(ast.Expr(node), node)]
    flags = like.co_flags & __future__.annotations.compiler_flag
    code: types.CodeType = compile(module, like.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(2 if owner is None else 3):
        code = next(c for c in code.co_consts if isinstance(c, types.CodeType))
    return code


def _fingerprint(code: types.CodeType) -> list[object]:
    """What must agree if the source is the code's. It ignores choices that depend on the module."""
    marks: list[object] = [code.co_varnames]
    for instruction in instructions(code):
        value = instruction.argval
        if isinstance(value, types.CodeType):
            marks.append(_fingerprint(value))
        elif instruction.opname in ("BINARY_OP", "COMPARE_OP") or instruction.opcode in _NAMING:
            is_qualified_name = isinstance(value, str) and "<locals>" in value
            marks.append(None if is_qualified_name else repr(value))
    return marks


_NAMING = frozenset({*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree})


def _renamed(code: types.CodeType, like: types.CodeType) -> types.CodeType:
    """Gives the function, and the blocks that were cut out of it, the user's name for it."""
    is_ours = code.co_name.startswith(("__converted", "__block", "<lambda>"))
    owner = like if is_ours else code
    consts = tuple(
        _renamed(c, owner) if isinstance(c, types.CodeType) else c for c in code.co_consts
    )
    if sys.version_info >= (3, 11):
        code = code.replace(co_qualname=owner.co_qualname)
    return code.replace(co_consts=consts, co_name=owner.co_name)


def _text_of(function: types.FunctionType) -> str:
    file = function.__code__.co_filename
    if file == "<string>" and "-c" in sys.orig_argv[:-1]:
        return sys.orig_argv[sys.orig_argv.index("-c") + 1]
    return "".join(linecache.getlines(file, function.__globals__))


def rewritten(function: types.FunctionType) -> types.CodeType | None:
    """None unless the source is at hand, and is still what the function was compiled from."""
    code = function.__code__
    text = _text_of(function)
    with warnings.catch_warnings():
        # Python has given any warning about this source already.
        warnings.simplefilter("ignore")
        try:
            for node, owner in _by_first_line(text).get(code.co_firstlineno, ()):
                if getattr(node, "name", "<lambda>") != code.co_name:
                    continue
                # pytest rewrites the asserts of a test, so its code never matches its source.
                if "@pytest_ar" in code.co_names or _fingerprint(code) == _fingerprint(
                    _compile(_bare(node), owner, code)
                ):
                    changed = rewrite(_bare(node), code.co_filename)
                    return _renamed(_compile(changed, owner, code), code)
        except SyntaxError:
            return None
    return None
