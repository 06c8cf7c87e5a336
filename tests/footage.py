"""Small videos whose frames say which they are, and which way up."""

from fractions import Fraction

import av
import numpy as np

from eventcap.video.pictures import View
from eventcap.video.sampling import Flaw, RowPixels, Sampling, decode_rows
from eventcap.video.sources import Source

WIDTH, HEIGHT, BITS = 128, 96, 10
WHOLE = View(HEIGHT, HEIGHT, "short", "bilinear")
QUICK = {
    "libx264": {"preset": "veryfast", "crf": "20", "g": "45", "x264-params": "b-adapt=0:scenecut=0"},
    "libx265": {"preset": "ultrafast", "x265-params": "keyint=45:log-level=none"},
    "libsvtav1": {"preset": "12", "g": "45"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "g": "45"},
}


def card(number):
    """The number's bits as stripes across the middle square, over a red left and a blue right."""
    pixels = np.full((HEIGHT, WIDTH, 3), 128, np.uint8)
    for bit in range(BITS):
        pixels[:64, 24 + 8 * bit : 32 + 8 * bit] = 255 * (number >> bit & 1)
    pixels[64:, :64], pixels[64:, 64:] = (200, 30, 30), (30, 30, 200)
    return pixels


def number_on(square):
    """Read a card from its middle square. It must be upright, unmirrored and in its true proportions and colours."""
    number = sum(int(square[32, 12 + 8 * bit].mean() > 128) << bit for bit in range(BITS))
    assert np.abs(square.astype(int) - card(number)[:, 16:-16]).mean() < 12
    return number


def numbers_in(path, fps=1.0, view=WHOLE, frame_rate=None, threads=1, **reading):
    """The duration, and the numbers that each row sees."""
    opened, *messages = decode_rows(Source(path, frame_rate), {"cards": Sampling(view, fps, **reading)}, threads)
    samples = [message for message in messages if isinstance(message, RowPixels)]
    assert [one.row for one in samples] == list(range(len(samples)))
    numbers = [[number_on(frame) for frame in one.pixels] for one in samples]
    return opened.durations["cards"], numbers if view.frames > 1 else [row[0] for row in numbers]


def pixels_in(path, view, **reading):
    messages = decode_rows(Source(path), {"rows": Sampling(view, 1, **reading)})
    return np.stack([message.pixels for message in messages if isinstance(message, RowPixels)])


def flaws_in(path, fps=1):
    messages = decode_rows(Source(path), {"rows": Sampling(WHOLE, fps)})
    return [message.text for message in messages if isinstance(message, Flaw)]


def write_video(
    path,
    numbers=range(120),
    *,
    rate=30,
    start=0,
    codec="libx264",
    options=None,
    pixel_format="yuv420p",
    size=(WIDTH, HEIGHT),
    rotation=0,
    mirrored=False,
    audio_seconds=0,
    audio_start=0,
    audio_codec="aac",
    last_frame_seconds=0,
    cover=False,
    draw=card,
    container_options=None,
):
    """Frame n is shown from (start + n) / rate. `size` is what is stored; players always show 4:3."""
    with av.open(path, "w", options=container_options) as file:
        if cover:
            art = file.add_stream("mjpeg", width=320, height=320, pix_fmt="yuvj420p")
            art.disposition = av.stream.Disposition.attached_pic
        if numbers:
            video = file.add_stream(codec, rate, options=QUICK.get(codec, {}) | (options or {}))
            encoder = video.codec_context
            encoder.width, encoder.height = size[::-1] if rotation % 180 else size
            encoder.pix_fmt = pixel_format
            encoder.thread_count = 1
            encoder.sample_aspect_ratio = Fraction(WIDTH * size[1], HEIGHT * size[0])
            if rotation or mirrored:
                video.set_display_rotation(rotation, hflip=mirrored)
        if audio_seconds:
            audio = file.add_stream("libopus" if path.suffix == ".webm" else audio_codec, 48000, layout="mono")
            for tenth in range(10 * audio_start, 10 * (audio_start + audio_seconds)):
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 4800), np.float32), "fltp", "mono")
                silence.sample_rate = 48000
                silence.pts = 4800 * tenth
                file.mux(audio.encode(silence))
            file.mux(audio.encode())
        if cover:
            file.mux(art.encode(av.VideoFrame.from_ndarray(card(999))) + art.encode())
        for number in numbers:
            stored = np.rot90(draw(number)[:, :: -1 if mirrored else 1], -rotation // 90)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(stored))
            frame.pts, frame.time_base = start + number, 1 / Fraction(rate)
            for packet in video.encode(frame) + (video.encode() if number == numbers[-1] else []):
                is_last = packet.pts * packet.time_base * rate == start + numbers[-1]
                seconds = last_frame_seconds if is_last and last_frame_seconds else 1 / Fraction(rate)
                packet.duration = round(seconds / packet.time_base)
                file.mux(packet)
    return path


def write_blotches(path, seconds, seed):
    """Every frame is another picture, so a wrong row or a wrong video gives other features."""

    def draw(number):
        return (
            np.random.default_rng([seed, number])
            .integers(256, size=(3, 4, 3), dtype=np.uint8)
            .repeat(32, 0)
            .repeat(32, 1)
        )

    return write_video(path, range(2 * seconds), rate=2, draw=draw)


def cosines(first, second):
    assert first.shape == second.shape
    return (first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def assert_same_cache(cache, expected):
    assert cache.streams() == expected.streams()
    for stream in expected.streams():
        assert cache.videos(stream) == expected.videos(stream)
        for video in expected.videos(stream):
            assert cache.entry(stream, video) == expected.entry(stream, video)
            assert cosines(cache.read(stream, video).values, expected.read(stream, video).values).min() >= 0.999


def written(cache):
    """Changes if any file is written again."""
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in cache.directory.glob("*/*.h5")}
