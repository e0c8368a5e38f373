"""A recording's time and work, by loop, by layer and by source line."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from plait._measure.recording import Recording, Site


@dataclasses.dataclass(frozen=True)
class Cost:
    """Totals over all runs. `layers` and `lines` are in order of the time they took.
    `share_of_peak` is None in a run that used a GPU, since the peak is the CPU's."""

    name: str
    function: str
    layers: list[str]
    lines: list[str]
    runs: int
    seconds: float
    flops: float
    flops_per_s: float
    share_of_peak: float | None
    bytes: float


def _by_time(kernels: Iterable[Site], key: Callable[[Site], str]) -> list[str]:
    seconds: Counter[str] = Counter()
    for kernel in kernels:
        seconds[key(kernel)] += kernel.seconds  # type: ignore[assignment]
    return [name for name, _ in seconds.most_common() if name]


class Costs:
    def __init__(self, recording: Recording, peak_flops: float | None) -> None:
        self._sites = recording.sites
        self._peak_flops = peak_flops

    def _ancestors(self, index: int) -> Iterator[int]:
        while (index := self._sites[index].parent) >= 0:
            yield index

    def _kernels(self) -> Iterator[tuple[int, Site]]:
        return ((i, site) for i, site in enumerate(self._sites) if site.kind == "kernel")

    def _function_of(self, index: int) -> str:
        return next((self._sites[i].name for i in reversed([*self._ancestors(index)])), "")

    def _cost(self, name: str, function: str, parts: list[Site], kernels: list[Site]) -> Cost:
        seconds = sum(part.seconds for part in parts)
        flops = sum(part.flops for part in parts)
        rate = flops / seconds if seconds else 0
        return Cost(
            name=name,
            function=function,
            layers=_by_time(kernels, lambda site: site.layer),
            lines=_by_time(kernels, lambda site: site.location),
            runs=round(max(part.runs for part in parts)),
            seconds=seconds,
            flops=flops,
            flops_per_s=rate,
            share_of_peak=rate / self._peak_flops if self._peak_flops else None,
            bytes=sum(part.bytes for part in parts),
        )

    def of_loops(self) -> list[Cost]:
        """Each fused loop, and the kernels outside them, by kind and layer, slowest first."""
        looped: dict[int, list[Site]] = {}
        single: dict[tuple[str, str, str], list[Site]] = {}
        for index, kernel in self._kernels():
            if loops := [i for i in self._ancestors(index) if self._sites[i].kind == "loop"]:
                looped.setdefault(loops[-1], []).append(kernel)
            else:
                key = kernel.name, self._function_of(index), kernel.layer
                single.setdefault(key, []).append(kernel)
        costs = [
            self._cost(self._sites[i].name, self._function_of(i), [self._sites[i]], kernels)
            for i, kernels in looped.items()
        ]
        costs += [self._cost(key[0], key[1], kernels, kernels) for key, kernels in single.items()]
        return sorted(costs, key=lambda cost: -cost.seconds)

    def grouped(self, key: Callable[[Site], str]) -> list[Cost]:
        groups: dict[str, list[Site]] = {}
        for _, kernel in self._kernels():
            groups.setdefault(key(kernel), []).append(kernel)
        costs = [self._cost(name, "", kernels, kernels) for name, kernels in groups.items() if name]
        return sorted(costs, key=lambda cost: -cost.seconds)
