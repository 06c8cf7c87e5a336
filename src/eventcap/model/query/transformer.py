"""Sections 3.2.4 and 3.3: positions, and the layers of the deformable encoder and decoder."""

import math

import torch
from torch import Tensor, nn

from eventcap.model.layers import Perceptron
from eventcap.model.query.deformable import DeformableAttention, Scales

LONGEST_DURATION_SECONDS = 256


class Positions(nn.Module):
    """Half sines of the place in the video, half the video's duration, plus an embedding of the level."""

    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.duration = nn.Linear(LONGEST_DURATION_SECONDS, width // 2)
        self.levels = nn.Embedding(levels, width)

    def forward(self, scales: Scales, seconds: Tensor) -> Tensor:
        waves = self.duration.out_features // 2
        rates = 2 * math.pi / 10_000 ** (torch.arange(waves, device=seconds.device) / waves)
        angles = scales.centres[:, None] * rates
        elapsed = torch.arange(1, LONGEST_DURATION_SECONDS + 1, device=seconds.device) <= seconds[:, None]
        duration = nn.functional.embedding(scales.video, self.duration(elapsed.float()).float())
        return torch.cat([angles.sin(), angles.cos(), duration], dim=1) + self.levels(scales.level)


class AddAndNorm(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, rows: Tensor, update: Tensor) -> Tensor:
        return self.norm(rows + self.dropout(update))


class DeformableLayer(nn.Module):
    """Deformable attention to the memory, then a feed-forward block. In the encoder the rows are the memory."""

    def __init__(
        self, width: int, feedforward_width: int, heads: int, levels: int, points: int, dropout: float
    ) -> None:
        super().__init__()
        self.attention = DeformableAttention(width, heads, levels, points)
        self.after_attention = AddAndNorm(width, dropout)
        self.feedforward = Perceptron(width, feedforward_width, width, dropout=dropout)
        self.after_feedforward = AddAndNorm(width, dropout)
        for parameter in self.feedforward.parameters():
            if parameter.dim() > 1:
                nn.init.xavier_uniform_(parameter)

    def forward(
        self, rows: Tensor, positions: Tensor, video: Tensor, references: Tensor, memory: Tensor, scales: Scales
    ) -> Tensor:
        rows = self.after_attention(rows, self.attention(rows + positions, video, references, memory, scales))
        return self.after_feedforward(rows, self.feedforward(rows))


class DecoderLayer(nn.Module):
    """A video's queries attend to each other, then to the memory."""

    def __init__(self, reading: DeformableLayer, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, heads, dropout=dropout, batch_first=True)
        self.after_attention = AddAndNorm(width, dropout)
        self.reading = reading
        nn.init.xavier_uniform_(self.attention.out_proj.weight)

    def forward(self, queries: Tensor, positions: Tensor, references: Tensor, memory: Tensor, scales: Scales) -> Tensor:
        """queries and positions: (videos, queries, width). references: (videos, queries, 1 or 2)."""
        placed = queries + positions
        queries = self.after_attention(queries, self.attention(placed, placed, queries, need_weights=False)[0])
        video = torch.arange(len(queries), device=queries.device).repeat_interleave(queries.shape[1])
        rows, positions, references = (part.flatten(0, 1) for part in (queries, positions, references))
        return self.reading(rows, positions, video, references, memory, scales).view_as(queries)
