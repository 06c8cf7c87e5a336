"""The dense detector's losses."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from eventcap.model.dense.detector import DenseDetector, DenseOutputs, Frames, row_shares
from eventcap.model.network import Network
from eventcap.model.records import Loss, Targets

VOTERS_AN_EVENT = 6
EDGE_SLACK_ROWS, EDGE_SLACK_SHARE = 0.6, 0.03


class DenseCriterion:
    weights: ClassVar = {"caption": 1.0, "edges": 1.0, "inside": 1.0, "concepts": 0.2, "classification": 0.2}

    def __init__(self, *, jitter: float) -> None:
        self.jitter = jitter

    def __call__(self, network: Network, outputs: DenseOutputs, targets: Targets) -> dict[str, Loss]:
        detector = network.detector
        assert isinstance(detector, DenseDetector)
        events, rows = sum(targets.counts), sum(len(frames.states) for frames in outputs)
        by_video = zip(
            outputs, targets.segments.split(targets.counts), targets.concepts.split(targets.counts), strict=True
        )
        edges, inside, concepts = torch.stack([_frame_losses(*video) for video in by_video]).sum(0)

        # The captioner will be given imperfect segments, so it learns on such.
        lengths = targets.segments.diff(dim=1)
        loose = (targets.segments + self.jitter * lengths * (2 * torch.rand_like(targets.segments) - 1)).clamp(0, 1)
        queries = detector.describe(outputs, loose.split(targets.counts))
        labels = binary_cross_entropy_with_logits(detector.label_head(queries).float(), targets.labels, reduction="sum")
        return {
            "caption": Loss(network.captioner(queries, targets.captions).sum(), events),
            "edges": Loss(edges, events),
            "inside": Loss(inside, rows),
            "concepts": Loss(concepts, rows),
            "classification": Loss(labels, events),
        }


def _frame_losses(frames: Frames, segments: Tensor, concepts: Tensor) -> Tensor:
    rows = len(frames.states)
    shares = row_shares(segments, rows)
    inside = binary_cross_entropy_with_logits(frames.inside, shares.sum(0).clamp(max=1), reduction="sum")
    shown = binary_cross_entropy_with_logits(
        frames.concepts, (shares.T @ concepts).float().clamp(max=1), reduction="sum"
    )
    return torch.stack([edge_loss(frames, segments).sum(), inside, shown])


def edge_loss(frames: Frames, segments: Tensor) -> Tensor:
    """(events,): the cross-entropy of a few rows' pointers against a bell around each true edge."""
    rows, device = len(frames.states), segments.device
    spans = segments * rows
    lengths = spans.diff(dim=1)
    places = (torch.arange(VOTERS_AN_EVENT, device=device) + 0.5) / VOTERS_AN_EVENT
    voters = (spans[:, :1] + lengths * places).long().clamp(max=rows - 1)  # (events, voters)
    pointed = frames.point(voters.flatten()).view(2, len(spans), VOTERS_AN_EVENT, rows)

    row = torch.arange(rows, device=device)
    error = torch.stack([row - spans[:, :1], row + 1 - spans[:, 1:]]) / (EDGE_SLACK_ROWS + EDGE_SLACK_SHARE * lengths)
    reachable = torch.stack([row <= voters[..., None], row >= voters[..., None]])
    bell = torch.where(reachable, -(error[:, :, None] ** 2) / 2, -torch.inf).softmax(3)
    return -(bell * pointed).sum(3).mean((0, 2))
