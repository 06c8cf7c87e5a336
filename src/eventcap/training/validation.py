"""Scoring a run on its validation videos, and keeping the weights that it should be left with."""

from pathlib import Path

from eventcap.dataset.corpus import Corpus
from eventcap.inference.cached import predict_videos
from eventcap.inference.prediction import Predictor
from eventcap.metrics.scorer import Scorer
from eventcap.runs.run import Run
from eventcap.runs.weights import LAST_WEIGHTS_FILE, WEIGHTS_FILE, save_weights
from eventcap.training.history import History
from eventcap.training.processes import Processes


def validate(
    run: Run,
    corpus: Corpus,
    directory: Path,
    history: History,
    place: dict[str, float],
    processes: Processes,
    scorer: Scorer,
) -> dict[str, float]:
    """Add the scores to the history, beside `place`: the step, the epoch and whether the run is calibrated."""
    keep = run.settings.training.keep
    videos = corpus.val.videos

    def save_before_scoring() -> None:
        if keep == "best":
            save_weights(run.network, directory / LAST_WEIGHTS_FILE)
        if keep == "last" or not history.validations:
            save_weights(run.network, directory / WEIGHTS_FILE)

    def save_after_scoring() -> None:
        if keep == "best" and history.best == len(history.validations) - 1:
            save_weights(run.network, directory / WEIGHTS_FILE)
        history.save(directory)

    processes.on_main(save_before_scoring)
    own = predict_videos(Predictor(run, processes.hardware), corpus.cache, videos[processes.index :: processes.count])
    predictions = {video: events for share in processes.gather(own) for video, events in share.items()}
    truth = {cached.video.id: cached.video for cached in videos}
    scores = processes.on_main(lambda: scorer.score(predictions, [truth]).summary())
    history.add(place | scores, keep=keep)
    processes.on_main(save_after_scoring)
    return scores
