"""The `plait` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plait import _core
from plait._cli import bench, check, info, profile
from plait._cli.errors import CommandError, one_line, require_device
from plait._measure.tables import printable


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _demo(arguments: argparse.Namespace) -> None:
    require_device()
    # Keras takes a second to import, and no other command needs it.
    from plait._cli import demo

    demo.run(arguments.steps)


def _add_profile(commands: Any) -> None:
    parser = commands.add_parser(
        "profile",
        help="run a script, and report where its time went",
        description="Runs an unchanged script, with Keras on plait, and reports its time by part, "
        "loop, layer and line. Options go before the script; what follows it is the script's.",
    )
    parser.add_argument("script", type=Path, help="a Python file")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to the script")
    parser.add_argument(
        "--json", action="store_true", help="print JSON, and send the script's output to stderr"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="also write a page (.html) or a Perfetto timeline (.json); may be repeated",
    )
    parser.set_defaults(run=profile.run)


def _add_bench(commands: Any) -> None:
    parser = commands.add_parser(
        "bench",
        help="compare eager, graph and compiled runs of a saved model",
        description="Times a saved model eagerly, as a graph and compiled, on made-up data: its "
        "training step if it was saved with a loss, and otherwise its prediction.",
    )
    parser.add_argument("model", type=Path, help="a .keras file; no code in it is run")
    for name, default, meaning in (
        ("--batch", 32, "rows in a batch"),
        ("--free-size", 32, "the length of each other axis that the model leaves open"),
        ("--max-time", 5, "seconds to spend on timing"),
    ):
        words = f"{meaning} (default: %(default)s)"
        parser.add_argument(name, type=_positive, default=default, metavar="N", help=words)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=bench.run)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("plait", description="A tracing compiler and Keras backend.")
    commands = parser.add_subparsers(dest="command", required=True)
    command = commands.add_parser("info", help="print the version, SIMD target, threads and GPUs")
    command.set_defaults(run=info.run)
    command = commands.add_parser("demo", help="train a Keras model on batches of changing size")
    command.add_argument("--steps", type=_positive, default=200, help="default: %(default)s")
    command.set_defaults(run=_demo)
    command = commands.add_parser("check", help="compare a GPU's results with the CPU's")
    command.add_argument("--device", default="cuda", help="such as cuda:1 (default: %(default)s)")
    command.set_defaults(run=check.run)

    _add_profile(commands)
    _add_bench(commands)
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except CommandError as error:
        parser.exit(2, f"plait {arguments.command}: {printable(str(error))}\n")
    except (_core.DeviceError, MemoryError) as error:
        parser.exit(2, f"plait {arguments.command}: {one_line(error) or 'out of memory.'}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted.\n")
