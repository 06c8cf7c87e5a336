"""What passes between the parts of a network. Segments are (start, end) as fractions of a video."""

from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from eventcap.model.packing import Layout


@dataclass(frozen=True)
class Inputs:
    streams: list[Tensor]  # one packed (rows, dim) tensor a stream
    layout: Layout
    seconds: Tensor  # (videos,)


@dataclass(frozen=True)
class Targets:
    """The annotated events of a batch, video after video."""

    counts: list[int]  # events a video
    segments: Tensor  # (events, 2)
    labels: Tensor  # (events, classes), 0 or 1
    concepts: Tensor  # (events, concepts), 0 or 1
    sentences: list[str]
    tiers: list[int]  # 0 for an event that encloses no other


@dataclass(frozen=True)
class Spans:
    """The parts of a batch's videos that a Describer is asked about."""

    video: Tensor  # (spans,): the place of each one's video in the batch
    segments: Tensor  # (spans, 2)
    queries: Tensor  # (spans, query width): what the Segmenter makes of each


class Loss(NamedTuple):
    """A sum and what to divide it by, kept apart so that processes can add up their divisors first."""

    total: Tensor
    divisor: float


@dataclass(frozen=True)
class Lesson:
    """A Segmenter's losses on a batch, and the spans that the Describer learns from."""

    losses: dict[str, Loss]
    spans: Spans
    events: list[int]  # for each span, the place of its event among the targets
    repeats: int = 1  # how many spans stand for one event


@dataclass(frozen=True)
class Proposals:
    """One video's candidate events."""

    segments: Tensor  # (candidates, 2)
    confidence: Tensor  # (candidates,), from 0 to 1
    queries: Tensor  # (candidates, query width)
    labels: Tensor | None = None  # (candidates, classes), probabilities
    count: int | None = None  # the most to keep
    concepts: Tensor | None = None  # (rows, concepts), probabilities


class Caption(NamedTuple):
    sentence: str
    log_probability: float = 0.0
    words_log_probability: float = 0.0  # without that of ending there
    length: int = 1  # in the Describer's own tokens
