"""The dense detector's encoder: down a pyramid of convolutions, attention at the top, and up again."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eventcap.model.packing import Layout, TemporalConvolution


class ConvolutionBlock(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.convolution = TemporalConvolution(width, width)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(width, width)

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        return rows + self.output(self.dropout(functional.gelu(self.convolution(self.norm(rows), layout))))


class VideoAttention(nn.Module):
    """Every row attends to its whole video, which tells it the other steps."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, heads, dropout=dropout)

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        normed, elsewhere = self.norm(rows), layout.video[:, None] != layout.video
        return rows + self.attention(normed, normed, normed, attn_mask=elsewhere, need_weights=False)[0]


class DenseEncoder(nn.Module):
    """(rows, width) to (rows, width), each row having seen its surroundings at every scale."""

    def __init__(self, width: int, levels: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.down = nn.ModuleList(ConvolutionBlock(width, dropout) for _ in range(levels))
        self.attention = VideoAttention(width, heads, dropout)
        self.up = nn.ModuleList(ConvolutionBlock(width, dropout) for _ in range(levels))
        self.norm = nn.LayerNorm(width)

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        layouts, skips = layout.pyramid(len(self.down)), []
        for level, block in enumerate(self.down):
            if level:
                rows = _halve(rows, layouts[level - 1])
            rows = block(rows, layouts[level])
            skips.append(rows)
        rows = self.attention(rows, layouts[-1])
        for level in reversed(range(len(layouts))):
            if level < len(layouts) - 1:
                rows = skips[level] + functional.embedding(layouts[level].parents, rows)
            rows = self.up[level](rows, layouts[level])
        return self.norm(rows)


def _halve(rows: Tensor, layout: Layout) -> Tensor:
    """The mean of each pair of rows; a video's odd last row stands for itself."""
    _, first, second = layout.strided_windows.unbind(1)
    pairs = torch.stack([first, torch.where(second < len(rows), second, first)], dim=1)
    return functional.embedding(pairs, rows).mean(1)
