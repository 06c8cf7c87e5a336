"""Training and scoring the rows of the paper's tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from eventcap.core.errors import listed
from eventcap.core.progress import log
from eventcap.core.settings import Settings
from eventcap.dataset.corpus import Corpus
from eventcap.dataset.predictions import read_predictions, write_predictions
from eventcap.inference.cached import predict_videos
from eventcap.inference.prediction import Predictor
from eventcap.metrics.scorer import Scorer
from eventcap.runs.record import RunRecord, load_run
from eventcap.training.ablation_rows import METRICS, Row
from eventcap.training.beginning import check_same_run
from eventcap.training.loop import train
from eventcap.training.processes import Processes

PREDICTIONS_FILE = "predictions.json"


@dataclass(frozen=True)
class RowResult:
    row: Row
    videos: int
    scores: np.ndarray  # (seeds, metrics); no seeds if no video has the row's number of events


def run_ablations(
    corpus: Corpus,
    rows: Sequence[Row],
    out: Path,
    *,
    seeds: int,
    shard: tuple[int, int],
    processes: Processes,
    precision: str,
) -> list[RowResult] | None:
    """Train this shard's runs. Returns the results once those of all shards are there, on the main process."""

    def runs_of(row: Row) -> dict[Path, Settings]:
        numbers = range(row.settings.seed, row.settings.seed + seeds)
        return {out / "runs" / f"{row.run}-seed{seed}": row.settings.changed({"seed": seed}) for seed in numbers}

    runs = {directory: settings for row in rows for directory, settings in runs_of(row).items()}
    with Scorer() as scorer:
        for number, (directory, settings) in enumerate(runs.items()):
            own_corpus = replace(corpus, streams=settings.streams)
            if number % shard[1] == shard[0]:
                log.info("Run %d of %d: %s.", number + 1, len(runs), directory.name)
                train(own_corpus, directory, settings, processes=processes, scorer=scorer, precision=precision)
                if processes.is_main and not (directory / PREDICTIONS_FILE).exists():
                    predictor = Predictor(load_run(directory, processes.device), precision)
                    predictions = predict_videos(predictor, corpus.cache, corpus.val.videos)
                    write_predictions(directory / PREDICTIONS_FILE, predictions)
            elif (directory / PREDICTIONS_FILE).exists():
                check_same_run(directory, RunRecord.load(directory), own_corpus, settings, None)
        if not processes.is_main:
            return None
        if waiting := [directory.name for directory in runs if not (directory / PREDICTIONS_FILE).exists()]:
            log.info("Next: the other shards, of which the last writes the tables. To do: %s.", listed(waiting))
            return None
        return [_score(row, list(runs_of(row)), corpus, scorer) for row in rows]


def _score(row: Row, directories: Sequence[Path], corpus: Corpus, scorer: Scorer) -> RowResult:
    fewest, most = row.true_events
    videos = {c.video.id: c.video for c in corpus.val.videos if fewest <= len(c.video.events) <= most}
    systems = [read_predictions(directory / PREDICTIONS_FILE) for directory in directories]
    by_seed = scorer.score_each(systems, [videos]) if videos else []
    return RowResult(row, len(videos), np.array([[scores[metric] for metric in METRICS] for scores in by_seed]))
