"""Messages and progress, all on stderr."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("eventcap")

SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield `advance(amount)`. A terminal shows a bar; a log file gets a line now and then.

    Both follow the logger, so Python callers see nothing unless they enable INFO.
    """
    if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        bars = _bars()
        with nullcontext() if bars.tasks else bars:
            task = bars.add_task(description, total=total)
            try:
                yield lambda amount: bars.advance(task, amount)
            finally:
                bars.remove_task(task)
        return

    done = 0.0
    last_line = time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            log.info("%s: %.0f%%", description, 100 * done / max(total, done, 1e-9))

    yield advance


@cache
def _bars() -> "Progress":
    """One display for all bars, so that a bar within another stacks below it."""
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4)
