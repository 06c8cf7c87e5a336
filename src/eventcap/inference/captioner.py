"""From a raw video to events, with a run's own extraction recipe."""

import os
from collections.abc import Mapping
from pathlib import Path

from eventcap.core.errors import EventcapError
from eventcap.core.records import Event
from eventcap.dataset.batches.samples import make_sample
from eventcap.extract.extractor import Extractor
from eventcap.hardware import Hardware, choose_device
from eventcap.inference.prediction import Predictor
from eventcap.report.formats import CaptionedVideo, ConceptTrack
from eventcap.runs.record import load_run

PathLike = str | os.PathLike[str]


class VideoCaptioner:
    """A trained run with its backbones, ready for any number of videos."""

    def __init__(self, predictor: Predictor, extractor: Extractor) -> None:
        self._predictor, self._extractor = predictor, extractor

    def caption(self, video: PathLike, *, frame_rate: float | None = None) -> list[Event]:
        """At least one event, in order of time. A folder of numbered frames needs `frame_rate`."""
        return list(self.analyse(video, frame_rate=frame_rate).events)

    def analyse(self, video: PathLike, *, frame_rate: float | None = None) -> CaptionedVideo:
        """The events with the duration and the concepts over time: all that the output formats need."""
        record = self._predictor.run.record
        features = self._extractor.features(Path(video), frame_rate)
        streams = [features[stream] for stream in record.streams]
        sample = make_sample(streams, streams[0].duration, record.settings)
        (prediction,) = self._predictor.predict([sample])
        track = None
        if prediction.concepts is not None:
            track = ConceptTrack(record.concepts, prediction.concepts, sample.grid.rows / sample.grid.seconds)
        return CaptionedVideo(Path(video), sample.duration, prediction.events, track)


def load(
    run: PathLike, *, device: str = "auto", precision: str = "auto", weights: Mapping[str, PathLike] | None = None
) -> VideoCaptioner:
    """Open a run directory for captioning. `weights` names files for backbones that were given as files."""
    loaded = load_run(Path(run), choose_device(device))
    if imported := [stream for stream, recipe in loaded.record.recipes.items() if recipe.kind != "backbone"]:
        raise EventcapError(
            f"{run}: this run was trained on imported features ({', '.join(imported)}), so it cannot read raw video. "
            "Import the video's features the same way, then use `eventcap predict`."
        )
    files = {name: Path(path) for name, path in (weights or {}).items()}
    extractor = Extractor.from_recipes(
        loaded.record.recipes, weights=files, hardware=Hardware.choose(device, precision)
    )
    return VideoCaptioner(Predictor(loaded, precision), extractor)
