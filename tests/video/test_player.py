"""Times and colours are a player's, and what a player can show is not refused."""

import subprocess
import sys

import av
import numpy as np
import pytest
from av.filter import Graph
from av.video.reformatter import ColorPrimaries, Colorspace, ColorTrc
from footage import WHOLE, card, flaws_in, numbers_in, pixels_in, write_video

from eventcap.extract.backbones.registry import BUILT_IN
from eventcap.video.sources import VideoError

MIDDLES = [15, 45, 75, 105]
OLD_READING = {"players_clock": False, "players_colours": False}
COLOURS = np.array([(200, 30, 30), (30, 180, 60), (40, 60, 200), (128, 128, 128), (20, 20, 20), (220, 170, 140)])


def about(seconds):
    return pytest.approx(seconds, abs=0.05)


@pytest.mark.parametrize("name", ["late.mp4", "late.mkv", "late.ts", "late.flv"])
def test_a_picture_that_starts_after_the_sound_keeps_its_place(tmp_path, name):
    video = write_video(tmp_path / name, range(240), start=90, audio_seconds=11)
    duration, numbers = numbers_in(video)
    assert duration == about(11)
    assert numbers == pytest.approx([0, 0, 0, *range(15, 240, 30)], abs=1)
    assert numbers_in(video, **OLD_READING) == (about(8), list(range(15, 240, 30)))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_sound_that_starts_late_or_ends_early_changes_nothing(tmp_path, name):
    assert numbers_in(write_video(tmp_path / name, audio_seconds=1, audio_start=2)) == (about(4), MIDDLES)


@pytest.mark.parametrize("name", ["long.mp4", "long.mkv", "long.ts", "long.avi"])
def test_the_last_frame_is_held_while_the_sound_goes_on(tmp_path, name):
    video = write_video(tmp_path / name, range(240), audio_seconds=13, options={"bf": "0"})
    duration, numbers = numbers_in(video)
    assert duration == about(13)
    assert numbers == pytest.approx([*range(15, 240, 30), *[239] * 5], abs=1)
    assert numbers_in(video, **OLD_READING)[0] == about(8)


def test_a_recording_that_ends_on_a_still_screen_lasts_as_long_as_its_sound(tmp_path):
    live = {"codec": "libvpx", "container_options": {"live": "1"}}
    video = write_video(tmp_path / "screen.webm", range(0, 121, 30), audio_seconds=8, **live)
    assert numbers_in(video) == (about(8), [0, 30, 60, 90, 120, 120, 120, 120])


@pytest.mark.parametrize("name", ["screen.mp4", "screen.mkv"])
def test_a_silent_recording_lasts_as_long_as_its_last_frame(tmp_path, name):
    video = write_video(tmp_path / name, range(0, 121, 30), options={"bf": "0"}, last_frame_seconds=4)
    assert numbers_in(video) == (about(8), [0, 30, 60, 90, 120, 120, 120, 120])


@pytest.mark.parametrize("name", ["camera.h264", "camera.hevc", "loop.gif"])
def test_raw_streams_and_animations_give_a_row_a_second(tmp_path, name):
    kinds = {".hevc": {"codec": "libx265"}, ".gif": {"codec": "gif", "pixel_format": "rgb8"}}
    video = write_video(tmp_path / name, range(80), rate=10, **kinds.get((tmp_path / name).suffix, {}))
    assert numbers_in(video) == (about(8), list(range(5, 80, 10)))


RECORDERS = {
    "killed.mkv": {"container_options": {"live": "1"}},
    "with_sound.mkv": {"container_options": {"live": "1"}, "audio_seconds": 8, "audio_codec": "pcm_s16le"},
    "killed.webm": {"container_options": {"live": "1"}, "codec": "libvpx-vp9"},
    "killed.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "killed.flv": {"container_options": {"flvflags": "no_duration_filesize"}},
}


def packets_of(video):
    with av.open(video) as file:
        return [(packet.pos, packet.size) for packet in file.demux(video=0) if packet.size]


