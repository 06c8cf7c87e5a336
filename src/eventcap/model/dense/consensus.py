"""From every frame's belief about its event's edges to the events that the frames agree on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from eventcap.model.segments import iou

# Each voter casts one vote for each pair of these: a quantile of its start with one of its end.
START_QUANTILES = tuple((k + 0.5) / 5 for k in range(5))
END_QUANTILES = tuple((k + 0.5) / 5 for k in (1, 4, 2, 0, 3))
MEDIAN = START_QUANTILES.index(0.5)
LEAST_AGREEMENT_IOU = 0.2
SAME_EVENT_IOU = 0.3
LEAST_AGREEMENT = 1e-3  # less is what rounding leaves of spent votes
ACROSS_TIERS_IOU = 0.7
CANDIDATES_AT_ONCE = 64


class Votes(NamedTuple):
    segments: Tensor  # (voters, votes, 2), as fractions of the video
    mass: Tensor  # (voters, votes); those of one certain event add up to 1, however long it is


def cast_votes(edges: Tensor, weights: Tensor) -> Votes:
    """Turn beliefs into a few segments each.

    edges: (2, voters, rows), the probability of each row being the first, and the last, of a voter's event.
    weights: (voters,), how many rows inside events each voter stands for.
    """
    _, voters, rows = edges.shape
    quantiles = edges.new_tensor([START_QUANTILES, END_QUANTILES])[:, None].expand(2, voters, -1)
    first, last = torch.searchsorted(edges.cumsum(2), quantiles.contiguous()).clamp(max=rows - 1)
    mass = weights[:, None] / (len(START_QUANTILES) * (last + 1 - first).clamp(min=1))
    return Votes(torch.stack([first, last + 1], dim=-1) / rows, mass)


def choose_segments(ballots: Sequence[Votes], threshold: float) -> tuple[Tensor, Tensor]:
    """Pick segments greedily by how well the votes agree with them, down to `threshold`; always at least one.

    Returns (events, 2) fractions of the video, and each one's agreement from 0 to 1.
    """
    segments, mass = (torch.cat(part) for part in zip(*ballots, strict=True))
    candidates = segments[:, MEDIAN].unique(dim=0)
    votes, same = segments.flatten(0, 1).unique(dim=0, return_inverse=True)
    mass = votes.new_zeros(len(votes)).index_add_(0, same, mass.flatten() / len(ballots))

    expected = torch.cat([_agreement(part, votes, mass) for part in candidates.split(CANDIDATES_AT_ONCE)])
    chosen: list[Tensor] = []
    confidence: list[Tensor] = []
    while True:
        score, best = expected.max(0)
        if chosen and not score > max(threshold, LEAST_AGREEMENT):
            return torch.stack(chosen), torch.stack(confidence).clamp(0, 1)
        chosen.append(candidates[best])
        confidence.append(score)
        # Votes are spent once, which suppresses duplicates and still lets two events overlap.
        spent = iou(candidates[best], votes) > SAME_EVENT_IOU
        expected = expected - _agreement(candidates, votes[spent], mass[spent])
        expected[best] = 0
        votes, mass = votes[~spent], mass[~spent]


def join_tiers(tiers: Sequence[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """All tiers' segments. One that two tiers have found is one event, whose tier was in doubt."""
    segments, confidence = tiers[0]
    for outer, outer_confidence in tiers[1:]:
        overlap, twin = iou(outer[:, None], segments).max(1)
        is_new = overlap < ACROSS_TIERS_IOU
        confidence = confidence.index_add(0, twin[~is_new], outer_confidence[~is_new])
        segments = torch.cat([segments, outer[is_new]])
        confidence = torch.cat([confidence, outer_confidence[is_new]])
    return segments, confidence.clamp(max=1)


def _agreement(candidates: Tensor, votes: Tensor, mass: Tensor) -> Tensor:
    near = (votes[:, 1] > candidates.min()) & (votes[:, 0] < candidates.max())
    overlap = (iou(candidates[:, None], votes[near]) - LEAST_AGREEMENT_IOU).clamp(min=0)
    return (overlap * mass[near]).sum(1) / (1 - LEAST_AGREEMENT_IOU)
