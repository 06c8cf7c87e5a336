"""A page holds a video's picture and sound, and nothing else of its file."""

import base64
import io

import av
import numpy as np
import pytest

from eventcap.report.media import media_for_page


def shoot(path, video_codec, audio_codec):
    with av.open(path, "w") as container:
        container.metadata.update(location="+48.8577+002.2950/", title="secret title", comment="secret comment")
        container.set_chapters(
            [{"id": 1, "start": 0, "end": 1, "time_base": av.AVRational(1, 1), "metadata": {"title": "secret"}}]
        )
        picture = container.add_stream(video_codec, 5, width=64, height=48)
        picture.set_display_rotation(90)
        sound = container.add_stream(audio_codec, 48000, layout="mono")
        for stream in (picture, sound):
            stream.metadata.update(handler_name="secret camera", title="secret track")
        for index in range(10):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 20 * index, np.uint8))))
        tone = av.AudioFrame.from_ndarray(np.sin(np.arange(96000, dtype=np.float32) / 9)[None], "flt", "mono")
        tone.sample_rate = 48000
        tone.pts = 0
        container.mux([*sound.encode(tone), *sound.encode(), *picture.encode()])


def contents(file):
    with av.open(file, "r") as container:
        frames = list(container.decode(video=0))
        container.seek(0)
        samples = sum(frame.samples for frame in container.decode(audio=0))
        pictures = [(round(f.time - frames[0].time, 3), f.rotation, f.to_ndarray().tobytes()) for f in frames]
        return pictures, pytest.approx(samples, abs=2048), str(container.metadata), len(container.streams)


@pytest.mark.parametrize(
    ("name", "codecs"),
    [("a.mp4", ("libx264", "aac")), ("a.mov", ("libx264", "pcm_s16le")), ("a.webm", ("libvpx-vp9", "libopus"))],
)
def test_an_embedded_video_keeps_its_frames_rotation_and_sound_and_no_metadata(tmp_path, name, codecs):
    video = tmp_path / name
    shoot(video, *codecs)
    embedded = base64.b64decode(media_for_page({"v": video}, tmp_path / "page.html")["v"]["base64"])
    pictures, samples, tags, _ = contents(video)
    kept_pictures, kept_samples, kept_tags, tracks = contents(io.BytesIO(embedded))
    assert "48.8577" in tags and b"secret" in video.read_bytes()
    assert "48.8577" not in kept_tags and b"secret" not in embedded
    assert (kept_pictures, kept_samples.expected, tracks) == (pictures, samples, 2)
    assert pictures[0][1] == 90
