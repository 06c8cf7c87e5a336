import os
import shutil

import pytest

from eventcap.core.errors import EventcapError
from eventcap.video.sources import Source, find_sources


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


def test_two_files_with_one_id_are_refused(tmp_path):
    make(tmp_path, "a.mp4", "more/a.mkv")
    with pytest.raises(EventcapError, match=r"'a' is both .*a\.mp4 and .*a\.mkv"):
        find_sources([tmp_path])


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
