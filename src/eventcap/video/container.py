"""Opening a video file."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from eventcap.video.sources import VideoError

STILLS = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image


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
