"""`ablate`: training and scoring the rows of the paper's tables."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import listed
from eventcap.core.progress import log
from eventcap.dataset.corpus import Corpus, load_corpus
from eventcap.dataset.coverage import AnnotationPaths
from eventcap.dataset.predictions import SUBMISSION, read_predictions, write_predictions
from eventcap.inference.cached import predict_videos
from eventcap.inference.prediction import Predictor
from eventcap.metrics.scorer import Scorer
from eventcap.model.settings import Settings
from eventcap.runs.record import RunRecord
from eventcap.runs.run import Run
from eventcap.training.ablations.rows import METRICS, Row, plan_rows
from eventcap.training.ablations.tables import TABLE_FILES, RowResult, write_tables
from eventcap.training.job import train_corpus
from eventcap.training.opening import Origin, check_same_run
from eventcap.training.processes import Processes

PREDICTIONS_FILE = "predictions.json"


def ablate(
    annotations: AnnotationPaths,
    val: str | Path,
    cache: str | Path | FeatureCache,
    out: str | Path,
    *,
    appearance: str = "swin",
    motion: str = "i3d",
    seeds: int = 1,
    settings: Mapping[str, Any] | None = None,
    shard: tuple[int, int] = (0, 1),
    device: str = "auto",
    precision: str = "auto",
    skip_missing: bool = False,
) -> str | None:
    """Train this shard's runs. Once those of all shards are there, write the tables and return them as Markdown."""
    rows = plan_rows(appearance, motion, settings or {})
    corpus = load_corpus(annotations, val, FeatureCache(cache), [appearance, motion], skip_missing=skip_missing)

    def runs_of(row: Row) -> dict[Path, Settings]:
        numbers = range(row.settings.training.seed, row.settings.training.seed + seeds)
        return {Path(out, "runs", f"{row.run}-seed{seed}"): row.settings.changed({"seed": seed}) for seed in numbers}

    runs = {directory: chosen for row in rows for directory, chosen in runs_of(row).items()}
    for name, kind in TABLE_FILES.items():
        kind.check(Path(out, name))
    for directory in runs:
        SUBMISSION.check(directory / PREDICTIONS_FILE)
    with closing(Processes.join(device, precision)) as processes, Scorer() as scorer:
        for number, (directory, chosen) in enumerate(runs.items()):
            own_corpus = replace(corpus, streams=chosen.network.streams)
            if number % shard[1] == shard[0]:
                log.info("Run %d of %d: %s.", number + 1, len(runs), directory.name)
                train_corpus(own_corpus, directory, chosen, Origin(), processes, scorer)
                if processes.is_main and not (directory / PREDICTIONS_FILE).exists():
                    predictor = Predictor(Run.load(directory), processes.hardware)
                    predictions = predict_videos(predictor, corpus.cache, corpus.val.videos)
                    write_predictions(directory / PREDICTIONS_FILE, predictions)
            elif (directory / PREDICTIONS_FILE).exists():
                check_same_run(directory, RunRecord.load(directory), own_corpus, chosen, Origin())
        if not processes.is_main:
            return None
        if waiting := [directory.name for directory in runs if not (directory / PREDICTIONS_FILE).exists()]:
            log.info("Next: the other shards, of which the last writes the tables. To do: %s.", listed(waiting))
            return None
        results = [_score(row, list(runs_of(row)), corpus, scorer) for row in rows]
    source = f"{corpus.val.describe()} of {Path(val).name}, from the streams {appearance} and {motion}"
    return write_tables(results, Path(out), source)


def _score(row: Row, directories: Sequence[Path], corpus: Corpus, scorer: Scorer) -> RowResult:
    fewest, most = row.true_events
    videos = {c.video.id: c.video for c in corpus.val.videos if fewest <= len(c.video.events) <= most}
    systems = [read_predictions(directory / PREDICTIONS_FILE) for directory in directories]
    by_seed = scorer.score_each(systems, [videos]) if videos else []
    return RowResult(row, len(videos), np.array([[scores[metric] for metric in METRICS] for scores in by_seed]))
