import os
import sys

import pytest

# Keras 3.16 and ONNX Runtime 1.32 need Python 3.11.
_NEEDS_KERAS = ["keras", "tf", "checkpoint", "export/test_onnx*"]
collect_ignore_glob = _NEEDS_KERAS if sys.version_info < (3, 11) else []


def pytest_runtest_setup(item):
    if item.get_closest_marker("cpu_only") and os.environ.get("PLAIT_DEVICE", "cpu") != "cpu":
        pytest.skip("is about the CPU")
