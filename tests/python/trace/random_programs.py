"""Writes small Python functions with nested control flow, from a seed."""

import random

# Floats stay small and are exact in binary, so that no comparison is decided by rounding.
HEADER = """\
import plait

def helper(value, limit):
    if value > limit:
        return limit
    return value - 1

def program(x, n, flag, counter, lines):
    a, b, total = n, 1, 0
    t, u = x.sum(), x[0] * 1
    results = {"best": u}
"""
FOOTER = "    return a, b, total, t, u, results\n"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def integer(self, counters):
        leaf = lambda: self.pick("a", "b", "n", "2", "3", "len(x)", *counters)  # noqa: E731
        return self.pick(
            leaf(),
            f"({leaf()} {self.pick('+', '-', '*')} {leaf()}) % 7",
            f"({leaf()} - 4) // 2",
            f"{self.pick('min', 'max', 'helper')}({leaf()}, {leaf()})",
        )

    def tensor(self, counters):
        leaf = lambda: self.pick("t", "u", "x[-1]", "results['best']")  # noqa: E731
        return self.pick(
            f"({leaf()} + {self.integer(counters)}) % 8",
            f"({leaf()} - {leaf()}) % 5 - 2",
            f"helper({leaf()}, {leaf()})",
            f"x[({self.integer(counters)}) % len(x)]",
            f"({leaf()} if {self.condition(counters, 0)} else {leaf()} + 0.5)",
        )

    def condition(self, counters, depth=1):
        if depth > 0 and self.random.random() < 0.4:
            left, right = self.condition(counters, 0), self.condition(counters, 0)
            return self.pick(f"{left} and {right}", f"{left} or {right}", f"not {left}")
        sign = self.pick("<", ">", "==", "!=", ">=")
        return self.pick(
            f"{self.pick('t', 'u')} {sign} {self.pick('u', '1', 'a')}",
            f"{self.integer(counters)} {sign} {self.pick('1', '2', 'b')}",
            f"0 < {self.pick('a', 't')} <= 3",
            "flag",
        )

    def block(self, depth, counters, in_loop):
        count = self.random.randint(1, 3)
        lines = [line for _ in range(count) for line in self.statement(depth, counters, in_loop)]
        return ["    " + line for line in lines]

    def statement(self, depth, counters, in_loop):
        roll = self.random.random()
        if depth > 0 and roll < 0.25:
            lines = [f"if {self.condition(counters)}:", *self.block(depth - 1, counters, in_loop)]
            if self.random.random() < 0.5:
                lines += ["else:", *self.block(depth - 1, counters, in_loop)]
            return lines
        if depth > 0 and roll < 0.55:
            return self.loop(depth, counters, in_loop)
        if roll < 0.68:
            jumps = ["break", "continue"] * 2 if in_loop else []
            return [f"if {self.condition(counters)}:", "    " + self.pick(FOOTER.strip(), *jumps)]
        return [
            self.pick(
                f"{self.pick('a', 'b')} = {self.integer(counters)}",
                f"{self.pick('t', 'u')} = {self.tensor(counters)}",
                f"total += {self.tensor(counters)}",
                f"results['best'] = {self.tensor(counters)}",
                f"counter.assign_add({self.tensor(counters)})",
                f"print(f'{{a}} {{t:.1f}}', {self.integer(counters)}, file=lines)",
                "t, u = u, t",
            )
        ]

    def loop(self, depth, counters, in_loop):
        self.loops += 1
        i = f"i{self.loops}"
        bound = self.pick("n", "2", "len(x)", "a % 3", "int(abs(t)) % 3")
        head = self.pick(
            [f"for {i} in range({bound}):"],
            [f"for {i} in range({bound}, -1, -2):"],
            [f"for {i}, u in enumerate(x):"],
            [f"for {i} in (1, 2):"],
            [f"{i} = 0", f"while {i} < {bound}:", f"    {i} += 1"],
            [f"{i} = 0", "while True:", f"    {i} += 1", f"    if {i} > {bound}:", "        break"],
        )
        lines = head + self.block(depth - 1, [*counters, i], True)
        if self.random.random() < 0.2:
            lines += ["else:", *self.block(0, counters, in_loop)]
        return lines


def source_of(seed):
    writer = Writer(seed)
    lines = [*writer.block(3, [], False), *writer.block(2, [], False)]
    return HEADER + "".join(line + "\n" for line in lines) + FOOTER
