"""The dense Segmenter's encoder: down a pyramid of convolutions, attention at the top, and up again."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from eventcap.model.packing import Layout, TemporalConvolution

CHANGE_SPANS = (1, 2, 4, 8, 16, 32)  # each twice the last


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
        normed = self.norm(rows)
        elsewhere = layout.video[:, None] != layout.video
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
        layouts = layout.pyramid(len(self.down))
        skips = []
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


def changes(features: Tensor) -> Tensor:
    """(rows, 2 × spans): how alike the rows before and after are, at each row's start and end, over several spans.

    Unlike the features themselves, this means the same for every step, so it carries over from few videos.
    """
    edges = len(features) + 1
    margin = CHANGE_SPANS[-1]
    likeness = []
    sums = functional.pad(features, (0, 0, margin, margin))  # of `span` rows from each row on
    for span in CHANGE_SPANS:
        if half := span // 2:
            sums = sums[:-half] + sums[half:]
        before = slice(margin - span, margin - span + edges)
        after = slice(margin, margin + edges)
        sizes = sums.norm(dim=1)
        likeness.append((sums[before] * sums[after]).sum(1) / (sizes[before] * sizes[after] + 1e-6))
    stacked = torch.stack(likeness, dim=1)
    stacked = 3 * (stacked - stacked.mean(0))
    return torch.cat([stacked[:-1], stacked[1:]], dim=1)


def _halve(rows: Tensor, layout: Layout) -> Tensor:
    """The mean of each pair of rows; a video's odd last row stands for itself."""
    _, first, second = layout.strided_windows.unbind(1)
    pairs = torch.stack([first, torch.where(second < len(rows), second, first)], dim=1)
    return functional.embedding(pairs, rows).mean(1)
