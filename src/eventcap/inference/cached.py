"""Events for annotated videos whose features are in a cache."""

from collections.abc import Sequence
from pathlib import Path

from eventcap.core.cache import FeatureCache
from eventcap.core.progress import log, progress
from eventcap.core.records import Event
from eventcap.dataset.annotations import Annotations
from eventcap.dataset.batches.samples import read_sample
from eventcap.dataset.coverage import CachedVideo, find_cached
from eventcap.hardware import choose_device
from eventcap.inference.prediction import Predictor
from eventcap.runs.record import load_run


def predict_cached(
    run: Path,
    cache: FeatureCache,
    annotations: Sequence[Annotations],
    *,
    device: str = "auto",
    precision: str = "auto",
    skip_missing: bool = False,
    true_segments: bool = False,
) -> dict[str, list[Event]]:
    """Events by annotated id. Where files share a video, `true_segments` takes the first file's."""
    loaded = load_run(run, choose_device(device))
    loaded.record.check_cache(cache)
    videos: dict[str, CachedVideo] = {}
    for file in annotations:
        for cached in find_cached(file, cache, loaded.record.streams, skip_missing=skip_missing).videos:
            videos.setdefault(cached.video.id, cached)
    if seen := videos.keys() & loaded.record.training_ids:
        log.warning(
            "%s was trained on %d of these %d videos, so scores on them flatter it.", run, len(seen), len(videos)
        )
    return predict_videos(Predictor(loaded, precision), cache, list(videos.values()), true_segments)


def predict_videos(
    predictor: Predictor, cache: FeatureCache, videos: Sequence[CachedVideo], true_segments: bool = False
) -> dict[str, list[Event]]:
    record, events = predictor.run.record, {}
    samples = (read_sample(cache, cached, record.streams, record.settings) for cached in videos)
    with progress("Predicting", len(videos)) as advance:
        for cached, prediction in zip(videos, predictor.predict(samples, true_segments=true_segments), strict=True):
            events[cached.video.id] = prediction.events
            advance(1)
    return events
