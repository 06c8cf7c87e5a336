"""What a video file holds, read without decoding: its packets, and whether any are missing."""

from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream
from av.video.stream import VideoStream

from eventcap.video.container import fraction, open_video
from eventcap.video.sources import VideoError

NO_STAMP = -(2**63)
LONGEST_DAMAGE_SECONDS = 0.5
"""A player hides damage by holding the frame before it. Past this, rows would stand for footage that is not there."""
AVI_UNKNOWN_LENGTH = 2**30

Log = list[tuple[int, str, str]]


@dataclass(frozen=True)
class Packets:
    """One stream's packets in file order. Times are in ticks of `tick` seconds."""

    stamps: np.ndarray  # when each is shown, or NO_STAMP
    lengths: np.ndarray  # for how long, or 0
    is_key: np.ndarray
    is_shown: np.ndarray  # an edit list hides some, which are only there to be referred to
    is_torn: np.ndarray
    tick: Fraction

    @classmethod
    def of(cls, stream: Stream, facts: "array[int]") -> "Packets":
        stamps, lengths, is_key, is_hidden, is_torn = np.reshape(facts, (-1, 5)).T
        return cls(stamps, lengths, is_key == 1, is_hidden == 0, is_torn == 1, fraction(stream.time_base))


@dataclass(frozen=True)
class Contents:
    picture: Packets
    sound: Packets | None
    codec: str
    format: str
    usual_length: float  # of a frame, in the picture's ticks
    may_restart: bool  # broadcast and raw streams state no duration, and their clock may restart anywhere
    picture_end: float  # as an MP4's header states it, in seconds; else 0
    flaw: str = ""


def read_contents(path: Path, alive: Callable[[], None]) -> Contents:
    """Read the whole container. Refuse one that has holes, or holds less than its header promises."""
    with _ffmpeg_log() as log, open_video(path) as (container, video):
        sound = container.streams.best("audio")
        facts = {stream.index: array("q") for stream in (video, sound) if stream}
        first: dict[int, int] = {}
        last: dict[int, int] = {}
        partial_packet = False
        logged_before_end = 0
        for packet in container.demux():
            alive()
            if not packet.size:
                continue
            partial_packet |= packet.is_corrupt
            logged_before_end = len(log)
            index = packet.stream_index
            stamp = NO_STAMP if packet.pts is None else packet.pts
            length = packet.duration or 0
            moment = packet.dts if stamp == NO_STAMP else stamp
            if moment is not None:
                first.setdefault(index, moment)
                last[index] = max(last.get(index, moment), moment + length)
            if index in facts:
                facts[index].extend((stamp, length, packet.is_keyframe, packet.is_discard, packet.is_corrupt))

        picture = Packets.of(video, facts[video.index])
        is_mp4 = "mp4" in container.format.name
        contents = Contents(
            picture,
            Packets.of(sound, facts[sound.index]) if sound else None,
            codec=video.codec_context.codec.canonical_name,
            format=container.format.name,
            usual_length=float(1 / fraction(video.guessed_rate, 25) / picture.tick),
            may_restart=bool(container.format.flags & (Flags.ts_discont | Flags.no_timestamps).value),
            picture_end=float(((video.start_time or 0) + (video.duration or 0)) * picture.tick) if is_mp4 else 0,
        )
        if contents.may_restart:
            return replace(contents, flaw=_lost_packets(path, picture))

        spans = ((last[i] - min(first[i], 0)) * fraction(container.streams[i].time_base) for i in last)
        held = float(max(spans, default=0))
        promised = _promised_seconds(path, container, video, log)
        # Matroska's reader steps over what it cannot parse, and only its log tells.
        complaints = _matroska_errors(log)
        cut = partial_packet or _index_passes_end(container) or any("prematurely" in text for text in complaints)
        if promised and (cut or promised - held > max(1, 0.02 * promised)):
            extent = f"about {held:.1f} s of {promised:.1f} s" if promised > held else f"about {held:.1f} s"
            raise VideoError(path, f"the file ends early, after {extent}; it is truncated, so fetch it again")
        for text in complaints if promised else _matroska_errors(log[:logged_before_end]):
            if "prematurely" not in text:
                raise VideoError(path, f"the file is damaged ({text.strip()})")
        if not (cut or complaints):
            return contents
        flaw = (
            f"the file ends early, after about {held:.1f} s, as when a recorder is stopped; all that it holds is used"
        )
        whole = replace(picture, is_shown=picture.is_shown & ~picture.is_torn)
        return replace(contents, picture=whole, picture_end=0, flaw=flaw)


def _lost_packets(path: Path, picture: Packets) -> str:
    """A broadcast stream counts its packets. The count also breaks where recordings were joined, at a key frame."""
    flaw = ""
    for place in np.flatnonzero(picture.is_torn):
        if picture.is_key[:place].any() and not picture.is_key[max(0, place - 1) : place + 3].any():
            flaw = "packets of the picture are lost"
            nearby = picture.stamps[max(0, place - 4) : place + 5]
            gaps = np.diff(np.sort(nearby[nearby != NO_STAMP]))
            if gaps.max(initial=0) * float(picture.tick) > LONGEST_DAMAGE_SECONDS:
                raise VideoError(path, f"the file is damaged ({flaw})")
    return flaw and f"a few {flaw}; it is read as a player shows it"


def _promised_seconds(path: Path, container: InputContainer, video: VideoStream, log: Log) -> float:
    """The length in the header, or 0 where a recorder would have written it at the end. FFmpeg may then guess one."""
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration down to the bytes that are there
        return float(video.frames % AVI_UNKNOWN_LENGTH * fraction(video.time_base))
    if any("Estimating duration from bitrate" in text for _, _, text in log):
        return 0
    if "mp4" in container.format.name:
        with path.open("rb") as file:
            header = file.read(2**16)
        if b"mvex" in header and b"mehd" not in header and b"sidx" not in header:  # fragments, with no list of them
            return 0
    return (container.duration or 0) / av.time_base


def _index_passes_end(container: InputContainer) -> bool:
    indexes = (stream.index_entries for stream in container.streams)
    ends = (index[len(index) - 1] for index in indexes if len(index))
    return any(entry.pos + entry.size > (container.size or 0) for entry in ends)


def _matroska_errors(log: Log) -> list[str]:
    return [text for level, name, text in log if name == "matroska,webm" and level <= av.logging.ERROR]


@contextmanager
def _ffmpeg_log() -> Iterator[Log]:
    level = av.logging.get_level()
    av.logging.set_level(av.logging.WARNING)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as messages:
            yield messages
    finally:
        av.logging.set_level(level)
