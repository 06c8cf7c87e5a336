"""The page for a validation set: scores, and each video's predictions against the truth."""

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from eventcap.core.records import Predictions, Video
from eventcap.report.captioned import event_fields
from eventcap.report.findings import VERDICTS, Finding, diagnose
from eventcap.report.media import media_for_page
from eventcap.report.page import PAGE, render_page
from eventcap.report.table import SCORE_NAMES


def write_evaluation_report(
    path: Path,
    predictions: Predictions,
    videos: Mapping[str, Video],
    *,
    summary: Mapping[str, float],
    per_video: Mapping[str, Mapping[str, float]],
    signature: str,
    video_files: Mapping[str, Path],
) -> None:
    """Write one page for the annotated `videos`. Scores are ×100. A video with no file is shown with no player."""
    PAGE.check(path)
    media = media_for_page({key: file for key, file in video_files.items() if key in videos}, path)
    rows = []
    totals = Counter[str]()
    for video_id, video in videos.items():
        findings = diagnose(predictions.get(video_id, ()), video.events)
        counts = Counter(verdict for finding in findings for verdict in finding.verdicts)
        totals.update(counts)
        rows.append(
            {
                "id": video_id,
                "duration": float(video.duration or 0),  # the timeline stretches to the last step
                "media": media.get(video_id),
                "scores": _scores(per_video.get(video_id, {})),
                "counts": counts,
                "findings": [_finding_fields(finding) for finding in findings],
            }
        )
    data = {"scores": SCORE_NAMES, "verdicts": VERDICTS, "summary": _scores(summary), "videos": rows}
    PAGE.write(path, render_page("evaluation", data, title="Evaluation", signature=signature, totals=totals))


def _scores(scores: Mapping[str, float]) -> dict[str, float | None]:
    """A score that is absent stays absent: the page shows a dash."""
    known = {key: round(float(score), 4) for key, score in scores.items() if math.isfinite(score)}
    return {key: known.get(key) for key in SCORE_NAMES}


def _finding_fields(finding: Finding) -> dict[str, object]:
    return {
        "predicted": finding.predicted and event_fields(finding.predicted),
        "truth": finding.truth and event_fields(finding.truth),
        "verdicts": finding.verdicts,
        "tiou": round(finding.tiou, 4),
        "differing": finding.differing,
    }
