"""When each frame is on screen, and which packets must be decoded to see it."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from eventcap.video.container import NO_STAMP, Packets

LONGEST_GAP_SECONDS = 10
"""In a stream whose clock may restart, a longer gap is a splice and not a still picture. FFmpeg draws the same line."""


@dataclass(frozen=True)
class Timeline:
    """`starts` ascends, in seconds from the first frame. `duration` runs to the end of the last."""

    starts: np.ndarray
    duration: float

    @classmethod
    def from_stamps(cls, stamps: np.ndarray, last_length: float, tick: Fraction) -> "Timeline":
        ticks = stamps - stamps[0]
        # Stamps are rounded to a fine clock's ticks: a frame due at 0.3667 s is stored as 0.367 s.
        slack = float(tick) / 2 if tick <= Fraction(1, 1000) else 1e-6
        return cls(ticks * float(tick) - slack, float((Fraction(ticks[-1].item()) + Fraction(last_length)) * tick))

    def frames_at(self, seconds: np.ndarray) -> np.ndarray:
        """The index of the frame on screen at each time. The first and last frames extend for ever."""
        return np.maximum(np.searchsorted(self.starts, seconds, side="right") - 1, 0)


def from_packets(packets: Packets, usual_length: float, may_restart: bool) -> Timeline | None:
    """The timeline that the packets state, or None where only decoding can tell."""
    stamps = packets.stamps
    shown = np.sort(stamps[packets.is_shown])
    if not len(shown) or (stamps == NO_STAMP).any() or not packets.is_key[0] or shown[0] < stamps[0]:
        return None
    if not np.diff(np.sort(stamps)).all() or not (np.diff(stamps[packets.is_key]) > 0).all():
        return None
    if may_restart and (np.abs(np.diff(stamps)) * float(packets.tick) > 1).any():
        return None
    return Timeline.from_stamps(shown, packets.lengths[stamps == shown[-1]].item() or usual_length, packets.tick)


def from_frames(stamps: np.ndarray, lengths: np.ndarray, tick: Fraction, may_restart: bool) -> Timeline:
    """The timeline of decoded frames, whose stamps may be absent (NaN), shuffled or spliced."""
    if not may_restart and not np.isnan(stamps).any():
        stamps = np.sort(stamps)  # AVI stamps frames in coding order
    gaps = np.diff(stamps)
    believed = (gaps > 0) & (gaps * float(tick) <= LONGEST_GAP_SECONDS) if may_restart else gaps >= 0
    starts = np.cumsum([0, *np.where(believed, gaps, lengths[:-1])])
    return Timeline.from_stamps(starts, lengths[-1].item(), tick)


def packets_needed(packets: Packets, wanted: np.ndarray) -> np.ndarray:
    """Mark the packets from the key frame before each wanted stamp up to that frame's own."""
    places = np.flatnonzero(np.isin(packets.stamps, wanted))
    keys = np.flatnonzero(packets.is_key)
    # By time, not by place: a frame stored after a key frame but shown before it leans on the previous one.
    before = np.searchsorted(packets.stamps[keys], packets.stamps[places], side="right") - 1
    edges = np.zeros(len(packets.stamps) + 1, np.int32)
    np.add.at(edges, np.minimum(keys[before], places), 1)
    np.add.at(edges, places + 1, -1)
    return np.cumsum(edges[:-1]) > 0
