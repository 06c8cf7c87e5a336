"""What the dense network makes of each row of a video, and how a row points at the edges of its event."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from eventcap.model.dense.consensus import Votes, cast_votes

MAX_VOTERS = 1024
# Before training, passing a row costs little and an edge is expected about 11 rows away.
FIRST_TOLL_LOGIT = -4.0
FIRST_LOG_DISTANCE = 2.5
SHARPNESS_RANGE = 1.5


@dataclass(frozen=True)
class Frames:
    """Each tier of nested steps has its own `inside` and `edges`. `point` and `vote` take one tier's."""

    features: Tensor  # (rows, dim): the standardised input
    states: Tensor  # (rows, width)
    inside: Tensor  # (rows, [tiers]): the logit of being in an event
    edges: Tensor  # (rows, [tiers,] 2, 4): for starts and for ends, the terms of `point`
    concepts: Tensor  # (rows, concepts): logits

    def tiers(self) -> list["Frames"]:
        by_tier = zip(self.inside.unbind(1), self.edges.unbind(1), strict=True)
        return [replace(self, inside=inside, edges=edges) for inside, edges in by_tier]

    def point(self, voters: Tensor) -> Tensor:
        """(2, voters, rows): for each voting row, the log-probability of each row being its event's first, and last.

        A row gains by looking like an edge and by lying at the distance that the voter expects, and loses by
        the edges that lie between the two.
        """
        edge, crossing, expected, sharpness = self.edges.permute(2, 1, 0)  # each (2, rows)
        ahead = torch.arange(len(self.states), device=voters.device) - voters[:, None]
        distance = torch.log1p(ahead.abs())
        toll = functional.softplus(crossing + FIRST_TOLL_LOGIT)
        passed = toll.cumsum(1) - torch.stack([torch.zeros_like(toll[1]), toll[1]])  # the edge itself is free
        precision = (sharpness[:, voters, None].tanh() * SHARPNESS_RANGE).exp()
        surprise = (distance - FIRST_LOG_DISTANCE - expected[:, voters, None]) * precision
        logits = edge[:, None] - (passed[:, None] - passed[:, voters, None]).abs() - distance - surprise**2 / 2
        return logits.masked_fill(torch.stack([ahead > 0, ahead < 0]), -1e4).log_softmax(2)

    def vote(self) -> Votes:
        rows = len(self.states)
        stride = -(-rows // MAX_VOTERS)
        voters = torch.arange(stride // 2, rows, stride, device=self.states.device)
        return cast_votes(self.point(voters).exp(), stride * self.inside[voters].sigmoid())


def row_shares(segments: Tensor, rows: int) -> Tensor:
    """(segments, rows): how much of each row lies in each segment."""
    starts, ends = (segments * rows)[:, :, None].unbind(1)
    row = torch.arange(rows, device=segments.device)
    return (torch.minimum(ends, row + 1) - torch.maximum(starts, row)).clamp(min=0)
