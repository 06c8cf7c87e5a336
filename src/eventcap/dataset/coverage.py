"""Which annotated videos have usable features in a cache, and why the others do not."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eventcap.core.cache import DamagedEntryError, Entry, FeatureCache
from eventcap.core.errors import EventcapError, listed
from eventcap.core.progress import log
from eventcap.core.records import Video
from eventcap.dataset.annotations import Annotations, ending_at, read_annotations
from eventcap.dataset.durations import compare_durations, find_overruns, last_ends, spare_share, uncertainty
from eventcap.dataset.readers.fields import Problems
from eventcap.dataset.readers.rows import check_within

AnnotationPaths = str | Path | Annotations | Sequence[str | Path | Annotations]
SUSPECT_SPARE_SHARE = 0.4


@dataclass(frozen=True)
class CachedVideo:
    """An annotated video with features in every stream. The mappings are by stream."""

    video: Video
    cache_ids: Mapping[str, str]
    duration: float
    sources: Mapping[str, str]
    rates: Mapping[str, float]  # rows a second


@dataclass(frozen=True)
class Coverage:
    """The usable videos of `total` annotated ones. `causes` has a sentence for each way in which others are missing.

    `overruns` tells of usable videos whose events end after the measured end: the times are wrong, not the features.
    """

    videos: tuple[CachedVideo, ...]
    total: int
    causes: tuple[str, ...] = ()
    overruns: tuple[str, ...] = ()

    def describe(self) -> str:
        return f"{len(self.videos)} of {self.total} videos"


def read_each(paths: AnnotationPaths) -> list[Annotations]:
    each = [paths] if isinstance(paths, str | Path | Annotations) else paths
    return [path if isinstance(path, Annotations) else read_annotations(path) for path in each]


def find_cached(
    annotations: Annotations, cache: FeatureCache, streams: Sequence[str], *, skip_missing: bool
) -> Coverage:
    """Find each annotated video in all of `streams`. A missing one is an error, unless `skip_missing`."""
    coverage = survey(annotations, cache, streams)
    if coverage.causes:
        missing = coverage.total - len(coverage.videos)
        headline = f"{annotations.name}: {missing} of {coverage.total} videos are missing from {cache.directory}."
        report = "\n  ".join([headline, *coverage.causes])
        if not coverage.videos:
            raise EventcapError(report)
        if not skip_missing:
            raise EventcapError(f"{report}\nExtract or import them, or pass --skip-missing to go on without them.")
        log.warning("%s\nGoing on with %s.", report, coverage.describe())
    for overrun in coverage.overruns:
        log.warning("%s: %s", annotations.name, overrun)
    names = ((cached.video.id, held) for cached in coverage.videos for held in cached.cache_ids.values())
    renamed = dict.fromkeys(f"{name} as {held}" for name, held in names if held != name)
    if renamed:
        log.info("%s: found in the cache under other names: %s.", annotations.name, listed(renamed, 3))
    return coverage


def survey(annotations: Annotations, cache: FeatureCache, streams: Sequence[str]) -> Coverage:
    """As `find_cached`, but missing videos are only described."""
    if not streams:
        raise EventcapError(f"{cache.directory}: the cache holds no features. Run extract or import-features first.")
    causes: list[str] = []
    cache_ids: dict[str, dict[str, str]] = {}
    entries: dict[str, dict[str, Entry]] = {}
    for stream in streams:
        recipe = cache.recipe(stream)
        cache_ids[stream], absences = _locate(annotations, cache.videos(stream), stream)
        causes += absences
        entries[stream] = {}
        for name, cache_id in cache_ids[stream].items():
            with suppress(DamagedEntryError):
                entries[stream][name] = cache.entry(stream, cache_id, expected=recipe)
        if damaged := [held for name, held in cache_ids[stream].items() if name not in entries[stream]]:
            causes.append(f"Damaged files in '{stream}': {listed(damaged)}.")

    stated = {name: video.duration for name, video in annotations.videos.items() if video.duration is not None}
    durations, disagreements = compare_durations(entries, stated)
    in_doubt, doubts, overruns = _compare_events(annotations, entries)
    videos = []
    problems = Problems(annotations.name)
    for name, video in annotations.videos.items():
        if name not in durations or not all(name in entries[stream] for stream in streams):
            continue
        duration = durations[name]
        held_as = {stream: cache_ids[stream][name] for stream in streams}
        own = {stream: entries[stream][name] for stream in streams}
        rates = {stream: entry.recipe.fps or entry.rows / entry.duration for stream, entry in own.items()}
        sources = {stream: entry.source for stream, entry in own.items()}
        if name not in in_doubt:
            videos.append(CachedVideo(ending_at(video, duration), held_as, duration, sources, rates))
        if video.duration is None:  # the reader has checked the others
            margin = min(uncertainty(entries[stream][name]) for stream in streams)
            for row in annotations.rows.get(name, ()):
                with problems.at(row.place):
                    check_within(row, duration, margin)
    problems.raise_any()
    return Coverage(tuple(videos), len(annotations.videos), (*causes, *disagreements, *doubts), tuple(overruns))


def _compare_events(
    annotations: Annotations, streams: Mapping[str, Mapping[str, Entry]]
) -> tuple[set[str], list[str], list[str]]:
    """Where no duration is stated, test on the events: the unusable videos, why, and the `overruns` of usable ones."""
    ends = last_ends(annotations.videos.values())
    measured = {name for entries in streams.values() for name, entry in entries.items() if not uncertainty(entry)}
    in_doubt = set()
    doubts = []
    overruns = []
    for stream, entries in streams.items():
        overruns += find_overruns(stream, {name: e for name, e in entries.items() if not uncertainty(e)}, ends)[1]
        counted = {name: entry for name, entry in entries.items() if name in ends and name not in measured}
        names, causes = find_overruns(stream, counted, ends)
        in_doubt |= names
        doubts += causes
        spare = spare_share(counted, ends)
        if spare > SUSPECT_SPARE_SHARE:
            log.warning("No event reaches the last %.0f%% of its video in '%s'. Is --fps too low?", 100 * spare, stream)
    return in_doubt, doubts, overruns


def _locate(annotations: Annotations, held: list[str], stream: str) -> tuple[dict[str, str], list[str]]:
    """Cache ids by annotated id, and why other videos have none."""
    claims = annotations.matcher().claims(held)
    exact = set(held)
    for name, rows in annotations.rows.items():
        if len(spellings := sorted({row.name for row in rows} & exact)) > 1:
            claims[name] = spellings  # the table's reader took them for one video
    causes = []
    if absent := [name for name in annotations.videos if name not in claims]:
        hint = "" if claims else f" Its ids look like: {listed(held, 3)}."
        causes.append(f"No features in '{stream}': {listed(absent)}.{hint}")
    if tied := [f"{name} ({' or '.join(names)})" for name, names in claims.items() if len(names) > 1]:
        causes.append(f"Ambiguous, as several files in '{stream}' fit: {listed(tied)}.")
    return {name: claims[name][0] for name in annotations.videos if len(claims.get(name, ())) == 1}, causes
