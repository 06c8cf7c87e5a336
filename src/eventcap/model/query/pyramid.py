"""Sections 3.2.1 and 3.2.3: each stream at several time scales, and the streams joined."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from eventcap.model.packing import Layout, TemporalConvolution


class VideoNorm(nn.GroupNorm):
    """GroupNorm(32) over one video's rows at a time."""

    def __init__(self, width: int) -> None:
        super().__init__(32, width)

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:  # type: ignore[override]
        # Seen as a channels-last image, a video is normalised with no transposed copy. Unlike this call,
        # functional.group_norm refuses a group of one value, which a one-row video may have.
        images = (video[None, None].permute(0, 3, 1, 2) for video in rows.float().split(layout.lengths))
        normed = (torch.group_norm(image, self.num_groups, self.weight, self.bias, self.eps) for image in images)
        return torch.cat([image.permute(0, 2, 3, 1).flatten(0, 2) for image in normed])


class Pyramid(nn.Module):
    """(rows, dim) to every level's rows, finest first. Equation 1 gives their number."""

    def __init__(self, dim: int, width: int, levels: int) -> None:
        super().__init__()
        self.projection = nn.Linear(dim, width)
        self.convolutions = nn.ModuleList(
            TemporalConvolution(width if level else dim, width, halve=True) for level in range(levels - 1)
        )
        self.norms = nn.ModuleList(VideoNorm(width) for _ in range(levels))
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                kernel = 3 if isinstance(layer, TemporalConvolution) else 1
                bound = (6 / (layer.in_features + kernel * width)) ** 0.5  # Xavier, with a convolution's fan-out
                nn.init.uniform_(layer.weight, -bound, bound)
                nn.init.zeros_(layer.bias)

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        levels = [self.norms[0](self.projection(rows), layout)]
        for convolution, norm in zip(self.convolutions, self.norms[1:], strict=True):
            rows = norm(convolution(rows, layout), layout.halved)
            layout = layout.halved
            levels.append(rows)
        return torch.cat(levels)


class Fusion(nn.Module):
    """Late: a pyramid a stream, joined by frame and mapped to `width`. Early: streams joined, then one pyramid."""

    def __init__(self, dims: Sequence[int], width: int, stream_width: int, levels: int, *, late: bool) -> None:
        super().__init__()
        self.late = late and len(dims) > 1
        shapes = [(dim, stream_width) for dim in dims] if self.late else [(sum(dims), width)]
        self.pyramids = nn.ModuleList(Pyramid(*shape, levels) for shape in shapes)
        if self.late:
            self.mix = nn.Linear(len(dims) * stream_width, width)
            nn.init.xavier_uniform_(self.mix.weight)

    def forward(self, streams: Sequence[Tensor], layout: Layout) -> Tensor:
        if not self.late:
            return self.pyramids[0](torch.cat(list(streams), dim=1), layout)
        pyramids = [pyramid(rows, layout) for pyramid, rows in zip(self.pyramids, streams, strict=True)]
        return self.mix(torch.cat(pyramids, dim=1)).float()
