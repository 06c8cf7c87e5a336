"""Comparing cached durations with annotated ones and with each other, to catch wrong videos and wrong rates."""

import math
from collections.abc import Iterable, Mapping
from statistics import median

from eventcap.core.cache import PER_VIDEO, Entry
from eventcap.core.errors import listed
from eventcap.core.records import Video

TOLERANCE_SECONDS = 2.0
TOLERANCE_SHARE = 0.02

_RATIO_SPREAD = 0.05
_RATIO_MAJORITY = 0.8
_FIXED_ROWS = " Every video has the same number of rows: import them with --fps per-video and their durations."


def compare_durations(
    streams: Mapping[str, Mapping[str, Entry]], stated: Mapping[str, float]
) -> tuple[dict[str, float], list[str]]:
    """The best-known duration of each video whose streams fit its stated one, or each other, and why others do not."""
    measured: dict[str, float] = {}
    counted: dict[str, float] = {}
    slack: dict[str, float] = {}
    for entries in streams.values():
        for name, entry in entries.items():
            (measured if entry.recipe.kind == "backbone" else counted).setdefault(name, entry.duration)
            slack[name] = max(slack.get(name, TOLERANCE_SECONDS), uncertainty(entry))
    expected = {**counted, **measured, **stated}

    causes = []
    durations = {name: measured.get(name, expected[name]) for name in slack}
    for stream, entries in streams.items():
        wrong = []
        for name, entry in entries.items():
            if abs(entry.duration - expected[name]) > max(slack[name], TOLERANCE_SHARE * expected[name]):
                durations.pop(name, None)
                origin = "expected" if name in stated else "in another stream"
                wrong.append(f"{name} ({entry.duration:.1f} s cached, {expected[name]:.1f} s {origin})")
        if wrong:
            causes.append(f"Another duration in '{stream}': {listed(wrong)}.{_explain_ratio(entries, expected)}")
    return durations, causes


def uncertainty(entry: Entry) -> float:
    """A backbone's stream has the measured duration. An imported one counts rows, so it may be one row off."""
    return 0.0 if entry.recipe.kind == "backbone" or entry.recipe.fps == PER_VIDEO else 1 / entry.recipe.fps


def last_ends(videos: Iterable[Video]) -> dict[str, float]:
    """Where the events end, for videos whose duration nobody has stated."""
    unstated = (video for video in videos if video.events and video.duration is None)
    return {video.id: max(e.end if math.isfinite(e.end) else e.start for e in video.events) for video in unstated}


def has_fixed_rows(entries: Mapping[str, Entry]) -> bool:
    """Whether several videos have all been imported at one rate with one number of rows."""
    return len(entries) > 1 and all(map(uncertainty, entries.values())) and len({e.rows for e in entries.values()}) == 1


def find_overruns(stream: str, entries: Mapping[str, Entry], ends: Mapping[str, float]) -> tuple[set[str], list[str]]:
    """The videos whose times are in doubt because events end after their features, and why."""
    overruns = {
        name: f"{name} ({entry.duration:.1f} s of features, events until {ends[name]:.1f} s)"
        for name, entry in entries.items()
        if ends.get(name, 0) > (1 + TOLERANCE_SHARE) * entry.duration + TOLERANCE_SECONDS + uncertainty(entry)
    }
    if not overruns:
        return set(), []
    cause = f"Events end after their features in '{stream}': {listed(overruns.values())}."
    if has_fixed_rows(entries):  # then the others are wrong too, though their events fit
        return set(entries), [cause + _FIXED_ROWS]
    return set(overruns), [cause]


def spare_share(entries: Mapping[str, Entry], ends: Mapping[str, float]) -> float:
    """The least share of a video's features that comes after its last event, if there are videos enough to tell."""
    shares = [1 - ends[name] / entry.duration for name, entry in entries.items() if name in ends]
    return min(shares) if len(shares) > 2 else 0.0


def _explain_ratio(entries: Mapping[str, Entry], expected: Mapping[str, float]) -> str:
    if has_fixed_rows(entries) and len({round(expected[name]) for name in entries}) > 1:
        return _FIXED_ROWS
    ratio = median(entry.duration / expected[name] for name, entry in entries.items())
    alike = sum(
        abs(entry.duration - ratio * expected[name]) <= max(_RATIO_SPREAD * entry.duration, uncertainty(entry))
        for name, entry in entries.items()
    )
    if alike < max(2, _RATIO_MAJORITY * len(entries)) or abs(ratio - 1) <= TOLERANCE_SHARE:
        return ""
    finding = f" The ratio is constant ({ratio:.3g}), which means"
    if abs(ratio * 60 - 1) < _RATIO_SPREAD:
        return f"{finding} that minutes were read as hours, as Excel reads a typed 1:23, or a wrong rate."
    recipe = next(iter(entries.values())).recipe
    if recipe.kind == "imported" and recipe.fps != PER_VIDEO:
        rate = f"{recipe.fps * ratio:.3g}"
        return f"{finding} a wrong rate: import with about --fps {rate}, after deleting the stream's folder if any."
    return f"{finding} a wrong rate (--frame-rate, for folders of frames), or times in another unit than seconds."
