"""Makes Python's control flow on tensors and symbolic numbers into nodes of the graph.

A function's source is rewritten so that each `if`, loop and call goes through `runtime`, which
decides by the values it meets whether Python runs the statement or the graph does. The new code
keeps the file's name and line numbers, so errors, guards and debuggers show the user's lines.
"""

from plait._trace.convert.functions import convert, convert_if_tracing

__all__ = ["convert", "convert_if_tracing"]
