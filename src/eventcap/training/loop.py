"""Training a run to its end: steps, validation, checkpoints and resuming."""

import io
import math
import pickle
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

import torch
from filelock import AcquireReturnProxy, FileLock, Timeout
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from eventcap.core.errors import EventcapError, listed
from eventcap.core.files import remove_abandoned, write_bytes
from eventcap.core.progress import log, progress
from eventcap.core.settings import Settings
from eventcap.dataset.corpus import Corpus
from eventcap.inference.cached import predict_videos
from eventcap.inference.prediction import Predictor
from eventcap.metrics.scorer import Scorer
from eventcap.runs.record import BEST_WEIGHTS, CHECKPOINT_FILE, LAST_WEIGHTS, RECORD_FILE, Run, RunRecord, save_weights
from eventcap.training.batches import stream_batches
from eventcap.training.beginning import check_same_run, new_run
from eventcap.training.history import HISTORY_FILE, Board, History
from eventcap.training.learner import Learner
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule

SECONDS_BETWEEN_CHECKPOINTS = 120
STEPS_BETWEEN_READINGS = 20
VALIDATION_SHARE_OF_TIME_LIMIT = 0.08
SECONDS_TO_FINISH = 3.0


def train(
    corpus: Corpus,
    directory: Path,
    settings: Settings,
    *,
    processes: Processes,
    scorer: Scorer,
    precision: str = "auto",
    init: Path | None = None,
    deadline: float | None = None,
) -> History:
    """Train, or go on training, the run in `directory`. `deadline` is a time of `time.monotonic`."""
    settings = settings.changed({"streams": corpus.streams})
    if processes.count > (batch_size := settings.batch_size_for(len(corpus.train.videos))):
        log.warning(
            "A batch of %d leaves some of the %d processes idle. Raise batch_size.", batch_size, processes.count
        )
    with ExitStack() as stack:
        if processes.device.type == "cuda":
            torch.use_deterministic_algorithms(True, warn_only=True)
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))  # the fused kernels' gradients vary from run to run

        def open_run() -> History:
            stack.enter_context(_claim(directory))
            if (directory / RECORD_FILE).exists():
                check_same_run(directory, RunRecord.load(directory), corpus, settings, init)
            elif left := [name for name in (HISTORY_FILE, BEST_WEIGHTS, LAST_WEIGHTS) if (directory / name).exists()]:
                raise EventcapError(f"{directory} holds {listed(left)} but no {RECORD_FILE}. Choose a new directory.")
            else:
                run = new_run(corpus, settings, init, processes.device)
                Trainer(corpus, directory, run, processes, precision).save_checkpoint()
                run.record.save(directory)  # last, so that a run with a record always has a checkpoint
            return History.load(directory)

        if (history := processes.on_main(open_run)).finished:
            log.info("%s is already trained, for %g epochs.", directory, history.validations[-1]["epoch"])
            return history
        record = RunRecord.load(directory)
        trainer = Trainer(corpus, directory, Run(record, record.build_network()), processes, precision)
        trainer.load_checkpoint()
        return trainer.finish(scorer, deadline)


