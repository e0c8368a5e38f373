"""Counts changes to `trainable` flags, so that a step need not walk its model on every call."""

changes = 0


def note_change() -> None:
    global changes
    changes += 1
