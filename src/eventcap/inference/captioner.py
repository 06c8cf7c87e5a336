"""From a raw video, or from features in memory, to events."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eventcap.core.cache import PER_VIDEO, Features, describe_rate
from eventcap.core.errors import EventcapError, UsageError, listed
from eventcap.core.progress import log
from eventcap.core.records import Event
from eventcap.dataset.batches.sampler import Footage
from eventcap.dataset.durations import TOLERANCE_SECONDS, TOLERANCE_SHARE
from eventcap.extract.extractor import Extractor
from eventcap.hardware import Hardware
from eventcap.inference.prediction import Prediction, Predictor
from eventcap.report.formats import FORMATS, CaptionedVideo, ConceptTrack, write_output
from eventcap.runs.run import recipes_of
from eventcap.video.finding import find_sources
from eventcap.video.sources import VideoError

Streams = Mapping[str, Features | np.ndarray]
"""A video's features by stream. A bare (rows, dim) array is taken to have the run's rate."""


class Captioner:
    """A trained run, ready for any number of videos. Its backbones are loaded when a raw video first needs them."""

    def __init__(self, predictor: Predictor, weights: Mapping[str, Path]) -> None:
        self._predictor = predictor
        self._weights = weights
        self._recipes = recipes_of(predictor.run.record)

    @cached_property
    def extractor(self) -> Extractor:
        if imported := [stream for stream, recipe in self._recipes.items() if recipe.kind != "backbone"]:
            raise EventcapError(
                f"This run was trained on imported features ({listed(imported)}), so it cannot read raw video. "
                "Import the video's features the same way, then use `eventcap predict`."
            )
        return Extractor.from_recipes(self._recipes, weights=self._weights, hardware=self._predictor.hardware)

    def caption(self, video: str | Path | Streams, *, frame_rate: float | None = None) -> list[Event]:
        """The events in order of time, which may be none. A folder of numbered frames needs `frame_rate`."""
        if isinstance(video, Mapping):
            return self._predict(video).events
        return list(self.analyse(video, frame_rate=frame_rate).events)

    def analyse(self, video: str | Path, *, frame_rate: float | None = None) -> CaptionedVideo:
        """The events with the duration and the concepts over time: all that the output formats need."""
        streams = self.extractor.features(Path(video), frame_rate)
        prediction = self._predict(streams)
        if not prediction.events:
            log.info("%s: no step reaches the threshold. --set threshold=0 shows every guess.", video)
        track = None
        if prediction.concepts is not None:
            words = self._predictor.run.record.concepts
            track = ConceptTrack(words, prediction.concepts, prediction.fps)
        return CaptionedVideo(Path(video), next(iter(streams.values())).duration, prediction.events, track)

    def _predict(self, streams: Streams) -> Prediction:
        if lacking := self._recipes.keys() - streams.keys():
            raise EventcapError(f"The run reads the streams {listed(self._recipes)}; {listed(lacking)} is not given.")
        features = [self._checked(name, streams[name]) for name in self._recipes]
        durations = [stream.duration for stream in features]
        slack = max(TOLERANCE_SECONDS, TOLERANCE_SHARE * durations[0], *(1 / stream.fps for stream in features))
        if max(durations) - min(durations) > slack:
            raise EventcapError(
                f"The streams are not of one video: they last {min(durations):g} to {max(durations):g} s."
            )
        return next(self._predictor.predict([Footage.in_memory(features)]))

    def _checked(self, name: str, stream: Features | np.ndarray) -> Features:
        recipe = self._recipes[name]
        if not isinstance(stream, Features):
            if recipe.fps == PER_VIDEO:
                raise EventcapError(f"'{name}' has a rate for each video, so give Features, which hold a duration.")
            stream = Features(np.asarray(stream), recipe.fps, len(stream) / recipe.fps)
        if (
            stream.values.shape[1:] != (recipe.dim,)
            or not stream.values.size
            or recipe.fps not in (stream.fps, PER_VIDEO)
        ):
            raise EventcapError(
                f"'{name}' has the shape {stream.values.shape} at {stream.fps:g} rows a second. "
                f"The run reads (rows, {recipe.dim}) at {describe_rate(recipe.fps)}."
            )
        if not np.isfinite(stream.values).all():
            raise EventcapError(f"'{name}' holds NaN or infinite values.")
        return stream


def load(
    run: str | Path,
    *,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    precision: str = "auto",
    weights: Mapping[str, str | Path] | None = None,
    plugins: Iterable[str | Path] = (),
) -> Captioner:
    """Open a run. `settings` changes its decoding, and `weights` names files for backbones that were given as files."""
    predictor = Predictor.load(Path(run), Hardware.choose(device, precision), settings, plugins)
    return Captioner(predictor, {name: Path(path) for name, path in (weights or {}).items()})


@dataclass
class CaptionSummary:
    """By video id. `failures` holds a message for each."""

    captioned: dict[str, CaptionedVideo] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def caption(
    videos: str | Path | Sequence[str | Path],
    run: str | Path,
    *,
    formats: Sequence[str] = (),
    out: str | Path | None = None,
    frame_rate: float | None = None,
    on_video: Callable[[CaptionedVideo], None] = lambda video: None,
    **load_options: Any,
) -> CaptionSummary:
    """Caption videos or folders of them, and write each one's `formats` into `out`. A bad video fails alone."""
    if unknown := set(formats) - FORMATS.keys():
        raise UsageError(f"There is no output format {listed(unknown)}. Choose from {listed(FORMATS)}.")
    sources = find_sources(
        [Path(path) for path in ([videos] if isinstance(videos, str | Path) else videos)], frame_rate
    )
    formats = formats or (["json"] if out else [])
    folder = Path(out or "captions")
    targets = {name: {each: folder / f"{name}{FORMATS[each].suffix}" for each in formats} for name in sources}
    for own in targets.values():
        for format_name, target in own.items():
            FORMATS[format_name].kind.check(target)
    captioner = load(run, **load_options)
    captioner.extractor  # noqa: B018  (what would fail every video is raised once)
    summary = CaptionSummary()
    for name, source in sources.items():
        try:
            summary.captioned[name] = captioner.analyse(source.path, frame_rate=source.frame_rate)
        except VideoError as error:
            log.error("Failed: %s", error)
            summary.failures[name] = str(error)
            continue
        on_video(summary.captioned[name])
        for format_name, target in targets[name].items():
            write_output(summary.captioned[name], format_name, target)
            log.info("Wrote %s.", target)
    return summary
