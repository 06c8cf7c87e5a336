"""The resumable job: find what the cache lacks, extract it, and say how it went."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.files import remove_abandoned
from eventcap.core.plugins import is_plugin
from eventcap.core.progress import log, progress
from eventcap.extract.backbones.registry import BUILT_IN, DEFAULT_BACKBONES, Backbone, describe, stream_name
from eventcap.extract.backbones.weights import find_weights, weights_by_stream, weights_sha256
from eventcap.extract.plan import Outcome, PendingVideo, Plan
from eventcap.video.sources import VideoError, find_sources, shard_of

SLOWEST_RATE, FASTEST_RATE = 0.001, 1000


@dataclass
class Summary:
    """Video ids by what became of them. `failures` holds a message for each; `seconds` is the footage extracted."""

    extracted: list[str] = field(default_factory=list)
    already_done: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0

    def add(self, outcome: Outcome) -> None:
        if outcome.failure:
            log.warning("%s", outcome.failure)  # now, since the summary may be days away
            self.failures[outcome.id] = outcome.failure
        else:
            (self.extracted if outcome.seconds else self.already_done).append(outcome.id)
            self.seconds += outcome.seconds


def extract(
    paths: Sequence[str | Path],
    cache: FeatureCache | str | Path,
    backbones: Sequence[str] = DEFAULT_BACKBONES,
    *,
    fps: float = 1.0,
    device: str = "auto",
    precision: str = "auto",
    weights: Mapping[str, str | Path] | None = None,
    annotations: Sequence[str | Path] = (),
    frame_rate: float | None = None,
    shard: tuple[int, int] = (0, 1),
    jobs: int | None = None,
    ray: str | None = None,
) -> Summary:
    """Fill the cache with one stream a backbone for the videos in `paths`, or for those that `annotations` list.

    A video that fails is listed in the summary. What would fail them all, such as a full disk, is raised.
    """
    _check_options(fps, frame_rate, jobs, ray)
    cache = FeatureCache(cache)
    streams = {stream_name(name): name for name in backbones}
    given = weights_by_stream(weights or {}, streams)
    sources = find_sources([Path(path) for path in paths], frame_rate, _ids_in(annotations) if annotations else None)
    if frame_rate is None and all(source.path.is_dir() for source in sources.values()):
        folder = next(iter(sources.values())).path
        raise UsageError(f"{folder}: a folder of frames needs --frame-rate, the number of frames a second.")
    recipes = {stream: _recipe(name, cache, fps, given.get(stream)) for stream, name in streams.items()}
    plugins = [name.rpartition(":")[0] for name in backbones if is_plugin(name)]
    plan = Plan(cache.directory.absolute(), recipes, given, plugins, device, precision)

    summary = Summary()
    videos = []
    for video_id, source in sources.items():
        if shard_of(video_id, shard[1]) != shard[0]:
            continue
        try:
            video = PendingVideo(video_id, source, source.identity())
        except VideoError as error:
            summary.add(Outcome(video_id, failure=str(error)))
            continue
        if plan.missing_streams(video):
            videos.append(video)
        else:
            summary.add(Outcome(video_id))
    for stream in streams:
        remove_abandoned(cache.stream_directory(stream))
    if videos:
        _check_writable(cache.directory)
        log.info(
            "Extracting %s: %d to do, %d already done.", ", ".join(streams), len(videos), len(summary.already_done)
        )
        with progress("Extracting", len(videos)) as advance:
            for outcome in _outcomes(plan, videos, jobs, ray, advance):
                summary.add(outcome)
    return summary


def download(backbones: Sequence[str] = DEFAULT_BACKBONES) -> dict[str, Path | None]:
    """Fetch published weights, and return their files by stream. One that fails does not stop the others."""
    files = {}
    failures = []
    for name, backbone in {stream_name(name): describe(name) for name in backbones}.items():
        try:
            files[name] = find_weights(name, backbone)
        except EventcapError as error:
            failures.append(str(error))
    if failures:
        raise EventcapError("\n".join(failures))
    return files


def _ids_in(annotations: Sequence[str | Path]) -> list[str]:
    from eventcap.dataset.annotations import read_annotations

    return [video_id for file in annotations for video_id in read_annotations(Path(file)).videos]


def _check_options(fps: float, frame_rate: float | None, jobs: int | None, ray: str | None) -> None:
    for option, rate in (("--fps", fps), ("--frame-rate", frame_rate)):
        if rate is not None and not SLOWEST_RATE <= rate <= FASTEST_RATE:
            raise UsageError(f"{option} must be between {SLOWEST_RATE} and {FASTEST_RATE}, not {rate:g}.")
    if jobs is not None and ray is not None:
        raise UsageError("--jobs and --ray exclude each other: on Ray, the cluster decides how many workers run.")


def _recipe(name: str, cache: FeatureCache, fps: float, given: Path | None) -> Recipe:
    stream = stream_name(name)
    held = cache.held_recipe(stream)
    # Asking timm takes seconds, and a stream that exists already says what timm said.
    known = held if held and held.kind == "backbone" and stream not in BUILT_IN and not is_plugin(name) else None
    backbone = Backbone.from_recipe(stream, known) if known else describe(name)
    recipe = backbone.recipe(fps, weights_sha256(backbone, find_weights(stream, backbone, given)))
    cache.check_recipe(stream, recipe)
    return recipe


def _check_writable(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise EventcapError(f"{directory}: cannot write a cache there ({error.strerror}).") from error


def _outcomes(
    plan: Plan, videos: Sequence[PendingVideo], jobs: int | None, ray: str | None, advance: Callable[[float], None]
) -> Iterator[Outcome]:
    from eventcap.extract import workers

    count = min(jobs or len(workers.devices_for(plan.device)), len(videos))
    if ray is not None:
        outcomes = workers.on_ray(plan, videos, ray)
    elif count > 1:
        outcomes = workers.on_processes(plan, videos, count)
    else:
        yield from plan.carry_out(videos, plan.load(), advance)
        return
    for outcome in outcomes:
        advance(1)
        yield outcome
