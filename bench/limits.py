"""What the hardware allows each workload."""

import itertools


def inference_flops(rows: int, *widths: int) -> int:
    return 2 * rows * sum(a * b for a, b in itertools.pairwise(widths))


def training_flops(rows: int, *widths: int, input_gradient: bool = False) -> int:
    """Each layer has a product forward, one for its weights' gradient and one for its input's."""
    skipped = 0 if input_gradient else inference_flops(rows, *widths[:2])
    return 3 * inference_flops(rows, *widths) - skipped


# The matrix arithmetic of one step.
FLOPS = {
    "ragged_batches": training_flops(55_000, 2, 64, 128, 128, 2),
    "deep_mlp": training_flops(64, 784, *20 * [4096], 10),
    "tabular": training_flops(256, 141, 64, 64, 1000, input_gradient=True),
    "small_fit": training_flops(32, 20, 64, 64, 10),
    "top_k": inference_flops(200, 4, 64, 10_000),
    "predict_one": inference_flops(1, 8, 64, 64, 4),
    "convnet": training_flops(128 * 26**2, 9, 32)
    + training_flops(128 * 11**2, 288, 64, input_gradient=True)
    + training_flops(128, 1600, 10, input_gradient=True),
    "lstm": training_flops(64 * 80, 64 + 128, 512, input_gradient=True),
    # A block has four projections, the scores, their product with the values, and two layers.
    "transformer": 2 * training_flops(32 * 128, *7 * [128], 512, 128, input_gradient=True),
}
FLOPS["rank_loop"] = FLOPS["top_k"]


def floor_ms(workload: str, peak: float) -> float | None:
    """The time of the matrix arithmetic at `peak` GFLOP/s."""
    return FLOPS[workload] / peak / 1e6 if workload in FLOPS else None
