import os
import shutil

import pytest
from footage import write_video

from eventcap.core.errors import EventcapError
from eventcap.video.finding import find_sources
from eventcap.video.sources import Source


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_folders_are_searched_and_other_files_ignored(tmp_path):
    make(
        tmp_path, "a.b.MP4", "deep/er/c.webm", "deep/er/c1.jpg", "deep/er/c2.jpg", "notes.txt", "._a.mp4", "d.mp4.part"
    )
    make(tmp_path, ".trash/e.mp4", "frames/v.1/1.jpg", "frames/v.1/2.jpg", "covers/1.jpg")
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    found = find_sources([tmp_path, tmp_path / "a.b.MP4", tmp_path / "notes.txt"])
    assert {name: source.path.relative_to(tmp_path).as_posix() for name, source in found.items()} == {
        "a.b": "a.b.MP4",
        "c": "deep/er/c.webm",
        "v.1": "frames/v.1",
    }


def test_annotated_ids_name_the_videos_and_the_rest_are_listed(tmp_path, caplog):
    make(tmp_path, "My look--2FjMSPITn8.mp4", "Part 2 [v_def].webm", "other.mp4")
    assert set(find_sources([tmp_path], annotated=["-2FjMSPITn8", "v_def", "absent"])) == {"-2FjMSPITn8", "v_def"}
    assert "other.mp4" in caplog.text


def test_files_of_one_name_take_as_few_folders_as_tell_them_apart(tmp_path):
    make(tmp_path, "day1/clip.mp4", "day2/clip.mkv", "a/cam/take.mp4", "b/cam/take.mp4", "day1/other.h264.mp4")
    assert set(find_sources([tmp_path])) == {"day1/clip", "day2/clip", "a/cam/take", "b/cam/take", "other.h264"}


def test_two_files_with_one_id_are_refused(tmp_path):
    make(tmp_path, "a.mp4", "a.mkv")
    with pytest.raises(EventcapError, match=r"'a' is both .*a\.mkv and .*a\.mp4"):
        find_sources([tmp_path])


def test_a_video_is_found_under_any_extension_and_the_rest_are_named(tmp_path, caplog):
    content = write_video(tmp_path / "tape.mpg", range(5), codec="mpeg2video").read_bytes()
    for name in ("MOV001.MOD", "cctv.dat", "bare", "unfinished.mpg.part", "tape.mod"):
        (tmp_path / name).write_bytes(content)
    write_video(tmp_path / "camera.h264", range(5))
    write_video(tmp_path / "loop.gif", range(5), codec="gif", pixel_format="rgb8")
    make(tmp_path, "readme.nfo", "go.mod", "tape.srt", "MOV001.MOI")
    assert set(find_sources([tmp_path])) == {"tape", "MOV001", "cctv", "bare", "camera", "loop"}
    assert caplog.text.strip().endswith(": go.mod, readme.nfo, tape.mod, unfinished.mpg.part")


def test_finding_nothing_is_an_error(tmp_path):
    with pytest.raises(EventcapError, match="Found no video files"):
        find_sources([tmp_path])
    with pytest.raises(EventcapError, match=r"typo\.mp4: no such file"):
        find_sources([tmp_path / "typo.mp4"])


def test_identity_follows_content_and_not_place_or_time(tmp_path):
    first, second = tmp_path / "a.mp4", tmp_path / "b.mp4"
    first.write_bytes(bytes(100_000))
    os.utime(shutil.copy(first, second), (0, 0))
    assert Source(first).identity() == Source(second).identity()
    second.write_bytes(bytes(99_999) + b"x")
    assert Source(first).identity() != Source(second).identity()


def test_the_frame_rate_is_part_of_a_folders_identity(tmp_path):
    make(tmp_path, "1.jpg", "2.jpg")
    assert Source(tmp_path, 3).identity() != Source(tmp_path, 30).identity()
