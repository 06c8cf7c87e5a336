"""Videos in, features out: decoders feed batches, which span videos, to one inference thread a core."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import numpy as np
import torch

from eventcap.core.cache import Features, Recipe
from eventcap.core.errors import EventcapError
from eventcap.core.progress import log
from eventcap.extract.backbones.registry import Backbone
from eventcap.extract.backbones.runner import Runner
from eventcap.extract.backbones.weights import find_weights, sha256, weights_by_stream
from eventcap.hardware import Hardware, keep_freed_memory
from eventcap.video.decoders import Message, Order, decode_all
from eventcap.video.sampling import Opened, Sampling
from eventcap.video.sources import Source, VideoError

COMPILE_AFTER_SECONDS = 600.0
"""Compiling takes a minute or two and saves up to a third. A job that has run this long is likely to repay it."""

Result = tuple[Order, dict[str, Features] | VideoError]


@dataclass
class _Video:
    """A video in flight. Rows are counted over all its streams."""

    order: Order
    features: dict[str, Features]
    rows: int
    rows_decoded: int = 0
    rows_done: int = 0


@dataclass
class _Batch:
    stream: str
    places: list[tuple[_Video, int]] = field(default_factory=list)
    pixels: list[np.ndarray] = field(default_factory=list)


class Extractor:
    """Computes the streams of some recipes. The cached job and captioning share it, so their features agree."""

    def __init__(
        self, recipes: Mapping[str, Recipe], runners: Mapping[str, Runner], device: torch.device, cores: int
    ) -> None:
        self._recipes, self._runners, self._device, self._cores = recipes, runners, device.type, cores
        self.streams = {name: Sampling(Backbone.from_recipe(name, r).view, r.fps) for name, r in recipes.items()}
        self._seconds_to_compile = COMPILE_AFTER_SECONDS

    @classmethod
    def from_recipes(
        cls,
        recipes: Mapping[str, Recipe],
        *,
        weights: Mapping[str, Path],
        hardware: Hardware,
        cores: int | None = None,
    ) -> "Extractor":
        """Load each stream's backbone, and refuse weights other than those that its recipe names."""
        given, runners = weights_by_stream(weights, recipes), {}
        keep_freed_memory()
        for name, recipe in recipes.items():
            backbone = Backbone.from_recipe(name, recipe)
            file = find_weights(name, backbone, given.get(name))
            if sha256(file) != (expected := recipe.details.get("weights_sha256")):
                raise EventcapError(
                    f"{file}: the stream '{name}' was made with other weights (SHA-256 {expected}). "
                    f"Pass those with --weights {name}=PATH."
                )
            runners[name] = Runner(backbone, file, hardware.device, "auto" if hardware.bf16 else "fp32")
        return cls(recipes, runners, hardware.device, cores or min(joblib.cpu_count(), torch.get_num_threads()))

    def features(self, video: Path, frame_rate: float | None = None) -> dict[str, Features]:
        """Every stream of one video file, or of one folder of frames taken at `frame_rate` a second."""
        source = Source(Path(video), frame_rate)
        source.identity()  # refuses at once what is absent, or would hang
        [(_, result)] = self.run([Order(source.path.name, source, self.streams)], count=1)
        if isinstance(result, VideoError):
            raise result
        return result

    def run(
        self, orders: Iterable[Order], count: int, advance: Callable[[float], None] = lambda share: None
    ) -> Generator[Result, None, None]:
        """Yield each of up to `count` videos as it ends. `advance` hears of progress, in videos."""
        # On CUDA, a second thread prepares the next batch while the first waits for its result.
        workers = {"cpu": self._cores, "cuda": 2}.get(self._device, 1)
        decoders = max(1, min(count, max(2, self._cores // 4) if self._device == "cpu" else self._cores, 16))
        running: deque[tuple[_Batch, Future[np.ndarray]]] = deque()

        def collect(leave: int) -> Iterator[Result]:
            while running and (len(running) > leave or running[0][1].done()):
                batch, future = running.popleft()
                for (video, row), values in zip(batch.places, future.result(), strict=True):
                    video.features[batch.stream].values[row] = values
                    video.rows_done += 1
                    advance(1 / video.rows)
                    if video.rows_done == video.rows:
                        yield video.order, video.features

        messages = decode_all(orders, decoders, threads=max(1, min(self._cores // decoders, 16)))
        with _inference_threads(workers) as pool, closing(messages):
            clock = time.monotonic()
            for item in self._batches(messages):
                if isinstance(item, _Batch):
                    running.append((item, pool.submit(self._runners[item.stream], item.pixels)))
                elif item:
                    advance(1)
                    yield item
                yield from collect(leave=2 * workers)
                self._seconds_to_compile -= time.monotonic() - clock
                if self._seconds_to_compile <= 0:
                    yield from collect(leave=0)
                    self._compile(pool)
                clock = time.monotonic()
            yield from collect(leave=0)

    def _batches(self, messages: Iterator[tuple[Order, Message] | None]) -> Iterator[_Batch | Result | None]:
        """Yield full batches, and failures. In a lull, part batches go too, so that no video waits for another."""
        filling: dict[str, _Batch] = {}
        videos: dict[str, _Video] = {}
        for item in messages:
            if item is None:
                yield from [filling.pop(stream) for stream in list(filling)]
                yield None
                continue
            order, message = item
            if isinstance(message, VideoError):
                videos.pop(order.id, None)
                yield order, message
            elif isinstance(message, Opened):
                videos[order.id] = self._begin(order, message.duration)
            else:
                video, batch = videos[order.id], filling.setdefault(message.stream, _Batch(message.stream))
                batch.places.append((video, message.row))
                batch.pixels.append(message.pixels)
                video.rows_decoded += 1
                if video.rows_decoded == video.rows:
                    del videos[order.id]
                if len(batch.pixels) == self._runners[message.stream].batch_size:
                    yield filling.pop(message.stream)
        yield from filling.values()

    def _begin(self, order: Order, duration: float) -> _Video:
        features = {
            name: Features(np.empty((stream.rows(duration), self._recipes[name].dim), np.float32), stream.fps, duration)
            for name, stream in order.streams.items()
        }
        return _Video(order, features, rows=sum(len(stream.values) for stream in features.values()))

    def _compile(self, pool: ThreadPoolExecutor) -> None:
        self._seconds_to_compile = float("inf")
        for name, runner in self._runners.items():
            log.info("This is a long job: trying to compile %s.", name)
            log.info("Compiled." if pool.submit(runner.compile).result() else "Going on without compiling.")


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
