"""Each kind of backbone on a device, in fp32 and bf16, against the CPU's fp32 rows and a plain loop's speed.

python benchmarks/gpu_backbones.py cuda

It needs no network: the weights are random, saved in the published layouts. So it finds faults in running on the
device. What bf16 does to real weights is measured by extraction_precision.py.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.torch
import timm
import torch
from emulated_bf16 import emulate
from torch.nn import functional

from eventcap import hardware
from eventcap.extract.backbones.networks import load_network
from eventcap.extract.backbones.registry import Backbone, describe
from eventcap.extract.backbones.runner import CHECKS_A_LOOK, Runner
from eventcap.hardware import Hardware

BACKBONES = ("swin", "swin-tiny", "i3d", "resnet50.a1_in1k", "vit_base_patch32_clip_224.openai")
TIMM_NAMES = {"swin": "swin_base_patch4_window7_224", "swin-tiny": "swin_tiny_patch4_window7_224"}
LEAST_COSINE = {"fp32": 0.99999, "bf16": 0.999}
CPU = Hardware(torch.device("cpu"))


def random_i3d() -> dict[str, torch.Tensor]:
    weights = {}

    def add(name: str, outputs: int, inputs: int, frames: int = 1, side: int = 1) -> None:
        weights[f"{name}.weight"] = torch.nn.init.kaiming_normal_(torch.empty(outputs, inputs, frames, side, side))
        for part, value in {"running_mean": 0.0, "running_var": 1.0, "weight": 0.8, "bias": 0.0}.items():
            weights[f"{name.replace('conv', 'norm')}.{part}"] = torch.full((outputs,), value)

    add("blocks.0.conv", 64, 3, 5, 7)
    inputs = 64
    for stage, width, spans in ((1, 64, [3] * 3), (3, 128, [3, 1] * 2), (4, 256, [3, 1] * 3), (5, 512, [1, 3, 1])):
        add(f"blocks.{stage}.res_blocks.0.branch1_conv", 4 * width, inputs)
        for block, frames in enumerate(spans):
            name = f"blocks.{stage}.res_blocks.{block}.branch2"
            add(f"{name}.conv_a", width, inputs, frames)
            add(f"{name}.conv_b", width, width, side=3)
            add(f"{name}.conv_c", 4 * width, width)
            inputs = 4 * width
    return weights


def plain_network(name: str, weights: Path) -> torch.nn.Module:
    """Make random weights at `weights`, and return timm's network with them. timm has no I3D, so that one is ours."""
    if name == "i3d":
        torch.save({"model_state": random_i3d()}, weights)
        return load_network(name, weights)
    model = timm.create_model(TIMM_NAMES.get(name, name), num_classes=0)
    safetensors.torch.save_model(model, str(weights))
    return model.eval()


def blotches(backbone: Backbone, count: int) -> np.ndarray:
    """Pictures with detail at several scales, as photographs have."""
    view = backbone.view
    layers = [torch.randn(count * view.frames, 3, side, side) for side in (9, 27, 81)]
    noise = sum(functional.interpolate(layer, view.size, mode="bilinear") for layer in layers)
    return (128 + 40 * noise).clamp(0, 255).byte().movedim(1, -1).unflatten(0, (count, -1)).contiguous().numpy()


def timed(run: Callable[[np.ndarray], np.ndarray], samples: np.ndarray, rounds: int) -> tuple[np.ndarray, float]:
    """The last round's rows, and the best rate in rows a second."""
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        rows = run(samples)
        seconds.append(time.perf_counter() - start)
    return rows, len(samples) / min(seconds)


@torch.inference_mode()
def check_backbone(name: str, device: torch.device, weights: Path) -> bool:
    backbone = describe(name)
    plain = plain_network(name, weights).to(device)
    on_cpu = device.type == "cpu"
    distinct = blotches(backbone, 1 if on_cpu else 4)
    repeats = 1 if on_cpu else 32 // backbone.view.frames
    samples = np.concatenate([distinct] * repeats)
    expected = Runner(backbone, load_network(backbone.architecture, weights), CPU)(distinct)
    mean = torch.tensor(backbone.mean, device=device)
    std = torch.tensor(backbone.std, device=device)

    def plain_loop(pixels: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(pixels).to(device) / 255 - mean) / std
        return plain(inputs.squeeze(1).movedim(-1, 1)).cpu().numpy()

    torch.backends.cudnn.allow_tf32 = True  # torch's default, which a runner turns off
    print(f"{name}\n  plain loop {timed(plain_loop, samples, 1 if on_cpu else 4)[1]:8.1f} rows/s")
    passed = True
    for precision, least in LEAST_COSINE.items():
        narrow = Hardware(device, precision == "bf16")
        runner = Runner(backbone, load_network(backbone.architecture, weights), narrow)
        # The first rows of a job are checked in fp32 and stored so. Only later ones show bf16.
        rows, rate = timed(runner, samples, CHECKS_A_LOOK + 1 if narrow.bf16 or not on_cpu else 1)
        reference = np.concatenate([expected] * repeats)
        cosine = torch.cosine_similarity(torch.from_numpy(rows), torch.from_numpy(reference)).min().item()
        fell_back = narrow.bf16 and np.abs(rows - reference).max() < 1e-4 * np.abs(reference).max()
        verdict = "FAILED" if not cosine >= least else "ok, by falling back to fp32" if fell_back else "ok"
        print(f"  {precision:10} {rate:8.1f} rows/s, cosine {cosine:.6f} with the CPU: {verdict}", flush=True)
        passed &= cosine >= least
    return passed


def check(device: str) -> bool:
    chosen = Hardware.choose(device)
    has_native_bf16 = hardware.has_native_bf16
    emulation = emulate() if chosen.device.type == "cpu" and not chosen.bf16 else None
    if emulation:
        print("bf16 is emulated here, so its speeds say nothing.")
    torch.manual_seed(0)
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            results = [check_backbone(name, chosen.device, Path(folder, name)) for name in BACKBONES]
    finally:
        hardware.has_native_bf16 = has_native_bf16
    return all(results)


if __name__ == "__main__":
    sys.exit(0 if check(sys.argv[1] if sys.argv[1:] else "auto") else 1)
