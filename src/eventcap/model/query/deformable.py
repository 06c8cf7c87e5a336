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
        videos, device = len(levels[0].lengths), levels[0].device
        self.level = torch.cat([torch.full_like(layout.video, index) for index, layout in enumerate(levels)])
        self.video = torch.cat([layout.video for layout in levels])
        self.centres = torch.cat([layout.centres for layout in levels])
        sizes = torch.stack([layout.sizes for layout in levels])
        starts = (sizes.flatten() + GAP).cumsum(0).view_as(sizes) - sizes
        self.sizes, self.starts = sizes.T, starts.T  # (videos, levels)
        self.table_rows = len(self.video) + GAP * (videos * len(levels) + 1)
        self.slots = torch.arange(len(self.video), device=device) + GAP * (self.level * videos + self.video + 1)


class InterpolatedSum(torch.autograd.Function):
    """out[b] = Σ_k weight[b, k] × ((1 − share[b, k]) × table[left[b, k]] + share[b, k] × table[left[b, k] + step]).

    The gradient for the table is the same kind of sum with the roles swapped, so one sort serves both
    neighbours and it runs on the forward kernel, several times faster than embedding_bag's own backward.
    """

    @staticmethod
    def forward(ctx: Any, table: Tensor, left: Tensor, share: Tensor, weight: Tensor, step: int) -> Tensor:
        right_weight = weight * share
        left_weight = weight - right_weight
        ctx.save_for_backward(table, left, share, weight, left_weight, right_weight)
        ctx.step = step
        total = functional.embedding_bag(left, table, per_sample_weights=left_weight, mode="sum")
        return total.add_(functional.embedding_bag(left, table[step:], per_sample_weights=right_weight, mode="sum"))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, Tensor, Tensor, None]:
        table, left, share, weight, left_weight, right_weight = ctx.saved_tensors
        gradient, rows, step = gradient.contiguous(), left.flatten(), ctx.step
        bag_numbers = torch.arange(len(left), dtype=left.dtype, device=left.device)
        bags, bag_starts = bag_numbers.repeat_interleave(left.shape[1]), bag_numbers * left.shape[1]

        def dot_with_gradient(values: Tensor) -> Tensor:
            dots = torch.ops.aten._embedding_bag_per_sample_weights_backward
            return dots(gradient, values, rows, bag_starts, bags, 0).view_as(left)

        at_left = dot_with_gradient(table)
        slope = dot_with_gradient(table[step:]).sub_(at_left)

        sorted_rows, order = rows.sort(stable=True)
        table_rows = torch.arange(len(table), dtype=left.dtype, device=left.device)
        first_readers = torch.searchsorted(sorted_rows, table_rows, out_int32=True)
        readers = bags.index_select(0, order)

        def gather_back(weights: Tensor) -> Tensor:
            ordered = weights.flatten().index_select(0, order)
            return functional.embedding_bag(readers, gradient, first_readers, per_sample_weights=ordered, mode="sum")

        table_gradient = gather_back(left_weight)
        table_gradient[step:] += gather_back(right_weight)[:-step]
        return table_gradient, None, weight * slope, at_left.addcmul_(share, slope), None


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
    by_bag = (part.reshape(queries * heads, -1) for part in (left, positions - before, weights))
    return InterpolatedSum.apply(table.flatten(0, 1), *by_bag, heads).view(queries, -1)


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
