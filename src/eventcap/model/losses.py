"""The elementary losses. None reduces over events, so each caller can divide by the whole batch's count."""

import torch
from torch import Tensor
from torch.nn import functional

FOCAL_ALPHA = 0.25
FOCAL_GAMMA = 2

# How often ActivityNet Captions has 0 to 10 events in a video. PDVC weights every corpus by these.
ACTIVITYNET_COUNT_RATES = (0, 0, 0.1934, 0.4121, 0.1889, 0.0781, 0.0510, 0.0313, 0.0185, 0.0084, 0.0066)


def focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Element by element."""
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    balance = FOCAL_ALPHA * targets + (1 - FOCAL_ALPHA) * (1 - targets)
    return balance * (logits.sigmoid() - targets).abs() ** FOCAL_GAMMA * entropy


def gaussian_counter_loss(logits: Tensor, counts: Tensor) -> Tensor:
    """PDVC's counter loss for each video: binary cross-entropy that goes easy on counts near the true one."""
    classes = logits.shape[1]
    distance = torch.arange(classes, device=logits.device) - counts[:, None]
    nearness = torch.where(distance == 0, 1, 1 - torch.exp(-(distance**2) / 8))
    rarity = 1 - logits.new_tensor([*ACTIVITYNET_COUNT_RATES, *[0] * classes][:classes])
    entropy = functional.binary_cross_entropy_with_logits(logits, (distance == 0).float(), reduction="none")
    return (entropy * nearness * rarity).mean(1)
