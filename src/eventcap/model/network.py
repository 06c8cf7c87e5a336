"""The whole network: an optional frozen concept detector, a Segmenter and a Describer."""

from dataclasses import replace
from typing import Self

from torch import nn

from eventcap.model.layers import ConceptDetector
from eventcap.model.parts import Blueprint
from eventcap.model.records import Inputs
from eventcap.model.settings import Settings, describer_class, segmenter_class


class Network(nn.Module):
    def __init__(self, settings: Settings, blueprint: Blueprint, concept_stream: int = 0) -> None:
        """`concept_stream` is the place of the stream that the concept detector reads."""
        super().__init__()
        self.concept_stream = concept_stream
        self.concept_detector = None
        if settings.network.concepts:
            concepts = len(blueprint.concepts)
            self.concept_detector = ConceptDetector(blueprint.dims[concept_stream], concepts).requires_grad_(False)
            blueprint = replace(blueprint, dims=(*blueprint.dims, concepts))
        self.segmenter = segmenter_class(settings.network)(settings.segmenter, blueprint)
        self.describer = describer_class(settings.network)(settings.describer, blueprint, self.segmenter.query_width)
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.concept_detector is not None:
            self.concept_detector.eval()
        return self

    def with_concepts(self, inputs: Inputs) -> Inputs:
        """What the two parts read: the inputs, with the concept probabilities as one more stream if there are any."""
        if self.concept_detector is None:
            return inputs
        probabilities = self.concept_detector(inputs.streams[self.concept_stream]).sigmoid()
        return replace(inputs, streams=[*inputs.streams, probabilities])
