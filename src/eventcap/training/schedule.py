"""How far a run has come, and the learning rate there."""

import math
from dataclasses import dataclass

HALVING_EPOCHS, PAPER_EPOCHS = range(8, 27, 3), 30
WARM_UP_SHARE = 0.04


@dataclass
class Schedule:
    """A time limit skips steps of the schedule, so the whole curve is still run, only faster."""

    total_steps: int
    step: int = 0
    skipped: float = 0.0

    @property
    def progress(self) -> float:
        return min(1.0, (self.step + self.skipped) / self.total_steps)

    def hurry(self, step_seconds: float, seconds_left: float) -> None:
        """Skip as much as this step must, for the rest to fit in `seconds_left` at its pace."""
        remaining = self.total_steps - self.step - self.skipped
        if seconds_left <= step_seconds:
            self.skipped = float(self.total_steps)
        else:
            self.skipped += max(0.0, (remaining + 1) * step_seconds / (seconds_left + step_seconds) - 1)

    def parts_done(self, parts: int) -> int:
        """How many of so many equal parts of the schedule are over."""
        return min(parts, int((self.step + self.skipped) * parts // self.total_steps))

    def rate_factor(self, shape: str) -> float:
        if shape == "halving":
            return 0.5 ** sum(self.parts_done(PAPER_EPOCHS) >= epoch for epoch in HALVING_EPOCHS)
        warmed = min(1.0, (self.progress + 1 / self.total_steps) / WARM_UP_SHARE)
        return warmed * (1 + math.cos(math.pi * self.progress)) / 2
