"""The four stages, one after another, on rendered videos."""

from dataclasses import dataclass
from pathlib import Path

from eventcap.concepts.stream import build_concepts
from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError
from eventcap.core.files import write_text
from eventcap.core.progress import log
from eventcap.dataset.annotations import read_annotations
from eventcap.demo.rendering import render_corpus
from eventcap.extract.job import extract
from eventcap.inference.cached import predict
from eventcap.inference.captioner import load
from eventcap.metrics.scorer import Scorer
from eventcap.report.evaluation import write_evaluation_report
from eventcap.report.formats import write_output
from eventcap.report.table import event_table
from eventcap.training.job import train

BACKBONE = "swin-tiny"
SETTINGS = {"concepts": True, "epochs": 40, "levels": 4, "caption_width": 128}
MARKER = ".eventcap-demo"


@dataclass(frozen=True)
class DemoResult:
    text: str
    video: Path
    page: Path
    errors_page: Path


def run_demo(directory: str | Path = "eventcap-demo", *, videos: int = 50, device: str = "auto") -> DemoResult:
    """Every stage keeps what it has done, so a second call is quick."""
    directory = Path(directory)
    _claim(directory, videos)
    train_file, val_file, run = directory / "train.json", directory / "val.json", directory / "run"
    cache = FeatureCache(directory / "cache")

    log.info("Rendering %d videos.", videos)
    render_corpus(directory, train_videos=videos - videos // 5, val_videos=videos // 5)
    log.info("1 of 4, extract: features from a pretrained Swin-T.")
    if failures := extract([directory / "videos"], cache, [BACKBONE], device=device).failures:
        raise EventcapError("\n".join(failures.values()))
    log.info("2 of 4, build-concepts.")
    concepts = build_concepts(train_file, cache, val=val_file, device=device)
    log.info("%d concepts, with a mean average precision of %.0f.", len(concepts.words), concepts.mean_ap)
    log.info("3 of 4, train.")
    train(train_file, cache, run, val=val_file, settings=SETTINGS, device=device)
    log.info("4 of 4, evaluate.")
    truth = read_annotations(val_file)
    predictions = predict(run, cache, truth, device=device)
    with Scorer() as scorer:
        scores = scorer.score(predictions, [truth.videos])

    files = {video: directory / "videos" / f"{video}.mp4" for video in truth.videos}
    shown = next(iter(files))
    page = directory / "report.html"
    errors_page = directory / "evaluation.html"
    captioned = load(run, device=device).analyse(files[shown])
    write_output(captioned, "html", page)
    write_evaluation_report(
        errors_page,
        predictions,
        truth.videos,
        summary=scores,
        per_video=scores.per_video,
        signature=f"{scores.signature}|input:rendered",
        video_files=files,
    )
    text = (
        f"Scores on {len(files)} held-out videos. The input is rendered, so they say nothing of real footage.\n"
        f"Precision {scores.precision:.1f}, recall {scores.recall:.1f}, F1 {scores.f1:.1f}, BLEU-4 {scores.bleu4:.1f}, "
        f"METEOR {scores.meteor:.1f}, CIDEr {scores.cider:.1f}, SODA_c {scores.soda_c:.1f}\n\n"
        f"Predicted for {files[shown].name}\n{event_table(captioned.events)}\n\n"
        f"True\n{event_table(truth.videos[shown].events)}\n"
    )
    return DemoResult(text, files[shown], page, errors_page)


def _claim(directory: Path, videos: int) -> None:
    """The demo writes train.json and run/, which are also the names that people give their own files."""
    marker = directory / MARKER
    ours = marker.exists() and marker.read_text() == str(videos)
    if not ours and any(directory.glob("[!.]*")):
        raise EventcapError(f"{directory}: this folder holds other files. Give the demo a new or empty one.")
    write_text(marker, str(videos))
