"""The usual way to extract features, as the baseline: decord, then the network in fp32, a batch at a time.

[PICTURES_A_BATCH=32] python benchmarks/extraction_plain.py BACKBONE WEIGHTS DEVICE OUT VIDEO...
"""

import os
import sys
from pathlib import Path

import numpy as np
import safetensors.torch
import timm
import torch

from eventcap.extract.backbones.registry import BUILT_IN
from eventcap.extract.backbones.swin import with_timm_names

TIMM_NAMES = {"swin": "swin_base_patch4_window7_224", "swin-tiny": "swin_tiny_patch4_window7_224"}
PICTURES_A_BATCH = int(os.environ.get("PICTURES_A_BATCH", 32))


def pytorchvideo_i3d() -> torch.nn.Module:
    torch.jit.script = lambda function: function  # its imports call this, which torch has dropped
    from pytorchvideo.models.hub import i3d_r50

    return i3d_r50()


def plain_network(name: str, weights: Path) -> torch.nn.Module:
    if name == "i3d":
        model = pytorchvideo_i3d()
        model.load_state_dict(torch.load(weights, weights_only=True)["model_state"])
        model.blocks[-1].proj = torch.nn.Identity()
    else:
        model = timm.create_model(TIMM_NAMES[name], num_classes=0)
        model.load_state_dict(with_timm_names(safetensors.torch.load_file(weights)))
    return model.eval()


@torch.inference_mode()
def main(name: str, weights: str, device: str, out: str, *videos: str) -> None:
    import decord  # after torch, or CUDA may fail to start

    backbone, model = BUILT_IN[name], plain_network(name, Path(weights)).to(device)
    view, mean, std = backbone.view, torch.tensor(backbone.mean), torch.tensor(backbone.std)
    width = view.scaled if view.fit == "squash" else view.scaled * 16 // 9
    top, left = (view.scaled - view.size) // 2, (width - view.size) // 2
    for video in videos:
        reader = decord.VideoReader(video, width=width, height=view.scaled)
        rate = reader.get_avg_fps()
        offsets = (np.arange(view.frames) - (view.frames - 1) / 2) * view.seconds_apart
        seconds = np.arange(round(len(reader) / rate))[:, None] + 0.5 + offsets
        indices = (seconds * rate + 1e-6).astype(int).clip(0, len(reader) - 1)
        features, step = [], max(1, PICTURES_A_BATCH // view.frames)
        for start in range(0, len(indices), step):
            # In ascending order, so that overlapping clips do not make decord seek backwards.
            frames, places = np.unique(indices[start : start + step], return_inverse=True)
            pixels = reader.get_batch(frames).asnumpy()[places, top : top + view.size, left : left + view.size]
            inputs = ((torch.from_numpy(pixels) / 255 - mean) / std).squeeze(1).movedim(-1, 1)
            features.append(model(inputs.to(device)).cpu().numpy())
        np.save(Path(out, f"{name}-{Path(video).stem}.npy"), np.concatenate(features))


if __name__ == "__main__":
    main(*sys.argv[1:])
