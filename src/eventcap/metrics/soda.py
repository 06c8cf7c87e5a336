"""SODA_c (Fujita et al. 2020): the F-measure of the best order-keeping match, each pair worth tIoU × METEOR."""

from itertools import groupby
from operator import itemgetter

import numpy as np

from eventcap.metrics.localisation import Overlaps, segments_of


def soda_c(overlaps: Overlaps, pair_meteor: np.ndarray) -> np.ndarray:
    """(videos, files) from 0 to 1, NaN where a file lacks the video. Pairs that do not overlap are worth nothing."""
    group = overlaps.annotated_group[overlaps.pair_annotated]
    video = overlaps.predicted_video[overlaps.pair_predicted]
    first_predicted = overlaps.predicted_counts.cumsum() - overlaps.predicted_counts
    row = _rank_by_start(segments_of(overlaps.annotated), overlaps.annotated_group)[overlaps.pair_annotated]
    column = _rank_by_start(segments_of(overlaps.predicted), overlaps.predicted_video)[overlaps.pair_predicted]
    column -= first_predicted[video]

    # Within a row, right to left, so that no cell builds on another of its own row.
    order = np.lexsort((-column, row))
    worth = overlaps.pair_tiou * pair_meteor
    cells = zip(group[order].tolist(), column[order].tolist(), worth[order].tolist(), strict=True)
    totals = np.zeros(overlaps.annotated_counts.shape)
    for index, own in groupby(cells, key=itemgetter(0)):
        totals.flat[index] = _best_rising_chain([cell[1:] for cell in own])
    events = overlaps.predicted_counts[:, None] + overlaps.annotated_counts
    return np.where(overlaps.annotated_counts > 0, 2 * totals / events.clip(1), np.nan)


def _rank_by_start(segments: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Each event's position when every group is sorted by start. Equal starts keep their order, as in SODA."""
    return np.argsort(np.lexsort((segments[:, 0], group)))


def _best_rising_chain(cells: list[tuple[int, float]]) -> float:
    """The largest total worth of a subsequence of (column, worth) cells whose columns rise strictly."""
    best_before = [0.0] * (max(cells)[0] + 2)
    for column, worth in cells:
        total = best_before[column] + worth
        for later in range(column + 1, len(best_before)):
            if best_before[later] >= total:
                break
            best_before[later] = total
    return best_before[-1]
