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
from eventcap.video.container import fraction, open_video
from eventcap.video.contents import LONGEST_DAMAGE_SECONDS, read_contents
from eventcap.video.pictures import Orientation, Picture
from eventcap.video.sources import Source, VideoError
from eventcap.video.timeline import Clock, Timeline

SKIPPABLE_CODECS = {"h264", "hevc", "vp8", "vp9", "av1", "mpeg4", "mjpeg", "prores", "dnxhd"}
"""One packet is one frame in these, so the packets' stamps say what to decode."""
FEW_FRAMES, MOST_DAMAGED_SHARE = 3, 0.05


class _MisledError(Exception):
    """The decoder did not give the frames that the packets promised."""


class FrameFolder:
    flaws: tuple[str, ...] = ()

    def __init__(self, source: Source) -> None:
        self._files = source.frame_files()
        tick = 1 / Fraction(source.frame_rate or 1).limit_denominator(100_000)
        self._timeline = Timeline.from_stamps(np.arange(len(self._files)), 1, tick)
        self.pictures_clock = self.players_clock = Clock(0, self._timeline.duration)

    def pictures(self, seconds: np.ndarray) -> Iterator[Picture]:
        """One picture for each of the ascending times, counted from the first frame."""
        for index, repeats in zip(*np.unique(self._timeline.frames_at(seconds), return_counts=True), strict=True):
            try:
                with Image.open(self._files[index]) as image:
                    frame = av.VideoFrame.from_ndarray(np.asarray(ImageOps.exif_transpose(image).convert("RGB")))
            except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
                raise VideoError(self._files[index], f"this frame is damaged ({error})") from error
            yield from [Picture(frame)] * repeats


class VideoFile:
    """Decodes only what the times need, and everything where a file's packets cannot be trusted.

    `alive` is called for each packet, so that a watcher can tell a slow file from a hanging one. `flaws` gathers
    what is wrong with a file that plays all the same.
    """

    def __init__(self, path: Path, threads: int, alive: Callable[[], None]) -> None:
        self._path = path
        self._threads = threads
        self._alive = alive
        try:
            self._contents = contents = read_contents(path, alive)
        except av.FFmpegError as error:
            raise VideoError(path, f"the file is damaged ({error.strerror})") from error
        self._packets = contents.picture
        self.flaws: tuple[str, ...] = (contents.flaw,) if contents.flaw else ()
        skippable = contents.codec in SKIPPABLE_CODECS and contents.format != "avi"
        stated = (
            timeline.from_packets(self._packets, contents.usual_length, contents.may_restart) if skippable else None
        )
        self._skips = stated is not None
        self._timeline = stated or self._decoded_timeline()
        self.pictures_clock = Clock(0, self._timeline.duration)
        self.players_clock = timeline.players_clock(self._timeline, contents)

    def pictures(self, seconds: np.ndarray) -> Iterator[Picture]:
        """One picture for each of the ascending times, counted from the first frame."""
        given = 0
        wanted, repeats = np.unique(self._timeline.frames_at(seconds), return_counts=True)
        pictures = self._decode_only(wanted) if self._skips else compress(self._decode_all([]), np.bincount(wanted))
        try:
            for count, picture in zip(repeats, pictures, strict=False):
                yield from [picture] * count
                given += count
        except (_MisledError, av.FFmpegError):
            if not self._skips:
                raise
            self._skips = False
            stated = self._timeline
            self._timeline = self._decoded_timeline()
            first_frames_lost = np.nan_to_num(self._timeline.first - stated.first)
            yield from self.pictures(seconds[given:] - first_frames_lost)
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
        damaged: list[int] = []
        frames = (picture.frame for picture in self._decode_all(damaged))
        facts = ((np.nan if f.pts is None else f.pts, f.duration or self._contents.usual_length) for f in frames)
        stamps, lengths = np.fromiter(facts, np.dtype((float, 2))).T
        if not len(stamps):
            raise VideoError(self._path, "the file has no frame that can be decoded")
        if damaged:
            self._judge_damage(np.unique(damaged))
        return timeline.from_frames(stamps, lengths, self._packets.tick, self._contents.may_restart)

    def _decode_all(self, damaged: list[int]) -> Iterator[Picture]:
        """Goes on past a damaged frame as a player does, and adds its packet's number to `damaged`."""
        started = not self._packets.is_key.any()
        picture = None
        with open_video(self._path) as (container, video):
            show = self._prepare(video)
            for number, packet in enumerate(container.demux(video)):
                self._alive()
                # A recording that joins a broadcast midway starts with packets that nobody can decode.
                started = started or packet.is_keyframe
                if not started or (not packet.size and packet.dts is not None):
                    continue
                try:
                    frames = packet.decode()
                except av.FFmpegError as error:
                    if isinstance(error, MemoryError):
                        raise
                    damaged.append(number)
                    # Frames without stamps are timed by counting, so the lost one needs a stand-in.
                    frames = [picture.frame] if picture and picture.frame.pts is None else []
                for frame in frames:
                    if frame.is_corrupt:
                        damaged.append(number)
                    picture = show(frame)
                    yield picture

    def _judge_damage(self, packets: np.ndarray) -> None:
        frame_seconds = self._contents.usual_length * float(self._packets.tick)
        flaw = f"the picture is damaged at about {packets[0] * frame_seconds:.1f} s"
        longest = max(map(len, np.split(packets, np.flatnonzero(np.diff(packets) > FEW_FRAMES) + 1)))
        too_long = longest > max(FEW_FRAMES, LONGEST_DAMAGE_SECONDS / frame_seconds)
        if too_long or len(packets) > max(FEW_FRAMES, MOST_DAMAGED_SHARE * len(self._packets.stamps)):
            raise VideoError(self._path, f"{flaw}, in {len(packets)} frames")
        self.flaws += (f"{flaw}; it is read as a player shows it",)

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
