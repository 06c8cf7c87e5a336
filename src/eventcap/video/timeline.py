"""When each frame is on screen, and which packets must be decoded to see it."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from eventcap.video.contents import NO_STAMP, Contents, Packets

LONGEST_GAP_SECONDS = 10
"""In a stream whose clock may restart, a longer gap is a splice and not a still picture. FFmpeg draws the same line."""


@dataclass(frozen=True)
class Timeline:
    """`starts` ascends, in seconds from the first frame. `duration` runs to the end of the last.

    `first` is the first frame's time on the file's own clock, or NaN if it has none.
    """

    starts: np.ndarray
    duration: float
    first: float

    @classmethod
    def from_stamps(cls, stamps: np.ndarray, last_length: float, tick: Fraction) -> "Timeline":
        ticks = stamps - stamps[0]
        # Stamps are rounded to a fine clock's ticks: a frame due at 0.3667 s is stored as 0.367 s.
        slack = float(tick) / 2 if tick <= Fraction(1, 1000) else 1e-6
        duration = float((Fraction(ticks[-1].item()) + Fraction(last_length)) * tick)
        return cls(ticks * float(tick) - slack, duration, stamps[0].item() * float(tick))

    def frames_at(self, seconds: np.ndarray) -> np.ndarray:
        """The index of the frame on screen at each time. The first and last frames extend for ever."""
        return np.maximum(np.searchsorted(self.starts, seconds, side="right") - 1, 0)


@dataclass(frozen=True)
class Clock:
    """A way to tell a video's time: the first frame comes at `picture_start`, and all ends at `duration`."""

    picture_start: float
    duration: float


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
    return replace(Timeline.from_stamps(starts, lengths[-1].item(), tick), first=stamps[0].item() * float(tick))


def players_clock(picture: Timeline, contents: Contents) -> Clock:
    """From the start of the picture or the sound, whichever comes first, to the end of the later one."""
    end = max(picture.duration, contents.picture_end - picture.first)
    sound = contents.sound
    if sound is None or not (heard := sound.is_shown & (sound.stamps != NO_STAMP)).any():
        return Clock(0, end)
    stamps = sound.stamps[heard]
    if stamps[0] < 0 and not contents.may_restart:  # an encoder's priming, which players skip
        stamps = stamps.clip(0)
    played = from_frames(stamps, sound.lengths[heard], sound.tick, contents.may_restart)
    start = 0 if math.isnan(picture.first) else played.first - picture.first
    if contents.format == "avi" and abs(start) < 0.2:  # it stores no times, and FFmpeg's guesses add the codec's delay
        start = 0
    if contents.may_restart and not -played.duration < start < end:  # another programme's, or past a splice
        return Clock(0, end)
    lead = max(0, -start)
    return Clock(lead, lead + max(end, start + played.duration))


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
