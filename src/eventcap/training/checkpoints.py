"""All that a stopped run needs to go on as if it had never stopped."""

from dataclasses import dataclass, field
from pathlib import Path

from eventcap.runs.weights import load_checkpoint, save_checkpoint
from eventcap.training.history import History
from eventcap.training.learner import Learner
from eventcap.training.schedule import Schedule


@dataclass
class Progress:
    schedule: Schedule
    history: History = field(default_factory=History)
    validating: bool = False  # the validation of this step has begun and not ended
    calibrated: bool = False


def save_progress(directory: Path, learner: Learner, progress: Progress) -> None:
    schedule = progress.schedule
    state = {name: part.state_dict() for name, part in learner.stateful_parts().items()}
    state["schedule"] = {"total_steps": schedule.total_steps, "step": schedule.step, "skipped": schedule.skipped}
    state["history"] = progress.history.stored()
    state["validating"] = progress.validating
    state["calibrated"] = progress.calibrated
    save_checkpoint(state, directory)


def restore_progress(directory: Path, learner: Learner) -> Progress:
    state = load_checkpoint(directory)
    for name, part in learner.stateful_parts().items():
        part.load_state_dict(state[name])
    flags = {name: state.get(name, False) for name in ("validating", "calibrated")}
    return Progress(Schedule(**state["schedule"]), History(**state["history"]), **flags)
