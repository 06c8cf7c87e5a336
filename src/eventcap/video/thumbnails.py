"""Small pictures of chosen moments, for reports."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image

from eventcap.video.readers import open_reader
from eventcap.video.sources import Source


def thumbnails(video: Path, seconds: Sequence[float], height: int, frame_rate: float | None = None) -> list[bytes]:
    """An upright JPEG of what is on screen at each of a player's times, in the order asked."""
    if not len(seconds):
        return []
    times, places = np.unique(np.asarray(seconds, float), return_inverse=True)
    reader = open_reader(Source(video, frame_rate), threads=min(os.cpu_count() or 1, 8))
    scaler = VideoReformatter()
    jpegs = []
    for picture in reader.pictures(times - reader.players_clock.picture_start):
        jpeg = io.BytesIO()
        pixels = picture.pixels(max(1, round(height * picture.aspect)), height, "bicubic", scaler)
        Image.fromarray(pixels).save(jpeg, "JPEG", quality=80)
        jpegs.append(jpeg.getvalue())
    return [jpegs[place] for place in places]
