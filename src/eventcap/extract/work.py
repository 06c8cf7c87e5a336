"""What is done for each video, the same in one process, under joblib and on Ray."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eventcap.core.cache import FeatureCache, Features, Recipe
from eventcap.video.sources import Source, VideoError

if TYPE_CHECKING:
    from eventcap.extract.extractor import Extractor


@dataclass(frozen=True)
class Task:
    id: str
    source: Source
    identity: str


@dataclass(frozen=True)
class Outcome:
    """`seconds` of video were extracted: none if it failed, or if another process got there first."""

    id: str
    seconds: float = 0.0
    failure: str | None = None


@dataclass(frozen=True)
class Work:
    """All that a worker needs to know besides its videos."""

    cache_directory: Path
    recipes: Mapping[str, Recipe]
    weights: Mapping[str, Path]
    device: str
    precision: str

    def missing_streams(self, task: Task) -> list[str]:
        cache = FeatureCache(self.cache_directory)
        return [stream for stream in self.recipes if cache.source(stream, task.id) != task.identity]

    def load(self, cores: int | None = None) -> "Extractor":
        from eventcap.extract.extractor import Extractor
        from eventcap.hardware import Hardware

        return Extractor.from_recipes(
            self.recipes, weights=self.weights, hardware=Hardware.choose(self.device, self.precision), cores=cores
        )

    def do(
        self, tasks: Sequence[Task], extractor: "Extractor", advance: Callable[[float], None] = lambda share: None
    ) -> Iterator[Outcome]:
        """Extract and store each video. The cache is asked again at its turn, as others may be filling it too."""
        from eventcap.video.decoders import Order

        unfinished = {task.id: task for task in tasks}
        missing = ((task, self.missing_streams(task)) for task in tasks)
        orders = (Order(t.id, t.source, {n: extractor.streams[n] for n in names}) for t, names in missing if names)
        with closing(extractor.run(orders, len(tasks), advance)) as results:
            for order, result in results:
                if task := unfinished.pop(order.id, None):
                    yield (
                        Outcome(task.id, failure=str(result))
                        if isinstance(result, VideoError)
                        else self._store(task, result)
                    )
        yield from map(Outcome, unfinished)

    def _store(self, task: Task, streams: Mapping[str, Features]) -> Outcome:
        try:
            if task.source.identity() != task.identity:
                raise VideoError(task.source.path, "the file changed during the job; run it again")
            for name, features in streams.items():
                if not np.isfinite(features.values).all():
                    raise VideoError(task.source.path, f"{name} gave NaN or infinite features; check its weights")
        except VideoError as error:
            return Outcome(task.id, failure=str(error))
        cache = FeatureCache(self.cache_directory)
        for name, features in streams.items():
            duration, recipe = features.duration, self.recipes[name]
            cache.write(name, task.id, features.values, duration=duration, source=task.identity, recipe=recipe)
        return Outcome(task.id, duration)
