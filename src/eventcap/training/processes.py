"""The processes that train together, as `torchrun` or `accelerate launch` started them."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from eventcap.core.errors import EventcapError
from eventcap.core.progress import log
from eventcap.hardware import choose_device

Item = TypeVar("Item")


@dataclass(frozen=True)
class Processes:
    device: torch.device
    index: int = 0
    count: int = 1

    @classmethod
    def join(cls, device: str) -> "Processes":
        chosen = choose_device(device)
        if int(os.environ.get("WORLD_SIZE", 1)) == 1:
            return cls(chosen)
        from accelerate import PartialState

        state = PartialState(cpu=chosen.type != "cuda")
        if not state.is_main_process:
            log.setLevel(logging.ERROR)
        return cls(
            state.device if chosen.type == "cuda" else torch.device("cpu"), state.process_index, state.num_processes
        )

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

    def seconds_since(self, start: float) -> float:
        """By the main process's clock, so that all decide alike."""
        return self.gather(time.monotonic() - start)[0]

    def leave(self) -> None:
        if self.count > 1:
            distributed.barrier()
            distributed.destroy_process_group()
