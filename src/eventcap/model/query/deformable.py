"""Multi-scale deformable attention along time, as weighted gathers in plain PyTorch."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from eventcap.model.packing import Layout

GAP = 2
"""Zero rows around each video's level in the table of values: a sample outside the video reads these."""


class Scales:
    """Where each video's levels lie in the packed pyramid (level after level) and in the table of values."""

    def __init__(self, levels: Sequence[Layout]) -> None:
        videos = len(levels[0].lengths)
        self.level = torch.cat([torch.full_like(layout.video, index) for index, layout in enumerate(levels)])
        self.video = torch.cat([layout.video for layout in levels])
        self.centres = torch.cat([layout.centres for layout in levels])
        sizes = torch.stack([layout.sizes for layout in levels])
        starts = (sizes.flatten() + GAP).cumsum(0).view_as(sizes) - sizes
        self.sizes = sizes.T  # (videos, levels)
        self.starts = starts.T
        self.table_rows = len(self.video) + GAP * (videos * len(levels) + 1)
        self.slots = torch.arange(len(self.video), device=sizes.device)
        self.slots += GAP * (self.level * videos + self.video + 1)


def interpolated_sum(table: Tensor, left: Tensor, share: Tensor, weight: Tensor, step: int) -> Tensor:
    """out[b] = Σ_k weight[b, k] × ((1 − share[b, k]) × table[left[b, k]] + share[b, k] × table[left[b, k] + step])."""
    right_weight = weight * share
    left_weight = weight - right_weight
    total = functional.embedding_bag(left, table.detach(), per_sample_weights=left_weight, mode="sum")
    total += functional.embedding_bag(left, table.detach()[step:], per_sample_weights=right_weight, mode="sum")
    return TableGradient.apply(total, table, left, left_weight, right_weight, step)


class TableGradient(torch.autograd.Function):
    """Passes `interpolated_sum` through, and adds its gradient for the table.

    That is the same kind of sum with the roles swapped, so one sort serves both neighbours and it runs on the
    forward kernel, several times faster than embedding_bag's own backward.
    """

    @staticmethod
    def forward(
        ctx: Any, total: Tensor, table: Tensor, left: Tensor, left_weight: Tensor, right_weight: Tensor, step: int
    ) -> Tensor:
        ctx.save_for_backward(left, left_weight, right_weight)
        ctx.table_rows = len(table)
        ctx.step = step
        return total.view_as(total)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        left, left_weight, right_weight = ctx.saved_tensors
        gradient = gradient.contiguous()
        sorted_rows, order = left.flatten().sort(stable=True)
        table_rows = torch.arange(ctx.table_rows, dtype=left.dtype, device=left.device)
        first_readers = torch.searchsorted(sorted_rows, table_rows, out_int32=True)
        readers = order.int() // left.shape[1]

        def gather_back(weights: Tensor) -> Tensor:
            ordered = weights.flatten().index_select(0, order)
            return functional.embedding_bag(readers, gradient, first_readers, per_sample_weights=ordered, mode="sum")

        table_gradient = gather_back(left_weight)
        table_gradient[ctx.step :] += gather_back(right_weight)[: -ctx.step]
        return gradient, table_gradient, None, None, None, None


def sample_levels(values: Tensor, scales: Scales, video: Tensor, positions: Tensor, weights: Tensor) -> Tensor:
    """Sum linearly interpolated values; beyond a video's ends they are zero.

    values: (pyramid rows, heads, channels). video: (queries,).
    positions, in rows of each level, and weights: (queries, heads, levels, points).
    Returns (queries, heads × channels).
    """
    queries, heads = positions.shape[:2]
    table = values.new_zeros(scales.table_rows, *values.shape[1:]).index_copy_(0, scales.slots, values)
    positions = positions.nan_to_num().clamp(min=-1).minimum(scales.sizes[video, None, :, None].to(positions.dtype))
    before = positions.detach().floor()
    first = scales.starts[video, None, :, None] * heads + torch.arange(heads, device=video.device)[:, None, None]
    left = torch.add(first.int(), before.int(), alpha=heads)
    left, share, weights = (part.reshape(queries * heads, -1) for part in (left, positions - before, weights))
    return interpolated_sum(table.flatten(0, 1), left, share, weights, heads).view(queries, -1)


class DeformableAttention(nn.Module):
    """Each head of each query reads a few points around its reference, on every level."""

    def __init__(self, width: int, heads: int, levels: int, points: int) -> None:
        super().__init__()
        self.shape = (heads, levels, points)
        self.offsets = nn.Linear(width, heads * levels * points)
        self.weights = nn.Linear(width, heads * levels * points)
        self.values = nn.Linear(width, width)
        self.output = nn.Linear(width, width)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        nn.init.xavier_uniform_(self.values.weight)
        nn.init.xavier_uniform_(self.output.weight)
        # Heads start out looking back, in place or ahead, and each further point a row further.
        angles = torch.arange(heads) * 2 * math.pi / heads
        directions = angles.cos() / torch.maximum(angles.cos().abs(), angles.sin().abs())
        start = directions[:, None, None] * torch.arange(1, points + 1)
        self.offsets.bias.data.copy_(start.expand(self.shape).flatten())

    def forward(self, queries: Tensor, video: Tensor, references: Tensor, memory: Tensor, scales: Scales) -> Tensor:
        """queries: (queries, width). references: a centre (queries, 1), or a centre and length (queries, 2)."""
        heads, _, points = self.shape
        offsets = self.offsets(queries).float().view(-1, *self.shape)
        weights = self.weights(queries).float().view(len(queries), heads, -1).softmax(-1)
        in_rows = references[:, None, None, :] * scales.sizes[video, None, :, None]
        if references.shape[1] == 2:
            offsets = offsets * in_rows[..., 1:] / (2 * points)
        values = self.values(memory).float().view(len(memory), heads, -1)
        return self.output(sample_levels(values, scales, video, offsets + (in_rows[..., :1] - 0.5), weights))
