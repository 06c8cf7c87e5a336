"""Fitting a schedule into `--max-minutes`."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule

VALIDATION_SHARE = 0.08
CALIBRATION_SHARE = 0.04
SECONDS_TO_FINISH = 3.0


class TimeLimit:
    """Goes by the main process's clock, so that all processes decide alike."""

    def __init__(self, deadline: float, schedule: Schedule, processes: Processes) -> None:
        self._schedule = schedule
        self._processes = processes
        self._began_at = schedule.progress
        self._started = time.monotonic()
        self._allowed = processes.gather(deadline - self._started)[0]
        self._now = self._last_validation = self._all_validations = 0.0

    def keep_up(self) -> None:
        """After each step: leave time for one more, and for the last validation."""
        if self._allowed < math.inf:
            step_seconds = self._tick()
            usable = self._allowed - step_seconds - self._last_validation - SECONDS_TO_FINISH
            self._schedule.keep_up(self._now / usable if usable > self._now else 1.0, self._began_at)

    @property
    def seconds_to_calibrate(self) -> float:
        return CALIBRATION_SHARE * self._allowed

    def affords_validation(self) -> bool:
        return self._all_validations <= VALIDATION_SHARE * self._schedule.progress * self._allowed

    @contextmanager
    def calibrating(self) -> Iterator[None]:
        """Its time is taken out of the whole schedule's, so that no steps are skipped at once to make up for it."""
        yield
        seconds = self._tick()
        self._started += seconds
        self._allowed -= seconds
        self._now -= seconds
        self._last_validation = self._last_validation or seconds

    @contextmanager
    def validating(self) -> Iterator[None]:
        yield
        self._last_validation = self._tick()
        self._all_validations += self._last_validation

    def _tick(self) -> float:
        before = self._now
        self._now = self._processes.gather(time.monotonic() - self._started)[0]
        return self._now - before
