"""Finds a function's syntax tree, and compiles a rewritten one in its place."""

import __future__

import ast
import copy
import functools
import inspect
import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from plait._trace.convert import names
from plait._trace.convert.expressions import Source
from plait._trace.convert.rewrite import rewrite
from plait._trace.user_code import RUNTIME

Definition = ast.FunctionDef | ast.Lambda


class _File(NamedTuple):
    text: str
    # By first line: each function, with the class that mangles its private names.
    definitions: dict[int, list[tuple[Definition, str | None]]]
    # Python compiles a call on one of these differently.
    imported: set[str]
    properties: frozenset[str]


def _definitions(node: ast.AST, owner: str | None) -> Iterator[tuple[Definition, str | None]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield child, owner
        yield from _definitions(child, child.name if isinstance(child, ast.ClassDef) else owner)


@functools.lru_cache(maxsize=32)
def _parsed(text: str) -> _File:
    tree = ast.parse(text)
    found: dict[int, list[tuple[Definition, str | None]]] = {}
    properties = set()
    for node, owner in _definitions(tree, None):
        decorators = getattr(node, "decorator_list", ())
        found.setdefault(min(each.lineno for each in (node, *decorators)), []).append((node, owner))
        if any(getattr(decorator, "id", None) == "property" for decorator in decorators):
            properties.add(getattr(node, "name", ""))
    imports = (node for node in names.walk_scope(tree.body) if isinstance(node, ast.alias))
    return _File(text, found, names.bound(imports) - {"*"}, frozenset(properties))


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
        vars(node)["type_params"] = []
        # Its own name must go on meaning what it means in the user's scope.
        node.name = "__converted__"
    return node


def _module_with(
    node: Definition, owner: str | None, like: types.CodeType, imported: set[str]
) -> ast.Module:
    """`node`, where the free variables of `like`, and the runtime, are in scope."""
    lines = [f"import _ as {name}" for name in sorted(imported)]
    lines.append(f"def outer({', '.join([*like.co_freevars, RUNTIME])}):")
    if owner is not None and owner not in like.co_freevars:
        lines.append(f" global {owner}")
    lines.append(" pass" if owner is None else f" class {owner}: pass")
    module = ast.parse("\n".join(lines))
    parent: Any = module.body[-1]
    if owner is not None:
        parent = parent.body[-1]
    parent.body = [node if isinstance(node, ast.stmt) else ast.copy_location(ast.Expr(node), node)]
    return module


def _compile(module: ast.Module, owner: str | None, like: types.CodeType) -> types.CodeType:
    flags = like.co_flags & __future__.annotations.compiler_flag
    code: types.CodeType = compile(module, like.co_filename, "exec", flags, dont_inherit=True)
    for _ in range(2 if owner is None else 3):
        code = next(c for c in code.co_consts if isinstance(c, types.CodeType))
    return code


def _meaning(value: Any) -> object:
    """All of a code object, or of one of its constants, but its name and its place in the file."""
    if not isinstance(value, types.CodeType):
        is_qualified_name = isinstance(value, str) and "<locals>" in value
        return (
            None
            if is_qualified_name
            else sorted(map(repr, value))
            if type(value) is frozenset
            else repr(value)
        )
    fields = (getattr(value, f"co_{name}", None) for name in _FIELDS)
    return [*fields, value.co_flags & _KINDS, *map(_meaning, value.co_consts)]


_FIELDS = (
    *("code", "exceptiontable", "names", "varnames", "freevars", "cellvars"),
    *("argcount", "posonlyargcount", "kwonlyargcount"),
)
_KINDS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE


def _is_source_of(
    function: types.FunctionType, node: Definition, owner: str | None, file: _File
) -> bool:
    """Whether it compiles to the very same code. A notebook compiles it without the imports."""
    code = function.__code__
    for imported in (file.imported, set()):
        module = _module_with(_bare(node), owner, code, imported)
        if "@pytest_ar" in function.__globals__:
            # pytest rewrote the file's asserts when it imported it.
            sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(module, file.text.encode())
        if _meaning(_compile(module, owner, code)) == _meaning(code):
            return True
    return False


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
            file = _parsed(text)
            for node, owner in file.definitions.get(code.co_firstlineno, ()):
                is_named = getattr(node, "name", "<lambda>") == code.co_name
                if is_named and _is_source_of(function, node, owner, file):
                    changed = rewrite(_bare(node), Source(code.co_filename, file.properties))
                    module = _module_with(changed, owner, code, set())
                    return _renamed(_compile(module, owner, code), code)
        except SyntaxError:
            return None
    return None


def rewritten_text(function: types.FunctionType) -> str | None:
    """What `rewritten` compiles, for people to read."""
    code = function.__code__
    file = _parsed(_text_of(function))
    for node, _ in file.definitions.get(code.co_firstlineno, ()):
        changed = rewrite(_bare(node), Source(code.co_filename, file.properties))
        if isinstance(changed, ast.FunctionDef):
            changed.name = code.co_name
        return ast.unparse(ast.fix_missing_locations(changed))
    return None
