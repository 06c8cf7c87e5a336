"""Events as lines for a terminal, and the headings of scores."""

from collections.abc import Iterable

from eventcap.core.records import Event
from eventcap.metrics.scores import METRICS
from eventcap.report.captioned import one_line

_HEADINGS = ("Precision", "Recall", "F1", "BLEU-4", "METEOR", "ROUGE-L", "CIDEr", "SODA_c")
SCORE_NAMES = dict(zip(METRICS, _HEADINGS, strict=True))


def event_table(events: Iterable[Event]) -> str:
    lines = []
    for event in events:
        score = "" if event.score is None else f"{event.score:.2f}"
        labels = f"  [{', '.join(event.labels)}]" if event.labels else ""
        lines.append(f"{_minutes(event.start)} {_minutes(event.end)}  {score:>4}  {one_line(event.sentence + labels)}")
    return "\n".join([f"{'start':>8} {'end':>8} score  step", *lines]) if lines else "No steps."


def _minutes(seconds: float) -> str:
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes:3}:{tenths / 10:04.1f}"
