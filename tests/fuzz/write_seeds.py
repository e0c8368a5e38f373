"""Exports the tests' functions to a folder, as the fuzzer's first inputs."""

import sys
from pathlib import Path

import export_cases
import op_cases
import rare_op_cases

import plait

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, fn in export_cases.CASES.items():
    plait.export(fn, folder / name, export_cases.SIGNATURE, example_sizes=5)

for i, case in enumerate(op_cases.CASES + rare_op_cases.CASES):
    specs = [plait.TensorSpec([None if n == op_cases.B else n for n in s]) for s in case.shapes]
    plait.export(lambda *xs, fn=case.fn: fn(plait, *xs), folder / f"op_{i}", specs, example_sizes=5)

table = plait.Variable(export_cases.rows(9))
weights = plait.Variable(export_cases.rows(4))


def train(ids):
    with plait.GradientTape() as tape:
        loss = plait.mean(plait.nn.relu(plait.take(table, ids, 0) @ weights + 1))
    for variable, gradient in zip(
        (table, weights), tape.gradient(loss, (table, weights)), strict=True
    ):
        variable.assign_sub(0.1 * gradient)
    return loss


plait.export(train, folder / "train", [plait.TensorSpec((None,), "int32")], example_sizes=5)
