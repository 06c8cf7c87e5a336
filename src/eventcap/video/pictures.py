"""Turning a decoded frame into upright RGB pixels of the size that a network wants."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

import numpy as np
from av import VideoFrame
from av.filter import Graph
from av.video.reformatter import Interpolation, VideoReformatter

from eventcap.video import colours

# Without these, FFmpeg halves the colour resolution and rounds coarsely, which a network notices.
EXACT = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT | Interpolation.FULL_CHR_H_INP
FILTERS = {"nearest": Interpolation.POINT, "bilinear": Interpolation.BILINEAR, "bicubic": Interpolation.BICUBIC}


@dataclass(frozen=True)
class Orientation:
    """What a player does to the stored pixels: transpose them, then mirror them."""

    transposed: bool = False
    left_right: bool = False
    top_bottom: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> "Orientation":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.asarray(matrix).view(np.int32)[:5].tolist()  # (x, y) is shown at (ax + cy, bx + dy)
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)


@dataclass(frozen=True)
class Picture:
    """A frame as stored, with what it takes to show it. `pixel_aspect` is a pixel's width over its height.

    `players_colours` is off only for streams begun before version 0.3, whose rows must stay as they were.
    """

    frame: VideoFrame
    orientation: Orientation = field(default_factory=Orientation)
    pixel_aspect: Fraction = Fraction(1)
    players_colours: bool = True

    @property
    def aspect(self) -> Fraction:
        """Width over height, as shown."""
        stored = self.frame.width * self.pixel_aspect / self.frame.height
        return 1 / stored if self.orientation.transposed else stored

    def pixels(self, width: int, height: int, interpolation: str, scaler: VideoReformatter) -> np.ndarray:
        """(height, width, 3) uint8. Scaling comes first, so that only the small picture is converted and turned."""
        turn = self.orientation
        stored = (height, width) if turn.transposed else (width, height)
        flags = FILTERS[interpolation] | EXACT
        matrix = colours.assumed_matrix(self.frame) if self.players_colours else None
        if self.players_colours and colours.is_hdr(self.frame):
            signal = scaler.reformat(self.frame, *stored, "rgb48le", matrix, interpolation=flags, threads=1)
            pixels = colours.to_sdr(signal.to_ndarray(), self.frame)
        elif self.frame.interlaced_frame and not self.players_colours:
            pixels = _scaled_by_field(self.frame, *stored, flags)
        else:
            pixels = scaler.reformat(self.frame, *stored, "rgb24", matrix, interpolation=flags, threads=1).to_ndarray()
        if turn.transposed:
            pixels = pixels.transpose(1, 0, 2)
        return pixels[:: -1 if turn.top_bottom else 1, :: -1 if turn.left_right else 1]


def _scaled_by_field(frame: VideoFrame, width: int, height: int, flags: Interpolation) -> np.ndarray:
    """What PyAV 18 did to a frame that is flagged as interlaced, and so what older streams hold."""
    graph = Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    scale = graph.add("scale", f"{width}:{height}:interl=1:flags={flags.value}")
    graph.link_nodes(source, scale, graph.add("format", "rgb24"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull().to_ndarray()


@dataclass(frozen=True)
class View:
    """What a backbone sees for one row: `frames` squares of `size` pixels, `seconds_apart` from each other.

    Each is cut from the middle of the picture, once its shorter side (`fit="short"`) or both of its sides
    (`fit="squash"`) are scaled to `scaled`.
    """

    size: int
    scaled: int
    fit: Literal["short", "squash"]
    interpolation: str
    frames: int = 1
    seconds_apart: float = 0.0

    def crop(self, picture: Picture, scaler: VideoReformatter) -> np.ndarray:
        aspect = picture.aspect if self.fit == "short" else Fraction(1)
        width, height = max(self.scaled, int(self.scaled * aspect)), max(self.scaled, int(self.scaled / aspect))
        left, top = round((width - self.size) / 2), round((height - self.size) / 2)
        pixels = picture.pixels(width, height, self.interpolation, scaler)
        return pixels[top : top + self.size, left : left + self.size]
