"""Events for annotated videos whose features are in a cache."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError
from eventcap.core.files import check_outputs
from eventcap.core.progress import progress
from eventcap.core.records import Event
from eventcap.dataset.annotations import Annotations
from eventcap.dataset.batches.sampler import Footage
from eventcap.dataset.corpus import warn_if_learnt
from eventcap.dataset.coverage import AnnotationPaths, CachedVideo, find_cached, read_each
from eventcap.dataset.predictions import SUBMISSION, write_predictions
from eventcap.hardware import Hardware
from eventcap.inference.prediction import Predictor
from eventcap.runs.run import check_cache


def predict(
    run: str | Path,
    cache: str | Path | FeatureCache,
    annotations: AnnotationPaths,
    *,
    out: str | Path | None = None,
    bare: bool = False,
    settings: Mapping[str, Any] | None = None,
    true_segments: bool = False,
    skip_missing: bool = False,
    device: str = "auto",
    precision: str = "auto",
    plugins: Iterable[str | Path] = (),
) -> dict[str, list[Event]]:
    """Events by annotated id, also written to `out` in the challenge's form if that is given.

    `true_segments` captions the annotated segments; where files share a video, those of the first.
    """
    files = read_each(annotations)
    check_outputs([out], inputs=[file.path for file in files])
    if out:
        SUBMISSION.check(Path(out))
    predictor = Predictor.load(Path(run), Hardware.choose(device, precision), settings, plugins)
    cache = FeatureCache(cache)
    record = predictor.run.record
    check_cache(record, cache)
    videos = _cached_videos(files, cache, list(record.recipes), skip_missing)
    warn_if_learnt(list(videos.values()), record.learnt_ids)
    events = predict_videos(replace(predictor, true_segments=true_segments), cache, list(videos.values()))
    if out:
        write_predictions(out, events, bare=bare)
    return events


def predict_videos(predictor: Predictor, cache: FeatureCache, videos: Sequence[CachedVideo]) -> dict[str, list[Event]]:
    events = {}
    footage = [Footage.cached(cache, cached, predictor.run.settings.network.streams) for cached in videos]
    with progress("Predicting", len(videos)) as advance:
        for cached, prediction in zip(videos, predictor.predict(footage), strict=True):
            events[cached.video.id] = prediction.events
            advance(1)
    return events


def _cached_videos(
    files: Sequence[Annotations], cache: FeatureCache, streams: Sequence[str], skip_missing: bool
) -> dict[str, CachedVideo]:
    videos: dict[str, CachedVideo] = {}
    for file in files:
        for cached in find_cached(file, cache, streams, skip_missing=skip_missing).videos:
            first = videos.setdefault(cached.video.id, cached)
            if first.cache_ids != cached.cache_ids:
                raise EventcapError(
                    f"{file.name}: an earlier file calls another video '{first.video.id}'. Join the files."
                )
    return videos
