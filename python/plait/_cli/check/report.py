"""Runs each case on the CPU and on a GPU, and prints how far apart they are."""

import math
import platform
import time
from typing import Any

import numpy as np

import plait
from plait import _devices, _phases
from plait._cli.check.cases import Case, cases
from plait._measure.tables import printable
from plait._nest import flatten


def _difference(found: np.ndarray, expected: np.ndarray) -> float:
    """As a share of the largest value. Infinite where rounding cannot be the cause."""
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return math.inf
    rounded = np.isfinite(expected) & (expected.dtype.kind == "f")
    if not np.array_equal(found[~rounded], expected[~rounded], equal_nan=True):
        return math.inf
    error = np.abs(found[rounded].astype(np.float64) - expected[rounded]).max(initial=0)
    share = float(error / (np.abs(expected[rounded]).max(initial=0) or 1))
    return math.inf if math.isnan(share) else share


def _results(case: Case, device: str) -> list[Any]:
    with plait.device(device):
        return [np.asarray(leaf) for leaf in flatten(case.run())[0]]


def _compare(case: Case, device: str) -> tuple[float, str | None]:
    """The difference, and what is wrong."""
    expected = _results(case, "cpu")
    launches = plait.device_stats(device).launches
    with _phases.logging_traces() as traces:
        found = _results(case, device)
    worst = max(_difference(*pair) for pair in zip(found, expected, strict=True))
    if plait.device_stats(device).launches == launches:
        return worst, f"no kernel ran on {device}"
    if on_host := [node for trace in traces for node in trace.report.review.host_nodes]:
        return worst, f"{on_host[0]} ran on the host"
    return worst, None if worst <= case.allowed else "it differs from the CPU"


def _passes(case: Case, device: str) -> bool:
    # The name comes first, so that a crash shows where it happened.
    print(f"{case.name:28}", end="", flush=True)
    plait.set_tf32_enabled(case.tf32)
    try:
        difference, problem = _compare(case, device)
    except Exception as error:
        difference, problem = math.nan, f"{type(error).__name__}: {error}"
    verdict = f"FAILED: {printable(problem)}" if problem else "ok"
    print(f"{difference:10.1e}{case.allowed:9.0e}  {verdict}", flush=True)
    return problem is None


def check(device: str) -> bool:
    """Whether `device` gives the CPU's results."""
    start = time.perf_counter()
    print(f"plait {plait.__version__}, Python {platform.python_version()}, NumPy {np.__version__}")
    print(f"{platform.platform()}, {plait._core.simd_target()}")
    print(_devices.describe(device))
    if plait.device_info(device).is_simulated:
        print(_devices.SIMULATED)
    print(f"\n{'compared with the CPU':28}{'difference':>10}{'allowed':>9}")
    tf32 = plait.tf32_enabled()
    try:
        passed = [_passes(case, device) for case in cases()]
    finally:
        plait.set_tf32_enabled(tf32)
    print(f"\n{sum(passed)} of {len(passed)} checks passed in {time.perf_counter() - start:.0f} s.")
    if all(passed):
        stats = plait.device_stats(device)
        print(
            f"Kernels: {stats.kernels_compiled} compiled, {stats.kernels_cached} read from the "
            f"cache, {stats.launches:,} launches."
        )
    else:
        print("Do not rely on this device's results. Please attach this report to a bug.")
    return all(passed)
