"""A folder of annotation files, usually one for each video."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import VIDEO_EXTENSIONS, IdMatcher, telling_folders
from eventcap.core.progress import log
from eventcap.core.records import Video
from eventcap.dataset.readers.forms import Listing, UnknownFormError, read_file
from eventcap.dataset.readers.rows import Row
from eventcap.dataset.readers.source import Source

_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".xlsm", ".eaf", ".srt", ".vtt", ".txt")
_HIDDEN = re.compile(r"\.|~\$|__MACOSX$")
_ROUNDING_SECONDS = 0.002


@dataclass(frozen=True)
class _Found:
    """One file's account of one video. The file's path is from the folder."""

    file: Path
    video: Video
    rows: Sequence[Row]


def read_folder(folder: Path, choice: str | None) -> Listing:
    """`choice` is the ending of the files to read, such as `srt`, or else the part to read of each."""
    paths = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    paths = [path for path in paths if not any(map(_HIDDEN.match, path.parts))]
    chosen = [path for path in paths if choice and path.name.lower().endswith(f".{choice.lower().lstrip('.')}")]
    found = []
    passed_over = []
    for path in chosen or [path for path in paths if path.suffix.lower() not in VIDEO_EXTENSIONS]:
        listing = (
            _read(folder / path, None if chosen else choice) if chosen or path.suffix.lower() in _SUFFIXES else None
        )
        if listing is None:
            passed_over.append(str(path))
        else:
            found += [_Found(path, video, listing.rows.get(name, ())) for name, video in listing.videos.items()]
    if passed_over:
        log.warning("%s: not annotations, and passed over (%d): %s.", folder, len(passed_over), listed(passed_over, 3))
    return _joined(found, folder)


def _read(file: Path, choice: str | None) -> Listing | None:
    """None for a text that is no annotations. An empty SRT file is the usual one for a video with no events."""
    source = Source(file, choice)
    if source.suffix == ".srt" and not file.read_bytes().strip():
        return Listing({source.video: Video(source.video, None, ())})
    try:
        return read_file(source)
    except UnknownFormError:
        if source.suffix == ".txt":
            return None
        raise


def _joined(found: Sequence[_Found], folder: Path) -> Listing:
    # yt-dlp's info.json gives an id, and the subtitles beside it `Title [<id>]`.
    ids = IdMatcher(each.video.id for each in found if not each.rows)
    accounts: dict[str, dict[tuple[str, ...], list[_Found]]] = defaultdict(lambda: defaultdict(list))
    for each in found:
        name = (ids.match(each.video.id) if each.rows else None) or each.video.id
        accounts[name][each.file.parent.parts].append(each)
    listing = Listing({})
    for name, by_folder in accounts.items():
        prefixes = telling_folders(by_folder)
        for folders, own in by_folder.items():
            best = _agreed(own, name, folder)
            video_id = prefixes[folders] + name if len(by_folder) > 1 else name
            listing.videos[video_id] = replace(best.video, id=video_id)
            if best.rows:
                listing.rows[video_id] = [
                    replace(
                        row, place=f"{best.file}, {row.place}", folders=folders if len(by_folder) > 1 else row.folders
                    )
                    for row in best.rows
                ]
    return listing


def _agreed(accounts: Sequence[_Found], name: str, folder: Path) -> _Found:
    """Several files may hold one video's events, as `caption` writes them, if they say the same."""
    best = max(accounts, key=lambda each: each.video.duration is not None)
    for other in accounts:
        if not _same_events(best.video, other.video):
            ending = other.file.name.removeprefix(Source(other.file).video).lstrip(".")
            raise EventcapError(
                f"{folder}: {best.file} and {other.file} give different events for '{name}'. "
                f"Remove one, or choose the files to read by their ending, as in {folder}:{ending}"
            )
    return best


def _same_events(first: Video, second: Video) -> bool:
    return first is second or (
        len(first.events) == len(second.events)
        and all(
            one.sentence.split() == other.sentence.split()
            and max(abs(one.start - other.start), abs(one.end - other.end)) < _ROUNDING_SECONDS
            for one, other in zip(first.events, second.events, strict=True)
        )
    )
