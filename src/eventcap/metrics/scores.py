"""Per-video statistics, and the scores that they add up to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property

import numpy as np

from eventcap.metrics.localisation import THRESHOLDS, f1_score

THRESHOLD_METRICS = ("precision", "recall", "bleu4", "meteor", "rouge_l", "cider")
METRICS = ("precision", "recall", "f1", "bleu4", "meteor", "rouge_l", "cider", "soda_c")


@dataclass(frozen=True)
class Statistics:
    """One row a video. Scores are ×100."""

    by_threshold: np.ndarray
    """(videos, THRESHOLD_METRICS, THRESHOLDS)"""
    soda_by_file: np.ndarray
    """(videos, files), NaN where a file lacks the video."""
    predicted_counts: np.ndarray
    """(videos,)"""
    annotated_counts: np.ndarray
    """(videos, files)"""

    @classmethod
    def joined(cls, parts: Sequence["Statistics"]) -> "Statistics":
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def aggregate(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """The METRICS when each video counts as often as (..., videos) `weights` say."""
        means = weights @ self.by_threshold.mean(axis=2) / weights.sum(axis=-1, keepdims=True)
        with np.errstate(invalid="ignore"):
            soda_by_file = weights @ np.nan_to_num(self.soda_by_file) / (weights @ (self.annotated_counts > 0))
        return _metrics(means, soda_by_file)

    def by_video(self) -> dict[str, np.ndarray]:
        """The METRICS and the numbers of events, (videos,) each."""
        true_events = self.annotated_counts.sum(axis=1) / (self.annotated_counts > 0).sum(axis=1)
        counts = {"predicted_events": self.predicted_counts, "true_events": true_events}
        return _metrics(self.by_threshold.mean(axis=2), self.soda_by_file) | counts


@dataclass(frozen=True, eq=False)
class Scores(Mapping[str, float]):
    """The scores ×100, as attributes and by name: `scores.meteor` is `scores["meteor"]`."""

    precision: float
    recall: float
    f1: float
    bleu4: float
    meteor: float
    rouge_l: float
    cider: float
    soda_c: float
    predicted_events: float
    """The mean for a video."""
    true_events: float
    """The mean for a video in one annotation file."""
    signature: str
    paragraph: Mapping[str, float] | None
    """PDVC's paragraph-level `bleu4`, `meteor` and `cider`, if they were asked for."""
    video_ids: Sequence[str] = field(repr=False)
    statistics: Statistics = field(repr=False)

    @classmethod
    def of(
        cls, video_ids: Sequence[str], statistics: Statistics, signature: str, paragraph: Mapping[str, float] | None
    ) -> "Scores":
        columns = statistics.by_video() | statistics.aggregate(np.ones(len(video_ids)))
        means = {name: float(values.mean()) for name, values in columns.items()}
        return cls(**means, signature=signature, paragraph=paragraph, video_ids=video_ids, statistics=statistics)

    @cached_property
    def per_threshold(self) -> Mapping[str, Mapping[float, float]]:
        """`per_threshold["recall"][0.5]`. SODA_c has no threshold."""
        values = _with_f1(self.statistics.by_threshold.mean(axis=0))
        return {name: dict(zip(THRESHOLDS, row.tolist(), strict=True)) for name, row in values.items()}

    @cached_property
    def per_video(self) -> Mapping[str, Mapping[str, float]]:
        """`per_video[id]` has the eight scores, `predicted_events` and `true_events`."""
        columns = self.statistics.by_video()
        rows = np.column_stack(list(columns.values())).tolist()
        return {v: dict(zip(columns, row, strict=True)) for v, row in zip(self.video_ids, rows, strict=True)}

    def summary(self) -> dict[str, float]:
        return dict(self)

    def __getitem__(self, name: str) -> float:
        if name not in METRICS:
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(METRICS)

    def __len__(self) -> int:
        return len(METRICS)


def _metrics(threshold_means: np.ndarray, soda_by_file: np.ndarray) -> dict[str, np.ndarray]:
    return _with_f1(np.moveaxis(threshold_means, -1, 0)) | {"soda_c": np.nanmean(soda_by_file, axis=-1)}


def _with_f1(rows: np.ndarray) -> dict[str, np.ndarray]:
    """Name the rows of THRESHOLD_METRICS, and put F1 in its place."""
    values = dict(zip(THRESHOLD_METRICS, rows, strict=True))
    values["f1"] = f1_score(values["precision"], values["recall"])
    return {name: values[name] for name in METRICS if name in values}
