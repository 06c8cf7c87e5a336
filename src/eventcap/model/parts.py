"""The two interfaces. A Segmenter turns streams into scored spans, and a Describer turns spans into sentences."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from eventcap.core.settings import DecodingSettings, Section, TrainingSettings
from eventcap.core.vocabulary import Vocabulary
from eventcap.model.records import Caption, Inputs, Lesson, Proposals, Spans, Targets


@dataclass(frozen=True)
class Blueprint:
    """What the data and the way of training decide of a network."""

    dims: tuple[int, ...]  # each stream's width
    vocabulary: Vocabulary
    labels: tuple[str, ...]
    concepts: tuple[str, ...]
    training: TrainingSettings
    tiers: int = 1  # more if steps lie inside steps


class Part(nn.Module, ABC):
    """All that a part learns belongs in its `state_dict`, which is what a run stores."""

    Settings: ClassVar[type[Section]] = Section  # its fields become keys for `--set`

    def __init__(self, settings: Any, blueprint: Blueprint) -> None:
        super().__init__()
        self.settings = settings
        self.blueprint = blueprint

    def fit(self, inputs: Inputs, targets: Targets) -> None:
        """Called once before training, with a few rows from each of many videos, for statistics."""

    def named_rows(self) -> Mapping[nn.Module, Sequence[str]]:
        """Layers whose rows stand for words, labels or concepts, and their names, for fine-tuning to follow."""
        return {}


class Segmenter(Part):
    loss_weights: ClassVar[Mapping[str, float]]  # of each loss in its Lesson, and of the Describer's "caption"
    learns_concepts: ClassVar[bool] = False  # whether it reads `Targets.concepts`
    query_width: int

    @abstractmethod
    def forward(self, inputs: Inputs) -> Any:
        """The network alone, which may run in bf16. Its outputs go to `criterion` or `propose`, which run in fp32."""

    @abstractmethod
    def criterion(self, outputs: Any, targets: Targets) -> Lesson: ...

    @abstractmethod
    def propose(self, outputs: Any, least_confidence: float, given: Sequence[Tensor] | None) -> list[Proposals]:
        """Each video's candidates, or its `given` (events, 2) segments. Less confident ones may be left out."""


class Describer(Part):
    def __init__(self, settings: Any, blueprint: Blueprint, query_width: int) -> None:
        super().__init__(settings, blueprint)

    @abstractmethod
    def forward(self, inputs: Inputs, spans: Spans, sentences: Sequence[str]) -> Tensor:
        """(spans,): the loss of each span's true sentence."""

    @abstractmethod
    def describe(self, inputs: Inputs, spans: Spans, decoding: DecodingSettings) -> list[list[Caption]]:
        """One or more captions for each span, likeliest first."""
