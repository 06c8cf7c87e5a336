"""Training a run from its checkpoint to its end."""

import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from eventcap.core.errors import EventcapError
from eventcap.core.progress import log, progress
from eventcap.dataset.corpus import Corpus, warn_if_learnt
from eventcap.hardware import repeatable
from eventcap.metrics.scorer import Scorer
from eventcap.metrics.uncertainty import warn_if_too_few
from eventcap.runs.record import HeldBack
from eventcap.runs.run import Run
from eventcap.runs.weights import CHECKPOINT_FILE
from eventcap.training.batches import Syllabus, stream_batches
from eventcap.training.calibration import calibrate
from eventcap.training.checkpoints import restore_progress, save_progress
from eventcap.training.history import Board, History
from eventcap.training.learner import Learner
from eventcap.training.processes import Processes
from eventcap.training.time_limit import TimeLimit
from eventcap.training.validation import validate

SECONDS_BETWEEN_CHECKPOINTS = 120
STEPS_BETWEEN_READINGS = 20


class Trainer:
    def __init__(self, corpus: Corpus, directory: Path, run: Run, processes: Processes, scorer: Scorer) -> None:
        self.corpus = corpus
        self.directory = directory
        self.run = run
        self.processes = processes
        self.scorer = scorer
        self.learner = Learner(run, processes)
        self.progress = restore_progress(directory, self.learner)
        self.syllabus = Syllabus(corpus, run)
        # From the schedule, which a resumed run keeps even if a later release would choose another.
        self.epochs = self.progress.schedule.total_steps // self.syllabus.steps_an_epoch
        self.board = Board(directory if processes.is_main else None, run.record, self.progress.schedule.step)
        self._unread: list[tuple[list[str], Tensor]] = []
        self._checkpointed = time.monotonic()

    def finish(self, deadline: float) -> History:
        schedule, history = self.progress.schedule, self.progress.history
        action = f"Resuming at {100 * schedule.progress:.0f}%" if schedule.step else "Training"
        hardware = self.processes.hardware
        log.info("%s: %d epochs on %s, on %s.", action, self.epochs, self.corpus.train.describe(), hardware)
        if self.processes.count > self.syllabus.batch_size:
            log.warning("Some of the %d processes have no video in a batch. Raise batch_size.", self.processes.count)
        held_out = self.corpus.val.videos
        warn_if_learnt(held_out, self.run.record.learnt_ids, self.corpus.train.videos)
        with closing(self.board), repeatable(hardware):
            if self.progress.validating:
                self._validate()
            limit = TimeLimit(deadline, schedule, self.processes)
            held_back = self.run.record.held_back
            if held_back and not self.progress.calibrated:
                self._train(Syllabus(self.corpus, self.run, held_back), held_back.until, limit)
                with limit.calibrating():
                    self._calibrate(held_back, limit.seconds_to_calibrate)
            self._train(self.syllabus, 1, limit)
            if not history.validations or not self._place().items() <= history.validations[-1].items():
                self._validate()
        if schedule.step < schedule.total_steps:
            log.warning("The time limit allowed %d of the schedule's %d steps.", schedule.step, schedule.total_steps)
        warn_if_too_few(len(held_out), sum(len(cached.video.events) for cached in held_out))
        history.finished = True
        if self.processes.is_main:
            history.save(self.directory)
            (self.directory / CHECKPOINT_FILE).unlink()
        return history

    def _train(self, syllabus: Syllabus, until: float, limit: TimeLimit) -> None:
        """Up to a share of the schedule. The validation at its very end is left to the caller."""
        schedule = self.progress.schedule
        parts = self.run.settings.training.validations or self.epochs
        with (
            closing(stream_batches(syllabus, self.run, self.processes, schedule.step)) as batches,
            progress("Training", 1) as advance,
        ):
            advance(schedule.progress)
            while schedule.progress < until:
                before = replace(schedule)
                batch = next(batches)
                self._unread.append((batch.ids, self.learner.step(batch.samples, schedule)))
                schedule.step += 1
                limit.keep_up()
                advance(schedule.progress - before.progress)

                is_due = schedule.parts_done(parts) > before.parts_done(parts)
                if is_due and schedule.progress < 1 and limit.affords_validation():
                    with limit.validating():
                        self._validate()
                elif schedule.step % STEPS_BETWEEN_READINGS == 0:
                    self._read_losses()
                if self.processes.is_main and time.monotonic() - self._checkpointed > SECONDS_BETWEEN_CHECKPOINTS:
                    self._save_checkpoint()

    def _calibrate(self, held_back: HeldBack, seconds: float) -> None:
        self._read_losses()
        self.processes.on_main(self._save_checkpoint)
        trained = replace(self.run, network=self.learner.result)
        fit = partial(calibrate, trained, held_back, self.corpus, self.processes.hardware, seconds)
        fitted = self.processes.on_main(fit)
        self.run = replace(self.run, record=self.run.record.model_copy(update={"calibration": fitted}))
        self.processes.on_main(lambda: self.run.record.save(self.directory))
        self.progress.calibrated = True
        self.processes.on_main(self._save_checkpoint)
        if fitted:
            log.info(
                "Fitted the scores and a threshold of %.2g on %d video(s).", fitted.threshold, len(held_back.starts)
            )
        else:
            log.warning("The held-back footage gave nothing to fit the scores and the threshold to.")

    def _place(self) -> dict[str, float]:
        step = self.progress.schedule.step
        epoch = round(step / self.syllabus.steps_an_epoch, 2)
        return {"step": step, "epoch": epoch, "calibrated": self.progress.calibrated}

    def _read_losses(self) -> None:
        """Look at the losses of the last few steps together, so that a GPU is not waited for at each."""
        if not self._unread:
            return
        readings = torch.stack([values for _, values in self._unread]).cpu()
        for (ids, _), finite in zip(self._unread, readings.isfinite().all(1), strict=True):
            if not finite:
                raise EventcapError(
                    f"{self.directory}: the loss stopped being finite on the videos {', '.join(ids)}. The last good "
                    "checkpoint is kept. Check those videos' features, or train a new run at a lower learning_rate."
                )
        names = [*self.run.network.segmenter.loss_weights, "gradient_norm"]
        values = dict(zip(names, readings.mean(0).tolist(), strict=True))
        values["rate"] = self.learner.optimiser.param_groups[0]["lr"]
        self.board.write("train", values, self.progress.schedule.step)
        self._unread.clear()

    def _validate(self) -> None:
        """The checkpoint comes first, so that a failure while scoring loses nothing, and is made up for later."""
        step = self.progress.schedule.step
        history = self.progress.history
        self._read_losses()
        self.progress.validating = True
        self.processes.on_main(self._save_checkpoint)
        trained = replace(self.run, network=self.learner.result)
        scores = validate(trained, self.corpus, self.directory, history, self._place(), self.processes, self.scorer)
        self.board.write("validation", scores, step)
        self.progress.validating = False
        self.processes.on_main(self._save_checkpoint)
        log.info("Validated %s on %s.", history.describe(-1), self.corpus.val.describe())

    def _save_checkpoint(self) -> None:
        self._read_losses()
        save_progress(self.directory, self.learner, self.progress)
        self._checkpointed = time.monotonic()
