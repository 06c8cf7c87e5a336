"""Section 3.4.2: from samples to ranked, selected events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from eventcap.core.plugins import import_plugin
from eventcap.core.records import Event
from eventcap.dataset.batches.samples import Sample
from eventcap.hardware import Hardware
from eventcap.inference.context import StepContext
from eventcap.model.packing import Layout
from eventcap.model.records import Caption, Inputs, Proposals, Spans
from eventcap.runs.record import UNLABELLED
from eventcap.runs.run import Run

CAPTION_CONFIDENCE_WEIGHT = 0.3
LABEL_SHARE_OF_BEST = 0.5
ROWS_A_BATCH_ON_CPU = 4096
ROWS_A_BATCH_ON_GPU = 32_768
VIDEOS_A_BATCH = 64


@dataclass(frozen=True)
class Prediction:
    events: list[Event]
    concepts: np.ndarray | None  # (rows of the sample's grid, concepts)


def to_inputs(samples: Sequence[Sample], hardware: Hardware) -> Inputs:
    by_stream = zip(*(sample.streams for sample in samples), strict=True)
    streams = [hardware.send(np.concatenate(stream)) for stream in by_stream]
    layout = Layout(tuple(sample.grid.rows for sample in samples), hardware.device)
    return Inputs(streams, layout, hardware.send(np.array([sample.duration for sample in samples])))


@dataclass(frozen=True)
class Predictor:
    run: Run
    hardware: Hardware

    @classmethod
    def load(
        cls, directory: Path, hardware: Hardware, settings: Mapping[str, Any] | None, plugins: Iterable[str | Path]
    ) -> "Predictor":
        """`settings` changes how the run decodes. `plugins` are the files that define its own parts, if it has any."""
        for plugin in plugins:
            import_plugin(plugin)
        run = Run.load(directory)
        return cls(replace(run, settings=run.settings.with_decoding(settings or {})), hardware)

    def predict(self, samples: Iterable[Sample], *, true_segments: bool = False) -> Iterator[Prediction]:
        """One prediction a sample, in order. With `true_segments`, captions for the samples' own events."""
        self.run.network.to(self.hardware.device).eval()
        most_rows = ROWS_A_BATCH_ON_CPU if self.hardware.device.type == "cpu" else ROWS_A_BATCH_ON_GPU
        batch: list[Sample] = []
        for sample in samples:
            if len(batch) == VIDEOS_A_BATCH or sum(member.grid.rows for member in batch) >= most_rows:
                yield from self._predict_batch(batch, true_segments)
                batch = []
            batch.append(sample)
        if batch:
            yield from self._predict_batch(batch, true_segments)

    @torch.inference_mode()
    def _predict_batch(self, samples: Sequence[Sample], true_segments: bool) -> list[Prediction]:
        network = self.run.network
        decoding = self.run.settings.decoding
        given = [self.hardware.send(one.grid.fractions(one.events)) for one in samples] if true_segments else None
        inputs = network.with_concepts(to_inputs(samples, self.hardware))
        with self.hardware.autocast():
            outputs = network.segmenter(inputs)
        proposals = network.segmenter.propose(outputs, decoding.threshold, given)
        with self.hardware.autocast():
            options = iter(network.describer.describe(inputs, _spans(proposals), decoding))

        tracks = [video.concepts for video in proposals]
        if network.concept_detector is not None:
            tracks = list(inputs.streams[-1].split(inputs.layout.lengths))
        predictions = []
        for sample, video, track in zip(samples, proposals, tracks, strict=True):
            captions = self._choose_captions(video, list(islice(options, len(video.segments))))
            times = [(event.start, event.end) for event in sample.events] if true_segments else _times(video, sample)
            events = self._select(video, times, captions, 0 if true_segments else decoding.threshold)
            predictions.append(Prediction(events, None if track is None else track.cpu().numpy()))
        return predictions

    @cached_property
    def _context(self) -> StepContext:
        return StepContext(self.run.record.scripts, self.run.blueprint.vocabulary)

    def _choose_captions(self, video: Proposals, options: list[list[Caption]]) -> list[Caption]:
        if not (self.run.settings.decoding.context and self.run.record.scripts):
            return [each[0] for each in options]
        return self._context.choose(video.segments.mean(1).cpu().numpy(), video.confidence.cpu().numpy(), options)

    def _select(
        self, video: Proposals, times: list[tuple[float, float]], captions: list[Caption], threshold: float
    ) -> list[Event]:
        confidence = video.confidence.tolist()
        labels = [()] * len(times) if video.labels is None else list(map(self._names, video.labels.tolist()))
        ranked = rank(confidence, captions)[: video.count]
        kept = [place for place in ranked if confidence[place] >= threshold] or ranked[:1]
        events = (Event(*times[i], captions[i].sentence, labels[i], round(confidence[i], 4)) for i in kept)
        return sorted(events, key=lambda event: (event.start, event.end))

    def _names(self, probabilities: list[float]) -> tuple[str, ...]:
        # Relative to the best, because the paper's label probabilities also carry "is this an event at all".
        least = LABEL_SHARE_OF_BEST * max(probabilities)
        named = zip(self.run.record.labels, probabilities, strict=True)
        return tuple(label for label, probability in named if probability >= least and label != UNLABELLED)


def rank(confidence: Sequence[float], captions: Sequence[Caption]) -> list[int]:
    """Indices, best first, by confidence + 0.3 × caption log-probability / words²."""
    fluency = np.array([caption.words_log_probability / caption.length**2 for caption in captions])
    return np.argsort(-(np.array(confidence) + CAPTION_CONFIDENCE_WEIGHT * fluency), kind="stable").tolist()


def _spans(proposals: Sequence[Proposals]) -> Spans:
    segments = torch.cat([video.segments for video in proposals])
    owners = Layout(tuple(len(video.segments) for video in proposals), segments.device).video
    return Spans(owners, segments, torch.cat([video.queries for video in proposals]))


def _times(video: Proposals, sample: Sample) -> list[tuple[float, float]]:
    seconds = (video.segments.cpu().double() * sample.grid.seconds).clamp(max=sample.duration)
    return [(round(start, 3), round(end, 3)) for start, end in seconds.tolist()]
