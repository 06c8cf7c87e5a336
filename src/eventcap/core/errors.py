"""The errors that a user can cause and mend."""

from collections.abc import Iterable


class EventcapError(Exception):
    """Bad input. The message names the file and the cause; the CLI prints it and exits with 1."""


class UsageError(EventcapError):
    """Options that are unknown or contradict each other. The CLI exits with 2."""


def listed(names: Iterable[str], most: int = 10) -> str:
    """Join names for a message: "a, b, c and 4 more"."""
    every = list(names)
    shown = ", ".join(every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most} more"
