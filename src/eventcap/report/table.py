"""Events as lines for a terminal."""

from collections.abc import Iterable

from eventcap.core.records import Event
from eventcap.report.captioned import one_line


def event_table(events: Iterable[Event]) -> str:
    lines = []
    for event in events:
        score = "" if event.score is None else f"{event.score:.2f}"
        labels = f"  [{', '.join(event.labels)}]" if event.labels else ""
        lines.append(f"{_minutes(event.start)} {_minutes(event.end)}  {score:>4}  {one_line(event.sentence + labels)}")
    return "\n".join([f"{'start':>8} {'end':>8} score  step", *lines])


def _minutes(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes:3}:{tenths / 10:04.1f}"
