"""The dense Segmenter's losses on a video's rows."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from eventcap.model.dense.frames import Frames, row_shares

VOTERS_AN_EVENT = 6
EDGE_SLACK_ROWS = 0.6
EDGE_SLACK_SHARE = 0.03


def frame_losses(frames: Frames, segments: Tensor, concepts: Tensor, tiers: Sequence[int]) -> Tensor:
    """(3,): the summed losses for the edges, for being inside an event, and for its caption's concepts."""
    shares = row_shares(segments, len(frames.states))
    edges = inside = shares.new_zeros(())
    for tier, own in enumerate(frames.tiers()):
        members = [event for event, its_tier in enumerate(tiers) if its_tier == tier]
        covered = shares[members].sum(0).clamp(max=1)
        edges = edges + edge_loss(own, segments[members]).sum()
        inside = inside + binary_cross_entropy_with_logits(own.inside, covered, reduction="sum")
    shown = binary_cross_entropy_with_logits(frames.concepts, (shares.T @ concepts).clamp(max=1), reduction="sum")
    return torch.stack([edges, inside, shown])


def edge_loss(frames: Frames, segments: Tensor) -> Tensor:
    """(events,): the cross-entropy of a few rows' pointers against a bell around each true edge."""
    rows = len(frames.states)
    spans = segments * rows
    lengths = spans.diff(dim=1)
    places = (torch.arange(VOTERS_AN_EVENT, device=spans.device) + 0.5) / VOTERS_AN_EVENT
    voters = (spans[:, :1] + lengths * places).long().clamp(max=rows - 1)  # (events, voters)
    pointed = frames.point(voters.flatten()).view(2, len(spans), VOTERS_AN_EVENT, rows)

    row = torch.arange(rows, device=spans.device)
    error = torch.stack([row - spans[:, :1], row + 1 - spans[:, 1:]]) / (EDGE_SLACK_ROWS + EDGE_SLACK_SHARE * lengths)
    reachable = torch.stack([row <= voters[..., None], row >= voters[..., None]])
    bell = torch.where(reachable, -(error[:, :, None] ** 2) / 2, -torch.inf).softmax(3)
    return -(bell * pointed).sum(3).mean((0, 2))
