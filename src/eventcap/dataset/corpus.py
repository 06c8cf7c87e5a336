"""The videos that a run trains and validates on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eventcap.core.cache import CONCEPTS, FeatureCache
from eventcap.core.errors import EventcapError, UsageError, listed
from eventcap.core.files import digest
from eventcap.core.progress import log
from eventcap.dataset.annotations import Annotations
from eventcap.dataset.coverage import AnnotationPaths, CachedVideo, Coverage, find_cached, read_each

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 300
MOST_EVENTS_OUTSIDE = 0.1


@dataclass(frozen=True)
class Corpus:
    cache: FeatureCache
    streams: tuple[str, ...]
    train: Coverage
    val: Coverage

    @property
    def sentences(self) -> list[str]:
        return [event.sentence for cached in self.train.videos for event in cached.video.events]

    def fingerprints(self) -> dict[str, str]:
        """One for each way in which two corpora can differ. Runs store them, so they must never change."""
        prints = {}
        for part, videos in (("training", self.train.videos), ("validation", self.val.videos)):
            events = [[(e.start, e.end, e.sentence, e.labels, e.score) for e in v.video.events] for v in videos]
            sources = [[cached.duration, *(cached.sources[stream] for stream in self.streams)] for cached in videos]
            prints[f"{part}_videos"] = digest([cached.video.id for cached in videos])
            prints[f"{part}_events"] = digest(events)
            prints[f"{part}_features"] = digest(sources)
        return prints


def input_streams(cache: FeatureCache, wanted: Sequence[str] = ()) -> tuple[str, ...]:
    """The streams asked for, or else every stream of the cache but the derived one."""
    if CONCEPTS in wanted:
        raise UsageError(f"'{CONCEPTS}' is derived from another stream and cannot be chosen as an input.")
    streams = tuple(wanted) or tuple(stream for stream in cache.streams() if stream != CONCEPTS)
    if not streams:
        raise EventcapError(f"{cache.directory}: the cache holds no features. Run extract or import-features first.")
    return streams


def annotated_videos(
    paths: AnnotationPaths, cache: FeatureCache, streams: Sequence[str], *, skip_missing: bool
) -> Coverage:
    """The files' cached videos, sorted by id so that no order changes anything."""
    videos: dict[str, CachedVideo] = {}
    files = read_each(paths)
    if not files:
        raise UsageError("No annotations were given to learn from.")
    for file in files:
        for cached in _learnable_videos(file, cache, streams, skip_missing):
            if videos.setdefault(cached.video.id, cached) != cached:
                raise EventcapError(f"{file.name}: an earlier file has other events for '{cached.video.id}'. Keep one.")
    total = len({name for file in files for name in file.videos})
    return Coverage(tuple(videos[name] for name in sorted(videos)), total)


def _learnable_videos(
    file: Annotations, cache: FeatureCache, streams: Sequence[str], skip_missing: bool
) -> Sequence[CachedVideo]:
    coverage = find_cached(file, cache, streams, skip_missing=skip_missing)
    if not any(cached.video.events for cached in coverage.videos):
        raise EventcapError(f"{file.name}: no video here has events, so there is nothing to learn or score.")
    events = [(cached, event) for cached in coverage.videos for event in cached.video.events]
    if outside := [cached.video.id for cached, event in events if event.start > cached.duration]:
        videos = listed(dict.fromkeys(outside))
        found = f"{file.name}: {len(outside)} of {len(events)} events start after their video ends ({videos})."
        if len(outside) > MOST_EVENTS_OUTSIDE * len(events):
            raise EventcapError(f"{found} Are the times in seconds?")
        log.warning("%s Nothing is learnt from them.", found)
    return coverage.videos


def load_corpus(
    annotations: AnnotationPaths,
    val: str | Path | None,
    cache: FeatureCache,
    streams: Sequence[str] = (),
    *,
    skip_missing: bool = False,
) -> Corpus:
    """With no `val`, a tenth of the training videos is held out."""
    streams = input_streams(cache, streams)
    train = annotated_videos(annotations, cache, streams, skip_missing=skip_missing)
    if val is not None:
        held_out = annotated_videos(val, cache, streams, skip_missing=skip_missing)
        if both := {cached.video.id for cached in train.videos} & {cached.video.id for cached in held_out.videos}:
            log.warning(
                "%s has videos that are also in training, so its scores flatter: %s.", val, listed(sorted(both))
            )
        return Corpus(cache, streams, train, held_out)

    chosen = _choose_held_out(train.videos)
    ids = {cached.video.id for cached in chosen}
    log.info("No --val: holding out %d of %d videos (%s).", len(ids), len(train.videos), listed(sorted(ids)))
    rest = tuple(cached for cached in train.videos if cached.video.id not in ids)
    return Corpus(cache, streams, Coverage(rest, train.total - len(ids)), Coverage(chosen, len(ids)))


def _choose_held_out(videos: Sequence[CachedVideo]) -> tuple[CachedVideo, ...]:
    # By a hash of the id, so that every seed and preset holds out the same videos.
    candidates = sorted((cached for cached in videos if cached.video.events), key=lambda c: digest(c.video.id))
    if len(candidates) < 2:
        raise EventcapError("One annotated video is too few to hold a part out. Add videos, or give --val.")
    return tuple(candidates[: min(MOST_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(candidates))))])
