"""Reading for scoring what users hand over: files or values, with ids spelt their own way."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import IdMatcher
from eventcap.core.progress import log
from eventcap.core.records import Event, Predictions, Video
from eventcap.dataset.annotations import Annotations, is_open_ended, parse_annotations, read_annotations
from eventcap.dataset.predictions import parse_predictions, read_predictions
from eventcap.metrics.localisation import References, scored_videos

PredictionSource = str | os.PathLike[str] | Mapping[str, Any]
AnnotationSource = PredictionSource | Annotations

_OFFICIAL_MOST_PREDICTIONS = 1000


def load_annotations(
    sources: AnnotationSource | Sequence[AnnotationSource], cache: str | Path | None = None
) -> list[Annotations]:
    """Read annotations, and refuse any that cannot be scored against. A `cache` gives last chapters their ends."""
    if isinstance(sources, str | os.PathLike | Mapping | Annotations):
        sources = [sources]
    if not sources:
        raise EventcapError("No annotations were given to score against.")
    files = [_annotations(source) for source in sources]
    for file in files:
        empty = [video_id for video_id, video in file.videos.items() if not video.events]
        if len(empty) == len(file.videos):
            raise EventcapError(f"{file.name}: it has no events, so there is nothing to score against.")
        _warn_of(empty, f"{file.name}: videos with no events are not scored")
    return [_with_ends(file, Path(cache)) for file in files] if cache else files


def load_predictions(source: PredictionSource, references: References, *, skip_missing: bool) -> dict[str, list[Event]]:
    """Read predictions under their annotated ids, and report the ids that either side lacks."""
    origin = str(source) if isinstance(source, str | os.PathLike) else "predictions"
    named = read_predictions(origin) if isinstance(source, str | os.PathLike) else parse_predictions(source, origin)
    if not named:
        raise EventcapError(f"{origin}: it names no videos.")
    claims = IdMatcher(video_id for videos in references for video_id in videos).claims(named)
    annotated = scored_videos(references)
    if claims.keys().isdisjoint(annotated):
        raise EventcapError(
            f"{origin}: none of its ids matches a video with annotated events. "
            f"It has {listed(named, 3)}; the annotations have {listed(annotated, 3)}."
        )
    for video_id, names in claims.items():
        if len(names) > 1:
            raise EventcapError(f"{origin}: {listed(names)} all name the video '{video_id}'. Keep one of them.")
    unknown = sorted(named.keys() - {name for (name,) in claims.values()})
    _warn_of(unknown, f"{origin}: ids that match no annotated video are ignored")
    absent = [video_id for video_id in annotated if video_id not in claims]
    _warn_of(absent, f"{origin}: annotated videos that it lacks {'are left out' if skip_missing else 'score zero'}")
    renamed = [f"{name} as {video_id}" for video_id, (name,) in claims.items() if name != video_id]
    if renamed:
        log.info("%s: scored under the annotated ids: %s.", origin, listed(renamed, 3))
    long = [name for (name,) in claims.values() if len(named[name]) > _OFFICIAL_MOST_PREDICTIONS]
    _warn_of(long, f"{origin}: scored whole, though the 2018 evaluator reads only the first 1,000 events of each")
    return {video_id: named[name] for video_id, (name,) in claims.items()}


def videos_in(systems: Collection[Predictions], references: References) -> list[dict[str, Video]]:
    """The references, less the videos that any set of predictions does not name."""
    kept = [
        {v: video for v, video in videos.items() if all(v in system for system in systems)} for videos in references
    ]
    if not any(video.events for videos in kept for video in videos.values()):
        raise EventcapError("No video is left to score: none has both annotated events and predictions.")
    return [videos for videos in kept if videos]


def _with_ends(file: Annotations, directory: Path) -> Annotations:
    from eventcap.core.cache import FeatureCache  # scoring a file need not wait for h5py
    from eventcap.dataset.coverage import survey

    cache = FeatureCache(directory)
    for stream in cache.streams():
        if any(is_open_ended(video.events) for video in file.videos.values()):
            ended = {cached.video.id: cached.video for cached in survey(file, cache, [stream]).videos}
            file = replace(file, videos=file.videos | ended)
    return file


def _warn_of(video_ids: Sequence[str], what: str) -> None:
    if video_ids:
        log.warning("%s (%d): %s.", what, len(video_ids), listed(video_ids))


def _annotations(source: AnnotationSource) -> Annotations:
    if isinstance(source, Annotations):
        return source
    if isinstance(source, str | os.PathLike):
        return read_annotations(Path(source))
    if isinstance(source, Mapping) and all(isinstance(video, Video) for video in source.values()):
        return Annotations(Path("annotations"), dict(source))
    return parse_annotations(source, "annotations")
