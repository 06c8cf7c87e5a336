"""One set of records from every form of annotation file."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import IdMatcher, fold
from eventcap.core.progress import log
from eventcap.core.records import Event, Video
from eventcap.dataset.readers.folders import read_folder
from eventcap.dataset.readers.forms import Listing, read_file
from eventcap.dataset.readers.rows import Row
from eventcap.dataset.readers.source import Source

_ROUNDING_SECONDS = 0.05  # ActivityNet rounds its ends and its durations separately


@dataclass(frozen=True)
class Annotations:
    """A file's videos by id, with times and sentences as the file has them. Forms that name video files have `rows`.

    The last of a list of chapters ends at infinity, until `ending_at` is given the video's duration.
    """

    path: Path
    videos: dict[str, Video]
    subset: str | None = None
    rows: Mapping[str, Sequence[Row]] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        """The file and its subset, as the user names them."""
        return f"{self.path}:{self.subset}" if self.subset else str(self.path)

    def matcher(self) -> IdMatcher:
        """One that knows the folders in which the file says that its videos are."""
        deepest = {video_id: max(rows, key=lambda row: len(row.folders)) for video_id, rows in self.rows.items()}
        paths = {video_id: "/".join([*row.folders, video_id.rpartition("/")[2]]) for video_id, row in deepest.items()}
        return IdMatcher(self.videos, paths)


def read_annotations(path: str | Path) -> Annotations:
    """Read a file of any supported form, or a folder of them. A colon chooses a part, as in `file.json:validation`."""
    file, subset = _split_subset(Path(path))
    return _annotations(read_folder(file, subset) if file.is_dir() else read_file(Source(file, subset)), file, subset)


def parse_annotations(document: Any, origin: str) -> Annotations:
    """Read JSON that is already parsed. Errors name `origin`."""
    source = Source(Path(origin))
    source.is_json = True
    source.document = document
    return _annotations(read_file(source), source.path, None)


def is_open_ended(events: Iterable[Event]) -> bool:
    return any(event.end == math.inf for event in events)


def ending_at(video: Video, duration: float) -> Video:
    """With an end for the event that lasts as long as the video, if it has one."""
    events = (replace(event, end=duration) if event.end == math.inf else event for event in video.events)
    return replace(video, events=tuple(events))


def count_quirks(videos: Iterable[Video]) -> Counter[str]:
    """How many events are odd in each way that real files have, and that the official scorers accept."""
    quirks: Counter[str] = Counter()
    for video in videos:
        by_start = sorted(video.events, key=lambda event: event.start)
        latest_ends = accumulate((event.end for event in by_start), max)
        last_second = (video.duration or float("inf")) + _ROUNDING_SECONDS
        quirks["of zero length"] += sum(event.start == event.end for event in by_start)
        quirks["ending after their video"] += sum(event.end > last_second for event in by_start)
        quirks["out of order"] += sum(later.start < earlier.start for earlier, later in pairwise(video.events))
        quirks["overlapping"] += sum(event.start < end for event, end in zip(by_start[1:], latest_ends, strict=False))
        quirks["repeated"] += len(by_start) - len(set(by_start))
        quirks["ending before they start"] += sum(event.end < event.start for event in by_start)
    return +quirks


def _annotations(listing: Listing, path: Path, subset: str | None) -> Annotations:
    annotations = Annotations(path, _with_one_spelling_of_each_label(listing.videos), subset, listing.rows)
    if not listing.videos:
        raise EventcapError(f"{annotations.name}: it lists no videos.")
    events = [(video.id, event) for video in listing.videos.values() for event in video.events]
    backward = [f"{name} at {event.start:g} s" for name, event in events if event.end < event.start]
    if len(backward) > max(1, len(events) / 2):
        raise EventcapError(
            f"{annotations.name}: {len(backward)} of {len(events)} events end before they start "
            f"({listed(backward, 3)}). Are starts and ends swapped, or are the ends lengths?"
        )
    quirks = count_quirks(listing.videos.values())
    if quirks:
        counts = ", ".join(f"{count:,} {quirk}" for quirk, count in quirks.items())
        examples = f" ({listed(backward, 3)})" if backward else ""
        log.info("%s: irregular events, kept as they are: %s%s.", annotations.name, counts, examples)
    return annotations


def _with_one_spelling_of_each_label(videos: dict[str, Video]) -> dict[str, Video]:
    """`Lip` and `lip` are one class, under the commoner spelling."""
    counts = Counter(label for video in videos.values() for event in video.events for label in event.labels)
    usual = {fold(label): label for label, _ in reversed(counts.most_common())}
    if len(usual) == len(counts):
        return videos

    def respelt(event: Event) -> Event:
        return replace(event, labels=tuple(dict.fromkeys(usual[fold(label)] for label in event.labels)))

    return {name: replace(video, events=tuple(map(respelt, video.events))) for name, video in videos.items()}


def _split_subset(path: Path) -> tuple[Path, str | None]:
    name, _, subset = path.name.rpartition(":")
    if subset not in ("", path.name) and not path.exists() and (path.parent / name).exists():
        return path.parent / name, subset
    return path, None
