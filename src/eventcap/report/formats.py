"""The output formats of a captioned video, behind one interface."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from eventcap.core.errors import UsageError, listed
from eventcap.core.outputs import BY_RECEIPT, OutputKind
from eventcap.report.captioned import CaptionedVideo, ConceptTrack, display_name, event_fields, in_time_order
from eventcap.report.chapters import chapters
from eventcap.report.page import PAGE
from eventcap.report.subtitles import subtitles
from eventcap.report.video_page import video_page

__all__ = ["FORMATS", "CaptionedVideo", "ConceptTrack", "Writer", "write_output"]


@dataclass(frozen=True)
class Writer:
    """`render(video, target)` gives the file's text. It is told the target so that it can link from there."""

    suffix: str
    render: Callable[[CaptionedVideo, Path], str]
    kind: OutputKind = BY_RECEIPT


def _json(video: CaptionedVideo) -> str:
    content = {
        "video": display_name(video.path),
        "duration": round(float(video.duration), 3),
        "events": [event_fields(event) for event in in_time_order(video.events)],
    }
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


FORMATS: Mapping[str, Writer] = {
    "json": Writer(".json", lambda video, _: _json(video)),
    "srt": Writer(".srt", lambda video, _: subtitles(video.events, "srt")),
    "vtt": Writer(".vtt", lambda video, _: subtitles(video.events, "vtt")),
    "chapters": Writer(".chapters.txt", lambda video, _: chapters(video)),
    "html": Writer(".html", video_page, PAGE),
}


def write_output(video: CaptionedVideo, format_name: str, target: str | Path) -> None:
    """Write one format to `target`, whole or not at all. A file that eventcap did not write is refused."""
    if format_name not in FORMATS:
        raise UsageError(f"There is no output format {format_name!r}. Choose from {listed(FORMATS)}.")
    target = Path(target)
    writer = FORMATS[format_name]
    writer.kind.check(target)
    writer.kind.write(target, writer.render(video, target))
