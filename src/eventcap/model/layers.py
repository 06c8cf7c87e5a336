"""Small layers that several parts of the network use."""

import math
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from eventcap.core.settings import Count, Section, Share, Width

PRIOR_LOGIT = math.log(0.01 / 0.99)
"""Rare classes start at probability 0.01, so that the many negatives do not swamp the first steps."""
MOST_DEVIATIONS = 1000
Levels = Annotated[int, Field(gt=0, le=10)]


class EncoderSettings(Section):
    """Of any pyramid with attention."""

    width: Width = 512
    levels: Levels = 4
    heads: Count = 8
    dropout: Share = 0.1

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


class Perceptron(nn.Sequential):
    """Linear layers of the given widths with ReLU between them."""

    def __init__(self, *widths: int, dropout: float = 0.0, bias: float | None = None) -> None:
        super().__init__()
        for index, (inputs, outputs) in enumerate(pairwise(widths)):
            if index:
                self.extend([nn.ReLU(), nn.Dropout(dropout)])
            self.append(nn.Linear(inputs, outputs))
        if bias is not None:
            nn.init.constant_(self.output.bias, bias)

    @property
    def output(self) -> nn.Linear:
        last = self[-1]
        assert isinstance(last, nn.Linear)
        return last


def robust_moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and standard deviation, which a few wild values cannot move."""
    low, high = np.quantile(rows, [0.002, 0.998], axis=0, method="nearest")
    spread = np.maximum(high - low, np.median(high - low))
    tamed = rows.clip(low - spread, high + spread)
    deviation = tamed.std(0)
    # The floor keeps a channel that hardly moved in training from exploding on a new video.
    return tamed.mean(0), np.maximum(deviation, 0.1 * deviation.mean() or 1.0)


class Standardiser(nn.Module):
    """Gives each channel mean 0 and deviation 1 over the training frames."""

    mean: Tensor
    scale: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("scale", torch.ones(dim))

    def fit(self, rows: Tensor) -> None:
        mean, deviation = robust_moments(rows.cpu().numpy())
        self.mean.copy_(torch.from_numpy(mean))
        self.scale.copy_(torch.from_numpy(1 / deviation))

    def forward(self, rows: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.scale, rows, self.scale).clamp_(-MOST_DEVIATIONS, MOST_DEVIATIONS)


class ConceptDetector(nn.Sequential):
    """Section 3.2.2: a frame's features (rows, dim) to the logit of each concept (rows, concepts)."""

    def __init__(self, dim: int, concepts: int) -> None:
        super().__init__()
        self.standardiser = Standardiser(dim)
        self.dropout = nn.Dropout(0.2)
        self.perceptron = Perceptron(dim, 256, concepts, dropout=0.2, bias=PRIOR_LOGIT)
