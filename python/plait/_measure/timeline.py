"""A recording in Chrome's trace format, which Perfetto opens."""

import json
from typing import Any

from plait import _phases
from plait._measure.recording import Recording


def _event(name: str, kind: str, start: float, seconds: float, thread: int) -> dict[str, Any]:
    return {
        **{"name": name, "cat": kind, "ph": "X", "pid": 1, "tid": thread},
        **{"ts": round(start * 1e6, 3), "dur": round(seconds * 1e6, 3)},
    }


def render(recording: Recording) -> str:
    events = [
        _event((*_phases.NAMES, _phases.IMPORTS_NAME)[phase], "phase", start, seconds, 0)
        for phase, start, seconds in recording.phases
    ]
    for number, reason, report in recording.traces:
        start, seconds = report.started - recording.started, report.trace_seconds
        event = _event(f"trace {report.name}", "trace", start, seconds + report.compile_seconds, 0)
        events.append(event | {"args": {"number": number, "because": reason}})
    for span in recording.spans:
        site = recording.sites[span.site]
        runs = max(site.runs, 1)
        details = {"layer": site.layer, "line": site.location}
        details |= {"flops": str(round(site.flops / runs)), "bytes": str(round(site.bytes / runs))}
        event = _event(site.name, site.kind, span.start, span.seconds, span.thread)
        events.append(event | {"args": {key: value for key, value in details.items() if value}})
        if site.kind != "function":
            counter = {"name": "memory", "ph": "C", "pid": 1, "ts": event["ts"]}
            events.append(counter | {"args": {"bytes": span.bytes}})
    events.sort(key=lambda event: (event["ts"], -event.get("dur", 0)))
    title = {"name": "process_name", "ph": "M", "pid": 1, "args": {"name": "plait"}}
    return json.dumps({"traceEvents": [title, *events], "displayTimeUnit": "ms"})
