"""Tables and notes, as text for a terminal and as HTML. Whatever is put in them stays text."""

import html
import json
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    # The columns that hold figures.
    figures: range = range(0)

    def text(self) -> str:
        rows = [[printable(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join(
                cell.rjust(width) if column in self.figures else cell.ljust(width)
                for column, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in rows
        ]
        return "\n".join([lines[0], "-" * max(map(len, lines)), *lines[1:]])

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            sides = ("right" if column in self.figures else "left" for column in range(len(cells)))
            return "".join(
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        body = "".join(f"<tr>{line('td', row)}</tr>" for row in self.rows)
        return (
            f"<table><thead><tr>{line('th', self.header)}</tr></thead><tbody>{body}</tbody></table>"
        )


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot command a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def escape(text: str) -> str:
    return html.escape(printable(text))


def html_list(notes: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>" if notes else ""


class Report:
    """Prints as tables, shows in notebooks, and converts to JSON."""

    def _tables(self) -> list[Table]:
        raise NotImplementedError

    def _notes(self) -> list[str]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def __repr__(self) -> str:
        notes = [
            textwrap.fill(printable(note), 100, initial_indent="* ", subsequent_indent="  ")
            for note in self._notes()
        ]
        parts = [*(table.text() for table in self._tables()), "\n".join(notes)]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables()) + html_list(self._notes())
