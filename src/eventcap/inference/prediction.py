"""Section 3.4.2: from samples to ranked, selected events."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from eventcap.core.records import Event
from eventcap.dataset.batches.samples import Sample
from eventcap.hardware import autocast
from eventcap.inference.context import StepContext
from eventcap.model.captioner import Hypothesis
from eventcap.model.packing import Layout
from eventcap.model.records import Inputs, Proposals
from eventcap.runs.record import UNLABELLED, Run

CAPTION_CONFIDENCE_WEIGHT = 0.3
LABEL_SHARE_OF_BEST = 0.5
ROWS_A_BATCH_ON_CPU, ROWS_A_BATCH_ON_GPU = 4096, 32_768
VIDEOS_A_BATCH = 64


@dataclass(frozen=True)
class Prediction:
    events: list[Event]
    concepts: np.ndarray | None  # (rows of the sample's grid, concepts)


def to_inputs(samples: Sequence[Sample], device: torch.device) -> Inputs:
    by_stream = zip(*(sample.streams for sample in samples), strict=True)
    streams = [torch.cat([torch.from_numpy(rows) for rows in stream]).to(device).float() for stream in by_stream]
    seconds = torch.tensor([sample.duration for sample in samples], dtype=torch.float32, device=device)
    return Inputs(streams, Layout(tuple(sample.grid.rows for sample in samples), device), seconds)


@dataclass(frozen=True)
class Predictor:
    run: Run
    precision: str = "auto"

    def predict(self, samples: Iterable[Sample], *, true_segments: bool = False) -> Iterator[Prediction]:
        """One prediction a sample, in order. With `true_segments`, captions for the samples' own events."""
        self.run.network.eval()
        most_rows = ROWS_A_BATCH_ON_CPU if self.run.device.type == "cpu" else ROWS_A_BATCH_ON_GPU
        batch: list[Sample] = []
        for sample in samples:
            if len(batch) == VIDEOS_A_BATCH or sum(member.grid.rows for member in batch) >= most_rows:
                yield from self._predict_batch(batch, true_segments)
                batch = []
            batch.append(sample)
        if batch:
            yield from self._predict_batch(batch, true_segments)

    def _predict_batch(self, samples: Sequence[Sample], true_segments: bool) -> list[Prediction]:
        network, given = self.run.network, None
        if true_segments:
            given = [torch.from_numpy(sample.grid.fractions(sample.events)).to(self.run.device) for sample in samples]
        with torch.inference_mode(), autocast(self.precision, self.run.device):
            proposals = network.propose(to_inputs(samples, self.run.device), given)
            queries = torch.cat([video.queries for video in proposals])
            hypotheses = network.captioner.generate(queries, self.run.record.settings.beam)

        predictions, first = [], 0
        for sample, video in zip(samples, proposals, strict=True):
            own = slice(first, first := first + len(video.queries))
            if true_segments:
                spans = [(event.start, event.end) for event in sample.events]
            else:
                seconds = (video.segments.cpu().double() * sample.grid.seconds).clamp(max=sample.duration)
                spans = [(round(start, 3), round(end, 3)) for start, end in seconds.tolist()]
            events = self._select(video, spans, self._choose_captions(video, hypotheses[own]))
            predictions.append(Prediction(events, None if video.concepts is None else video.concepts.cpu().numpy()))
        return predictions

    @cached_property
    def _context(self) -> StepContext:
        return StepContext(self.run.record.scripts, self.run.record.vocabulary)

    def _choose_captions(self, video: Proposals, options: list[list[Hypothesis]]) -> list[Hypothesis]:
        if not self.run.record.settings.context:
            return [each[0] for each in options]
        return self._context.choose(video.segments.mean(1).cpu().numpy(), video.confidence.cpu().numpy(), options)

    def _select(self, video: Proposals, spans: list[tuple[float, float]], captions: list[Hypothesis]) -> list[Event]:
        vocabulary, confidence, labels = self.run.record.vocabulary, video.confidence.tolist(), video.labels.tolist()
        events = (
            Event(*spans[i], vocabulary.decode(captions[i].words), self._names(labels[i]), round(confidence[i], 4))
            for i in rank(confidence, captions)[: video.count]
        )
        return sorted(events, key=lambda event: (event.start, event.end))

    def _names(self, probabilities: list[float]) -> tuple[str, ...]:
        # Relative to the best, because the paper's label probabilities also carry "is this an event at all".
        least = LABEL_SHARE_OF_BEST * max(probabilities)
        named = zip(self.run.record.labels, probabilities, strict=True)
        return tuple(label for label, probability in named if probability >= least and label != UNLABELLED)


def rank(confidence: Sequence[float], captions: Sequence[Hypothesis]) -> list[int]:
    """Indices, best first, by confidence + 0.3 × caption log-probability / words²."""
    fluency = np.array([caption.words_log_probability / len(caption.words) ** 2 for caption in captions])
    return np.argsort(-(np.array(confidence) + CAPTION_CONFIDENCE_WEIGHT * fluency), kind="stable").tolist()
