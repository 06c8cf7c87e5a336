"""`train`: from what the user asks for to a finished run, new or resumed."""

import math
import time
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import AcquireReturnProxy, FileLock, Timeout

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.files import remove_abandoned
from eventcap.core.plugins import import_plugin
from eventcap.core.progress import log
from eventcap.dataset.corpus import Corpus, load_corpus
from eventcap.dataset.coverage import AnnotationPaths
from eventcap.metrics.scorer import Scorer
from eventcap.model.settings import Settings
from eventcap.runs.record import RunRecord
from eventcap.runs.run import Run
from eventcap.training.history import History
from eventcap.training.loop import Trainer
from eventcap.training.opening import Origin, open_run, starting_point
from eventcap.training.processes import Processes


@dataclass(frozen=True)
class TrainingSummary:
    """`scores` are the validation's for the weights that were kept. `is_main` is true in one process of several."""

    scores: dict[str, float]
    history: History
    corpus: Corpus
    is_main: bool


def train(
    annotations: AnnotationPaths,
    cache: str | Path | FeatureCache,
    run: str | Path,
    *,
    val: str | Path | None = None,
    preset: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    streams: Sequence[str] | None = None,
    max_minutes: float | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    skip_missing: bool = False,
    plugins: Sequence[str | Path] = (),
) -> TrainingSummary:
    """Train on cached features, or go on with the run in `run`. The preset is changed by `config`, then `settings`."""
    if max_minutes is not None and not max_minutes > 0:
        raise UsageError(f"--max-minutes must be above zero, not {max_minutes}.")
    deadline = time.monotonic() + 60 * (max_minutes or math.inf)
    for plugin in plugins:
        import_plugin(plugin)
    changes = dict(settings or {})
    for key, value in (("streams", streams), ("seed", seed)):
        if value is not None and changes.setdefault(key, value) is not value:
            raise UsageError(f"The setting '{key}' is given twice: by its own option, and among the settings.")
    directory = Path(run)
    start, origin = starting_point(directory, preset, Path(init) if init else None)
    if config:
        try:
            start = start.changed(tomllib.loads(Path(config).read_text(encoding="utf-8-sig")))
        except (UsageError, ValueError, RecursionError) as error:
            raise EventcapError(f"{config}: {error}") from error
    chosen = start.changed(changes)
    corpus = load_corpus(annotations, val, FeatureCache(cache), chosen.network.streams, skip_missing=skip_missing)
    with closing(Processes.join(device, precision)) as processes, Scorer() as scorer:
        history = train_corpus(corpus, directory, chosen, origin, processes, scorer, deadline)
    return TrainingSummary(history.validations[history.best], history, corpus, processes.is_main)


def train_corpus(
    corpus: Corpus,
    directory: Path,
    settings: Settings,
    origin: Origin,
    processes: Processes,
    scorer: Scorer,
    deadline: float = math.inf,
) -> History:
    """`deadline` is a time of `time.monotonic`."""
    with ExitStack() as stack:

        def claim_and_open() -> History:
            stack.enter_context(_claim(directory))
            return open_run(directory, corpus, settings, origin, processes)

        history = processes.on_main(claim_and_open)
        if history.finished:
            log.info("%s is already trained, for %g epochs.", directory, history.validations[-1]["epoch"])
            return history
        run = Run.untrained(RunRecord.load(directory))
        return Trainer(corpus, directory, run, processes, scorer).finish(deadline)


def _claim(directory: Path) -> AcquireReturnProxy:
    directory.mkdir(parents=True, exist_ok=True)
    remove_abandoned(directory)
    try:
        return FileLock(directory / ".eventcap-lock").acquire(timeout=0)
    except Timeout as error:
        raise EventcapError(f"{directory}: another process is training this run.") from error
