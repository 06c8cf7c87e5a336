"""Chapters for a YouTube description."""

from eventcap.core.progress import log
from eventcap.report.captioned import CaptionedVideo, display_name, in_time_order, one_line

SHORTEST_SECONDS = 10
FEWEST_CHAPTERS = 3
DESCRIPTION_BYTES = 5000


def chapters(video: CaptionedVideo) -> str:
    """One line a chapter. A step that would make a chapter too short joins the one before it."""
    titles: dict[int, list[str]] = {0: []}
    latest = 0
    for number, event in enumerate(in_time_order(video.events), 1):
        if latest + SHORTEST_SECONDS <= int(event.start) <= video.duration - SHORTEST_SECONDS:
            latest = int(event.start)
        titles.setdefault(latest, []).append(one_line(event.sentence) or f"Step {number}")
    lines = (f"{_clock(start)} {'; '.join(dict.fromkeys(steps)) or 'Intro'}\n" for start, steps in titles.items())
    text = "".join(lines)

    name = display_name(video.path)
    if len(titles) < FEWEST_CHAPTERS:
        log.warning("%s: YouTube shows chapters from %d up; the steps give %d.", name, FEWEST_CHAPTERS, len(titles))
    if len(text.encode()) > DESCRIPTION_BYTES:
        log.warning("%s: the chapters exceed a YouTube description's %d bytes; shorten them.", name, DESCRIPTION_BYTES)
    return text


def _clock(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours}:{minutes:02}:{seconds % 60:02}" if hours else f"{minutes}:{seconds % 60:02}"
