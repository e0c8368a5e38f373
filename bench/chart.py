"""A chart of horizontal bars, as SVG."""

import math
from typing import NamedTuple
from xml.sax.saxutils import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 130, 160, 44, 24


class Bar(NamedTuple):
    name: str
    value: float
    note: str


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(title: str, bars: list[Bar]) -> str:
    """The bars start at 0, and a dark line marks 1."""
    most = math.ceil(max((bar.value for bar in bars), default=1))
    unit = (WIDTH - LEFT - RIGHT) / most
    bottom = TOP + ROW * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 32}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(12, 24, title, 'font-weight="bold"'),
    ]
    for row, (name, value, note) in enumerate(bars):
        y = TOP + ROW * row
        parts += [
            text(LEFT - 8, y + 16, name, 'text-anchor="end"'),
            f'<rect x="{LEFT}" y="{y + 3}" width="{value * unit:.1f}" height="{ROW - 6}" '
            f'fill="{"#3f7cb8" if value >= 1 else "#c8553d"}"/>',
            text(LEFT + max(value, 1) * unit + 6, y + 16, note),
        ]
    parts.append(f'<path d="M{LEFT + unit:.1f} {TOP}V{bottom + 4}" stroke="#222"/>')
    parts.append(text(LEFT + unit, bottom + 20, "the fastest peer", 'text-anchor="middle"'))
    return "\n".join([*parts, "</svg>", ""])
