"""The device, the arithmetic and the memory that a network runs with."""

import ctypes
import platform

import torch

from eventcap.core.errors import EventcapError, UsageError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` tries CUDA, MPS, then the CPU. Any other name must exist on this machine."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
    except RuntimeError as error:
        raise UsageError(f"Unknown device '{name}'. Use auto, cpu, cuda, cuda:N or mps.") from error
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= present.get(device.type, 0):
        raise EventcapError(f"This machine has no device '{name}'. Use --device auto.")
    return device


def uses_bf16(precision: str, device: torch.device) -> bool:
    """`auto` means bf16 only where the hardware has it: emulated, it is slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def autocast(precision: str, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bf16(precision, device))


def keep_freed_memory() -> None:
    """By default glibc hands each large activation back to the kernel, and page-faults it in again a layer later."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for setting, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(setting, megabytes << 20)
