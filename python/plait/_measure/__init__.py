"""`plait.bench`, `plait.compare` and `plait.profile`. The clocks and counters are in C++."""

from plait._measure.bench import bench
from plait._measure.compare import compare
from plait._measure.profile import profile

__all__ = ["bench", "compare", "profile"]
