"""Videos in, features out: decoders feed batches, which span videos, to one inference thread a core."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import torch

from eventcap.core.cache import Features, Recipe
from eventcap.core.errors import EventcapError
from eventcap.core.progress import log
from eventcap.extract.backbones.networks import load_network
from eventcap.extract.backbones.registry import Backbone
from eventcap.extract.backbones.runner import Runner
from eventcap.extract.backbones.weights import find_weights, weights_by_stream, weights_sha256
from eventcap.hardware import Hardware, keep_freed_memory
from eventcap.video.decoders import DecodeRequest, decode_all
from eventcap.video.sampling import Flaw, Opened, RowPixels, Sampling
from eventcap.video.sources import Source, VideoError

COMPILE_AFTER_SECONDS = 600.0
"""Compiling takes a minute or two and saves up to a third. A job that has run this long is likely to repay it."""

Result = tuple[str, dict[str, Features] | VideoError]


@dataclass
class _Video:
    """A video in flight. Rows are counted over all its streams."""

    id: str
    features: dict[str, Features]
    rows: int
    rows_done: int = 0


@dataclass
class Extractor:
    """Computes the streams of some recipes. The cached job and captioning share it, so their features agree."""

    _runners: Mapping[str, Runner]
    _streams: Mapping[str, Sampling]
    _device: str
    _cores: int
    _busy_seconds: float = 0.0

    @classmethod
    def from_recipes(
        cls, recipes: Mapping[str, Recipe], *, weights: Mapping[str, str | Path], hardware: Hardware, cores: int = 0
    ) -> "Extractor":
        """Load each stream's backbone, and refuse weights other than those that its recipe names."""
        keep_freed_memory()
        given = weights_by_stream(weights, recipes)
        runners = {name: _load_runner(name, recipe, given.get(name), hardware) for name, recipe in recipes.items()}
        streams = {name: runners[name].backbone.sampling(recipe.fps) for name, recipe in recipes.items()}
        return cls(runners, streams, hardware.device.type, cores or min(joblib.cpu_count(), torch.get_num_threads()))

    def request(self, video_id: str, source: Source, streams: Iterable[str]) -> DecodeRequest:
        return DecodeRequest(video_id, source, {name: self._streams[name] for name in streams})

    def features(self, video: Path, frame_rate: float | None = None) -> dict[str, Features]:
        """Every stream of one video file, or of one folder of frames taken at `frame_rate` a second."""
        source = Source(Path(video), frame_rate)
        source.identity()  # refuses at once what is absent, or would hang
        [(_, result)] = self.run([self.request(source.path.name, source, self._streams)], count=1)
        if isinstance(result, VideoError):
            raise result
        return result

    def run(
        self, requests: Iterable[DecodeRequest], count: int, advance: Callable[[float], None] = lambda share: None
    ) -> Generator[Result, None, None]:
        """Yield each of up to `count` videos as it ends. `advance` hears of progress, in videos."""
        # On CUDA, a second thread prepares the next batch while the first waits for its result.
        workers = {"cpu": self._cores, "cuda": 2}.get(self._device, 1)
        decoders = max(1, min(count, max(2, self._cores // 4) if self._device == "cpu" else self._cores, 16))
        videos: dict[str, _Video] = {}
        batches: dict[str, list[tuple[_Video, RowPixels]]] = defaultdict(list)
        running: deque[tuple[list[tuple[_Video, RowPixels]], Future[np.ndarray]]] = deque()

        def submit(*streams: str) -> None:
            for stream in streams:
                batch = batches.pop(stream)
                running.append((batch, pool.submit(self._runners[stream], [row.pixels for _, row in batch])))

        def collect(leave: int) -> Iterator[Result]:
            while running and (len(running) > leave or running[0][1].done()):
                batch, future = running.popleft()
                for (video, row), values in zip(batch, future.result(), strict=True):
                    video.features[row.stream].values[row.row] = values
                    video.rows_done += 1
                    advance(1 / video.rows)
                    if video.rows_done == video.rows:
                        videos.pop(video.id, None)
                        yield video.id, video.features

        messages = decode_all(requests, decoders, threads=max(1, min(self._cores // decoders, 16)))
        with _inference_threads(workers) as pool, closing(messages):
            clock = time.monotonic()
            for news in messages:
                match news:
                    case None:  # in a lull, part batches go too, so that no video waits for another
                        submit(*batches)
                    case request, Opened(durations):
                        videos[request.id] = self._begin(request, durations)
                    case request, Flaw(text):
                        log.warning("%s: %s.", request.source.path, text)
                    case request, RowPixels(stream) as row:
                        batches[stream].append((videos[request.id], row))
                        if len(batches[stream]) == self._runners[stream].batch_size:
                            submit(stream)
                    case request, VideoError() as error:
                        videos.pop(request.id, None)
                        advance(1)
                        yield request.id, error
                yield from collect(leave=2 * workers)
                self._busy_seconds += time.monotonic() - clock
                if self._busy_seconds >= COMPILE_AFTER_SECONDS:
                    yield from collect(leave=0)
                    self._compile(pool)
                clock = time.monotonic()
            submit(*batches)
            yield from collect(leave=0)

    def _begin(self, request: DecodeRequest, durations: Mapping[str, float]) -> _Video:
        features = {}
        for name, stream in request.streams.items():
            values = np.empty((stream.rows(durations[name]), self._runners[name].backbone.dim), np.float32)
            features[name] = Features(values, stream.fps, durations[name])
        return _Video(request.id, features, rows=sum(len(stream.values) for stream in features.values()))

    def _compile(self, pool: ThreadPoolExecutor) -> None:
        self._busy_seconds = -float("inf")  # once only
        for name, runner in self._runners.items():
            log.info("This is a long job: trying to compile %s.", name)
            log.info("Compiled." if pool.submit(runner.compile).result() else "Going on without compiling.")


def _load_runner(name: str, recipe: Recipe, given: Path | None, hardware: Hardware) -> Runner:
    backbone = Backbone.from_recipe(name, recipe)
    file = find_weights(name, backbone, given)
    expected = recipe.details.get("weights_sha256")
    if weights_sha256(backbone, file) != expected:
        raise EventcapError(
            f"{file or backbone.architecture}: the stream '{name}' was made with other weights (SHA-256 {expected}). "
            f"Pass those with --weights {name}=PATH."
        )
    return Runner(backbone, load_network(backbone.architecture, file), hardware)


@contextmanager
def _inference_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Whole batches on single threads: no core waits for another, not even for one that a decoder has taken."""
    threads_before = torch.get_num_threads()
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads_before)
