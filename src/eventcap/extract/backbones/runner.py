"""Running one backbone on batches of pixels, as fast as the device allows while staying faithful to fp32."""

import copy
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eventcap.core.progress import log
from eventcap.extract.backbones import swin
from eventcap.extract.backbones.networks import load_network
from eventcap.extract.backbones.registry import Backbone
from eventcap.hardware import Hardware

FAITHFUL_COSINE = 0.9995
"""What a shortcut must reach on a trial batch, so that every real row stays above 0.999."""


class Runner:
    """Maps uint8 samples of (frames, size, size, 3) to (samples, dim) features. Threads may share one."""

    def __init__(self, backbone: Backbone, weights: Path, device: torch.device, precision: str) -> None:
        self._backbone, self._device = backbone, device
        self._network: Callable[[Tensor], Tensor]
        self._network = network = load_network(backbone.architecture, weights).to(device)
        self._mean, self._std = (255 * torch.tensor(values, device=device) for values in (backbone.mean, backbone.std))
        self._bf16 = self._fixed_batch = False
        if Hardware.choose(str(device), precision).bf16:
            self._use_bf16(network, on_trial=precision == "auto" and backbone.architecture not in swin.SIZES)
        # A CPU core is fastest while a batch's activations stay in its cache.
        pictures = {"cpu": 8 if self._bf16 else 4, "mps": 32}.get(device.type, 128)
        self.batch_size = max(1, int(pictures * (224 / backbone.view.size) ** 2 / backbone.view.frames))

    def __call__(self, samples: Sequence[np.ndarray]) -> np.ndarray:
        count = self.batch_size if self._fixed_batch else len(samples)
        batch = torch.empty(count, *samples[0].shape, dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        np.stack([*samples, *[samples[0]] * (count - len(samples))], out=batch.numpy())
        with torch.inference_mode():
            pixels = batch.to(self._device, non_blocking=batch.is_pinned())
            # Channels stay last in memory, where convolutions want them.
            inputs = pixels.float().sub_(self._mean).div_(self._std)
            inputs = inputs.squeeze(1).movedim(-1, 1)
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16):
                return self._network(inputs)[: len(samples)].float().cpu().numpy()

    def compile(self) -> bool:
        """Switch to a compiled network if one can be built here, and proves faithful and faster.

        No other thread may run a network meanwhile: tracing patches torch for the whole process.
        """
        from torch._inductor import config

        trial, plain = self._trial_samples(self.batch_size), self._network
        expected, plain_seconds = self._timed(trial)
        try:
            with config.patch(freezing=True, compile_threads=1):
                self._network = torch.compile(plain, dynamic=False)
                self(trial)
                features, seconds = self._timed(trial)
            self._fixed_batch = _is_faithful(features, expected) and seconds < plain_seconds
        except Exception as error:  # no compiler, no room for its cache, or a layer that it does not know
            log.debug("Not compiling %s: %s", self._backbone.architecture, error)
        if not self._fixed_batch:
            self._network = plain
        return self._fixed_batch

    def _use_bf16(self, network: nn.Module, on_trial: bool) -> None:
        trial = self._trial_samples(2) if on_trial else []
        expected = self(trial) if trial else None
        self._network = narrow = copy.deepcopy(network) if trial else network
        self._bf16 = True
        for module in narrow.modules():  # autocast would convert these again for every batch
            if isinstance(module, nn.Linear | nn.Conv2d | nn.Conv3d | swin.Attention):
                module.to(torch.bfloat16)
        if expected is not None and not _is_faithful(self(trial), expected):
            log.info("%s loses accuracy in bf16, so it runs in fp32.", self._backbone.architecture)
            self._network, self._bf16 = network, False

    def _trial_samples(self, count: int) -> list[np.ndarray]:
        """Coloured blotches with detail at several scales, as photographs have."""
        view, random = self._backbone.view, torch.Generator().manual_seed(0)
        layers = (torch.randn(count * view.frames, 3, side, side, generator=random) for side in (3, 9, 27, 81))
        noise = torch.stack([functional.interpolate(layer, view.size, mode="bilinear") for layer in layers]).sum(0)
        pixels = (128 + 40 * noise).clamp(0, 255).byte().movedim(1, -1)
        return list(pixels.unflatten(0, (count, view.frames)).numpy())

    def _timed(self, samples: Sequence[np.ndarray]) -> tuple[np.ndarray, float]:
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            features = self(samples)
            seconds.append(time.perf_counter() - start)
        return features, min(seconds)


def _is_faithful(features: np.ndarray, expected: np.ndarray) -> bool:
    cosines = functional.cosine_similarity(torch.from_numpy(features), torch.from_numpy(expected))
    return bool(cosines.min() >= FAITHFUL_COSINE)
