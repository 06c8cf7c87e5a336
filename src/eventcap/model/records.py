"""What goes into and comes out of the network. Segments are (start, end) as fractions of a video."""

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
    captions: list[list[int]]


@dataclass(frozen=True)
class Proposals:
    """One video's candidate events."""

    segments: Tensor  # (candidates, 2)
    confidence: Tensor  # (candidates,)
    labels: Tensor  # (candidates, classes), probabilities
    queries: Tensor  # (candidates, width): what the captioner reads
    count: int  # how many to keep
    concepts: Tensor | None = None  # (rows, concepts), probabilities


class Loss(NamedTuple):
    """A sum and what to divide it by, kept apart so that processes can add up their divisors first."""

    total: Tensor
    divisor: float
