"""Building a backbone's network from a checkpoint. Every weight comes from the file, or loading fails."""

import sys
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import nn

from eventcap.core.errors import UsageError, listed
from eventcap.core.plugins import is_plugin, stored_plugin
from eventcap.extract.backbones import i3d, swin
from eventcap.extract.backbones.weights import explained_as


def load_network(architecture: str, weights: Path | None) -> nn.Module:
    """A network from (batch, 3, [frames,] size, size) to (batch, dim). Only a plug-in may bring its own weights."""
    network = _make_plugin(architecture) if is_plugin(architecture) else None
    if weights is not None:
        with explained_as(f"{weights}: not a checkpoint of plain tensors, or a damaged one"):
            checkpoint = _read_checkpoint(weights)
        with explained_as(f"{weights}: these are not weights for '{architecture}'"):
            if network is not None:
                network.load_state_dict(checkpoint)
            elif architecture in swin.SIZES:
                network = swin.load_swin(architecture, checkpoint)
            else:
                network = i3d.load_i3d(checkpoint) if architecture == "i3d" else _load_timm(architecture, checkpoint)
    assert network is not None
    return network.float().eval().requires_grad_(False)


def _make_plugin(name: str) -> nn.Module:
    kind = stored_plugin(name)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module) and hasattr(kind, "view")):
        raise UsageError(f"The backbone '{name}' must be a subclass of torch.nn.Module with a `view`.")
    return kind()


def _read_checkpoint(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"  # not by name: a Hugging Face cache stores files under their hash
    checkpoint = safetensors.torch.load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
    for wrapper in ("model_state", "state_dict", "model"):
        if not isinstance(checkpoint, dict):
            raise ValueError("its tensors have no names")
        checkpoint = checkpoint.get(wrapper, checkpoint)
    return {str(name).removeprefix("module."): tensor for name, tensor in checkpoint.items()}


def _load_timm(architecture: str, checkpoint: dict[str, Any]) -> nn.Module:
    import timm

    # Not through `pretrained=True`: without a classifier, timm leaves random whatever the file lacks.
    model: Any = timm.create_model(architecture, num_classes=0)
    if convert := getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None):
        checkpoint = convert(checkpoint, model)
    missing, left_over = model.load_state_dict(checkpoint, strict=False)
    classifier = model.pretrained_cfg.get("classifier") or "head"
    heads = {name.partition(".")[0] for name in ([classifier] if isinstance(classifier, str) else classifier)}
    body = {name.partition(".")[0] for name in model.state_dict()} - heads
    if misfits := missing + [name for name in left_over if name.partition(".")[0] in body]:
        raise RuntimeError(f"missing or unexpected: {listed(misfits, 3)}")
    return model.to(memory_format=torch.channels_last)
