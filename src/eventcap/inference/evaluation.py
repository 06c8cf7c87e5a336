"""Scoring a run or a set of predictions, with the tables and the page. Only a run needs torch."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from eventcap.core.errors import UsageError
from eventcap.core.files import check_outputs
from eventcap.core.records import Predictions
from eventcap.metrics import uncertainty
from eventcap.metrics.evaluation import (
    AnnotationSource,
    PredictionSource,
    load_annotations,
    load_predictions,
    videos_in,
)
from eventcap.metrics.localisation import References, scored_videos
from eventcap.metrics.scorer import Scorer
from eventcap.report.score_tables import PER_VIDEO_CSV, Evaluation, as_csv


def evaluate(
    predictions: PredictionSource | None = None,
    annotations: AnnotationSource | Sequence[AnnotationSource] = (),
    *,
    run: str | Path | None = None,
    skip_missing: bool = False,
    paragraph: bool = False,
    intervals: bool = False,
    compare: PredictionSource | None = None,
    per_video: str | Path | None = None,
    report: str | Path | None = None,
    videos: str | Path | None = None,
    **predict_options: Any,
) -> Evaluation:
    """Score `predictions`, or those of a `run` on a `cache`, by the 2018 ActivityNet Captions protocol and SODA_c.

    `predictions` is a file, its parsed JSON, or `Event`s by video id. `annotations` is a file, its parsed JSON,
    `Video`s by id, or a list of those for several references. An annotated video that the predictions do not name
    scores zero, or is left out with `skip_missing`. With a run, the options of `predict` apply.
    """
    _check_options(predictions, run, report, videos, predict_options)
    files = load_annotations(annotations, predict_options.get("cache"))
    given = [source for source in (predictions, compare) if source is not None]
    inputs = [source for source in given if isinstance(source, str | Path)]
    check_outputs([per_video, report], inputs=[*inputs, *(file.path for file in files)])
    if per_video:
        PER_VIDEO_CSV.check(Path(per_video))
    if report:
        from eventcap.report.page import PAGE

        PAGE.check(Path(report))
    references: References = [file.videos for file in files]
    annotated_ids = scored_videos(references)
    video_files = _find_videos(Path(videos), annotated_ids) if videos else {}
    systems = [load_predictions(source, references, skip_missing=skip_missing) for source in given]
    if run:
        from eventcap.inference.cached import predict

        systems.insert(0, predict(run, annotations=files, skip_missing=skip_missing, **predict_options))
    if skip_missing:
        references = videos_in(systems, references)

    with Scorer() as scorer:
        scores, *others = scorer.score_each(systems, references, paragraph=paragraph)
    uncertainty.warn_if_too_few(len(scores.video_ids), round(scores.true_events * len(scores.video_ids)))
    values = {field.name: getattr(scores, field.name) for field in fields(scores)}
    coverage = f"{len(scores.video_ids)} of {len(annotated_ids)} videos"
    values["signature"] += "|segments:true" if predict_options.get("true_segments") else ""
    values["signature"] += f"|scored:{coverage}" if len(scores.video_ids) < len(annotated_ids) else ""
    evaluation = Evaluation(
        **values,
        annotated_videos=len(annotated_ids),
        coverage=coverage,
        intervals=uncertainty.intervals(scores) if intervals else None,
        other=others[0] if others else None,
        differences=uncertainty.compare(scores, others[0]) if others else None,
    )
    if per_video:
        PER_VIDEO_CSV.write(Path(per_video), as_csv(evaluation))
    if report:
        _write_report(Path(report), evaluation, systems[0], references, video_files)
    return evaluation


def _check_options(predictions: object, run: object, report: object, videos: object, for_run: dict[str, Any]) -> None:
    if (predictions is None) == (run is None):
        raise UsageError("Give either --predictions FILE, or --run DIR with --cache DIR.")
    if run and not for_run.get("cache"):
        raise UsageError("--run needs --cache.")
    if videos and not report:
        raise UsageError("--videos needs --report.")
    for option, value in for_run.items():
        if value and value != "auto" and not run:
            spelt = {"settings": "set", "plugins": "plugin"}.get(option, option.replace("_", "-"))
            raise UsageError(f"--{spelt} needs --run.")


def _find_videos(folder: Path, video_ids: Iterable[str]) -> dict[str, Path]:
    from eventcap.video.finding import find_sources

    sources = find_sources([folder], annotated=video_ids)
    return {video_id: source.path for video_id, source in sources.items() if source.path.is_file()}


def _write_report(
    path: Path, scores: Evaluation, predictions: Predictions, references: References, files: dict[str, Path]
) -> None:
    from eventcap.report.evaluation import write_evaluation_report

    truth = {v: next(file[v] for file in references if v in file and file[v].events) for v in scores.video_ids}
    write_evaluation_report(
        path,
        predictions,
        truth,
        summary=scores,
        per_video=scores.per_video,
        signature=scores.signature,
        video_files=files,
    )
