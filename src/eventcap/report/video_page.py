"""The page for one captioned video."""

import base64
from pathlib import Path

import numpy as np

from eventcap.core.errors import EventcapError
from eventcap.core.progress import log
from eventcap.report.captioned import CaptionedVideo, ConceptTrack, display_name, event_fields, in_time_order
from eventcap.report.media import media_for_page
from eventcap.report.page import render_page
from eventcap.video.sources import Source
from eventcap.video.thumbnails import thumbnails

THUMBNAIL_HEIGHT = 120
CONCEPT_COLUMNS = 600


def video_page(video: CaptionedVideo, target: Path) -> str:
    events = in_time_order(video.events)
    steps = [event_fields(event) for event in events]
    middles = [(event.start + event.end) / 2 for event in events]
    for step, jpeg in zip(steps, _thumbnails(video, middles), strict=False):
        step["thumbnail"] = base64.b64encode(jpeg).decode()
    data = {
        "duration": float(video.duration),
        "media": media_for_page({"video": video.path}, target)["video"],
        "steps": steps,
        "concepts": concept_rows(video.concepts, video.duration) if video.concepts else [],
    }
    return render_page("video", data, title=display_name(video.path))


def _thumbnails(video: CaptionedVideo, middles: list[float]) -> list[bytes]:
    try:
        # A folder's frames fill the duration, which gives their rate.
        frame_rate = len(Source(video.path, 1).frame_files()) / video.duration if video.path.is_dir() else None
        return thumbnails(video.path, middles, THUMBNAIL_HEIGHT, frame_rate)
    except EventcapError as error:
        log.warning("The page has no thumbnails. %s", error)
        return []


def concept_rows(track: ConceptTrack, duration: float) -> list[dict[str, object]]:
    """Each word's percentages in equal columns of time, the words that vary most first.

    A column takes the peak of its rows, so that a second's event still shows in an hour's video.
    """
    starts = np.arange(CONCEPT_COLUMNS) * duration * track.fps / CONCEPT_COLUMNS
    first_rows = np.minimum(starts.astype(int), len(track.probabilities) - 1)
    percent = np.rint(100 * np.maximum.reduceat(track.probabilities, first_rows)).astype(int)
    order = np.argsort(-percent.std(axis=0), kind="stable")
    return [{"word": track.words[index], "percent": percent[:, index].tolist()} for index in order]
