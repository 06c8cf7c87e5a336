"""The videos that a run trains and validates on."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from eventcap.core.cache import CONCEPTS, FeatureCache
from eventcap.core.errors import EventcapError, UsageError, listed
from eventcap.core.files import digest
from eventcap.core.progress import log
from eventcap.dataset.annotations import read_annotations
from eventcap.dataset.coverage import CachedVideo, Coverage, find_cached

HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 300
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
        """One for each way in which two corpora can differ, named for a message."""
        prints = {}
        for part, videos in (("training", self.train.videos), ("validation", self.val.videos)):
            prints[f"the set of {part} videos"] = digest([cached.video.id for cached in videos])
            prints[f"the {part} annotations"] = digest([[astuple(e) for e in cached.video.events] for cached in videos])
            sources = [[cached.duration, *(cached.sources[stream] for stream in self.streams)] for cached in videos]
            prints[f"the {part} videos' features"] = digest(sources)
        return prints


def input_streams(cache: FeatureCache, wanted: Sequence[str] = ()) -> tuple[str, ...]:
    """The streams asked for, or else every stream of the cache but the derived one."""
    if CONCEPTS in wanted:
        raise UsageError(f"'{CONCEPTS}' is derived from another stream and cannot be chosen as an input.")
    streams = tuple(wanted) or tuple(stream for stream in cache.streams() if stream != CONCEPTS)
    if not streams:
        raise EventcapError(f"{cache.directory}: the cache holds no features. Run extract or import-features first.")
    return streams


def annotated_videos(path: Path, cache: FeatureCache, streams: Sequence[str], *, skip_missing: bool) -> Coverage:
    """The file's cached videos, sorted by id so that the file's order changes nothing."""
    coverage = find_cached(read_annotations(path), cache, streams, skip_missing=skip_missing)
    if not any(cached.video.events for cached in coverage.videos):
        raise EventcapError(f"{path}: no video here has events, so there is nothing to learn from or score against.")
    events = [(cached, event) for cached in coverage.videos for event in cached.video.events]
    if outside := [cached.video.id for cached, event in events if event.start > cached.duration]:
        videos = listed(dict.fromkeys(outside))
        found = f"{path}: {len(outside)} of {len(events)} events start after their video ends ({videos})."
        if len(outside) > MOST_EVENTS_OUTSIDE * len(events):
            raise EventcapError(f"{found} Are the times in seconds?")
        log.warning("%s Nothing is learnt from them.", found)
    return replace(coverage, videos=tuple(sorted(coverage.videos, key=lambda cached: cached.video.id)))


def load_corpus(
    annotations: Path, val: Path | None, cache: FeatureCache, streams: Sequence[str] = (), *, skip_missing: bool = False
) -> Corpus:
    """With no `val`, a tenth of the training videos is held out."""
    streams = input_streams(cache, streams)
    train = annotated_videos(annotations, cache, streams, skip_missing=skip_missing)
    if val is not None:
        held_out = annotated_videos(val, cache, streams, skip_missing=skip_missing)
        if both := {cached.video.id for cached in train.videos} & {cached.video.id for cached in held_out.videos}:
            log.warning(
                "%s shares videos with %s, so its scores will flatter: %s.", val, annotations, listed(sorted(both))
            )
        return Corpus(cache, streams, train, held_out)

    chosen = _choose_held_out(train.videos, annotations)
    ids = {cached.video.id for cached in chosen}
    log.info("No --val: holding out %d of %d videos (%s).", len(ids), len(train.videos), listed(sorted(ids)))
    rest = tuple(cached for cached in train.videos if cached.video.id not in ids)
    return Corpus(cache, streams, Coverage(rest, train.total - len(ids)), Coverage(chosen, len(ids)))


def _choose_held_out(videos: Sequence[CachedVideo], origin: Path) -> tuple[CachedVideo, ...]:
    # By a hash of the id, so that every seed and preset holds out the same videos.
    candidates = sorted((cached for cached in videos if cached.video.events), key=lambda c: digest(c.video.id))
    if len(candidates) < 2:
        raise EventcapError(f"{origin}: one annotated video is too few to hold a part out. Add videos, or give --val.")
    return tuple(candidates[: min(MOST_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(candidates))))])
