"""The processes that train together, as `torchrun` or `accelerate launch` started them."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from eventcap.core.errors import EventcapError
from eventcap.core.progress import log
from eventcap.hardware import Hardware

Item = TypeVar("Item")

PATIENCE = timedelta(days=1)
"""The others wait while the first reads or scores a corpus. It is the launcher that notices a process dying."""


@dataclass(frozen=True)
class Processes:
    hardware: Hardware
    index: int = 0
    count: int = 1

    @classmethod
    def join(cls, device: str = "auto", precision: str = "auto") -> "Processes":
        hardware = Hardware.choose(device, precision)
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls(hardware)
        on_gpus = hardware.device.type == "cuda"
        hardware = Hardware.choose(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if on_gpus else "cpu", precision)
        if on_gpus:
            torch.cuda.set_device(hardware.device)
        if not distributed.is_initialized():
            backend = "cpu:gloo,cuda:nccl" if on_gpus and distributed.is_nccl_available() else "gloo"
            distributed.init_process_group(backend, timeout=PATIENCE)
        if distributed.get_rank():
            log.setLevel(logging.ERROR)
        return cls(hardware, distributed.get_rank(), distributed.get_world_size())

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def add_up(self, tensor: Tensor) -> Tensor:
        """Sum over the processes, in place."""
        if self.count > 1:
            distributed.all_reduce(tensor)
        return tensor

    def gather(self, item: Item) -> list[Item]:
        """Every process's item, the main one's first. It also waits for all of them."""
        items = [item] * self.count
        if self.count > 1:
            distributed.all_gather_object(items, item)
        return items

    def on_main(self, job: Callable[[], Item]) -> Item:
        """Run `job` on the main process alone. All get its result, or stop with its message."""
        outcome: Any = None
        if self.is_main:
            try:
                outcome = job()
            except (EventcapError, OSError) as error:
                outcome = error
        outcome = self.gather(outcome)[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        if self.count > 1:
            distributed.destroy_process_group()
