"""Two functions find the rank of a label among 20 best classes. One looks far faster. Why?

python examples/label_rank.py
"""

import plait.keras  # isort: skip  (Keras picks its backend when it is imported.)

import keras
import numpy as np

import plait

BATCH_SIZE = 200
CLASSES = 10_000
BEST = 20

model = keras.Sequential(
    [keras.Input((4,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(CLASSES)]
)


def find_ranks(x: plait.Tensor, labels: plait.Tensor) -> plait.Tensor:
    """From 0, or BEST where the label is not among the best."""
    hits = plait.top_k(model(x), BEST)[1] == labels[:, None]
    return plait.where(plait.any(hits, axis=1), plait.argmax(hits, axis=1), BEST)


@plait.function
def with_result(x: plait.Tensor, labels: plait.Tensor) -> plait.Tensor:
    return find_ranks(x, labels)


@plait.function
def without_result(x: plait.Tensor, labels: plait.Tensor) -> None:
    find_ranks(x, labels)


def main() -> None:
    random = np.random.default_rng(0)
    x = random.random((BATCH_SIZE, 4), np.float32)
    labels = random.integers(0, CLASSES, BATCH_SIZE)
    print(plait.compare([with_result, without_result], x, labels, max_time=1))


if __name__ == "__main__":
    main()
