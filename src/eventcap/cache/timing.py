"""Which axis of others' arrays is time, and at what rate. Mistakes in either are refused before anything is written."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import numpy as np

from eventcap.cache.selection import VideoArrays
from eventcap.core.cache import PER_VIDEO, Entry, FeatureCache, describe_rate
from eventcap.core.errors import EventcapError, UsageError, listed
from eventcap.core.progress import log
from eventcap.dataset.durations import compare_durations, find_overruns, has_fixed_rows

MIN_FPS, MAX_FPS = 0.001, 1000.0
_USUAL_WIDTHS = range(384, 8192 + 1, 128)


def parse_fps(fps: float | str) -> float:
    if fps == "per-video":
        return PER_VIDEO
    with suppress(ValueError, ZeroDivisionError):
        rate = Fraction(str(fps))
        if MIN_FPS <= rate <= MAX_FPS:
            return float(rate)
    raise UsageError(
        f"--fps is the rows a second, from {MIN_FPS:g} to {MAX_FPS:g} (such as 2, 0.5 or 30/16), or per-video; "
        f"not '{fps}'."
    )


def common_width(shapes: Mapping[str, tuple[int, int]], source: Path) -> int:
    """The width of most arrays, so that an odd one fails even if it comes first."""
    widths = Counter(width for _, width in shapes.values())
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    if shapes and 2 * count <= len(shapes):
        one_of_each = {width: f"{name} has width {width}" for name, (_, width) in shapes.items()}
        message = f"{source}: mixed widths: {listed(one_of_each.values())}."
        if len({rows for rows, _ in shapes.values()}) == 1:
            message += " Are rows and columns swapped? --time-axis 1 reads arrays of shape (width, rows)."
        raise EventcapError(message)
    return width


def question_axes(shapes: Iterable[tuple[int, int]], source: Path) -> None:
    """Refuse to guess where every array's first axis has the length of a usual width."""
    distinct = set(shapes)
    if len({rows for rows, _ in distinct}) != 1:
        return
    rows, width = min(distinct)
    if rows in _USUAL_WIDTHS and (rows > width or width not in _USUAL_WIDTHS):
        raise EventcapError(
            f"{source}: which axis of the shape ({rows}, {width}) is time? It may be transposed. "
            f"Give --time-axis 1 for {width} rows of width {rows}, or --time-axis 0 for {rows} rows of width {width}."
        )


def durations_beside(videos: Mapping[str, VideoArrays], cache: FeatureCache) -> dict[str, float]:
    """What is known without annotations: from an export, from video_features' times, or from extracted streams."""
    durations = {}
    for video_id, video in videos.items():
        if duration := video.features.duration or _timed_duration(video):
            durations[video_id] = duration
    for stream in cache.streams():
        recipe = cache.held_recipe(stream)
        if recipe and recipe.kind == "backbone":
            for video_id in videos.keys() & cache.videos(stream):
                with suppress(EventcapError):
                    durations[video_id] = cache.entry(stream, video_id).duration
    return durations


def _timed_duration(video: VideoArrays) -> float | None:
    for array in video.beside:
        if array.key == "timestamps_ms" and video.features.matrix:
            rows = video.features.matrix[0]
            with suppress(EventcapError):
                times = array.numbers().ravel() / 1000
                if len(times) == rows > 1 and np.diff(times).mean() > 2 / MAX_FPS:
                    return float(rows * np.diff(times).mean())
    return None


def refuse_wrong_rate(
    entries: Mapping[str, Entry], durations: Mapping[str, float], ends: Mapping[str, float], stream: str, source: Path
) -> None:
    """Refuse a rate at which most videos miss their known duration, or end before their last event does."""
    timed = {video_id: entry for video_id, entry in entries.items() if video_id in durations}
    fitting, causes = compare_durations({stream: timed}, durations)
    untimed = {video_id: entry for video_id, entry in entries.items() if video_id in ends and video_id not in timed}
    overruns, overrun_causes = find_overruns(stream, untimed, ends)
    if 2 * (len(timed) - len(fitting) + len(overruns)) > len(timed) + len(untimed):
        headline = f"{source}: the rows do not fit the videos, so nothing was imported."
        raise EventcapError(
            "\n  ".join([headline, *causes, *overrun_causes])
            + "\nIs --fps wrong? It is rows a second, not the video's frame rate, and may be per-video. "
            "For arrays of shape (width, rows), give --time-axis 1."
        )


def report_unconfirmed(entries: Mapping[str, Entry], source: Path) -> None:
    """With no duration to test the rate on, say what follows from it."""
    video_id, entry = next(iter(entries.items()))
    rate = describe_rate(entry.recipe.fps)
    log.info("No duration confirms --fps. At %s, %s lasts %.1f s.", rate, video_id, entry.duration)
    if has_fixed_rows(entries):
        log.warning("%s: every video has %d rows. If they were resized, give --fps per-video.", source, entry.rows)
