"""Writes, from a seed, functions whose control flow works on all kinds of Python object.

A function makes its own objects, changes them in nested blocks, and returns what they then hold. It
also reads outside state, which `change` alters between the calls. Numbers stay small and exact in
binary, so that no comparison is decided by rounding.
"""

import random

HEADER = """\
import collections, configparser, contextlib, dataclasses, enum, itertools, math, threading, types
import numpy as np
import plait

class Plain:
    default = 1.0
    def __init__(self, value):
        self.value = value if value > 0 else 1 - value
    @property
    def capped(self):
        return self.value if self.value < 3 else 3.0
    def bump(self, amount):
        self.value = (self.value + amount) % 8
        return self

class Child(Plain):
    def bump(self, amount):
        return super().bump(amount + super().default)

class Slotted:
    __slots__ = ("value",)
    def __init__(self):
        self.value = 2.0

@dataclasses.dataclass
class Record:
    value: object

class Scaled:
    def __init__(self, holder):
        self.holder = holder
    def __enter__(self):
        self.holder.value = self.holder.value + 1
    def __exit__(self, kind, *rest):
        self.holder.value = (self.holder.value * 2) % 8
        return kind is KeyError

Pair = collections.namedtuple("Pair", "first second")
Mode = enum.Enum("Mode", "LOW HIGH")

def counting(start):
    while True:
        start = (start + 1) % 5
        yield start

def checked(value):
    if value > 4:
        raise ValueError("too large")
    return value

settings = types.SimpleNamespace(rate=1.0, mode=Mode.LOW, rates=[1.0, 2.0])
table = {"a": 1.0}
view = table.values()
weights = np.ones(3)
parser = configparser.ConfigParser()
parser["s"] = {"k": "1"}
event = threading.Event()

def change(call):
    match call:
        case 1:
            settings.rate, table["a"] = 2.0, 3.0
            event.set()
        case 2:
            settings.mode, weights[1], Plain.default = Mode.HIGH, 2.0, 2.0
            settings.rates.append(0.5)
            parser.set("s", "k", "2")

def program(x, n, flag):
    a, b, t = n, 1, x.sum()
    plain, child, slotted, record = Plain(1.0), Child(2.0), Slotted(), Record(t)
    class Local:
        value = 1.0
    items, entries = [t, x[0] * 1], {"p": t, "q": 2 * t}
    others, spare = [t + 1, t], {"p": t * 0, "q": t + 2}
    alias, chosen = items, entries
    seen, recent = {0}, collections.deque([1.0], maxlen=2)
    small, large = np.ones(2), np.ones((120, 120), "float32")
    stream, numbers = counting(0), iter(range(1, 1000))
    count, on = 0, False
    def tick():
        nonlocal count
        count = (count + 1) % 5
        return count
"""
RESULTS = """a, b, t, plain.value, child.value, slotted.value, record.value, Local.value, items, \
others, alias, list(entries.items()), list(spare.items()), list(chosen.values()), len(seen), \
list(recent), small.tolist(), float(large[5, 5]), next(stream), next(numbers), count, on"""

KERAS_HEADER = """\
import plait.keras
import keras

class Gain(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.supports_masking, self.gain = True, 2.0
    def call(self, h):
        if keras.ops.sum(h) > 4:
            h = h / self.gain
        return h

class Penalty(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.supports_masking = True
    def call(self, h):
        self.add_loss(keras.ops.max(h))
        return h

ramp = lambda shape, dtype=None: keras.ops.reshape(keras.ops.arange(8, dtype="float32"), shape) / 2
embed = keras.layers.Embedding(4, 2, mask_zero=True, embeddings_initializer=ramp)
dense = keras.layers.Dense(2, kernel_initializer="identity", bias_initializer="ones")
gain, penalty, pool = Gain(), Penalty(), keras.layers.GlobalAveragePooling1D()
"""
KERAS_START = """\
    h = penalty(embed(plait.asarray([[1, 3, 0, 0]])))
"""


