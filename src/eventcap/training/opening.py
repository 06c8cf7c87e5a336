"""Opening a run directory: start a new run there, or make sure that the one there is the one that was asked for."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from eventcap.core.errors import EventcapError, listed
from eventcap.dataset.corpus import Corpus
from eventcap.model.presets import DEFAULT_PRESET, preset
from eventcap.model.settings import Settings
from eventcap.runs.record import RECORD_FILE, RunRecord
from eventcap.runs.run import recipes_of
from eventcap.runs.weights import CHECKPOINT_FILE, LAST_WEIGHTS_FILE, WEIGHTS_FILE, load_checkpoint, weights_path
from eventcap.training.batches import Syllabus
from eventcap.training.checkpoints import Progress, save_progress
from eventcap.training.finetuning import gentle_settings
from eventcap.training.history import HISTORY_FILE, History
from eventcap.training.learner import Learner
from eventcap.training.new_run import fingerprints, new_run
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule

FINGERPRINTED = {
    "training_videos": "the set of training videos",
    "training_events": "the training annotations",
    "training_features": "the training videos' features",
    "validation_videos": "the set of validation videos",
    "validation_events": "the validation annotations",
    "validation_features": "the validation videos' features",
    "init": "the run to start from (--init)",
}


@dataclass(frozen=True)
class Origin:
    """The preset that was named for a run, and the run whose weights it starts from."""

    preset: str | None = None
    init: Path | None = None


def starting_point(directory: Path, preset_name: str | None, init: Path | None) -> tuple[Settings, Origin]:
    """The settings before the user's changes. A stored run keeps its own, even if its preset has changed since."""
    named = preset(preset_name or DEFAULT_PRESET)
    if (directory / RECORD_FILE).exists():
        settings = Settings.of(RunRecord.load(directory).settings)
    elif init and not preset_name:
        settings = gentle_settings(RunRecord.load(init))
    else:
        return named, Origin((preset_name or DEFAULT_PRESET).lower(), init)
    return settings, Origin(preset_name and preset_name.lower(), init)


def open_run(directory: Path, corpus: Corpus, settings: Settings, origin: Origin, processes: Processes) -> History:
    """Leave a record and, unless the run is finished, a checkpoint to go on from."""
    settings = settings.changed({"streams": corpus.streams})
    names = (HISTORY_FILE, CHECKPOINT_FILE, WEIGHTS_FILE, LAST_WEIGHTS_FILE, weights_path(directory).name)
    present = {name for name in names if (directory / name).exists()}
    if (directory / RECORD_FILE).exists():
        record = RunRecord.load(directory)
        check_same_run(directory, record, corpus, settings, origin)
        if present:
            history = History.load(directory)
            if not history.finished or settings != Settings.of(record.settings):
                _bring_up_to_date(directory, record, settings)
            if history.finished:
                _remove_last_checkpoint(directory, history)
            return history
    elif present:
        raise EventcapError(f"{directory} holds {listed(sorted(present))} but no {RECORD_FILE}. Choose another --run.")
    run = new_run(corpus, settings, origin.init, processes.hardware, origin.preset)
    run.record.save(directory)  # first, so that whatever else is there is known to be ours
    syllabus = Syllabus(corpus, run)
    steps = settings.training.epochs_for(syllabus.size) * syllabus.steps_an_epoch
    save_progress(directory, Learner(run, processes), Progress(Schedule(steps)))
    return History()


def check_same_run(directory: Path, record: RunRecord, corpus: Corpus, settings: Settings, origin: Origin) -> None:
    own = Settings.of(record.settings)
    asked = replace(settings, decoding=own.decoding).values()
    changes = [
        f"{key} was {old} and is now {asked.get(key)}" for key, old in own.values().items() if old != asked.get(key)
    ]
    if origin.preset and record.preset not in (None, origin.preset):
        changes.append(f"the preset was {record.preset} and is now {origin.preset}")
    elif origin.preset and not record.preset and preset(origin.preset).network.segmenter != own.network.segmenter:
        changes.append(f"its segmenter is {own.network.segmenter}, unlike that of the preset {origin.preset}")
    if own.network.streams == corpus.streams:
        for stream, recipe in recipes_of(record).items():
            if differences := corpus.cache.recipe(stream).differences(recipe):
                changes.append(f"the recipe of '{stream}' changed ({differences})")
    now = fingerprints(corpus, origin.init)
    changes += [f"{meaning} changed" for key, meaning in FINGERPRINTED.items() if record.fingerprints[key] != now[key]]
    if changes:
        raise EventcapError(f"{directory} holds another run: {'; '.join(changes)}. Choose a new directory.")


def _remove_last_checkpoint(directory: Path, history: History) -> None:
    """A kill at a run's very end leaves it behind. Any other file of that name is the user's."""
    with suppress(EventcapError, OSError, LookupError, TypeError):
        if load_checkpoint(directory)["history"]["validations"] == history.validations:
            (directory / CHECKPOINT_FILE).unlink()


def _bring_up_to_date(directory: Path, record: RunRecord, settings: Settings) -> None:
    """Store the decoding that is now asked for, in the present format."""
    if weights_path(directory).exists():
        weights_path(directory).rename(directory / WEIGHTS_FILE)
    record.model_copy(update={"settings": settings.values()}).save(directory)
