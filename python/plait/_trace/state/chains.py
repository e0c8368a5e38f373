"""Finds in bytecode the expressions that only look things up, such as `self.config["rate"]`.

Python shows a tracing hook a frame's variables but not its stack. A chain can be followed from the
variables alone. Whatever else an instruction does with a value counts as using all of it.
"""

import dis
import enum
import types
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

from plait._trace.bytecode import instructions, line_of
from plait._trace.user_code import RUNTIME


class Root(enum.Enum):
    LOCAL = enum.auto()
    FREE = enum.auto()
    GLOBAL = enum.auto()
    GLOBALS = enum.auto()
    MODULE = enum.auto()
    CONSTANT = enum.auto()
    UNKNOWN = enum.auto()


class Link(enum.Enum):
    ATTRIBUTE = enum.auto()
    ITEM = enum.auto()
    GET = enum.auto()
    CONTAINS = enum.auto()


class Mode(enum.Enum):
    # Goes on to code that may read all of it.
    ESCAPE = enum.auto()
    # Is an operand of a comparison.
    COMPARE = enum.auto()
    # Is only named, or compared by identity.
    KEEP = enum.auto()
    # Goes to a function that reads attributes by computed names.
    REFLECT = enum.auto()
    WRITE = enum.auto()


class Chain(NamedTuple):
    offset: int
    line: int
    root: Root
    name: Any = None
    links: tuple[tuple[Link, "Chain"], ...] = ()
    # Whether the last lookup gives a value of its own if it finds nothing.
    has_fallback: bool = False

    def then(self, link: Link, key: "Chain", has_fallback: bool = False) -> "Chain":
        return self._replace(links=(*self.links, (link, key)), has_fallback=has_fallback)

    def is_global(self, *names: str) -> bool:
        return self.root is Root.GLOBAL and not self.links and self.name in names

    def ends_in(self, *names: str) -> bool:
        if not self.links:
            return self.is_global(*names)
        link, key = self.links[-1]
        return link is Link.ATTRIBUTE and key.root is Root.CONSTANT and key.name in names


class Use(NamedTuple):
    chain: Chain
    mode: Mode
    # What it is an argument of, if that is known.
    callee: Chain | None = None


_IDLE = frozenset({"CACHE", "EXTENDED_ARG", "KW_NAMES", "NOP", "PRECALL", "PUSH_NULL", "RESUME"})
_NAMING = frozenset(dis.opname[code] for code in dis.hasname)
_REFLECTING = ("getattr", "hasattr", "setattr", "delattr", "vars", "copy", "deepcopy", "format")
_UNSEEDED = ("default_rng", "RandomState", "Random", "SystemRandom")
# Stands for a generator that the operating system seeds.
ENTROPY = object()


