"""Building a backbone's network from a checkpoint. Every weight comes from the file, or loading fails."""

import sys
import warnings
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from eventcap.core.errors import EventcapError, listed
from eventcap.extract.backbones import swin


def load_network(architecture: str, weights: Path) -> nn.Module:
    """A network from (batch, 3, [frames,] size, size) to (batch, dim), in fp32 on the CPU."""
    try:
        checkpoint = _read_checkpoint(weights)
    except Exception as error:  # unpickling a file of another kind can raise anything
        raise EventcapError(f"{weights}: not a checkpoint of plain tensors, or a damaged one.") from error
    try:
        if architecture in swin.SIZES:
            network: nn.Module = swin.load_swin(architecture, checkpoint)
        else:
            network = _load_i3d(checkpoint) if architecture == "i3d" else _load_timm(architecture, checkpoint)
    except (RuntimeError, KeyError, AttributeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise EventcapError(f"{weights}: these are not weights for '{architecture}' ({cause}…).") from error
    return network.eval().requires_grad_(False)


def _read_checkpoint(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"  # not by name: a Hugging Face cache stores files under their hash
    checkpoint = safetensors.torch.load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    for wrapper in ("model_state", "state_dict", "model"):
        checkpoint = checkpoint.get(wrapper, checkpoint)
    return {name.removeprefix("module."): tensor for name, tensor in checkpoint.items()}


def _load_timm(architecture: str, checkpoint: dict[str, Any]) -> nn.Module:
    import timm

    # Not through `pretrained=True`: without a classifier, timm leaves random whatever the file lacks.
    model: Any = timm.create_model(architecture, num_classes=0)
    if convert := getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None):
        checkpoint = convert(checkpoint, model)
    missing, left_over = model.load_state_dict(checkpoint, strict=False)
    classifier = model.pretrained_cfg["classifier"]
    heads = {name.partition(".")[0] for name in ([classifier] if isinstance(classifier, str) else classifier)}
    body = {name.partition(".")[0] for name in model.state_dict()} - heads
    if misfits := missing + [name for name in left_over if name.partition(".")[0] in body]:
        raise RuntimeError(f"missing or unexpected: {listed(misfits, 3)}")
    return model.to(memory_format=torch.channels_last)


def _load_i3d(checkpoint: dict[str, Any]) -> nn.Module:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # it uses torch.jit at import
        from pytorchvideo.models.hub import i3d_r50

    model = i3d_r50().eval()
    model.load_state_dict(checkpoint)
    for module in list(model.modules()):
        for name, conv in list(module.named_children()):
            norm = name.replace("conv", "norm")
            if isinstance(conv, nn.Conv3d) and isinstance(getattr(module, norm, None), nn.BatchNorm3d):
                setattr(module, name, fuse_conv_bn_eval(conv, getattr(module, norm)))
                setattr(module, norm, nn.Identity())
    return nn.Sequential(*model.blocks[:-1], _MeanOverClip()).to(memory_format=torch.channels_last_3d)


class _MeanOverClip(nn.Module):
    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return maps.float().mean((2, 3, 4))
