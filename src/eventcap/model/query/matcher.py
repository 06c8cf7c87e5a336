"""Section 3.4.1: the Hungarian assignment of queries to annotated events."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from eventcap.model.losses import focal_loss
from eventcap.model.records import Targets
from eventcap.model.segments import generalised_iou

OVERLAP_COST = 4
CLASS_COST = 2


@torch.no_grad()
def match(segments: Tensor, logits: Tensor, targets: Targets) -> np.ndarray:
    """Match each layer on its own. segments: (layers, videos, queries, 2); logits: (…, classes).

    Returns (4, matches): the layer, video, query and event of each match.
    """
    video = torch.repeat_interleave(torch.tensor(targets.counts)).to(segments.device)
    as_event = focal_loss(logits, torch.ones_like(logits)) - focal_loss(logits, torch.zeros_like(logits))
    label_shares = targets.labels / targets.labels.sum(1, keepdim=True)
    costs = CLASS_COST * (as_event[:, video] * label_shares[:, None]).sum(-1)
    costs -= OVERLAP_COST * generalised_iou(segments[:, video], targets.segments[:, None])

    # The step's one wait for the device. A diverged network must get as far as the check on its loss.
    on_host = costs.nan_to_num(0, 0, 0).cpu().numpy()  # (layers, events, queries)
    matches = []
    first = 0
    for number, count in enumerate(targets.counts):
        for layer, layer_costs in enumerate(on_host):
            events, queries = linear_sum_assignment(layer_costs[first : first + count])
            matches.append(np.stack(np.broadcast_arrays(layer, number, queries, first + events)))
        first += count
    return np.concatenate(matches, axis=1)
