"""One optimisation step, the same whether one process takes it or many."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from eventcap.dataset.batches.samples import Sample
from eventcap.hardware import autocast, keep_freed_memory
from eventcap.inference.prediction import to_inputs
from eventcap.model.dense.criterion import DenseCriterion
from eventcap.model.query.criterion import QueryCriterion
from eventcap.runs.record import Run
from eventcap.training.batches import to_targets
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule


class Learner:
    """Owns the optimiser. `result` is the network to validate and keep: the averaged one, if there is one."""

    def __init__(self, run: Run, processes: Processes, precision: str) -> None:
        keep_freed_memory()
        self.record, self.network = run.record, run.network.to(processes.device)
        self.processes, self.precision = processes, precision
        settings = self.settings = run.record.settings
        self.result = copy.deepcopy(self.network) if settings.averaging else self.network
        self.criterion: Any = (
            DenseCriterion(jitter=settings.jitter)
            if settings.detector == "dense"
            else QueryCriterion(gaussian_counter=settings.counter_loss == "gaussian")
        )
        self.loss_weights = torch.tensor(list(self.criterion.weights.values()), device=processes.device)

        # All gradients are views of one tensor: one call clears them, one sums them over processes, one clips them.
        learnt = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        sizes = [parameter.numel() for parameter in learnt]
        self.gradients = torch.zeros(sum(sizes), device=processes.device)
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
            with torch.no_grad():
                share = 1 / (1 + self.settings.averaging * schedule.step)
                torch._foreach_lerp_(list(self.result.parameters()), list(self.network.parameters()), share)
        return torch.cat([self.processes.add_up(losses), norm[None]])

    def _backward(self, samples: Sequence[Sample]) -> Tensor:
        device = self.processes.device
        if not samples:  # a last batch with fewer videos than processes
            self.processes.add_up(torch.zeros_like(self.loss_weights))
            return torch.zeros_like(self.loss_weights)
        if not self.network.training:
            self.network.train()
        inputs, targets = to_inputs(samples, device), to_targets(samples, self.record, device)
        with autocast(self.precision, device):
            named = self.criterion(self.network, self.network(inputs), targets)
        totals, divisors = zip(*(named[name] for name in self.criterion.weights), strict=True)
        losses = torch.stack(totals) / self.processes.add_up(self.loss_weights.new_tensor(divisors)).clamp(min=1)
        (losses @ self.loss_weights).backward()
        return losses.detach()

    def _seed(self, step: int) -> None:
        """Dropout depends on the step's number alone, so a checkpoint needs no generator state."""
        seed = int(np.random.SeedSequence([self.settings.seed, step, self.processes.index]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.processes.device.type != "cpu":
            torch.manual_seed(seed)

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "result": self.result, "optimiser": self.optimiser}
