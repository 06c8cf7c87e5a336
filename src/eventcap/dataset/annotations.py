"""One set of records from every form of annotation file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path

from eventcap.core.errors import EventcapError
from eventcap.core.ids import fold
from eventcap.core.progress import log
from eventcap.core.records import Event, Video
from eventcap.dataset.readers.published import read_corpus
from eventcap.dataset.readers.sheets import read_delimited, read_workbook
from eventcap.dataset.readers.tables import Row, read_table
from eventcap.dataset.readers.text_files import parse_json, read_text

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")  # the last four get advice on how to save them
_ROUNDING_SECONDS = 0.05  # ActivityNet rounds its ends and its durations separately


@dataclass(frozen=True)
class Annotations:
    """A file's videos by id, with times and sentences as the file has them. Only a user's table has `rows`."""

    path: Path
    videos: dict[str, Video]
    subset: str | None = None
    rows: Mapping[str, Sequence[Row]] = field(default_factory=dict, repr=False)

    @property
    def name(self) -> str:
        """The file and its subset, as the user names them."""
        return f"{self.path}:{self.subset}" if self.subset else str(self.path)


def read_annotations(path: str | Path) -> Annotations:
    """Read any supported form. `file.json:validation` chooses a subset of YouCook2, and `file.xlsx:Val` a sheet.

    Events keep a JSON file's order. A table's are sorted by start, since spreadsheets get sorted by any column.
    """
    file, subset = _split_subset(Path(path))
    videos, rows = _read_any_form(file, subset)
    annotations = Annotations(file, _with_one_spelling_of_each_label(videos), subset, rows)
    if not videos:
        raise EventcapError(f"{annotations.name}: the file lists no videos.")
    quirks = count_quirks(videos.values())
    if quirks:
        counts = ", ".join(f"{count:,} {quirk}" for quirk, count in quirks.items())
        log.info("%s: irregular events, kept as they are: %s.", annotations.name, counts)
    return annotations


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
    return +quirks


def _read_any_form(file: Path, subset: str | None) -> tuple[dict[str, Video], dict[str, list[Row]]]:
    suffix = file.suffix.lower()
    if suffix in _WORKBOOKS:
        return read_table(read_workbook(file, subset), file)
    text = read_text(file)
    if suffix in (".json", ".jsonl") or (suffix not in (".csv", ".tsv") and text.lstrip().startswith(("{", "["))):
        return read_corpus(parse_json(text, file), file, subset), {}
    if subset is not None:
        raise EventcapError(f"{file}: a text table has no subsets, so ':{subset}' chooses nothing.")
    return read_table(read_delimited(text, file), file)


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
    if name and subset and not path.exists() and (path.parent / name).is_file():
        return path.parent / name, subset
    return path, None