@pytest.mark.parametrize("name", RECORDERS)
def test_a_killed_recorders_file_gives_what_it_holds_and_says_so(tmp_path, name):
    video = write_video(tmp_path / name, range(240), **RECORDERS[name])
    position, size = packets_of(video)[151]
    video.write_bytes(video.read_bytes()[: position + size - 1])
    assert numbers_in(video)[1] == pytest.approx([15, 45, 75, 105, 135], abs=1)
    assert "ends early, after about 5." in flaws_in(video)[0]


def test_an_avi_whose_writer_died_gives_what_it_holds(tmp_path):
    writer = (
        "import os, av, footage\n"
        "file = av.open('killed.avi', 'w')\n"
        "video = file.add_stream('mjpeg', 30, width=128, height=96, pix_fmt='yuvj420p')\n"
        "for n in range(900): file.mux(video.encode(av.VideoFrame.from_ndarray(footage.card(n))))\n"
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path}\n{writer}"], cwd=tmp_path, check=True)
    numbers = numbers_in(tmp_path / "killed.avi")[1]
    assert len(numbers) > 4 and numbers[:-1] == list(range(15, 900, 30))[: len(numbers) - 1]


def test_fragments_whose_header_lists_them_all_must_all_be_there(tmp_path):
    listed = {"movflags": "frag_keyframe+empty_moov+global_sidx"}
    video = write_video(tmp_path / "download.mp4", range(240), container_options=listed)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with pytest.raises(VideoError, match="fetch it again"):
        numbers_in(video)


def damage(video, *frames):
    content = bytearray(video.read_bytes())
    packets = packets_of(video)
    for position, size in (packets[frame] for frame in frames):
        content[position : position + size] = b"\xff" * size
    video.write_bytes(content)
    return video


DAMAGED = {
    "mjpeg.avi": {"codec": "mjpeg", "pixel_format": "yuvj420p"},
    "xvid.avi": {"codec": "mpeg4", "options": {"g": "5"}},
    "h264.avi": {"options": {"g": "5", "bf": "0"}},
    "h264.mp4": {"options": {"g": "5", "bf": "0"}},
    "mjpeg.mov": {"codec": "mjpeg", "pixel_format": "yuvj420p"},
}


@pytest.mark.parametrize("name", DAMAGED)
def test_one_damaged_frame_shifts_nothing(tmp_path, name):
    video = damage(write_video(tmp_path / name, **DAMAGED[name]), 49)
    assert numbers_in(video, fps=30)[1] == [*range(49), 48, *range(50, 120)]
    assert "damaged at about 1.6 s" in flaws_in(video, fps=30)[0]


@pytest.mark.parametrize("frames", [range(40, 60), range(0, 120, 10)])
def test_much_damage_is_refused(tmp_path, frames):
    with pytest.raises(VideoError, match="picture is damaged"):
        numbers_in(damage(write_video(tmp_path / "camera.avi", **DAMAGED["mjpeg.avi"]), *frames))


def write_frame(path, frame, **tags):
    """One frame, without loss."""
    with av.open(path, "w") as file:
        video = file.add_stream("ffv1", 1, width=frame.width, height=frame.height, pix_fmt=frame.format.name)
        for name, value in tags.items():
            setattr(video.codec_context, name, value)
        file.mux(video.encode(frame) + video.encode())
    return path


