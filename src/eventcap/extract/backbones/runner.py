"""Running one backbone on batches of pixels, as fast as the device allows while staying faithful to fp32."""

import copy
import timeit
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from eventcap.core.progress import log
from eventcap.extract.backbones import swin
from eventcap.extract.backbones.registry import Backbone
from eventcap.hardware import Hardware, in_fp32

FAITHFUL_COSINE = 0.9997
"""What a shortcut must reach on each checked sample, so that those between them stay above 0.999."""
LEAST_CONTRAST = 16
"""In grey levels. On flatter pictures bf16's error is large and erratic, so they never take a shortcut."""
CHECKS_A_LOOK, CHECK_EVERY = 4, 64


@dataclass
class _Variant:
    """One way to compute the network. `passed` counts the samples of each look that it gave faithfully."""

    network: Callable[[Tensor], Tensor]
    hardware: Hardware
    is_compiled: bool = False
    failed: bool = False
    passed: Counter[tuple[int, ...]] = field(default_factory=Counter)


class Runner:
    """Maps uint8 samples of (frames, size, size, 3) to (samples, dim) features. Threads may share one.

    A shortcut (bf16, compiling) stays on trial against fp32 for the whole job: on the first samples of each look,
    which is a band of contrast and of brightness, and on one in every `CHECK_EVERY`. One miss ends it.
    """

    def __init__(self, backbone: Backbone, network: nn.Module, hardware: Hardware) -> None:
        device = hardware.device
        if device.type == "cuda":
            torch.backends.cudnn.allow_tf32 = False  # or the fp32 that judges the shortcuts would itself be one
        self.backbone = backbone
        self._mean = 255 * torch.tensor(backbone.mean, device=device)
        self._std = 255 * torch.tensor(backbone.std, device=device)
        self._exact = _Variant(network.to(device), Hardware(device))
        self._shortcuts = [_Variant(narrowed(network), hardware)] if hardware.bf16 else []
        self._unchecked = 0
        # A CPU core is fastest while a batch's activations stay in its cache.
        pictures = {"cpu": 8 if hardware.bf16 else 4, "mps": 32}.get(device.type, 128)
        self.batch_size = max(1, int(pictures * (224 / backbone.view.size) ** 2 / backbone.view.frames))

    def __call__(self, samples: Sequence[np.ndarray]) -> np.ndarray:
        pixels = np.stack(samples)
        variant = self._fastest()
        sparse = pixels[:, :, ::7, ::7]
        contrast = sparse.std((2, 3)).mean(2).min(1)
        quick = contrast >= LEAST_CONTRAST
        if variant is self._exact or not quick.any():
            return self._run(self._exact, pixels)
        looks = [tuple(look) for look in (2 * np.log2([contrast + 1, sparse.mean((1, 2, 3, 4)) + 1])).astype(int).T]
        checked = quick & [variant.passed[look] < CHECKS_A_LOOK for look in looks]
        self._unchecked += len(pixels)
        if self._unchecked >= CHECK_EVERY:
            self._unchecked = 0
            checked[np.where(quick, contrast, np.inf).argmin()] = True

        features = np.empty((len(pixels), self.backbone.dim), np.float32)
        features[quick] = self._run(variant, pixels[quick])
        on_trial = torch.from_numpy(features[checked])
        if (exact := checked | ~quick).any():
            features[exact] = self._run(self._exact, pixels[exact])
        if (torch.cosine_similarity(on_trial, torch.from_numpy(features[checked])) >= FAITHFUL_COSINE).all():
            variant.passed.update(looks[place] for place in np.flatnonzero(checked))
            return features
        if not variant.failed:
            shortcut = "compiling" if variant.is_compiled else "bf16"
            log.info(
                "%s loses accuracy by %s on these videos, so it goes on without.", self.backbone.architecture, shortcut
            )
        variant.failed = True
        return self(samples)

    def compile(self) -> bool:
        """Put a compiled network on trial, if one can be built here and is faster.

        No other thread may run a network meanwhile: tracing patches torch for the whole process.
        """
        view = self.backbone.view
        blank = np.zeros((self.batch_size, view.frames, view.size, view.size, 3), np.uint8)
        plain = self._fastest()
        try:
            network = torch.compile(plain.network, dynamic=False, options={"compile_threads": 1})
            compiled = _Variant(network, plain.hardware, is_compiled=True)
            if self._seconds(compiled, blank) < self._seconds(plain, blank):
                self._shortcuts.insert(0, compiled)
        except Exception as error:  # no compiler, no room for its cache, or a layer that it does not know
            log.debug("Not compiling %s: %s", self.backbone.architecture, error)
        return self._fastest().is_compiled

    def _fastest(self) -> _Variant:
        return next((shortcut for shortcut in self._shortcuts if not shortcut.failed), self._exact)

    def _seconds(self, variant: _Variant, pixels: np.ndarray) -> float:
        return min(timeit.repeat(lambda: self._run(variant, pixels), number=1, repeat=4))

    @torch.inference_mode()
    def _run(self, variant: _Variant, pixels: np.ndarray) -> np.ndarray:
        batch = np.resize(pixels, (self.batch_size, *pixels.shape[1:])) if variant.is_compiled else pixels
        inputs = variant.hardware.send(batch).sub_(self._mean).div_(self._std)
        with variant.hardware.autocast():  # channels stay last in memory, where convolutions want them
            return variant.network(inputs.squeeze(1).movedim(-1, 1))[: len(pixels)].float().cpu().numpy()


def narrowed(network: nn.Module) -> nn.Module:
    """A copy with bf16 weights, which autocast would convert again for every batch."""
    narrow = copy.deepcopy(network)
    _narrow("", narrow, is_swin=type(network).__name__.startswith("Swin"))
    return narrow


def _narrow(name: str, layer: nn.Module, is_swin: bool) -> None:
    # In bf16, a patch embedding loses a dim picture's detail, and Swin's first stage is far off on the odd frame.
    embeds_patches = isinstance(layer, nn.Conv2d) and layer.in_channels == 3 and layer.kernel_size == layer.stride
    if embeds_patches or (is_swin and name == ".layers.0"):
        layer.forward = partial(_forward_in_fp32, layer.forward)
    elif isinstance(layer, nn.Linear | nn.Conv2d | nn.Conv3d | swin.Attention):
        layer.to(torch.bfloat16)
    else:
        for child_name, child in layer.named_children():
            _narrow(f"{name}.{child_name}", child, is_swin)


def _forward_in_fp32(forward: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    with in_fp32(inputs):
        return forward(inputs.float())
