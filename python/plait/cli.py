"""The `plait` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from plait import _commands, _core, _devices
from plait._measure.tables import printable


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _one_line(error: Exception) -> str:
    return printable(" ".join(str(error).splitlines()))


def _info(_: argparse.Namespace) -> None:
    print(f"plait {_core.version()}")
    print(f"SIMD target: {_core.simd_target()}")
    print(f"threads: {_core.thread_count()}")
    # With no GPU, asking for the first gives the reason.
    for gpu in _core.devices()[1:] or ["cuda:0"]:
        try:
            print(f"GPU: {_devices.describe(gpu)}")
        except _core.DeviceError as error:
            print(f"GPU: {gpu} cannot be used: {_one_line(error)}")
    if any(_core.device_info(gpu).is_simulated for gpu in _core.gpus_in_use()):
        print(_devices.SIMULATED)
    print(f"default device: {_commands.require_device()}")


def _check(arguments: argparse.Namespace) -> None:
    from plait._check import check

    device = _commands.require_device(arguments.device)
    if device == "cpu":
        raise _commands.CommandError("it compares a GPU with the CPU. Name one: --device cuda.")
    if not check(device):
        sys.exit(1)


def _demo(arguments: argparse.Namespace) -> None:
    _commands.require_device()
    # Keras takes a second to import, and no other command needs it.
    from plait import demo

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
    parser.set_defaults(run=_commands.profile)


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
    parser.set_defaults(run=_commands.bench)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("plait", description="A tracing compiler and Keras backend.")
    commands = parser.add_subparsers(dest="command", required=True)
    info = commands.add_parser("info", help="print the version, SIMD target, threads and GPUs")
    info.set_defaults(run=_info)
    demo = commands.add_parser("demo", help="train a Keras model on batches of changing size")
    demo.add_argument("--steps", type=_positive, default=200, help="default: %(default)s")
    demo.set_defaults(run=_demo)
    check = commands.add_parser("check", help="compare a GPU's results with the CPU's")
    check.add_argument("--device", default="cuda", help="such as cuda:1 (default: %(default)s)")
    check.set_defaults(run=_check)

    _add_profile(commands)
    _add_bench(commands)
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except _commands.CommandError as error:
        parser.exit(2, f"plait {arguments.command}: {printable(str(error))}\n")
    except (_core.DeviceError, MemoryError) as error:
        parser.exit(2, f"plait {arguments.command}: {_one_line(error) or 'out of memory.'}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted.\n")
