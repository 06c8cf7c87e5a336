"""I3D-R50 (Carreira and Zisserman 2017; Wang et al. 2018) for inference, from a checkpoint in pytorchvideo's layout."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_weights


class Bottleneck(nn.Module):
    def __init__(self, weights: dict[str, Tensor], name: str, is_first: bool, stride: int) -> None:
        super().__init__()
        self.skip = _take_conv(weights, f"{name}.branch1_conv", stride) if is_first else nn.Identity()
        self.temporal = _take_conv(weights, f"{name}.branch2.conv_a")
        self.spatial = _take_conv(weights, f"{name}.branch2.conv_b", stride)
        self.widen = _take_conv(weights, f"{name}.branch2.conv_c")

    def forward(self, maps: Tensor) -> Tensor:
        return self.widen(self.spatial(self.temporal(maps).relu_()).relu_()).add_(self.skip(maps)).relu_()


def load_i3d(weights: dict[str, Tensor]) -> nn.Module:
    """(batch, 3, frames, size, size) to (batch, 2048)."""

    def stage(number: int, depth: int, stride: int) -> list[nn.Module]:
        name = f"blocks.{number}.res_blocks"
        return [Bottleneck(weights, f"{name}.{i}", i == 0, 1 if i else stride) for i in range(depth)]

    stem = [_take_conv(weights, "blocks.0.conv", 2), nn.ReLU(), nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1))]
    body = [*stage(1, 3, 1), nn.MaxPool3d((2, 1, 1)), *stage(3, 4, 2), *stage(4, 6, 2), *stage(5, 3, 2)]
    if left_over := [name for name in weights if "conv" in name]:
        raise KeyError(f"unexpected: {left_over[0]}")
    return nn.Sequential(*stem, *body, nn.AdaptiveAvgPool3d(1), nn.Flatten()).to(memory_format=torch.channels_last_3d)


def _take_conv(weights: dict[str, Tensor], name: str, stride: int = 1) -> nn.Conv3d:
    """Remove a convolution from `weights`, and fold the batch norm that follows it into it."""
    kernel = weights.pop(f"{name}.weight").float()
    outputs, inputs, frames, side, _ = kernel.shape
    parts = ("running_mean", "running_var", "weight", "bias")
    mean, variance, scale, shift = (weights[f"{name.replace('conv', 'norm')}.{part}"].float() for part in parts)
    padding = (frames // 2, side // 2, side // 2)
    conv = nn.Conv3d(inputs, outputs, (frames, side, side), (1, stride, stride), padding, device="meta")
    conv.weight, conv.bias = fuse_conv_bn_weights(kernel, None, mean, variance, 1e-5, scale, shift)
    return conv
