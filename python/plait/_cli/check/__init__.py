"""`plait check`: compares a GPU with the CPU."""

import argparse
import sys

from plait._cli.check.report import check
from plait._cli.errors import CommandError, require_device


def run(arguments: argparse.Namespace) -> None:
    device = require_device(arguments.device)
    if device == "cpu":
        raise CommandError("it compares a GPU with the CPU. Name one: --device cuda.")
    if not check(device):
        sys.exit(1)
