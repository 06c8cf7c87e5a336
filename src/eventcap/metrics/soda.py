"""SODA_c (Fujita et al. 2020): the F-measure of the best order-keeping match, each pair worth tIoU × METEOR."""

import math
from bisect import bisect_left
from collections.abc import Iterator

from eventcap.metrics.localisation import Overlaps


def soda_c(overlaps: Overlaps, meteors: Iterator[float]) -> float:
    """From 0 to 1, and NaN if the file lacks the video. It takes one of `meteors` for each overlapping pair."""
    if not overlaps.annotated:
        return math.nan
    by_start = sorted((event.start, index) for index, event in enumerate(overlaps.predicted))
    columns = {index: column for column, (_, index) in enumerate(by_start)}
    cells = [(true, columns[own], overlap * next(meteors)) for own, true, overlap in overlaps.pairs]
    # Annotated events by start, and for each its predictions from the last, so that none is matched twice.
    cells.sort(key=lambda cell: (overlaps.annotated[cell[0]].start, cell[0], -cell[1]))
    best_before = [0.0] * (len(columns) + 1)  # the best match of the columns before each, which never falls
    for _, column, worth in cells:
        total = best_before[column] + worth
        beaten = bisect_left(best_before, total, column + 1)
        best_before[column + 1 : beaten] = [total] * (beaten - column - 1)
    return 2 * best_before[-1] / (len(overlaps.predicted) + len(overlaps.annotated))
