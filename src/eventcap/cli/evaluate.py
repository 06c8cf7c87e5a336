"""The command that scores a run or a prediction file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from eventcap.cli.options import DeviceOption, JsonOption, Precision, PrecisionOption, check_outputs
from eventcap.core.errors import UsageError
from eventcap.core.files import write_text
from eventcap.core.progress import log

commands = typer.Typer()


@commands.command()
def evaluate(
    annotations: Annotated[
        list[str], typer.Option("--annotations", metavar="FILE", help="The true events. Repeat for several references.")
    ],
    predictions: Annotated[
        Path | None, typer.Option("--predictions", metavar="FILE", help="Score this file, in the challenge's form.")
    ] = None,
    run: Annotated[Path | None, typer.Option("--run", metavar="DIR", help="Score this run's predictions.")] = None,
    cache: Annotated[Path | None, typer.Option("--cache", metavar="DIR", help="The feature cache, for --run.")] = None,
    device: DeviceOption = "auto",
    precision: PrecisionOption = Precision.auto,
    true_segments: Annotated[
        bool, typer.Option("--true-segments", help="With --run, caption the annotated segments.")
    ] = False,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Leave out videos with no features, or absent from the predictions.")
    ] = False,
    paragraph: Annotated[bool, typer.Option("--paragraph", help="Add PDVC's paragraph-level scores.")] = False,
    intervals: Annotated[bool, typer.Option("--intervals", help="Add 95% bootstrap intervals.")] = False,
    compare: Annotated[
        Path | None, typer.Option("--compare", metavar="FILE", help="Compare with these predictions, video by video.")
    ] = None,
    per_video: Annotated[
        Path | None, typer.Option("--per-video", metavar="FILE.csv", help="Write each video's scores.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option("--report", metavar="FILE.html", help="Write a page that shows each video's errors.")
    ] = None,
    videos: Annotated[
        Path | None, typer.Option("--videos", metavar="DIR", help="The video files, to play in the report.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Score a run or a prediction file, as the official tools do.

    Prints precision, recall, F1, BLEU-4, METEOR, ROUGE-L and CIDEr by the 2018 ActivityNet Captions protocol, and
    SODA_c, all out of 100.

    \b
    Examples:
      eventcap evaluate --annotations val.json --run run --cache cache --report errors.html
      eventcap evaluate --annotations val_1.json --annotations val_2.json --predictions new.json --compare old.json
    """
    if (predictions is None) == (run is None):
        raise UsageError("Give either --predictions FILE, or --run DIR with --cache DIR.")
    for option, given, needed, present in (
        ("--run", run, "--cache", cache),
        ("--cache", cache, "--run", run),
        ("--true-segments", true_segments, "--run", run),
        ("--videos", videos, "--report", report),
    ):
        if given and not present:
            raise UsageError(f"{option} needs {needed}.")

    from eventcap.cli import score_tables
    from eventcap.metrics import evaluation, uncertainty
    from eventcap.metrics.localisation import scored_videos
    from eventcap.metrics.scorer import Scorer

    files = evaluation.load_annotations(annotations)
    check_outputs([per_video, report], inputs=[predictions, compare, *(file.path for file in files)])
    references = [file.videos for file in files]
    annotated_ids = scored_videos(references)
    video_files = _find_videos(videos, annotated_ids) if videos else {}
    paths = filter(None, (predictions, compare))
    systems = [evaluation.load_predictions(path, references, skip_missing=skip_missing) for path in paths]
    if run and cache:
        from eventcap.core.cache import FeatureCache
        from eventcap.inference.cached import predict_cached

        events = predict_cached(
            run,
            FeatureCache(cache),
            files,
            device=device,
            precision=precision,
            skip_missing=skip_missing,
            true_segments=true_segments,
        )
        systems.insert(0, events)
    if skip_missing:
        references = evaluation.videos_in(systems, references)

    with Scorer() as scorer:
        scores, *others = scorer.score_each(systems, references, paragraph=paragraph)
    results = score_tables.Results(
        scores,
        len(annotated_ids),
        true_segments,
        intervals=uncertainty.intervals(scores) if intervals else None,
        other=others[0] if others else None,
        differences=uncertainty.compare(scores, others[0]) if others else None,
    )
    print(score_tables.as_json(results) if as_json else score_tables.as_tables(results))

    if per_video:
        write_text(per_video, score_tables.as_csv(results))
        log.info("Wrote %s (%s).", per_video, results.coverage)
    if report:
        from eventcap.report.evaluation import write_evaluation_report

        write_evaluation_report(
            report,
            systems[0],
            {v: next(file[v] for file in references if v in file and file[v].events) for v in scores.video_ids},
            summary=scores,
            per_video=scores.per_video,
            signature=results.signature,
            video_files=video_files,
        )
        log.info("Next: open %s in a browser.", report)
    else:
        log.info("Next: add --report errors.html to see what each video got wrong.")


def _find_videos(folder: Path, video_ids: Iterable[str]) -> dict[str, Path]:
    from eventcap.video.sources import find_sources

    sources = find_sources([folder], annotated=video_ids)
    return {video_id: source.path for video_id, source in sources.items() if source.path.is_file()}
