"""The videos that a run trains and validates on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from eventcap.core.cache import CONCEPTS, FeatureCache
from eventcap.core.errors import EventcapError, UsageError, listed
from eventcap.core.files import digest
from eventcap.core.progress import log
from eventcap.dataset.annotations import Annotations
from eventcap.dataset.batches.sampler import Footage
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

    def footage(self, videos: Sequence[CachedVideo]) -> dict[str, Footage]:
        return {cached.video.id: Footage.cached(self.cache, cached, self.streams) for cached in videos}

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
    found: set[str] = set()
    files = read_each(paths)
    if not files:
        raise UsageError("No annotations were given to learn from.")
    for file in files:
        learnable = _learnable_videos(file, cache, streams, skip_missing)
        found |= {cached.video.id for cached in learnable}
        for cached in map(_with_its_folder, learnable):
            if videos.setdefault(cached.video.id, cached) != cached:
                raise EventcapError(f"{file.name}: an earlier file has other events for '{cached.video.id}'. Keep one.")
    total = len(videos) + len({name for file in files for name in file.videos} - found)
    return Coverage(tuple(videos[name] for name in sorted(videos)), total)


def _with_its_folder(cached: CachedVideo) -> CachedVideo:
    """`day1/clip` and `day2/clip` are two videos, although a file that lists only one of them calls it `clip`."""
    held_as = next(iter(cached.cache_ids.values()))
    return replace(cached, video=replace(cached.video, id=held_as)) if "/" in held_as else cached


def _learnable_videos(
    file: Annotations, cache: FeatureCache, streams: Sequence[str], skip_missing: bool
) -> Sequence[CachedVideo]:
    coverage = find_cached(file, cache, streams, skip_missing=skip_missing)
    if not any(e.start <= e.end for cached in coverage.videos for e in cached.video.events):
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
        return Corpus(cache, streams, train, held_out)

    chosen = _choose_held_out(train.videos)
    ids = {cached.video.id for cached in chosen}
    log.info("No --val: holding out %d of %d videos (%s).", len(ids), len(train.videos), listed(sorted(ids)))
    rest = tuple(cached for cached in train.videos if cached.video.id not in ids)
    return Corpus(cache, streams, Coverage(rest, train.total - len(ids)), Coverage(chosen, len(ids)))


def warn_if_learnt(
    videos: Sequence[CachedVideo], learnt_ids: Collection[str], learnt: Sequence[CachedVideo] = ()
) -> None:
    """Of scores on these videos. Those in `learnt` are also recognised by their features, under any name."""
    contents = {tuple(cached.sources.values()) for cached in learnt if all(cached.sources.values())}
    seen = [
        v.video.id
        for v in map(_with_its_folder, videos)
        if v.video.id in learnt_ids or tuple(v.sources.values()) in contents
    ]
    if seen:
        log.warning(
            "The run is trained on %d of these %d videos, so scores on them flatter it: %s.",
            len(seen),
            len(videos),
            listed(seen),
        )


def _choose_held_out(videos: Sequence[CachedVideo]) -> tuple[CachedVideo, ...]:
    # By a hash of the id, so that every seed and preset holds out the same videos.
    candidates = sorted((cached for cached in videos if cached.video.events), key=lambda c: digest(c.video.id))
    if len(candidates) < 2:
        raise EventcapError("One annotated video is too few to hold a part out. Add videos, or give --val.")
    return tuple(candidates[: min(MOST_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(candidates))))])
