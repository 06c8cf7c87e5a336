"""How far a run has come, and the learning rate there."""

import math
from dataclasses import dataclass

HALVING_EPOCHS = range(8, 27, 3)
PAPER_EPOCHS = 30
WARM_UP_SHARE = 0.04
GRACE_SHARE = 0.05  # of a time limit; the first steps are slow and have no lead to draw on


@dataclass
class Schedule:
    """A time limit skips steps of the schedule, so the whole curve is still run, only faster."""

    total_steps: int
    step: int = 0
    skipped: float = 0.0

    @property
    def progress(self) -> float:
        return min(1.0, (self.step + self.skipped) / self.total_steps)

    def keep_up(self, time_used: float, began_at: float) -> None:
        """Skip ahead if the steps have fallen behind the clock. Takes shares of the limit and of the schedule.

        A slow step skips nothing while quicker ones have left the run ahead, so a run that fits stays repeatable.
        """
        due = time_used * min(1.0, time_used / GRACE_SHARE)
        steps_due = self.total_steps * (began_at + (1 - began_at) * due) if due < 1 else self.total_steps
        self.skipped = max(self.skipped, steps_due - self.step)

    def parts_done(self, parts: int) -> int:
        """How many of so many equal parts of the schedule are over."""
        return min(parts, int((self.step + self.skipped) * parts // self.total_steps))

    def rate_factor(self, shape: str) -> float:
        if shape == "halving":
            return 0.5 ** sum(self.parts_done(PAPER_EPOCHS) >= epoch for epoch in HALVING_EPOCHS)
        warmed = min(1.0, (self.progress + 1 / self.total_steps) / WARM_UP_SHARE)
        return warmed * (1 + math.cos(math.pi * self.progress)) / 2
