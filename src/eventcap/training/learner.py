"""One optimisation step, the same whether one process takes it or many."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from eventcap.dataset.batches.samples import Sample
from eventcap.hardware import keep_freed_memory
from eventcap.inference.reading import to_inputs
from eventcap.model.records import Loss
from eventcap.runs.run import Run
from eventcap.training.batches import to_targets
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule


class Learner:
    """Owns the optimiser. `result` is the network to validate and keep: the averaged one, if there is one."""

    def __init__(self, run: Run, processes: Processes) -> None:
        keep_freed_memory()
        self.run = run
        self.processes = processes
        self.hardware = processes.hardware
        self.settings = settings = run.settings.training
        self.network = run.network.to(self.hardware.device)
        self.result = copy.deepcopy(self.network) if settings.averaging else self.network
        self.loss_weights = self.hardware.send(np.array([*self.network.segmenter.loss_weights.values()]))

        # All gradients are views of one tensor: one call clears them, one sums them over processes, one clips them.
        learnt = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        sizes = [parameter.numel() for parameter in learnt]
        self.gradients = torch.zeros(sum(sizes), device=self.hardware.device)
        for parameter, gradient in zip(learnt, self.gradients.split(sizes), strict=True):
            parameter.grad = gradient.view_as(parameter)
        decoupled = settings.optimiser == "adamw"
        groups: list[dict[str, Any]] = [
            {"params": [p for p in learnt if p.dim() > 1], "weight_decay": settings.weight_decay},
            {"params": [p for p in learnt if p.dim() <= 1], "weight_decay": 0 if decoupled else settings.weight_decay},
        ]
        self.optimiser = torch.optim.Adam(groups, decoupled_weight_decay=decoupled, fused=True)

    def step(self, samples: Sequence[Sample], schedule: Schedule) -> Tensor:
        """Learn from this process's samples. Returns the whole batch's losses and then the gradient's norm, unread."""
        self._seed(schedule.step)
        self.gradients.zero_()
        losses = self._backward(samples)
        norm = self.processes.add_up(self.gradients).norm()
        self.gradients.mul_((self.settings.max_gradient_norm / norm).clamp(max=1))
        for group in self.optimiser.param_groups:
            group["lr"] = self.settings.learning_rate * schedule.rate_factor(self.settings.schedule)
        self.optimiser.step()
        if self.result is not self.network:
            # The average spans a fixed share of the steps so far, so it suits a run of any length.
            share = 1 / (1 + self.settings.averaging * schedule.step)
            get_ema_multi_avg_fn(1 - share)(list(self.result.parameters()), list(self.network.parameters()), None)
        return torch.cat([self.processes.add_up(losses), norm[None]])

    def _backward(self, samples: Sequence[Sample]) -> Tensor:
        if not samples:  # a last batch with fewer videos than processes
            self.processes.add_up(torch.zeros_like(self.loss_weights))
            return torch.zeros_like(self.loss_weights)
        if not self.network.training:
            self.network.train()
        named = self._losses(samples)
        totals, divisors = zip(*(named[name] for name in self.network.segmenter.loss_weights), strict=True)
        losses = torch.stack(totals) / self.processes.add_up(self.loss_weights.new_tensor(divisors)).clamp(min=1)
        if losses.requires_grad:
            (losses @ self.loss_weights).backward()
        return losses.detach()

    def _losses(self, samples: Sequence[Sample]) -> dict[str, Loss]:
        inputs = self.network.with_concepts(to_inputs(samples, self.hardware))
        targets = to_targets(samples, self.run, self.hardware)
        with self.hardware.autocast():
            outputs = self.network.segmenter(inputs)
        lesson = self.network.segmenter.criterion(outputs, targets)
        with self.hardware.autocast():
            captions = self.network.describer(inputs, lesson.spans, [targets.sentences[i] for i in lesson.events])
        return lesson.losses | {"caption": Loss(captions.sum(), len(captions) / lesson.repeats)}

    def _seed(self, step: int) -> None:
        """Dropout depends on the step's number alone, so a checkpoint needs no generator state."""
        seed = int(np.random.SeedSequence([self.settings.seed, step, self.processes.index]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.hardware.device.type != "cpu":
            torch.manual_seed(seed)

    def stateful_parts(self) -> dict[str, Any]:
        return {"network": self.network, "result": self.result, "optimiser": self.optimiser}
