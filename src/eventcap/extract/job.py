"""The resumable job: find what the cache lacks, extract it, and say how it went."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.files import remove_abandoned
from eventcap.core.progress import log, progress
from eventcap.extract.backbones.registry import BUILT_IN, Backbone, describe, stream_name
from eventcap.extract.backbones.weights import find_weights, sha256, weights_by_stream
from eventcap.extract.work import Outcome, Task, Work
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
    paths: Sequence[Path],
    cache: FeatureCache,
    backbones: Sequence[str],
    *,
    fps: float = 1.0,
    device: str = "auto",
    precision: str = "auto",
    weights: Mapping[str, Path] | None = None,
    annotated: Iterable[str] | None = None,
    frame_rate: float | None = None,
    shard: tuple[int, int] = (0, 1),
    jobs: int | None = None,
    ray: str | None = None,
) -> Summary:
    """Fill the cache with one stream a backbone for the videos in `paths`, or for the `annotated` ids among them.

    A video that fails is listed in the summary. What would fail them all, such as a full disk, is raised.
    """
    _check_options(fps, frame_rate, jobs, ray)
    streams = list(dict.fromkeys(map(stream_name, backbones)))
    given = weights_by_stream(weights or {}, streams)
    sources = find_sources([Path(path) for path in paths], frame_rate, annotated)
    if frame_rate is None and all(source.path.is_dir() for source in sources.values()):
        folder = next(iter(sources.values())).path
        raise UsageError(f"{folder}: a folder of frames needs --frame-rate, the number of frames a second.")
    recipes = {stream: _recipe(stream, cache, fps, given.get(stream)) for stream in streams}
    work = Work(cache.directory.absolute(), recipes, given, device, precision)

    summary, tasks = Summary(), []
    for video_id, source in sources.items():
        if shard_of(video_id, shard[1]) != shard[0]:
            continue
        try:
            task = Task(video_id, source, source.identity())
        except VideoError as error:
            summary.add(Outcome(video_id, failure=str(error)))
            continue
        if work.missing_streams(task):
            tasks.append(task)
        else:
            summary.add(Outcome(video_id))
    for stream in streams:
        remove_abandoned(cache.stream_directory(stream))
    if tasks:
        _check_writable(cache.directory)
        log.info("Extracting %s: %d to do, %d already done.", ", ".join(streams), len(tasks), len(summary.already_done))
        with progress("Extracting", len(tasks)) as advance:
            for outcome in _outcomes(work, tasks, jobs, ray, advance):
                summary.add(outcome)
    return summary


def _check_options(fps: float, frame_rate: float | None, jobs: int | None, ray: str | None) -> None:
    for option, rate in (("--fps", fps), ("--frame-rate", frame_rate)):
        if rate is not None and not SLOWEST_RATE <= rate <= FASTEST_RATE:
            raise UsageError(f"{option} must be between {SLOWEST_RATE} and {FASTEST_RATE}, not {rate:g}.")
    if jobs is not None and ray is not None:
        raise UsageError("--jobs and --ray exclude each other: on Ray, the cluster decides how many workers run.")


def _recipe(stream: str, cache: FeatureCache, fps: float, given: Path | None) -> Recipe:
    held = cache.held_recipe(stream)
    # Asking timm takes seconds, and a stream that exists already says what timm said.
    known = held if held and held.kind == "backbone" and stream not in BUILT_IN else None
    backbone = Backbone.from_recipe(stream, known) if known else describe(stream)
    recipe = backbone.recipe(fps, sha256(find_weights(stream, backbone, given)))
    cache.check_recipe(stream, recipe)
    return recipe


def _check_writable(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise EventcapError(f"{directory}: cannot write a cache there ({error.strerror}).") from error


def _outcomes(
    work: Work, tasks: Sequence[Task], jobs: int | None, ray: str | None, advance: Callable[[float], None]
) -> Iterator[Outcome]:
    from eventcap.extract import workers

    if ray is not None:
        outcomes = workers.on_ray(work, tasks, ray)
    elif (count := min(jobs or workers.gpu_count(work.device), len(tasks))) > 1:
        outcomes = workers.on_processes(work, tasks, count)
    else:
        yield from work.do(tasks, work.load(), advance)
        return
    for outcome in outcomes:
        advance(1)
        yield outcome
