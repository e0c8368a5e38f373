"""The `plait` command."""

import argparse
from collections.abc import Sequence

from plait import _core


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _info(_: argparse.Namespace) -> None:
    print(f"plait {_core.version()}")
    print(f"SIMD target: {_core.simd_target()}")
    print(f"threads: {_core.thread_count()}")


def _demo(arguments: argparse.Namespace) -> None:
    # Keras takes a second to import, and no other command needs it.
    from plait import demo

    demo.run(arguments.steps)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("plait", description="A tracing compiler and Keras backend.")
    commands = parser.add_subparsers(dest="command", required=True)
    info = commands.add_parser("info", help="print the version, SIMD target and thread count")
    info.set_defaults(run=_info)
    demo = commands.add_parser("demo", help="train a Keras model on batches of changing size")
    demo.add_argument("--steps", type=_positive, default=200, help="default: %(default)s")
    demo.set_defaults(run=_demo)

    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted.\n")
