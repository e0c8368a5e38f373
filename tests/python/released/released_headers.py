"""Reads the default arguments of C++ headers, whose values no type can hold."""

import re
from pathlib import Path

INCLUDE = Path(__file__).parents[3] / "include"


def arguments_at(text, start):
    """The arguments of the list that opens just before `start`."""
    arguments, depth = [""], 0
    for character in text[start:]:
        depth += (character in "([{<") - (character in ")]}>")
        if depth < 0:
            break
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    return arguments


def default_arguments(include):
    """Lines such as `sum 2 = false`, with the parameter's position from 0."""
    found = set()
    for header in include.rglob("*.h"):
        text = " ".join(re.sub(r"//.*", "", header.read_text()).split())
        for match in re.finditer(r"(\w+|operator\(\))\(", text):
            for position, argument in enumerate(arguments_at(text, match.end())):
                if default := re.fullmatch(r"[^=]+ \w+ = (.+)", argument):
                    found.add(f"{match[1]} {position} = {default[1]}")
    return found