class _Reader:
    """Keeps the top of the stack, as far down as every instruction since is understood."""

    def __init__(self, code: types.CodeType) -> None:
        self.uses: dict[int, list[Use]] = {}
        self._stack: list[Chain] = []
        self._free = code.co_freevars
        self._first = code.co_varnames[0] if code.co_argcount else None
        self._offset, self._line = 0, code.co_firstlineno
        self._module = self._previous = ""
        self._cells = {*code.co_cellvars, *code.co_freevars}
        reloaded: str | None = None
        for instruction in instructions(code):
            if instruction.is_jump_target:
                self._flush()
            # The hook is called for an instruction's prefix, and not for the instruction.
            if self._previous != "EXTENDED_ARG":
                self._offset = instruction.offset
            self._line = line_of(instruction) or self._line
            if reloaded is not None:
                # It may be the name that was just stored, so it is followed one instruction later.
                self._stack.append(self._variable("LOAD_FAST", reloaded))
                reloaded = None
            if instruction.opname == "STORE_FAST_LOAD_FAST":
                stored, reloaded = instruction.argval
                self._read("STORE_FAST", stored, "")
            elif instruction.opname not in _IDLE:
                self._read(instruction.opname, instruction.argval, instruction.argrepr)
            self._previous = instruction.opname

    def _new(self, root: Root, name: Any = None) -> Chain:
        return Chain(self._offset, self._line, root, name)

    def _pop(self) -> Chain:
        chain = self._stack.pop() if self._stack else self._new(Root.UNKNOWN)
        return self._new(Root.UNKNOWN) if chain.root is Root.UNKNOWN and not chain.links else chain

    def _use(self, chain: Chain, mode: Mode = Mode.ESCAPE, callee: Chain | None = None) -> None:
        is_idle = chain.root in (Root.CONSTANT, Root.UNKNOWN) and chain.name is not ENTROPY
        if (chain.links or not is_idle) and (chain.root, chain.name) != (Root.FREE, RUNTIME):
            self.uses.setdefault(chain.offset, []).append(Use(chain, mode, callee))

    def _flush(self) -> None:
        mode = Mode.ESCAPE
        for chain in self._stack:
            self._use(chain, mode)
            mode = Mode.REFLECT if chain.ends_in(*_REFLECTING) else Mode.ESCAPE
        self._stack.clear()

    def _variable(self, op: str, name: str) -> Chain:
        if op.endswith("GLOBAL"):
            return self._new(Root.GLOBAL, name)
        if "FAST" in op and name in self._cells:
            # It loads the cell for a closure, and not what is in it.
            return self._new(Root.UNKNOWN)
        return self._new(Root.FREE if name in self._free else Root.LOCAL, name)

    def _read(self, op: str, value: Any, text: str) -> None:
        push, constant = self._stack.append, self._new(Root.CONSTANT, value)
        if op in ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"):
            push(constant)
        elif op in ("LOAD_GLOBAL", "LOAD_DEREF") or op.startswith("LOAD_FAST"):
            self._stack += [
                self._variable(op, n) for n in (value if type(value) is tuple else [value])
            ]
        elif op in ("LOAD_ATTR", "LOAD_METHOD"):
            push(self._pop().then(Link.ATTRIBUTE, constant))
        elif op == "BINARY_SUBSCR" or (op, text) == ("BINARY_OP", "[]"):
            key = self._pop()
            push(self._pop().then(Link.ITEM, key))
        elif op == "CONTAINS_OP":
            container = self._pop()
            self._use(container.then(Link.CONTAINS, self._pop()), Mode.KEEP)
            push(self._new(Root.UNKNOWN))
        elif op in ("BINARY_OP", "COMPARE_OP", "IS_OP"):
            mode = {"IS_OP": Mode.KEEP, "COMPARE_OP": Mode.COMPARE}.get(op, Mode.ESCAPE)
            self._use(self._pop(), mode)
            self._use(left := self._pop(), mode)
            if op == "BINARY_OP" and text.endswith("=") and left.links:
                self._use(left._replace(offset=self._offset), Mode.WRITE)
            push(self._new(Root.UNKNOWN))
        elif op == "POP_KW_NAMES":
            self._pop()
        elif op == "COPY" and value <= len(self._stack):
            push(self._stack[-value])
        elif op == "CALL" and value < len(self._stack):
            arguments = [self._pop() for _ in range(value)][::-1]
            push(self._call(self._pop(), arguments))
        else:
            self._finish(op, constant)
            self._flush()

    def _finish(self, op: str, operand: Chain) -> None:
        """For the instructions after which the stack is not followed."""
        name, is_store = operand.name, op.startswith(("STORE_", "DELETE_"))
        if op == "STORE_FAST" or op.endswith(("IF_NONE", "IF_NOT_NONE")):
            self._use(self._pop(), Mode.KEEP)
        elif is_store and op.endswith(("GLOBAL", "DEREF")):
            self._use(self._variable(op, name), Mode.WRITE)
            if op == "STORE_DEREF" and name not in self._free:
                self._use(self._pop(), Mode.KEEP)
        elif is_store and op.endswith("ATTR") and self._previous != "SWAP":
            self._use(self._pop().then(Link.ATTRIBUTE, operand), Mode.WRITE)
        elif is_store and op.endswith("SUBSCR"):
            key = self._pop()
            self._use(self._pop().then(Link.ITEM, key), Mode.WRITE)
        elif op == "SWAP":
            # What is left of the target of `a.b += c`, which has been noted.
            for chain in self._stack:
                self._use(
                    chain, Mode.KEEP if name > 1 and self._previous == "BINARY_OP" else Mode.ESCAPE
                )
            self._stack.clear()
        elif op in ("LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            # In a class's body or an evaluated string, a name may be of either kind.
            self._use(self._new(Root.LOCAL, name))
            self._use(self._new(Root.GLOBAL, name))
        elif op == "IMPORT_NAME":
            self._module = name
        elif op == "IMPORT_FROM":
            self._use(self._new(Root.MODULE, self._module).then(Link.ATTRIBUTE, operand), Mode.KEEP)
        elif op == "MATCH_CLASS":
            self._use_loosely(self._pop().name or ())
        elif op in _NAMING and not is_store:
            # Such as `super().rate`, or any lookup that a later Python adds.
            self._use_loosely([name])

    def _use_loosely(self, names: Iterable[str]) -> None:
        for name in names:
            self._use(self._new(Root.UNKNOWN).then(Link.ATTRIBUTE, self._new(Root.CONSTANT, name)))

    def _call(self, callee: Chain, arguments: list[Chain]) -> Chain:
        count = len(arguments)
        if callee.name == RUNTIME and callee.ends_in("convert") and count == 1:
            return arguments[0]
        if callee.name == RUNTIME and callee.ends_in("attribute") and count == 2:
            return arguments[0].then(Link.ATTRIBUTE, arguments[1])
        if callee.name == RUNTIME and callee.ends_in("is_", "updating"):
            for argument in arguments:
                self._use(argument, Mode.KEEP)
            return self._new(Root.UNKNOWN)
        if callee.is_global("super") and count == 0 and self._first is not None:
            self._use(callee._replace(root=Root.LOCAL, name=self._first))
        if callee.is_global("globals"):
            return callee._replace(root=Root.GLOBALS)
        if callee.ends_in("attrgetter"):
            for path in (a.name for a in arguments if a.root is Root.CONSTANT):
                self._use_loosely(str(path).split("."))
        is_named = count >= 2 and arguments[1].root is not Root.UNKNOWN
        if is_named and callee.is_global("getattr", "hasattr", "setattr", "delattr"):
            chain = self._with_default(arguments[0], Link.ATTRIBUTE, *arguments[1:3])
            if callee.name == "getattr":
                return chain
            mode = Mode.KEEP if callee.name == "hasattr" else Mode.WRITE
            self._use(chain, mode)
        elif callee.links and callee.ends_in("get") and count in (1, 2):
            return self._with_default(
                callee._replace(links=callee.links[:-1]), Link.GET, *arguments
            )
        else:
            self._use(callee)
            mode = Mode.REFLECT if callee.ends_in(*_REFLECTING) else Mode.ESCAPE
            for argument in arguments:
                self._use(argument, mode, callee)
            if count == 0 and callee.ends_in(*_UNSEEDED):
                self._use(callee._replace(root=Root.CONSTANT, name=ENTROPY, links=()))
        return self._new(Root.UNKNOWN)

    def _with_default(
        self, holder: Chain, link: Link, key: Chain, default: Chain | None = None
    ) -> Chain:
        if default is None or (default.root is Root.CONSTANT and default.name is None):
            return holder.then(link, key)
        self._use(default)
        return holder.then(link, key, has_fallback=True)


# Code objects compare by value, without their file, so they are known here by identity.
_known: dict[int, dict[int, list[Use]]] = {}


def uses_in(code: types.CodeType) -> dict[int, list[Use]]:
    """By the offset of the instruction before which each can be followed."""
    if id(code) not in _known:
        _known[id(code)] = _Reader(code).uses
        weakref.finalize(code, _known.pop, id(code), None)
    return _known[id(code)]
