"""An evaluation's results as tables, JSON and CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass

from eventcap.core.outputs import OutputKind
from eventcap.metrics.localisation import THRESHOLDS
from eventcap.metrics.scores import Scores
from eventcap.metrics.uncertainty import Difference
from eventcap.report.table import SCORE_NAMES

_FORMULA_START = re.compile(r"\s*[=+\-@]|['\t\r\n]")


@dataclass(frozen=True, eq=False)
class Evaluation(Scores):
    """`annotated_videos` counts skipped ones too. `other` and `differences` come from a second set of predictions."""

    annotated_videos: int
    coverage: str
    intervals: dict[str, tuple[float, float]] | None
    other: Scores | None
    differences: dict[str, Difference] | None


def as_json(scores: Evaluation) -> str:
    document = _fields(scores) | {
        "videos": len(scores.video_ids),
        "annotated_videos": scores.annotated_videos,
        "coverage": scores.coverage,
        "signature": scores.signature,
    }
    if scores.intervals:
        document["intervals"] = scores.intervals
    if scores.other and scores.differences:
        document["other"] = _fields(scores.other)
        document["differences"] = {name: asdict(difference) for name, difference in scores.differences.items()}
    return json.dumps(document, indent=2)


def as_tables(scores: Evaluation) -> str:
    rows = [["tIoU", *SCORE_NAMES.values()]]
    for threshold in THRESHOLDS:
        rows.append([str(threshold), *_numbers(values[threshold] for values in scores.per_threshold.values()), ""])
    rows.append(["Mean", *_numbers(scores.values())])
    if scores.intervals:
        lows, highs = zip(*scores.intervals.values(), strict=True)
        rows += [["95% from", *_numbers(lows)], ["95% to", *_numbers(highs)]]
    lines = [*_aligned(rows), "", *_notes(scores)]
    if scores.other and scores.differences:
        lines += ["", *_comparison(scores, scores.other, scores.differences), "", "The other file:"]
        lines += [*(f"  {note}" for note in _notes(scores.other)), ""]
    return "\n".join([*lines, f"Scored {scores.coverage}.", f"Signature: {scores.signature}"])


def as_csv(scores: Evaluation) -> str:
    """One row a video. The byte order mark makes Excel read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    rows = scores.per_video
    writer.writerow(["video", *next(iter(rows.values())), "signature"])
    for video_id, values in rows.items():
        # Quoting does not stop a spreadsheet from running a cell as a formula. A leading apostrophe does.
        cell = f"'{video_id}" if _FORMULA_START.match(video_id) else video_id
        writer.writerow([cell, *(round(value, 4) for value in values.values()), scores.signature])
    return f"\ufeff{text.getvalue()}"


def _is_own_csv(content: bytes) -> bool:
    """With no row or column added by hand: each row ends in the one signature."""
    header, *rows = content.removesuffix(b"\r\n").split(b"\r\n")
    is_own_header = header.startswith("\ufeffvideo,precision,recall,".encode()) and header.endswith(b",signature")
    return is_own_header and len({row.rpartition(b",")[2] for row in rows}) == 1


PER_VIDEO_CSV = OutputKind(_is_own_csv)


def _fields(scores: Scores) -> dict[str, object]:
    paragraph = {"paragraph": scores.paragraph} if scores.paragraph else {}
    events = {"predicted_events": scores.predicted_events, "true_events": scores.true_events}
    return {**scores, **events, "per_threshold": scores.per_threshold, **paragraph}


def _notes(scores: Scores) -> list[str]:
    notes = [f"Events a video: {scores.predicted_events:.2f} predicted, {scores.true_events:.2f} true."]
    if scores.paragraph:
        values = ", ".join(f"{SCORE_NAMES[name]} {value:.2f}" for name, value in scores.paragraph.items())
        notes.append(f"Paragraphs: {values}.")
    return notes


def _comparison(scores: Scores, other: Scores, differences: dict[str, Difference]) -> list[str]:
    rows = [["", "This", "Other", "Difference", "95% from", "95% to", "p"]]
    for name, found in differences.items():
        signed = (f"{value:+.2f}" for value in (found.difference, *found.interval))
        rows.append([SCORE_NAMES[name], *_numbers((scores[name], other[name])), *signed, f"{found.p_value:.3f}"])
    return _aligned(rows)


def _numbers(values: Iterable[float]) -> list[str]:
    return [f"{value:.2f}" for value in values]


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Plain columns, which stay whole in a narrow terminal or a log."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in rows]
