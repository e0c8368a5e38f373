"""A profile as one page that loads nothing and runs no script."""

from collections.abc import Sequence

from plait._measure import charts
from plait._measure.recording import Recording
from plait._measure.tables import Table, escape, html_list

_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>plait profile</title>
<style>
:root { color-scheme: light dark; --ink: #1d2330; --faint: #667085; --rule: #dde1e8; --paper: #fff }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6e9ef; --faint: #98a2b3; --rule: #343b4a; --paper: #161a22 }
}
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 960px; margin: 24px auto; padding: 0 16px }
h1 { font-size: 22px; margin: 0 }
h2 { font-size: 16px; margin: 24px 0 8px; border-bottom: 1px solid var(--rule) }
p { color: var(--faint); margin: 4px 0 }
ul { margin: 0; padding-left: 20px }
li, td { overflow-wrap: break-word } td { max-width: 280px } th { white-space: nowrap }
table { border-collapse: collapse; width: 100%; font-size: 13px; margin-bottom: 16px }
th, td { padding: 3px 8px; border-bottom: 1px solid var(--rule) }
th { color: var(--faint); font-weight: 500 }
td[style*=right] { white-space: nowrap; font-variant-numeric: tabular-nums }
svg { width: 100%; display: block }
text { font-size: 12px; fill: var(--ink) }
.faint { fill: var(--faint) } .inside { fill: #fff; pointer-events: none }
.c0 { fill: #98a2b3 } .c1 { fill: #a55fb0 } .c2 { fill: #e08a1e } .c3 { fill: #2f6fc4 }
.c4 { fill: #d2533f } .c5 { fill: #23857a } .c6 { fill: #b9a56b }
.edged { stroke: var(--paper); stroke-width: .4 }
.area { fill: #2f6fc4; fill-opacity: .3; stroke: #2f6fc4 }
</style></head><body><h1>plait profile</h1>
"""


def render(
    recording: Recording,
    findings: Sequence[str],
    costs: Sequence[Table],
    traces: Table,
    devices: Sequence[Table],
) -> str:
    subject, step = charts.one_step(recording)
    parts = ["<h2>Findings</h2>", html_list(findings)]
    parts += ["<h2>Time split</h2>", charts.time_split(recording.split)]
    if devices:
        parts += ["<h2>Devices</h2>", *(table.html() for table in devices)]
    if step:
        parts += ["<h2>Memory over the step</h2>", f"<p>Tensors in use in {escape(subject)}.</p>"]
        parts.append(charts.memory(step))
    ending = " It was too long to draw to its end." if recording.is_cut_short else ""
    parts += ["<h2>Timeline</h2>", f"<p>The whole run.{ending}</p>", charts.whole_run(recording)]
    if step:
        parts += [f"<p>Inside {escape(subject)}.</p>", charts.kernels(recording, step)]
    parts += ["<h2>Traces and retraces</h2>"]
    parts.append(traces.html() if traces.rows else "<p>Nothing was traced.</p>")
    if costs:
        parts += ["<h2>Loops, layers and lines</h2>", *(table.html() for table in costs)]
    return _HEAD + "\n".join(parts) + "\n</body></html>\n"
