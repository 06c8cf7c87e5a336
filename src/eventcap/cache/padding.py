"""Dropping the rows that a mask or a length marks as padding."""

import re

import numpy as np

from eventcap.cache.stored_arrays import StoredArray
from eventcap.core.errors import EventcapError

MASK_KEYS = re.compile(r"(?:\w+_)?masks?|(?:is_)?(?:valid|pad|padded|padding)")
LENGTH_KEYS = re.compile(r"(?:\w+_)?(?:len|lens|lengths?)|(?:n|num)_(?:rows|frames|clips|valid)")

_OTHER_MODALITY = re.compile("(?:text|txt|query|word|token|caption|label)s?_")


def marks_of_padding(beside: list[StoredArray]) -> list[StoredArray]:
    marks = (array for array in beside if not _OTHER_MODALITY.match(array.key.lower()))
    return [mark for mark in marks if MASK_KEYS.fullmatch(mark.key.lower()) or LENGTH_KEYS.fullmatch(mark.key.lower())]


def without_padding(values: np.ndarray, features: StoredArray, beside: list[StoredArray]) -> np.ndarray:
    marks = marks_of_padding(beside)
    masks = [mark for mark in marks if MASK_KEYS.fullmatch(mark.key.lower())]
    masks = [mask for mask in masks if features.key and mask.key.startswith(features.key)] or masks
    if masks:
        kept = [_unmasked(values, mask) for mask in masks]
        if any(not np.array_equal(rows, kept[0]) for rows in kept):
            raise EventcapError(f"{features.place}: its masks disagree ({', '.join(mask.key for mask in masks)}).")
        return values[kept[0]]
    for mark in marks:
        length = mark.numbers().ravel()
        # A length may count seconds or frames. It counts rows if all those after it are alike.
        if len(length) == 1 and 1 <= length[0] < len(values) and _is_filler(values[int(length[0]) :]):
            return values[: int(length[0])]
    return values


def _unmasked(values: np.ndarray, mask: StoredArray) -> np.ndarray:
    """Which rows are video. Tools differ on what true means, so the mask's name decides unless the values refute it."""
    flags = mask.numbers().squeeze() != 0
    if flags.shape in (values.shape, values.shape[::-1]):
        flags = flags.any(axis=1 if flags.shape == values.shape else 0)
    if flags.size != len(values):
        raise EventcapError(f"{mask.place}: a mask of shape {mask.shape} does not fit {len(values)} rows.")
    kept = flags.ravel() != ("pad" in mask.key.lower())
    if _is_blank(values[kept]):
        kept = ~kept
    if _is_blank(values[kept]) or np.count_nonzero(np.diff(kept)) > 1:
        raise EventcapError(f"{mask.place}: the mask does not mark one unbroken run of rows as video.")
    if not kept[0] and not _is_blank(values[~kept]):
        raise EventcapError(f"{mask.place}: it is unclear whether true means video or padding. Cut the padding off.")
    return kept


def _is_blank(rows: np.ndarray) -> bool:
    return not np.nan_to_num(rows).any()


def _is_filler(rows: np.ndarray) -> bool:
    return _is_blank(rows) or (len(rows) > 1 and bool((rows == rows[0]).all()))
