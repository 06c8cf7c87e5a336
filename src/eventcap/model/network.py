"""The whole network: an optional frozen concept detector, an event detector and the captioner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from eventcap.core.settings import Settings
from eventcap.model.captioner import Captioner
from eventcap.model.dense.detector import DenseDetector, DenseOutputs
from eventcap.model.layers import ConceptDetector
from eventcap.model.query.detector import QueryDetector, QueryOutputs
from eventcap.model.records import Inputs, Proposals


@dataclass(frozen=True)
class Sizes:
    """What the data decides of the network's shape."""

    dims: tuple[int, ...]
    vocabulary: int
    classes: int
    concepts: int
    concept_stream: int = 0  # the place in `dims` of the stream that the concept detector reads


class Network(nn.Module):
    def __init__(self, settings: Settings, sizes: Sizes) -> None:
        super().__init__()
        dims = list(sizes.dims)
        self.concept_stream = sizes.concept_stream
        self.concept_detector = None
        if settings.concepts:
            self.concept_detector = ConceptDetector(dims[sizes.concept_stream], sizes.concepts).requires_grad_(False)
            dims.append(sizes.concepts)
        self.detector: QueryDetector | DenseDetector
        if settings.detector == "queries":
            self.detector = QueryDetector(dims, sizes.classes, settings)
        else:
            self.detector = DenseDetector(dims, sizes.classes, sizes.concepts, settings)
        self.captioner = Captioner(
            self.detector.query_width,
            settings.caption_width,
            sizes.vocabulary,
            settings.caption_dropout,
            shortcut=settings.detector == "dense",
        )
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.concept_detector is not None:
            self.concept_detector.eval()
        return self

    def forward(self, inputs: Inputs) -> QueryOutputs | DenseOutputs:
        return self.detector(self.with_concepts(inputs))

    def with_concepts(self, inputs: Inputs) -> Inputs:
        """The inputs with the concept probabilities as one more stream."""
        if self.concept_detector is None:
            return inputs
        probabilities = self.concept_detector(inputs.streams[self.concept_stream]).float().sigmoid()
        return replace(inputs, streams=[*inputs.streams, probabilities])

    @torch.no_grad()
    def propose(self, inputs: Inputs, given: Sequence[Tensor] | None = None) -> list[Proposals]:
        """Each video's candidate events, or those for its `given` (events, 2) segments."""
        inputs = self.with_concepts(inputs)
        proposals = self.detector.propose(self.detector(inputs), given)
        if self.concept_detector is None:
            return proposals
        tracks = inputs.streams[-1].split(inputs.layout.lengths)
        return [replace(video, concepts=track) for video, track in zip(proposals, tracks, strict=True)]
