"""Each row sees the right frame, upright and in its true proportions, or the video fails with its cause."""

import io
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from footage import WHOLE, card, flaws_in, number_on, numbers_in, write_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from eventcap.video.readers import VideoFile
from eventcap.video.sources import VideoError
from eventcap.video.thumbnails import thumbnails

MIDDLES = [15, 45, 75, 105]
CLIP = replace(WHOLE, frames=8, seconds_apart=8 / 30)
INDEX_FIRST = {"movflags": "faststart"}
OPEN_GOP = {"x264-params": "open-gop=1:b-adapt=0:scenecut=0:keyint=18"}

KINDS = {
    "clean.mp4": {},
    "turned_90.mp4": {"rotation": 90},
    "turned_180.mov": {"rotation": 180},
    "turned_270.mp4": {"rotation": 270},
    "mirrored.mp4": {"mirrored": True},
    "mirrored_and_turned.mp4": {"mirrored": True, "rotation": 90},
    "late_start.ts": {"start": 192},
    "late_start.mp4": {"start": 192},
    "late_start.mkv": {"start": 192},
    "av1.mp4": {"codec": "libsvtav1"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "vp8.webm": {"codec": "libvpx"},
    "no_duration.webm": {"codec": "libvpx-vp9", "container_options": {"live": "1"}},
    "fragments.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "hevc_10_bit.mov": {"codec": "libx265", "pixel_format": "yuv420p10le"},
    "cover.mp4": {"cover": True},
    "anamorphic.mp4": {"size": (192, 96)},
    "anamorphic.ts": {"size": (128, 48)},
    "open_gop.mp4": {"options": OPEN_GOP},
    "rolling_refresh.mp4": {"options": {"x264-params": "intra-refresh=1:keyint=14:bframes=0"}},
    "interlaced.mts": {"options": {"x264-params": "interlaced=1"}},
    "h264.avi": {},
    "xvid.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "camera.avi": {"codec": "mjpeg", "pixel_format": "yuvj420p"},
    "dvd.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "raw.m2v": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "stream.flv": {},
    "old.wmv": {"codec": "wmv2"},
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clean") / "clean.mp4", options=OPEN_GOP)


@pytest.mark.parametrize("name", KINDS)
def test_rows_see_the_middle_of_each_second(tmp_path, name):
    video = write_video(tmp_path / name, **KINDS[name])
    assert numbers_in(video) == (pytest.approx(4, abs=0.002), MIDDLES)
    assert numbers_in(video, fps=30, threads=3)[1] == list(range(120))


@pytest.mark.parametrize("name", ["variable.mp4", "variable.mkv", "variable.ts"])
def test_a_frame_stays_on_screen_until_the_next(tmp_path, name):
    video = write_video(tmp_path / name, [*range(20), 44, 46, *range(100, 120)])
    assert numbers_in(video) == (pytest.approx(4, abs=0.002), [15, 44, 46, 105])


def test_a_frame_that_starts_just_after_the_middle_is_not_yet_seen(tmp_path):
    assert numbers_in(write_video(tmp_path / "ntsc.mp4", rate=Fraction(30000, 1001)))[1] == [14, 44, 74, 104]


@given(st.lists(st.integers(0, 119), min_size=1, max_size=6), st.sampled_from([1, 3]))
def test_skipping_gives_the_very_pixels_of_a_plain_decode(clean, frames, threads):
    with av.open(clean) as file:
        plain = list(file.decode(video=0))
    pictures = VideoFile(clean, threads, lambda: None).pictures((np.sort(frames) + 0.5) / 30)
    for number, picture in zip(sorted(frames), pictures, strict=True):
        assert np.array_equal(picture.frame.to_ndarray(), plain[number].to_ndarray())


def test_frames_that_no_row_needs_are_not_decoded(tmp_path):
    video = write_video(tmp_path / "video.mp4")
    with av.open(video) as file:
        unneeded = list(file.demux(video=0))[30]  # after row 0's frame, before the key frame at 45
    content = bytearray(video.read_bytes())
    content[unneeded.pos : unneeded.pos + unneeded.size] = b"\xff" * unneeded.size
    video.write_bytes(content)
    assert numbers_in(video)[1] == MIDDLES
    assert not flaws_in(video)
    assert "picture is damaged" in flaws_in(video, fps=30)[0]


def test_a_splice_may_change_the_size_and_restart_the_clock(tmp_path):
    first = write_video(tmp_path / "a.ts", range(60), start=900)
    second = write_video(tmp_path / "b.ts", range(60, 120), size=(256, 192))
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert numbers_in(tmp_path / "joined.ts") == (4, MIDDLES)


def test_a_recording_that_joins_midway_starts_at_its_first_picture(tmp_path):
    content = write_video(tmp_path / "whole.ts", range(165)).read_bytes()
    (tmp_path / "joined.ts").write_bytes(content[len(content) // 188 // 8 * 188 :])
    assert numbers_in(tmp_path / "joined.ts") == (4, [45 + middle for middle in MIDDLES])


def test_frames_that_an_edit_list_hides_do_not_count(tmp_path):
    assert numbers_in(write_video(tmp_path / "trimmed.mp4", range(130), start=-10)) == (4, [25, 55, 85, 115])


def test_clips_are_centred_and_repeat_the_ends(clean):
    expected = [[min(max(middle + step, 0), 119) for step in range(-28, 29, 8)] for middle in MIDDLES]
    assert numbers_in(clean, view=CLIP)[1] == expected


def test_one_frame_gives_one_row(tmp_path):
    video = write_video(tmp_path / "one.mp4", [0])
    assert numbers_in(video) == (pytest.approx(1 / 30), [0])
    assert numbers_in(video, view=CLIP)[1] == [[0] * 8]


@pytest.mark.parametrize(("fps", "expected"), [(0.5, [30, 90]), (0.1, [119]), (0.7, [21, 64, 107])])
def test_other_rates(clean, fps, expected):
    assert numbers_in(clean, fps)[1] == expected


@pytest.mark.parametrize("kept", [0.7, 0.96])
@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.flv"])
def test_a_truncated_file_is_refused(tmp_path, name, kept):
    video = write_video(tmp_path / name, range(240), container_options=INDEX_FIRST if "mp4" in name else {})
    video.write_bytes(video.read_bytes()[: int(video.stat().st_size * kept)])
    with pytest.raises(VideoError, match=rf"{name}: the file ends early, after about \d\.\d s"):
        numbers_in(video)


def test_a_truncated_avi_is_refused(tmp_path):
    video = write_video(tmp_path / "cut.avi", range(240), codec="mpeg4")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(VideoError, match=r"ends early.* of 8\.0 s"):
        numbers_in(video)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.mp4", "libx265"), ("a.mp4", "libvpx-vp9")]
)
def test_a_hole_is_refused(tmp_path, name, codec):
    video = write_video(tmp_path / name, range(240), codec=codec)
    with av.open(video) as file:
        packets = list(file.demux(video=0))
    content = bytearray(video.read_bytes())
    content[packets[50].pos : packets[70].pos] = bytes(packets[70].pos - packets[50].pos)
    video.write_bytes(content)
    with pytest.raises(VideoError, match="damaged"):
        numbers_in(video)


def test_a_broadcast_may_lose_a_few_packets_but_not_many(tmp_path):
    content = write_video(tmp_path / "whole.ts", range(240), options={"g": "120"}).read_bytes()
    middle = len(content) // 188 // 4 * 188
    (tmp_path / "torn.ts").write_bytes(content[:middle] + content[middle + 5 * 188 :])
    assert "a few packets of the picture are lost" in flaws_in(tmp_path / "torn.ts")[0]
    (tmp_path / "torn.ts").write_bytes(content[:middle] + content[middle + 45 * 188 :])
    with pytest.raises(VideoError, match="packets of the picture are lost"):
        numbers_in(tmp_path / "torn.ts")


def test_files_without_pictures_say_why(tmp_path, clean):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "no_index.mp4").write_bytes(clean.read_bytes()[:2000])
    write_video(tmp_path / "audio.mp4", [], audio_seconds=1)
    write_video(tmp_path / "song.mp4", [], audio_seconds=1, cover=True)
    causes = {"empty": "is empty", "no_index": "index is missing", "audio": "no video", "song": "no video"}
    for name, cause in causes.items():
        with pytest.raises(VideoError, match=f"{name}.mp4: .*{cause}"):
            numbers_in(tmp_path / f"{name}.mp4")


def test_an_absurd_length_is_refused_before_any_work(tmp_path):
    with pytest.raises(VideoError, match="the limit is 1000000"):
        numbers_in(write_video(tmp_path / "slow.mkv", [0, 2000], rate=1), fps=1000)


def test_a_folder_of_frames_follows_the_same_rule(tmp_path):
    for number in range(12):
        Image.fromarray(card(number)).save(tmp_path / f"img_{number + 1}.JPG")
    Image.fromarray(card(99)).save(tmp_path / "cover1.png")
    assert numbers_in(tmp_path, frame_rate=3) == (4, [1, 4, 7, 10])
    (tmp_path / "img_5.JPG").write_bytes((tmp_path / "img_5.JPG").read_bytes()[:700])
    with pytest.raises(VideoError, match=r"img_5\.JPG: this frame is damaged"):
        numbers_in(tmp_path, frame_rate=3)
    (tmp_path / "img_5.JPG").unlink()
    with pytest.raises(VideoError, match=r"missing between img_4\.JPG and img_6\.JPG"):
        numbers_in(tmp_path, frame_rate=3)


def test_thumbnails_follow_the_players_clock(tmp_path):
    [jpeg] = thumbnails(write_video(tmp_path / "late.mp4", start=90, audio_seconds=7), [4.01], 96)
    assert number_on(np.asarray(Image.open(io.BytesIO(jpeg)))[:, 16:-16]) == 30


def test_thumbnails_are_upright_and_in_the_order_asked(tmp_path):
    video = write_video(tmp_path / "turned.mp4", rotation=90, start=60)
    images = [np.asarray(Image.open(io.BytesIO(jpeg))) for jpeg in thumbnails(video, [3.0, 0.0, 99.0, 3.0], 96)]
    assert [number_on(image[:, 16:-16]) for image in images] == [90, 0, 119, 90]


@pytest.mark.parametrize("name", ["tagged.mkv", "tagged.mp4"])
def test_metadata_that_is_not_text_does_not_stop_a_video(tmp_path, name):
    path = write_video(tmp_path / name)
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"\xff\xfe\xe9\x80"))
    assert numbers_in(path)[1] == [15, 45, 75, 105]
