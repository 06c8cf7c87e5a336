"""What a video's container holds, read without decoding: its packets, and whether any are missing."""

from array import array
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream

from eventcap.video.sources import VideoError

NO_STAMP = -(2**63)
STILLS = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image


@dataclass(frozen=True)
class Packets:
    """The video's packets in file order. Times are in ticks of `tick` seconds."""

    stamps: np.ndarray  # when each is shown, or NO_STAMP
    lengths: np.ndarray  # for how long, or 0
    is_key: np.ndarray
    is_shown: np.ndarray  # an edit list hides some, which are only there to be referred to
    tick: Fraction


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Open the main picture stream, which is never the cover art."""
    if path.is_file() and path.stat().st_size == 0:
        raise VideoError(path, "the file is empty")
    try:
        # A playlist under a video's name must not reach the network.
        container = av.open(path.absolute(), options={"protocol_whitelist": "file"})
    except OSError as error:
        raise VideoError(path, f"cannot be read ({error.strerror})") from error
    except av.FFmpegError as error:
        raise VideoError(path, "not a video, or its index is missing, as after an unfinished download") from error
    with container:
        streams = [stream for stream in container.streams.video if not stream.disposition & STILLS]
        if not streams:
            raise VideoError(path, "the file has no video stream")
        known = [stream for stream in streams if stream.codec_context]
        if not known:
            raise VideoError(path, "FFmpeg has no decoder for its video codec")
        yield container, max(known, key=_prominence)


def _prominence(video: VideoStream) -> tuple[bool, int]:
    return bool(video.disposition & Disposition.default), video.codec_context.width * video.codec_context.height


def fraction(ratio: av.AVRational | Fraction | None, default: int = 1) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(default)


def is_headerless(container: InputContainer) -> bool:
    """Broadcast and raw streams state no duration, and their clock may restart anywhere."""
    return bool(container.format.flags & (Flags.ts_discont | Flags.no_timestamps).value)


def read_packets(path: Path, container: InputContainer, video: VideoStream, alive: Callable[[], None]) -> Packets:
    """Read the whole container, and refuse one that is cut short or has holes."""
    facts = array("q")  # four for each packet of the picture, as in `Packets`
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    partial_packet = False
    torn = []
    with _ffmpeg_errors() as errors:
        for packet in container.demux():
            alive()
            if not packet.size:
                continue
            partial_packet |= packet.is_corrupt
            stream = packet.stream_index
            length = packet.duration or 0
            moment = packet.dts if packet.pts is None else packet.pts
            if moment is not None:
                first.setdefault(stream, moment)
                last[stream] = max(last.get(stream, moment), moment + length)
            if stream == video.index:
                if packet.is_corrupt:
                    torn.append(len(facts) // 4)
                facts.extend(
                    (NO_STAMP if packet.pts is None else packet.pts, length, packet.is_keyframe, packet.is_discard)
                )
    stamps, lengths, is_key, is_hidden = np.reshape(facts, (-1, 4)).T
    if not is_headerless(container):
        ticks = {index: container.streams[index].time_base or 0 for index in last}
        held = float(max(((last[i] - min(first[i], 0)) * ticks[i] for i in last), default=0))
        # Matroska's reader steps over what it cannot parse, and only its log tells.
        complaints = [text for _, name, text in errors if name == container.format.name == "matroska,webm"]
        cut = partial_packet or _index_passes_end(container) or any("prematurely" in text for text in complaints)
        stated = _stated_seconds(container, video)
        if cut or stated - held > max(1, 0.02 * stated):
            extent = f"about {held:.1f} s of {stated:.1f} s" if stated > held else f"about {held:.1f} s"
            raise VideoError(path, f"the file ends early, after {extent}; it is truncated, so fetch it again")
        if complaints:
            raise VideoError(path, f"the file is damaged ({complaints[0].strip()})")
    # A broadcast stream counts its packets. The count also breaks where recordings were joined, at a key frame.
    keys = np.flatnonzero(is_key)
    if any(len(keys) and place > keys[0] and not any(is_key[max(0, place - 1) : place + 3]) for place in torn):
        raise VideoError(path, "the file is damaged (packets of the picture are lost)")
    return Packets(stamps, lengths, is_key == 1, is_hidden == 0, fraction(video.time_base))


def _stated_seconds(container: InputContainer, video: VideoStream) -> float:
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration down to the bytes that are there
        return float(video.frames * (video.time_base or 0))
    return (container.duration or 0) / av.time_base


def _index_passes_end(container: InputContainer) -> bool:
    indexes = (stream.index_entries for stream in container.streams)
    ends = (index[len(index) - 1] for index in indexes if len(index))
    return any(entry.pos + entry.size > (container.size or 0) for entry in ends)


@contextmanager
def _ffmpeg_errors() -> Iterator[list[tuple[int, str, str]]]:
    level = av.logging.get_level()
    av.logging.set_level(av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    try:
        with av.logging.Capture() as messages:
            yield messages
    finally:
        av.logging.set_level(level)