def _claim(directory: Path) -> AcquireReturnProxy:
    directory.mkdir(parents=True, exist_ok=True)
    remove_abandoned(directory)
    try:
        return FileLock(directory / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise EventcapError(f"{directory}: another process is training this run.") from error


class Trainer:
    def __init__(self, corpus: Corpus, directory: Path, run: Run, processes: Processes, precision: str) -> None:
        self.corpus, self.directory, self.processes = corpus, directory, processes
        self.learner = Learner(run, processes, precision)
        self.record, self.settings = run.record, run.record.settings
        videos = len(corpus.train.videos)
        self.steps_an_epoch = math.ceil(videos / self.settings.batch_size_for(videos))
        self.schedule = Schedule(self.settings.epochs_for(videos) * self.steps_an_epoch)
        self.history = History()
        self.board: Board | None = None
        self._unread: list[tuple[list[str], Tensor]] = []
        self._checkpointed = time.monotonic()

    @property
    def epochs(self) -> int:
        """From the schedule, which a resumed run keeps even if a later release would choose another."""
        return self.schedule.total_steps // self.steps_an_epoch

    def finish(self, scorer: Scorer, deadline: float | None) -> History:
        schedule, processes = self.schedule, self.processes
        action = f"Resuming at {100 * schedule.progress:.0f}%" if schedule.step else "Training"
        log.info("%s: %d epochs on %s, on %s.", action, self.epochs, self.corpus.train.describe(), processes.device)
        with ExitStack() as stack:
            if processes.is_main:
                self.board = stack.enter_context(closing(Board(self.directory, self.record, schedule.step)))
            self._run_schedule(scorer, deadline)
        if schedule.step < schedule.total_steps:
            log.warning("The time limit allowed %d of the schedule's %d steps.", schedule.step, schedule.total_steps)
        self.history.finished = True
        if processes.is_main:
            self.history.save(self.directory)
            (self.directory / CHECKPOINT_FILE).unlink()
        return self.history

    def _run_schedule(self, scorer: Scorer, deadline: float | None) -> None:
        schedule, processes, parts = self.schedule, self.processes, self.settings.validations or self.epochs
        started, began_at = time.monotonic(), schedule.progress
        allowed = math.inf if deadline is None else processes.gather(deadline - started)[0]
        now = validating = validation_seconds = 0.0
        with (
            closing(stream_batches(self.corpus, self.record, processes, schedule.step)) as batches,
            progress("Training", 1) as advance,
        ):
            advance(schedule.progress)
            while schedule.progress < 1:
                batch, before, parts_before = next(batches), schedule.progress, schedule.parts_done(parts)
                self._unread.append((batch.ids, self.learner.step(batch.samples, schedule)))
                schedule.step += 1
                if deadline is not None:
                    step_started, now = now, processes.seconds_since(started)
                    usable = allowed - (now - step_started) - validation_seconds - SECONDS_TO_FINISH
                    schedule.keep_up(now / usable if usable > now else 1.0, began_at)
                advance(schedule.progress - before)

                affordable = validating <= VALIDATION_SHARE_OF_TIME_LIMIT * schedule.progress * allowed
                if schedule.progress == 1 or (schedule.parts_done(parts) > parts_before and affordable):
                    self._validate(scorer)
                    validation_seconds = processes.seconds_since(started) - now
                    now, validating = now + validation_seconds, validating + validation_seconds
                elif schedule.step % STEPS_BETWEEN_READINGS == 0:
                    self._read_losses()
                if processes.is_main and time.monotonic() - self._checkpointed > SECONDS_BETWEEN_CHECKPOINTS:
                    self.save_checkpoint()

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
        if self.board:
            names = [*self.learner.criterion.weights, "gradient_norm"]
            values = dict(zip(names, readings.mean(0).tolist(), strict=True))
            self.board.write(
                "train", values | {"rate": self.learner.optimiser.param_groups[0]["lr"]}, self.schedule.step
            )
        self._unread.clear()

    def _validate(self, scorer: Scorer) -> None:
        self._read_losses()
        processes, videos, network = self.processes, self.corpus.val.videos, self.learner.result
        predictor = Predictor(Run(self.record, network), self.learner.precision)
        shares = processes.gather(
            predict_videos(predictor, self.corpus.cache, videos[processes.index :: processes.count])
        )
        if not self.board:  # only the main process scores and writes
            return
        predictions = {video: events for share in shares for video, events in share.items()}
        scores = scorer.score(predictions, [{cached.video.id: cached.video for cached in videos}]).summary()
        epoch = round(self.schedule.step / self.steps_an_epoch, 2)
        self.board.write("validation", scores, self.schedule.step)
        save_weights(network, self.directory / LAST_WEIGHTS)
        if self.history.add({"step": self.schedule.step, "epoch": epoch, **scores}, keep=self.settings.keep):
            save_weights(network, self.directory / BEST_WEIGHTS)
        self.history.save(self.directory)
        self.save_checkpoint()
        log.info("Validated %s on %s.", self.history.describe(-1), self.corpus.val.describe())

    def save_checkpoint(self) -> None:
        self._read_losses()
        state = {**self.learner.state(), "schedule": asdict(self.schedule), "history": asdict(self.history)}
        content = io.BytesIO()  # written by torch itself, a full disk would be an error that hides its cause
        torch.save(state, content)
        write_bytes(self.directory / CHECKPOINT_FILE, content.getvalue())
        self._checkpointed = time.monotonic()

    def load_checkpoint(self) -> None:
        path = self.directory / CHECKPOINT_FILE
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise EventcapError(f"{path}: damaged, so the run cannot go on. Choose a new directory.") from error
        self.learner.restore(state)
        self.schedule, self.history = Schedule(**state["schedule"]), History(**state["history"])
