"""The drawings of a profile's page, as SVG. A shape's tooltip names it."""

from collections.abc import Iterable, Iterator, Sequence

from plait import _phases, _units
from plait._measure.recording import Recording, Span, TimeSplit
from plait._measure.tables import escape

_WIDTH = 960
# Room for the labels of lanes and axes.
_LEFT = 150
_LANE = 22
_STYLES = {
    name: f"c{i}" for i, name in enumerate((*_phases.NAMES, "kernels", _phases.IMPORTS_NAME))
}
_KINDS = {"a fused loop": "c3", "a single kernel": "c5"}


def _svg(height: float, label: str, shapes: Iterable[str]) -> str:
    box = f'viewBox="0 0 {_WIDTH} {height:.0f}"'
    return f'<svg {box} role="img" aria-label="{label}">{"".join(shapes)}</svg>'


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(text)}</text>'


def _bar(left: float, right: float, y: float, style: str, tooltip: str) -> str:
    box = f'x="{left:.1f}" y="{y}" width="{max(right - left, 0.8):.1f}" height="{_LANE - 4}"'
    return f'<rect {box} class="{style}"><title>{escape(tooltip)}</title></rect>'


def _legend(styles: dict[str, str], y: float) -> Iterator[str]:
    yield _text(_LEFT - 8, y + 14, "legend", "end", "faint")
    x = _LEFT
    for name, style in styles.items():
        yield _bar(x, x + 12, y, style, name)
        yield _text(x + 16, y + 14, name)
        x += 32 + 6 * len(name)


class _Axis:
    def __init__(self, start: float, seconds: float) -> None:
        self._start, self._seconds = start, max(seconds, 1e-9)

    def __call__(self, time: float) -> float:
        return _LEFT + (time - self._start) / self._seconds * (_WIDTH - _LEFT)

    def ticks(self, y: float) -> Iterator[str]:
        for quarter, anchor in enumerate(("start", "middle", "middle", "middle", "end")):
            elapsed = self._seconds * quarter / 4
            yield _text(self(self._start + elapsed), y, _units.seconds(elapsed), anchor, "faint")


def time_split(split: TimeSplit) -> str:
    shapes = []
    for row, (name, seconds) in enumerate(split.parts().items()):
        right = _LEFT + seconds / split.wall_s * (_WIDTH - _LEFT - 120)
        figure = f"{_units.seconds(seconds)}, {seconds / split.wall_s:.0%}"
        shapes.append(_text(_LEFT - 8, row * _LANE + 14, name, "end"))
        shapes.append(_bar(_LEFT, right, row * _LANE, _STYLES[name], name))
        shapes.append(_text(right + 8, row * _LANE + 14, figure))
    return _svg(len(_phases.NAMES) * _LANE, "Wall time by part", shapes)


def one_step(recording: Recording) -> tuple[str, list[Span]]:
    """The last timed run of the function that took longest, or else all the single ops."""
    sites, spans = recording.sites, recording.spans
    functions = [i for i, site in enumerate(sites) if site.kind == "function"]
    for index in sorted(functions, key=lambda i: -sites[i].seconds):
        inner = [span for span in spans if sites[span.site].parent == index]
        for run in reversed([span for span in spans if span.site == index]):
            if inner and inner[-1].start >= run.start:
                own = [s for s in inner if 0 <= s.start - run.start <= run.seconds]
                return f"one call of {sites[index].name}", own
    return "the single ops", [span for span in spans if sites[span.site].kind == "kernel"][-2000:]


def _axis_of(spans: Sequence[Span]) -> _Axis:
    start = min(span.start for span in spans)
    return _Axis(start, max(span.start + span.seconds for span in spans) - start)


def memory(spans: Sequence[Span]) -> str:
    axis, top, bottom = _axis_of(spans), 10, 110
    most = max(max(span.bytes for span in spans), 1)
    points = [f"{_LEFT},{bottom}"]
    for span in spans:
        y = bottom - max(span.bytes, 0) / most * (bottom - top)
        points += [f"{axis(time):.1f},{y:.1f}" for time in (span.start, span.start + span.seconds)]
    shapes = [
        f'<polygon points="{" ".join(points)} {_WIDTH},{bottom}" class="area"/>',
        _text(_LEFT - 8, top + 5, _units.size(most), "end"),
        _text(_LEFT - 8, bottom, "0", "end"),
    ]
    return _svg(bottom + 22, "Memory over time", [*shapes, *axis.ticks(bottom + 16)])


def whole_run(recording: Recording) -> str:
    axis = _Axis(0, recording.seconds)
    lanes = {
        name: [(span.start, span.seconds) for span in recording.phases if span.phase == phase]
        for phase, name in enumerate((*_phases.NAMES, _phases.IMPORTS_NAME))
    }
    outermost = (span for span in recording.spans if recording.sites[span.site].parent < 0)
    lanes["kernels"] = [(span.start, span.seconds) for span in outermost]
    shapes, y = [], 0
    drawn = {}
    for name, spans in lanes.items():
        # Spans nearer than half a pixel are drawn as one.
        bars: list[list[float]] = []
        for start, seconds in sorted(spans):
            if not bars or axis(start) > bars[-1][1] + 0.5:
                bars.append([axis(start), 0])
            bars[-1][1] = max(bars[-1][1], axis(start + seconds))
        if bars:
            shapes.append(_text(_LEFT - 8, y + 14, name, "end"))
            shapes += [_bar(left, right, y, _STYLES[name], name) for left, right in bars]
            drawn[name] = _STYLES[name]
            y += _LANE
    shapes += [*axis.ticks(y + 12), *_legend(drawn, y + _LANE)]
    return _svg(y + 2 * _LANE, "The whole run", shapes)


def kernels(recording: Recording, spans: Sequence[Span]) -> str:
    axis = _axis_of(spans)
    shapes = [_text(_LEFT - 8, 14, "loops and kernels", "end")]
    for span in spans:
        site = recording.sites[span.site]
        left, right = axis(span.start), axis(span.start + span.seconds)
        name = f"{site.layer}: {site.name}" if site.layer else site.name
        style = f"edged {_KINDS['a fused loop' if site.kind == 'loop' else 'a single kernel']}"
        shapes.append(_bar(left, right, 0, style, f"{name}, {_units.seconds(span.seconds)}"))
        if right - left > 7 * len(name) + 8:
            shapes.append(_text(left + 4, 13, name, style="inside"))
    shapes += [*axis.ticks(_LANE + 12), *_legend(_KINDS, 2 * _LANE)]
    return _svg(3 * _LANE, "One step", shapes)