class Writer:
    def __init__(self, seed, with_keras):
        self.random = random.Random(seed)
        self.with_keras = with_keras
        self.names = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def number(self, counters):
        """Follows from Python's numbers, unless a block has made one of them traced."""
        leaf = self.pick("a", "b", "n", "2", "len(x)", "count", *counters)
        return self.pick(
            leaf,
            f"({leaf} + {self.pick('a', 'b', '3')}) % 5",
            f"min({leaf}, 3)",
            self.pick("len(str(4 * x.shape[0]))", "int(isinstance(x.shape[0], int))"),
            f"int(math.sqrt({leaf} % 5))",
            "tick()",
        )

    def value(self, counters):
        own = self.pick(
            *("t", "t", "x[-1]", "plain.value", "plain.capped", "child.value", "slotted.value"),
            *("record.value", "Local.value", "items[0]", "alias[-1]", "chosen['p']", "small[0]"),
            *("entries.get('r', 1.0)", "Plain(t).value", "Pair(t, a).first", "max(1.0, t)"),
        )
        outside = self.pick(
            *("settings.rate", "sum(settings.rates)", "settings.mode.value", "sum(view)"),
            *("float(weights[1])", "parser.getint('s', 'k')", "event.is_set()", "Plain.default"),
        )
        return f"({own} + {self.pick(outside, self.number(counters), 't')}) % 8"

    def condition(self, counters):
        sign = self.pick("<", ">", "!=", ">=")
        return self.pick(
            f"t {sign} {self.pick('1', '3', 'a')}",
            f"{self.value(counters)} {sign} 3",
            f"{self.number(counters)} {sign} {self.pick('1', '2')}",
            f"n {sign} 2",
            self.pick("flag", "on", "on is True", "alias is items", "'r' in entries", "not on"),
        )

    def carried(self, counters):
        """A statement that a node can usually carry."""
        v, k = self.value(counters), self.number(counters)
        target = self.pick("t", "t", "record.value", "items[0]", "alias[1]", "entries['q']")
        return self.pick(
            *[f"{target} = ({v} + t) % 8"] * 4,
            f"{self.pick('a', 'b')} = {k}",
            f"{self.pick('plain', 'slotted', 'Local')}.value = {v}",
            f"{self.pick('plain', 'child')}.bump({v})",
            f"on = {self.pick('True', 'False', 'not on')}",
            f"chosen['p'] = ({v} + t) % 8",
            "tick()",
        )

    def awkward(self, counters):
        v, k = self.value(counters), self.number(counters)
        choices = [
            *(
                "alias = others",
                "alias = [t, t]",
                "chosen = spare",
                "items, others = others, items",
            ),
            *("chosen = {'q': t, 'p': t + 1}", "record = Record(t)", "plain = child"),
            *(f"entries['r'] = {v}", "entries.pop('r', None)", "entries['q'] = entries.pop('q')"),
            *("items.append(t)", "others.reverse()", f"seen.add({k})", "recent.append(2.0)"),
            *("small *= 0.5", f"small[0] = {k}", f"small += {k}", "large *= 0.5"),
            *(
                "a = next(stream)",
                "b = next(numbers) % 5",
                "a = sum(itertools.islice(numbers, 2)) % 5",
            ),
            *(f"late = {v}", "t = (t + late) % 8", f"t = x[{k}]", f"b = 4 // ({k} - 1) % 5"),
            *(
                f"t = checked({v}) + t * 0",
                "t = t + float(t) % 2",
                f"(items, others)[{k} % 2][0] = t",
            ),
            *(f"[record, Record(t)][{k} % 2].value = t + 1", "t = entries['r'] + t * 0"),
            *("t = sum(y for y in items if y > 1) + t * 0", "a = len([y for y in x if y > 0])"),
        ]
        return self.pick(*choices)

    def layer(self):
        return self.pick(
            *("h = dense(h)", "h = gain(h)", "h = penalty(h)", "h = h * 1"),
            *("t = (t + plait.sum(pool(h))) % 8", "t = (t + sum(penalty.losses)) % 8"),
        )

    def block(self, depth, counters, in_loop):
        count = self.random.randint(1, 2)
        lines = [line for _ in range(count) for line in self.statement(depth, counters, in_loop)]
        return ["    " + line for line in lines]

    def statement(self, depth, counters, in_loop):
        roll = self.random.random()
        if depth > 0 and roll < 0.6:
            return self.compound(depth - 1, counters, in_loop)
        if roll > 0.94:
            jump = self.pick(self.footer(), *["break", "continue"] * (2 * in_loop))
            return [f"if {self.condition(counters)}:", f"    {jump}"]
        if self.with_keras and self.random.random() < 0.5:
            return [self.layer()]
        return [self.awkward(counters) if self.random.random() < 0.3 else self.carried(counters)]

    def compound(self, depth, counters, in_loop):
        def body():
            return self.block(depth, counters, in_loop)

        match self.pick("if", "if", "if", "loop", "loop", "loop", "try", "with", "match"):
            case "if":
                otherwise = ["else:", *body()] if self.random.random() < 0.5 else []
                return [f"if {self.condition(counters)}:", *body(), *otherwise]
            case "try":
                caught = self.pick(
                    "Exception", "(ValueError, KeyError, ZeroDivisionError, NameError)"
                )
                last = ["finally:", "    tick()"] if self.random.random() < 0.3 else []
                return ["try:", *body(), f"except {caught}:", *body(), *last]
            case "with":
                manager = self.pick("Scaled(plain)", "contextlib.suppress(KeyError, ValueError)")
                return [f"with {manager}:", *body()]
            case "match":
                subject, case = self.pick(
                    ("on", "True"), ("a", "1 | 2"), ("(on, flag)", "(False, _)"), ("a", "int()")
                )
                cases = [f"case {case}:", *body(), "case _:", *body()]
                return [f"match {subject}:", *("    " + line for line in cases)]
        self.names += 1
        i = f"i{self.names}"
        head = self.pick(
            *[[f"for {i} in range({self.pick('n', 'n', 'len(x)', 'a % 3')}):"]] * 3,
            [f"for {i}, _ in enumerate({self.pick('x', 'tuple(items)', 'settings.rates')}):"],
            [f"for {i}, _ in zip((0, 1), {self.pick('numbers', 'stream', 'others')}):"],
            [f"{i} = 0", f"while {i} < 3 and {self.condition(counters)}:", f"    {i} += 1"],
        )
        return head + self.block(depth, [*counters, i], True)

    def footer(self):
        return f"return {RESULTS}" + (", pool(h), sum(penalty.losses)" if self.with_keras else "")


def source_of(seed, with_keras=False):
    writer = Writer(seed, with_keras)
    lines = [*writer.block(2, [], False), *writer.block(1, [], False)]
    lines += ["    " + writer.footer(), "    late = None"]
    start = KERAS_HEADER + HEADER + KERAS_START if with_keras else HEADER
    return start + "".join(line + "\n" for line in lines)
