"""Overlap of (start, end) segments. The arguments broadcast over all but their last axis."""

import torch
from torch import Tensor

TINY = 1e-8


def overlap_and_union(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    start, end = first.unbind(-1)
    other_start, other_end = second.unbind(-1)
    overlap = (torch.minimum(end, other_end) - torch.maximum(start, other_start)).clamp(min=0)
    return overlap, ((end - start) + (other_end - other_start) - overlap).clamp(min=TINY)


def iou(first: Tensor, second: Tensor) -> Tensor:
    overlap, union = overlap_and_union(first, second)
    return overlap / union


def generalised_iou(first: Tensor, second: Tensor) -> Tensor:
    """IoU less the share of the enclosing span that neither covers: from −1 to 1."""
    overlap, union = overlap_and_union(first, second)
    hull = torch.maximum(first[..., 1], second[..., 1]) - torch.minimum(first[..., 0], second[..., 0])
    return overlap / union - (hull - union) / hull.clamp(min=TINY)
