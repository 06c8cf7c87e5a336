"""A batch is its videos' rows end to end, so no work is spent on padding."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Layout:
    """Which rows of a packed (rows, channels) tensor belong to which video.

    Indices are worked out on the CPU, where the lengths are, so a GPU is never asked for a shape.
    """

    lengths: tuple[int, ...]
    device: torch.device

    @cached_property
    def video(self) -> Tensor:
        """(rows,): each row's video."""
        return self._send(torch.repeat_interleave(torch.tensor(self.lengths)))

    @cached_property
    def position(self) -> Tensor:
        """(rows,): each row's number within its video."""
        return self._send(torch.cat([torch.arange(length) for length in self.lengths]))

    @cached_property
    def sizes(self) -> Tensor:
        """(videos,): the lengths, on the device."""
        return self._send(torch.tensor(self.lengths))

    @cached_property
    def starts(self) -> Tensor:
        """(videos,): each video's first row."""
        return self.sizes.cumsum(0) - self.sizes

    @cached_property
    def centres(self) -> Tensor:
        """(rows,): the middle of each row, as a fraction of its video."""
        return (self.position + 0.5) / self.sizes[self.video]

    @cached_property
    def halved(self) -> "Layout":
        """The layout after a stride of 2: ceil(length / 2) rows a video."""
        return Layout(tuple((length + 1) // 2 for length in self.lengths), self.device)

    @cached_property
    def parents(self) -> Tensor:
        """(rows,): the row of `halved` that covers each row."""
        return self.halved.starts[self.video] + self.position // 2

    @cached_property
    def windows(self) -> Tensor:
        """(rows, 3): each row and its two neighbours. Past a video's end stands the number of rows."""
        return self._windows(self.video, self.position)

    @cached_property
    def strided_windows(self) -> Tensor:
        """As `windows`, for every second row of each video."""
        return self._windows(self.halved.video, 2 * self.halved.position)

    def pyramid(self, levels: int) -> list["Layout"]:
        return [self] if levels == 1 else [self, *self.halved.pyramid(levels - 1)]

    def means(self, rows: Tensor) -> Tensor:
        """(videos, channels): each video's mean row."""
        return torch.stack([video.mean(0) for video in rows.split(self.lengths)])

    def _windows(self, video: Tensor, position: Tensor) -> Tensor:
        around = position[:, None] + torch.arange(-1, 2, device=self.device)
        inside = (around >= 0) & (around < self.sizes[video, None])
        return torch.where(inside, self.starts[video, None] + around, sum(self.lengths))

    def _send(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, non_blocking=self.device.type == "cuda")


class TemporalConvolution(nn.Linear):
    """Kernel 3 with zeros beyond each video's ends, as one matrix product over packed rows."""

    def __init__(self, inputs: int, outputs: int, *, halve: bool = False) -> None:
        super().__init__(3 * inputs, outputs)
        self.halve = halve

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:  # type: ignore[override]
        windows = layout.strided_windows if self.halve else layout.windows
        return super().forward(functional.embedding(windows, functional.pad(rows, (0, 0, 0, 1))).flatten(1))
