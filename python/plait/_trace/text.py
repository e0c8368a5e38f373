"""Text made from a traced tensor holds a placeholder until it is printed, raised or returned.

Code that reads such text would read the placeholder, so that ends the attempt to trace.
"""

import re
from typing import Any

from plait import _core
from plait._trace.session import Session, Site, current_session
from plait._trace.user_code import is_called_by_user

_PLACEHOLDER = re.compile(r"<traced tensor (\d+)>")
_REASON = "text that is made from a traced tensor is used other than to print, raise or return it"


def placeholder(x: _core.Tensor, spec: str) -> str | None:
    """Stands for `format(x, spec)`. None if no function is being traced."""
    session = current_session()
    if session is None:
        return None
    if is_called_by_user():
        session.unshown[len(session.formatted)] = Site.of_user()
    session.formatted.append((x, spec))
    return f"<traced tensor {len(session.formatted) - 1}>"


def shown(text: str, session: Session) -> list[Any]:
    """The pieces of `text`: strings, and between each two a tensor with its format."""
    parts: list[Any] = _PLACEHOLDER.split(text) if session.formatted else [text]
    for i in range(1, len(parts), 2):
        session.unshown.pop(int(parts[i]), None)
        parts[i] = session.formatted[int(parts[i])]
    return parts


def note_read(value: Any) -> None:
    session = current_session() if type(value) is str else None
    if session is not None and session.formatted and _PLACEHOLDER.search(value):
        session.refuse_call(_REASON)


def check_all_shown(session: Session) -> None:
    for site in session.unshown.values():
        raise session.refuse_call(_REASON, site)
