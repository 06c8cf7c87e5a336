"""The one place that decides the device, the arithmetic, and the type that features reach a network in."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.progress import log

PRECISIONS = ("auto", "fp32", "bf16")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        """`auto` is CUDA, MPS or else the CPU; and bf16 only where the hardware has it, as emulation is slow."""
        if precision not in PRECISIONS:
            raise UsageError(f"Unknown precision '{precision}'. Use {', '.join(PRECISIONS)}.")
        chosen = _best_device() if device.lower() == "auto" else _named_device(device)
        return cls(chosen, precision == "bf16" or (precision == "auto" and has_native_bf16(chosen)))

    def __str__(self) -> str:
        return f"{self.device} in {'bf16' if self.bf16 else 'fp32'}"

    def autocast(self) -> torch.autocast:
        """For a network's forward pass alone. Times, matching, losses and decoding stay outside, in fp32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def send(self, values: np.ndarray) -> Tensor:
        """Features or targets of any stored type, in fp32 on the device. float16 travels as it is."""
        narrow = values if values.dtype == np.float16 else values.astype(np.float32, copy=False)
        return torch.from_numpy(narrow).to(self.device).float()


def in_fp32(tensor: Tensor) -> torch.autocast:
    """For the layers of a network that yield times: bf16 would round those to 1/256 of the video."""
    return torch.autocast(tensor.device.type, enabled=False)


@contextmanager
def repeatable(hardware: Hardware) -> Iterator[None]:
    """For training. On CUDA, the fastest kernels' gradients vary from run to run."""
    if hardware.device.type != "cuda" or torch.are_deterministic_algorithms_enabled():
        yield
        return
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.use_deterministic_algorithms(False)


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


def usable_gpus() -> list[torch.device]:
    """The CUDA cards that the installed torch can run on."""
    cards = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    return [card for card in cards if _has_kernels(card)]


def keep_freed_memory() -> None:
    """By default glibc hands each large activation back to the kernel, and page-faults it in again a layer later."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for setting, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)


def _best_device() -> torch.device:
    if torch.cuda.is_available():
        if cards := usable_gpus():
            return cards[0]
        log.warning("%s Using the CPU.", _no_kernels(torch.device("cuda", 0)))
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def _named_device(name: str) -> torch.device:
    try:
        device = torch.device(name.lower())
    except RuntimeError as error:
        raise UsageError(f"Unknown device '{name}'. Use auto, cpu, cuda, cuda:N or mps.") from error
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= present.get(device.type, 0):
        raise EventcapError(f"This machine has no device '{name}'. Use --device auto.")
    if device.type == "cuda" and not _has_kernels(device):
        raise EventcapError(_no_kernels(device))
    return device


def _has_kernels(card: torch.device) -> bool:
    """Asks the driver only: running a kernel to find out would take memory on every card."""
    if torch.version.cuda is None:  # ROCm names its targets another way
        return True
    major, minor = torch.cuda.get_device_capability(card)
    for target in torch.cuda.get_arch_list():
        kind, _, digits = target.rstrip("af").partition("_")
        built_for = divmod(int(digits), 10)
        # Machine code (sm_86) runs within its major version. PTX (compute_86) is compiled for any later card.
        if built_for <= (major, minor) and (kind == "compute" or built_for[0] == major):
            return True
    return False


def _no_kernels(card: torch.device) -> str:
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(card)}. "
        "pytorch.org lists builds for other CUDA versions."
    )
