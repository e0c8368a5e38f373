"""The task that the three scripts beside this one share: which of a shop's orders are returned.

Each script takes the path of the CSV file, and makes it up if there is none.
"""

import csv
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import plait
from plait import feature_column as fc

BATCH_SIZE = 256
HIDDEN_UNITS = (64, 64)
DROPOUT = 0.4
LEARNING_RATE = 0.3
CITIES = ["Accra", "Kraków", "Lima", "Osaka", "Oslo", "São Paulo"]


def write(path: Path, rows: int = 100_000) -> None:
    rng = np.random.default_rng(0)
    customer, product = rng.integers(0, 500, rows), rng.integers(0, 200, rows)
    city, hour = rng.integers(0, len(CITIES), rows), rng.integers(0, 24, rows)
    price, quantity = rng.lognormal(3, 1, rows).round(2), rng.integers(1, 6, rows)
    score = np.sin(customer) + np.cos(product) + np.log(price) - 3 + (hour < 6) * (city % 3 - 1)
    table = {
        "customer": [f"customer-{i:05}" for i in customer],
        "product": [f"SKU{i:04}" for i in product],
        "city": [CITIES[i] for i in city],
        "hour": hour,
        "price": price,
        "quantity": quantity,
        "returned": (score + rng.normal(0, 0.2, rows) > 0).astype(int),
    }
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([table, *zip(*table.values(), strict=True)])


def columns() -> list:
    city = fc.categorical_column_with_vocabulary_list("city", CITIES, num_oov_buckets=1)
    hours = fc.bucketized_column(fc.numeric_column("hour"), [6, 12, 18])
    return [
        fc.embedding_column(fc.categorical_column_with_hash_bucket("customer", 100_000), 16),
        fc.embedding_column(fc.categorical_column_with_hash_bucket("product", 10_000), 16),
        fc.embedding_column(fc.crossed_column([city, hours], 1000), 4),
        fc.indicator_column(city),
        hours,
        fc.numeric_column("price", normalizer_fn=lambda price: plait.log(price) - 3),
        fc.numeric_column("quantity", normalizer_fn=lambda quantity: quantity / 5),
    ]


def batches(path: Path) -> plait.data.Dataset:
    """One pass over the file."""
    return plait.data.read_csv(path, label="returned", batch_size=BATCH_SIZE)


def split(path: Path) -> tuple[plait.data.Dataset, plait.data.Dataset]:
    """Batches to train on, without end, and the first ten, which are held out."""
    return batches(path).skip(10).repeat().prefetch(plait.data.AUTOTUNE), batches(path).take(10)


def main(learner: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/orders.csv")
        if not path.exists():
            write(path)
        training, held_out = split(path)
        learner.train(training, 1000)
        print(f"accuracy on held-out orders: {learner.accuracy(held_out):.3f}")
