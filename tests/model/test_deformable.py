import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from eventcap.model.packing import Layout
from eventcap.model.query.deformable import DeformableAttention, Scales

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]
WIDTH, HEADS, LEVELS, POINTS = 16, 2, 3, 2


def naive_attention(layer, queries, video, references, memory, layouts):
    """The definition, one sample at a time."""
    values = layer.values(memory).view(len(memory), HEADS, -1)
    by_level = [
        level.split(layout.lengths)
        for level, layout in zip(values.split([sum(layout.lengths) for layout in layouts]), layouts, strict=True)
    ]
    results = []
    for query, number, reference in zip(queries, video.tolist(), references, strict=True):
        offsets = layer.offsets(query).view(HEADS, LEVELS, POINTS)
        weights = layer.weights(query).view(HEADS, -1).softmax(1).view(HEADS, LEVELS, POINTS)
        heads = []
        for head in range(HEADS):
            total = values.new_zeros(WIDTH // HEADS)
            for level in range(LEVELS):
                rows = by_level[level][number][:, head]
                for point in range(POINTS):
                    step = 1 / len(rows) if len(reference) == 1 else reference[1] / POINTS / 2
                    position = (reference[0] + offsets[head, level, point] * step) * len(rows) - 0.5
                    for row in (math.floor(position.item()), math.floor(position.item()) + 1):
                        if 0 <= row < len(rows):
                            total = total + weights[head, level, point] * (1 - (position - row).abs()) * rows[row]
            heads.append(total)
        results.append(torch.cat(heads))
    return layer.output(torch.stack(results))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("reference_size", [1, 2])
def test_values_and_gradients_equal_the_naive_version(reference_size, device):
    torch.manual_seed(reference_size)
    layer = DeformableAttention(WIDTH, HEADS, LEVELS, POINTS).to(device)
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.7)  # wide enough for many samples to fall outside their video
    layouts = Layout((9, 1, 14), torch.device(device)).pyramid(LEVELS)
    scales = Scales(layouts)
    video = torch.tensor([0, 0, 1, 1, 2, 2, 2], device=device)
    queries = torch.randn(7, WIDTH, device=device, requires_grad=True)
    references = torch.rand(7, reference_size, device=device, requires_grad=True)
    memory = torch.randn(len(scales.video), WIDTH, device=device, requires_grad=True)

    fast = layer(queries, video, references, memory, scales)
    naive = naive_attention(layer, queries, video, references, memory, layouts)

    assert_close(fast, naive, atol=1e-4, rtol=1e-4)
    direction, leaves = torch.randn_like(fast), [queries, references, memory, *layer.parameters()]
    for ours, theirs in zip(*(torch.autograd.grad(out, leaves, direction) for out in (fast, naive)), strict=True):
        assert theirs.abs().max() > 0
        assert_close(ours, theirs, atol=1e-3, rtol=1e-3)
