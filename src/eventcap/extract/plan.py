"""What is done for each video, the same in one process, under joblib and on Ray."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from eventcap.core.cache import FeatureCache, Features, Recipe
from eventcap.core.plugins import import_plugin
from eventcap.video.sources import Source, VideoError

if TYPE_CHECKING:
    from eventcap.extract.extractor import Extractor


@dataclass(frozen=True)
class PendingVideo:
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
class Plan:
    """All that a worker needs to know besides its videos. `plugins` are the files and modules that the user named."""

    cache_directory: Path
    recipes: Mapping[str, Recipe]
    weights: Mapping[str, Path]
    plugins: Sequence[str]
    device: str
    precision: str

    def missing_streams(self, video: PendingVideo) -> list[str]:
        cache = FeatureCache(self.cache_directory)
        return [stream for stream in self.recipes if cache.source(stream, video.id) != video.identity]

    def load(self, cores: int = 0) -> "Extractor":
        from eventcap.extract.extractor import Extractor
        from eventcap.hardware import Hardware

        for plugin in self.plugins:
            import_plugin(plugin)
        hardware = Hardware.choose(self.device, self.precision)
        return Extractor.from_recipes(self.recipes, weights=self.weights, hardware=hardware, cores=cores)

    def carry_out(
        self, videos: Sequence[PendingVideo], extractor: "Extractor", advance: Callable[[float], None] = lambda _: None
    ) -> Iterator[Outcome]:
        """Extract and store each video. The cache is asked again at its turn, as others may be filling it too."""
        unfinished = {video.id: video for video in videos}
        requests = (extractor.request(video.id, video.source, self.missing_streams(video)) for video in videos)
        with closing(extractor.run((one for one in requests if one.streams), len(videos), advance)) as results:
            for video_id, result in results:
                if video := unfinished.pop(video_id, None):
                    yield self._store(video, result)
        yield from map(Outcome, unfinished)

    def _store(self, video: PendingVideo, result: Mapping[str, Features] | VideoError) -> Outcome:
        try:
            if isinstance(result, VideoError):
                raise result
            if video.source.identity() != video.identity:
                raise VideoError(video.source.path, "the file changed during the job; run it again")
        except VideoError as error:
            return Outcome(video.id, failure=str(error))
        cache = FeatureCache(self.cache_directory)
        for name, features in result.items():
            seconds = features.duration
            cache.write(
                name,
                video.id,
                features.values,
                duration=seconds,
                source=video.identity,
                origin=video.source.path,
                recipe=self.recipes[name],
            )
        return Outcome(video.id, seconds)
