"""The resumable job: find what the cache lacks, extract it, and say how it went."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.files import remove_abandoned
from eventcap.core.plugins import is_plugin
from eventcap.core.progress import log, progress
from eventcap.extract.backbones.registry import DEFAULT_BACKBONES, Backbone, describe, stream_name
from eventcap.extract.backbones.weights import find_weights, weights_by_stream, weights_sha256
from eventcap.extract.naming import CachedIds
from eventcap.extract.plan import Outcome, PendingVideo, Plan
from eventcap.video.finding import find_sources
from eventcap.video.sources import Source, VideoError, shard_of

if TYPE_CHECKING:
    from eventcap.dataset.coverage import AnnotationPaths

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
    paths: str | Path | Sequence[str | Path],
    cache: FeatureCache | str | Path,
    backbones: Sequence[str] = (),
    *,
    fps: float | None = None,
    recipes: Mapping[str, Recipe] | None = None,
    device: str = "auto",
    precision: str = "auto",
    weights: Mapping[str, str | Path] | None = None,
    annotations: "AnnotationPaths" = (),
    frame_rate: float | None = None,
    shard: tuple[int, int] = (0, 1),
    jobs: int | None = None,
    ray: str | None = None,
) -> Summary:
    """Fill the cache with one stream a backbone for the videos in `paths`, or for those that `annotations` list.

    The defaults are Swin-B and I3D, at one row a second. `recipes`, such as a run's, make streams exactly as they say.
    A video that fails is listed in the summary. What would fail them all, such as a full disk, is raised.
    """
    _check_options(fps, frame_rate, jobs, ray)
    cache = FeatureCache(cache)
    paths = [paths] if isinstance(paths, str | Path) else paths
    names = {stream_name(name): name for name in backbones or (() if recipes else DEFAULT_BACKBONES)}
    recipes = dict(recipes or {})
    if recipes and (fps is not None or names.keys() - recipes.keys()):
        raise UsageError("--run decides the streams and their rate. Leave out --fps, and other streams' --backbone.")
    for stream, recipe in recipes.items():
        Backbone.from_recipe(stream, recipe)  # refuses a stream that no video gives
        cache.check_recipe(stream, recipe)
    streams = list(recipes or names)
    given = weights_by_stream(weights or {}, streams)
    sources = find_sources([Path(path) for path in paths], frame_rate, _ids_in(annotations) if annotations else None)
    if frame_rate is None and all(source.path.is_dir() for source in sources.values()):
        folder = next(iter(sources.values())).path
        raise UsageError(f"{folder}: a folder of frames needs --frame-rate, the number of frames a second.")
    recipes = recipes or {stream: _recipe(name, cache, fps or 1.0, given.get(stream)) for stream, name in names.items()}
    plugins = [name.rpartition(":")[0] for name in backbones if is_plugin(name)]
    plan = Plan(cache.directory.absolute(), recipes, given, plugins, device, precision)

    summary = Summary()
    ours = {video_id: source for video_id, source in sources.items() if shard_of(video_id, shard[1]) == shard[0]}
    videos = _still_to_do(ours, plan, summary, ids_are_given=bool(annotations))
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


def _still_to_do(
    sources: Mapping[str, Source], plan: Plan, summary: Summary, ids_are_given: bool
) -> list[PendingVideo]:
    """Unreadable and finished videos go into the summary. What killed jobs left is cleared away."""
    cache = FeatureCache(plan.cache_directory)
    found = []
    for video_id, source in sources.items():
        try:
            found.append(PendingVideo(video_id, source, source.identity()))
        except VideoError as error:
            summary.add(Outcome(video_id, failure=str(error)))
    if not ids_are_given:
        found = list(map(CachedIds(cache, found).settled, found))
    for folder in {cache.path(stream, video.id).parent for stream in plan.recipes for video in found}:
        remove_abandoned(folder)
    videos = []
    for video in found:
        if plan.missing_streams(video):
            videos.append(video)
        else:
            summary.add(Outcome(video.id))
    return videos


def _ids_in(annotations: "AnnotationPaths") -> list[str]:
    from eventcap.dataset.coverage import read_each

    return [video_id for file in read_each(annotations) for video_id in file.videos]


def _check_options(fps: float | None, frame_rate: float | None, jobs: int | None, ray: str | None) -> None:
    for option, rate in (("--fps", fps), ("--frame-rate", frame_rate)):
        if rate is not None and not SLOWEST_RATE <= rate <= FASTEST_RATE:
            raise UsageError(f"{option} must be between {SLOWEST_RATE} and {FASTEST_RATE}, not {rate:g}.")
    if jobs is not None and ray is not None:
        raise UsageError("--jobs and --ray exclude each other: on Ray, the cluster decides how many workers run.")


def _recipe(name: str, cache: FeatureCache, fps: float, given: Path | None) -> Recipe:
    stream = stream_name(name)
    held = cache.held_recipe(stream)
    # A stream goes on as it was begun, even where today's backbone of that name sees frames another way.
    if held and held.kind == "backbone" and not is_plugin(name):
        backbone = Backbone.from_recipe(stream, held)
    else:
        backbone = replace(describe(name), players_clock=not _counts_from_first_frame(cache))
    recipe = backbone.recipe(fps, weights_sha256(backbone, find_weights(stream, backbone, given)))
    cache.check_recipe(stream, recipe)
    return recipe


def _counts_from_first_frame(cache: FeatureCache) -> bool:
    """Whether the cache has a stream from before version 0.3, whose clock a new one must share to stay in step."""
    recipes = filter(None, map(cache.held_recipe, cache.streams()))
    return any(recipe.kind == "backbone" and "clock" not in recipe.details for recipe in recipes)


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
