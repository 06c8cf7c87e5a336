"""Reading the pictures on screen at given times, from a video file or a folder of frames."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import compress
from pathlib import Path

import av
import numpy as np
from av.video.stream import VideoStream
from PIL import Image, ImageOps

from eventcap.video import timeline
from eventcap.video.container import fraction, is_headerless, open_video, read_packets
from eventcap.video.pictures import Orientation, Picture
from eventcap.video.sources import Source, VideoError
from eventcap.video.timeline import Timeline

SKIPPABLE_CODECS = {"h264", "hevc", "vp8", "vp9", "av1", "mpeg4", "mjpeg", "prores", "dnxhd"}
"""One packet is one frame in these, so the packets' stamps say what to decode."""


class _MisledError(Exception):
    """The decoder did not give the frames that the packets promised."""


class FrameFolder:
    def __init__(self, source: Source) -> None:
        self._files = source.frame_files()
        tick = 1 / Fraction(source.frame_rate or 1).limit_denominator(100_000)
        self._timeline = Timeline.from_stamps(np.arange(len(self._files)), 1, tick)
        self.duration = self._timeline.duration

    def pictures(self, seconds: np.ndarray) -> Iterator[Picture]:
        """One picture for each of the ascending times."""
        for index, repeats in zip(*np.unique(self._timeline.frames_at(seconds), return_counts=True), strict=True):
            try:
                with Image.open(self._files[index]) as image:
                    frame = av.VideoFrame.from_ndarray(np.asarray(ImageOps.exif_transpose(image).convert("RGB")))
            except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
                raise VideoError(self._files[index], f"this frame is damaged ({error})") from error
            yield from [Picture(frame)] * repeats


class VideoFile:
    """Decodes only what the times need, and everything where a file's packets cannot be trusted.

    `alive` is called for each packet, so that a watcher can tell a slow file from a hanging one.
    """

    def __init__(self, path: Path, threads: int, alive: Callable[[], None]) -> None:
        self._path = path
        self._threads = threads
        self._alive = alive
        try:
            with open_video(path) as (container, video):
                self._packets = read_packets(path, container, video, alive)
                self._may_restart = is_headerless(container)
                self._usual_length = float(1 / fraction(video.guessed_rate, 25) / self._packets.tick)
                skippable = (
                    video.codec_context.codec.canonical_name in SKIPPABLE_CODECS and container.format.name != "avi"
                )
        except av.FFmpegError as error:
            raise VideoError(path, f"the file is damaged ({error.strerror})") from error
        stated = timeline.from_packets(self._packets, self._usual_length, self._may_restart) if skippable else None
        self._skips = stated is not None
        self._timeline = stated or self._decoded_timeline()
        self.duration = self._timeline.duration

    def pictures(self, seconds: np.ndarray) -> Iterator[Picture]:
        """One picture for each of the ascending times."""
        given = 0
        wanted, repeats = np.unique(self._timeline.frames_at(seconds), return_counts=True)
        pictures = self._decode_only(wanted) if self._skips else compress(self._decode_all(), np.bincount(wanted))
        try:
            for count, picture in zip(repeats, pictures, strict=False):
                yield from [picture] * count
                given += count
        except (_MisledError, av.FFmpegError):
            self._skips = False
            self._timeline = self._decoded_timeline()
            yield from self.pictures(seconds[given:])
            return
        if given < len(seconds):
            raise VideoError(self._path, "the file changed while it was being read")

    def _decode_only(self, indices: np.ndarray) -> Iterator[Picture]:
        stamps = np.sort(self._packets.stamps[self._packets.is_shown])[indices]
        due = iter(stamps.tolist())
        stamp = next(due)
        for picture in self._decode_towards(stamps):
            if picture.frame.pts == stamp:
                yield picture
                stamp = next(due, None)
        if stamp is not None:
            raise _MisledError

    def _decode_towards(self, stamps: np.ndarray) -> Iterator[Picture]:
        """Decode each run of packets that leads from a key frame to wanted frames."""
        needed = timeline.packets_needed(self._packets, stamps)
        run_ends = needed & ~np.append(needed[1:], False)
        wanted = set(stamps.tolist())
        with open_video(self._path) as (container, video):
            show = self._prepare(video)
            decoder = video.codec_context
            key_stamp = None
            packets = (packet for packet in container.demux(video) if packet.size)
            for is_needed, ends_run, packet in zip(needed, run_ends, packets, strict=False):
                self._alive()
                if not is_needed:
                    continue
                key_stamp = packet.pts if key_stamp is None else key_stamp
                if decoder.name == "h264":  # in HEVC, a higher layer may refer to a "non-reference" frame
                    decoder.skip_frame = "DEFAULT" if packet.pts in wanted else "NONREF"
                for frame in decoder.decode(packet) + (decoder.decode(None) if ends_run else []):
                    if frame.pts is None or key_stamp is None or frame.pts < key_stamp:
                        continue  # it leans on frames before this run, and nobody wants it
                    if frame.is_corrupt or (frame.pts == key_stamp and not frame.key_frame):
                        raise _MisledError
                    yield show(frame)
                if ends_run:
                    decoder.flush_buffers()
                    key_stamp = None

    def _decoded_timeline(self) -> Timeline:
        frames = (picture.frame for picture in self._decode_all())
        facts = ((np.nan if f.pts is None else f.pts, f.duration or self._usual_length) for f in frames)
        stamps, lengths = np.fromiter(facts, np.dtype((float, 2))).T
        if not len(stamps):
            raise VideoError(self._path, "the file has no frame that can be decoded")
        return timeline.from_frames(stamps, lengths, self._packets.tick, self._may_restart)

    def _decode_all(self) -> Iterator[Picture]:
        count = 0
        started = False
        with open_video(self._path) as (container, video):
            show = self._prepare(video)
            for packet in container.demux(video):
                self._alive()
                # A recording that joins a broadcast midway starts with packets that nobody can decode.
                started = started or packet.is_keyframe or not self._packets.is_key.any()
                if not started or (not packet.size and packet.dts is not None):
                    continue
                try:
                    frames = packet.decode()
                except av.FFmpegError as error:
                    raise self._damaged(count) from error
                for frame in frames:
                    if frame.is_corrupt:
                        raise self._damaged(count)
                    count += 1
                    yield show(frame)

    def _damaged(self, good_frames: int) -> VideoError:
        seconds = good_frames * self._usual_length * self._packets.tick
        return VideoError(self._path, f"the picture is damaged at about {seconds:.1f} s")

    def _prepare(self, video: VideoStream) -> Callable[[av.VideoFrame], Picture]:
        """Set the decoder up, and return what makes a picture of each of its frames."""
        decoder = video.codec_context
        decoder.thread_type = "AUTO"
        decoder.thread_count = self._threads
        # The container's pixel shape overrules the codec's, which may change along with the frame size.
        overruling = video.sample_aspect_ratio if video.sample_aspect_ratio != decoder.sample_aspect_ratio else None
        orientation = None

        def show(frame: av.VideoFrame) -> Picture:
            nonlocal orientation
            orientation = orientation or Orientation.of(frame)
            return Picture(frame, orientation, fraction(overruling or decoder.sample_aspect_ratio))

        return show


def open_reader(source: Source, threads: int, alive: Callable[[], None] = lambda: None) -> FrameFolder | VideoFile:
    return FrameFolder(source) if source.path.is_dir() else VideoFile(source.path, threads, alive)
