"""What `fit` adds to a small model's step: on one row, and with the progress bar.

python small_calls.py [--seconds 2]
"""

import argparse
import contextlib
import os
import pty
import tempfile
import threading
from collections.abc import Iterator
from typing import TextIO

os.environ["KERAS_BACKEND"] = "plait"

import devices
from report import cpu_name
from stopwatch import in_turns
from workloads import LOGITS, floats, ints, mlp

ROUNDS_PER_TURN = 100


def show(label: str, count: int, slow: float, fast: float, ratio: float) -> None:
    print(f"  {label:12}{1e6 * slow / count:8.1f}{1e6 * fast / count:8.1f}{ratio:8.2f}x")


def one_row(optimizer: str, seconds: float) -> None:
    """The loop of an agent that acts, and then learns from that one action."""
    model = mlp(8, (64, 64), 4)
    model.compile(optimizer, "mse")
    rows = list(zip(floats(ROUNDS_PER_TURN, 1, 8), floats(ROUNDS_PER_TURN, 1, 4), strict=True))

    def with_fit() -> None:
        for x, y in rows:
            model.predict(x, verbose=0)
            model.fit(x, y, verbose=0)

    def on_batch() -> None:
        for x, y in rows:
            model.predict_on_batch(x)
            model.train_on_batch(x, y)

    show(optimizer, len(rows), *in_turns(with_fit, on_batch, seconds))


@contextlib.contextmanager
def terminal() -> Iterator[TextIO]:
    screen, device = pty.openpty()

    def read_all() -> None:
        # Once the other end is closed, a read fails or gives nothing.
        with contextlib.suppress(OSError):
            while os.read(screen, 1 << 16):
                pass

    reader = threading.Thread(target=read_all)
    reader.start()
    try:
        with open(device, "w", encoding="utf-8") as output:
            yield output
    finally:
        reader.join()
        os.close(screen)


def progress_bar(label: str, output: TextIO, seconds: float) -> None:
    """The race's `small_fit`."""
    model = mlp(20, (64, 64), 10)
    model.compile("adam", LOGITS, metrics=["accuracy"])
    steps, batch = 1000, 32
    x, y = floats(steps * batch, 20), ints(10, steps * batch)
    with contextlib.redirect_stdout(output):
        times = in_turns(
            lambda: model.fit(x, y, batch, verbose=1),
            lambda: model.fit(x, y, batch, verbose=0),
            seconds,
        )
    show(label, steps, *times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="for each line")
    seconds = parser.parse_args().seconds
    print(cpu_name())
    devices.announce()
    print("predict and fit on one row, then predict_on_batch and train_on_batch, in microseconds")
    for optimizer in ("adam", "sgd"):
        one_row(optimizer, seconds)
    print("a step of fit with the progress bar, then without, in microseconds")
    with terminal() as output:
        progress_bar("terminal", output, seconds)
    with tempfile.TemporaryFile("w", encoding="utf-8") as output:
        progress_bar("file", output, seconds)


if __name__ == "__main__":
    main()
