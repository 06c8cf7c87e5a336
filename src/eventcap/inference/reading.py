"""Section 3.4.2: the network's candidate events in each window, with their sentences, best first."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import torch

from eventcap.core.records import Event
from eventcap.dataset.batches.samples import Sample
from eventcap.hardware import Hardware
from eventcap.inference.context import StepContext
from eventcap.inference.familiarity import familiarity
from eventcap.inference.scoring import Candidate
from eventcap.model.packing import Layout
from eventcap.model.records import Caption, Inputs, Proposals, Spans
from eventcap.runs.record import UNLABELLED
from eventcap.runs.run import Run

CAPTION_CONFIDENCE_WEIGHT = 0.3
LABEL_SHARE_OF_BEST = 0.5
ROWS_A_BATCH_ON_CPU = 4096
ROWS_A_BATCH_ON_GPU = 32_768
SAMPLES_A_BATCH = 64


@dataclass(frozen=True)
class Reading:
    sample: Sample
    candidates: list[Candidate]
    concepts: np.ndarray | None  # (rows of the sample's grid, concepts)


def to_inputs(samples: Sequence[Sample], hardware: Hardware) -> Inputs:
    by_stream = zip(*(sample.streams for sample in samples), strict=True)
    streams = [hardware.send(np.concatenate(stream)) for stream in by_stream]
    layout = Layout(tuple(sample.grid.rows for sample in samples), hardware.device)
    return Inputs(streams, layout, hardware.send(np.array([sample.duration for sample in samples])))


@dataclass(frozen=True)
class Reader:
    """With no `least_confidence`, the candidates are the samples' own events, to be described."""

    run: Run
    hardware: Hardware
    least_confidence: float | None
    most_an_event: int | None = None  # candidates to describe for each of a sample's own events

    def read(self, samples: Iterable[Sample]) -> Iterator[Reading]:
        """One reading a sample, in order."""
        self.run.network.to(self.hardware.device).eval()
        most_rows = ROWS_A_BATCH_ON_CPU if self.hardware.device.type == "cpu" else ROWS_A_BATCH_ON_GPU
        batch: list[Sample] = []
        for sample in samples:
            if len(batch) == SAMPLES_A_BATCH or sum(member.grid.rows for member in batch) >= most_rows:
                yield from self._read_batch(batch)
                batch = []
            batch.append(sample)
        if batch:
            yield from self._read_batch(batch)

    @torch.inference_mode()
    def _read_batch(self, samples: Sequence[Sample]) -> list[Reading]:
        network = self.run.network
        given = None
        if self.least_confidence is None:
            given = [self.hardware.send(sample.grid.fractions(sample.events)) for sample in samples]
        inputs = network.with_concepts(to_inputs(samples, self.hardware))
        with self.hardware.autocast():
            outputs = network.segmenter(inputs)
        proposals = network.segmenter.propose(outputs, self.least_confidence or 0.0, given)
        if self.most_an_event:
            limits = (self.most_an_event * (1 + len(sample.events)) for sample in samples)
            proposals = list(map(_strongest, proposals, limits))
        with self.hardware.autocast():
            options = iter(network.describer.describe(inputs, _spans(proposals), self.run.settings.decoding))

        tracks = [video.concepts for video in proposals]
        if network.concept_detector is not None:
            tracks = list(inputs.streams[-1].split(inputs.layout.lengths))
        readings = []
        for sample, video, track in zip(samples, proposals, tracks, strict=True):
            candidates = self._candidates(sample, video, list(islice(options, len(video.segments))))
            readings.append(Reading(sample, candidates, None if track is None else track.cpu().numpy()))
        return readings

    def _candidates(self, sample: Sample, video: Proposals, options: list[list[Caption]]) -> list[Candidate]:
        chosen = self._choose_captions(video, options)
        confidence = video.confidence.tolist()
        times = [(e.start, e.end) for e in sample.events] if self.least_confidence is None else _times(video, sample)
        labels = [()] * len(times) if video.labels is None else list(map(self._names, video.labels.tolist()))
        captions = [caption for caption, _ in chosen]
        ranked = rank(confidence, captions)[: video.count]
        events = [Event(*times[i], captions[i].sentence, labels[i], confidence[i]) for i in ranked]
        probabilities = [chosen[i][1] for i in ranked]
        likeness = familiarity(self.run.record.usual_footage, sample, events).tolist()
        return list(map(Candidate, events, probabilities, likeness))

    @cached_property
    def _context(self) -> StepContext:
        return StepContext(
            self.run.record.scripts, self.run.blueprint.vocabulary, self.run.settings.decoding.context_weight
        )

    def _choose_captions(self, video: Proposals, options: list[list[Caption]]) -> list[tuple[Caption, float]]:
        """Each with its probability."""
        if not (self.run.settings.decoding.context and self.run.record.scripts):
            return [(each[0], np.exp(each[0].log_probability)) for each in options]
        confidence = video.confidence.cpu().numpy()
        # A run that is calibrated also describes weak candidates, which should not push others off their sentences.
        presence = np.minimum(2 * confidence, 1) if self.run.settings.training.calibrate else np.ones_like(confidence)
        chosen = self._context.choose(video.segments.mean(1).cpu().numpy(), confidence, presence, options)
        in_beam = (sum(np.exp(caption.log_probability) for caption in each) for each in options)
        return [(caption, share * total) for (caption, share), total in zip(chosen, in_beam, strict=True)]

    def _names(self, probabilities: list[float]) -> tuple[str, ...]:
        # Relative to the best, because the paper's label probabilities also carry "is this an event at all".
        least = LABEL_SHARE_OF_BEST * max(probabilities)
        named = zip(self.run.record.labels, probabilities, strict=True)
        return tuple(label for label, probability in named if probability >= least and label != UNLABELLED)


def rank(confidence: Sequence[float], captions: Sequence[Caption]) -> list[int]:
    """Indices, best first, by confidence + 0.3 × caption log-probability / words²."""
    fluency = np.array([caption.words_log_probability / caption.length**2 for caption in captions])
    return np.argsort(-(np.array(confidence) + CAPTION_CONFIDENCE_WEIGHT * fluency), kind="stable").tolist()


def _strongest(video: Proposals, most: int) -> Proposals:
    kept = video.confidence.argsort(descending=True, stable=True)[:most]
    labels = None if video.labels is None else video.labels[kept]
    return Proposals(video.segments[kept], video.confidence[kept], video.queries[kept], labels, video.count)


def _spans(proposals: Sequence[Proposals]) -> Spans:
    segments = torch.cat([video.segments for video in proposals])
    owners = Layout(tuple(len(video.segments) for video in proposals), segments.device).video
    return Spans(owners, segments, torch.cat([video.queries for video in proposals]))


def _times(video: Proposals, sample: Sample) -> list[tuple[float, float]]:
    seconds = sample.grid.start + video.segments.cpu().double() * sample.grid.seconds
    return [(round(start, 3), round(end, 3)) for start, end in seconds.clamp(max=sample.duration).tolist()]