def bars(colours, width=192, height=192):
    return np.repeat(colours[None], height, 0).repeat(width // len(colours), 1)


def colours_in(video, **reading):
    [[picture]] = pixels_in(video, BUILT_IN["swin"].view, **reading)
    return picture[112, 18::37].astype(int)


def test_the_interlace_flag_changes_nothing_but_old_streams(tmp_path):
    frame = av.VideoFrame.from_ndarray(np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8))
    frame = frame.reformat(format="yuv420p")
    graph = Graph()
    source = graph.add_buffer(width=640, height=480, format="yuv420p", time_base=1)
    graph.link_nodes(source, graph.add("setfield", "tff"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    flagged = write_frame(tmp_path / "flagged.mkv", graph.vpull(), field_order=2)
    plain = write_frame(tmp_path / "plain.mkv", frame)
    assert np.array_equal(pixels_in(flagged, WHOLE), pixels_in(plain, WHOLE))
    assert not np.array_equal(pixels_in(flagged, WHOLE, **OLD_READING), pixels_in(plain, WHOLE, **OLD_READING))


@pytest.mark.parametrize(
    ("size", "matrix", "is_tagged"),
    [
        ((1920, 1080), "ITU709", False),
        ((720, 1280), "ITU709", False),
        ((720, 576), "ITU601", False),
        ((1920, 1080), "ITU601", True),
    ],
)
def test_untagged_video_gets_the_matrix_of_its_size(tmp_path, size, matrix, is_tagged):
    frame = av.VideoFrame.from_ndarray(bars(COLOURS.astype(np.uint8), *size))
    frame = frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG")
    frame.colorspace = frame.colorspace if is_tagged else 2
    video = write_frame(tmp_path / "bars.mkv", frame, colorspace=frame.colorspace)
    assert np.abs(colours_in(video) - COLOURS).max() <= 3
    assert (np.abs(colours_in(video, **OLD_READING) - COLOURS).max() > 10) == (matrix == "ITU709")


def write_hdr(path, light, transfer):
    """`light` is BT.709's, with SDR's white at 1. Encoded as ITU-R BT.2087, BT.2100 and BT.2408 say."""
    nits = 203 * light @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]).T
    if transfer == ColorTrc.SMPTE2084:
        power = (nits / 10_000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        luminance = nits @ [0.2627, 0.678, 0.0593] / 1000
        scene = nits / 1000 * luminance[:, None] ** (-0.2 / 1.2)
        upper = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)
    frame = av.VideoFrame.from_ndarray(bars(np.rint(65535 * signal).astype(np.uint16)), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace=Colorspace.BT2020, dst_color_range="MPEG")
    tags = {"colorspace": frame.colorspace, "color_trc": transfer, "color_primaries": ColorPrimaries.BT2020}
    return write_frame(path, frame, **tags)


@pytest.mark.parametrize("transfer", [ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67])
def test_hdr_looks_like_its_sdr_twin_and_keeps_its_highlights_apart(tmp_path, transfer):
    video = write_hdr(tmp_path / "hdr.mkv", (COLOURS / 255) ** 2.4, transfer)
    assert np.abs(colours_in(video) - COLOURS).max() <= 8
    assert np.abs(colours_in(video, **OLD_READING) - COLOURS).max() > 30
    greys = np.array([0.1, 0.7, 0.9, 1.2, 2, 4.5])[:, None].repeat(3, 1)
    assert (np.diff(colours_in(write_hdr(tmp_path / "bright.mkv", greys, transfer))[:, 1]) > 0).all()


def test_swin_tiny_sees_the_sides_of_a_wide_frame_and_i3d_keeps_its_crop(tmp_path):
    picture = np.zeros((96, 192, 3), np.uint8)
    picture[:, :12] = card(0)[-1, 0]
    video = write_frame(tmp_path / "wide.mkv", av.VideoFrame.from_ndarray(picture).reformat(format="yuv420p"))
    assert pixels_in(video, BUILT_IN["swin-tiny"].view).max() > 150
    assert pixels_in(video, BUILT_IN["i3d"].view).max() < 10


@pytest.mark.parametrize(
    ("name", "digits"),
    [
        *((f"awkward/{name}", "01234567") for name in ("variable_rate.mp4", "rotated.mp4", "late_start.ts")),
        *((f"awkward/{name}", "01234567") for name in ("av1.mp4", "vp9.webm", "anamorphic.mp4")),
        ("awkward/long_audio.mp4", "0123456777777"),
        ("awkward/one_frame.mp4", "0"),
        ("failing/picture_late/picture_late.mp4", "00001234567"),
        ("failing/still_tail/recorder_still_tail.webm", "01234444"),
        ("failing/killed_recorder/killed.mkv", "01234"),
        ("failing/extensions/camera.h264", "01234567"),
        ("failing/extensions/loop.gif", "01234567"),
    ],
)
def test_real_files_show_their_digits(shared, name, digits):
    clean = pixels_in(shared / "data/awkward/clean.mp4", WHOLE).astype(int)
    seen = [np.abs(clean - row).mean((1, 2, 3, 4)).argmin() for row in pixels_in(shared / "data" / name, WHOLE)]
    assert "".join(map(str, seen)) == digits
