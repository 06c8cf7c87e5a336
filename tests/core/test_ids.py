import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventcap.core.ids import IdMatcher, strip_extension

IDS = [
    "-4RXOT_UfpM",
    "4RXOT_UfpM",
    "v_GGSY1Qvo990",
    "v_abcdefghi",
    "abcdefghi",
    "xHr8X2Wpmno",
    "Café",
    "take.2",
    "ab",
    "AB",
]


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("a.mp4", "a"),
        ("a.b.MOV", "a.b"),
        ("a.mp4.npy", "a"),
        ("take.2", "take.2"),
        (".mp4", ".mp4"),
        ("a.txt", "a.txt"),
    ],
)
def test_only_known_extensions_are_stripped(name, stem):
    assert strip_extension(name) == stem


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("v_abcdefghi", "v_abcdefghi"),
        ("abcdefghi.mp4", "abcdefghi"),
        ("GGSY1Qvo990", "v_GGSY1Qvo990"),
        ("v_xHr8X2Wpmno.npy", "xHr8X2Wpmno"),
        ("From_Walmart--4RXOT_UfpM.mp4", "-4RXOT_UfpM"),
        ("From_Walmart-4RXOT_UfpM.mp4", None),
        ("Title-v_GGSY1Qvo990.mp4", "v_GGSY1Qvo990"),
        ("Dr. Who [HD] - part 1 [GGSY1Qvo990].webm", "v_GGSY1Qvo990"),
        ("Title [xHr8X2Wpmno].f137.mp4", "xHr8X2Wpmno"),
        (unicodedata.normalize("NFD", "CAFÉ.MP4"), "Café"),
        ("take.2.mkv", "take.2"),
        ("AB.mp4", "AB"),
        ("Ab", None),
        ("take", None),
        ("Title_xHr8X2Wpmno", None),
        ("", None),
    ],
)
def test_spellings(name, expected):
    assert IdMatcher(IDS).match(name) == expected


def test_ids_may_have_the_extension():
    assert IdMatcher(["clip.mp4"]).match("clip") == "clip.mp4"
    assert IdMatcher(["clip.mp4", "clip.mov"]).match("clip") is None


def test_the_closest_name_claims_an_id_and_equal_ones_tie():
    claims = IdMatcher(["a", "b"]).claims(["old [a]", "A", "v_a", "a", "one [b]", "two [b]", "c"])
    assert claims == {"a": ["a"], "b": ["one [b]", "two [b]"]}


@given(st.sets(st.text("aAv_-.", min_size=1, max_size=5), min_size=1))
def test_every_id_matches_itself_whatever_the_others_are(ids):
    matcher = IdMatcher(ids)
    assert all(matcher.match(name) == matcher.match(f"{name}.mp4") == name for name in ids)


@pytest.mark.parametrize(
    "video_id", ["intro", "lesson_0001", "make-coffee", "Make-Coffee", "CookingShow", "IMG_0001234"]
)
def test_only_a_youtube_id_is_found_after_a_hyphen(video_id):
    assert IdMatcher([video_id]).match(f"old-{video_id}.mp4") is None
    assert IdMatcher([video_id, "xHr8X2Wpmno"]).match("old-xHr8X2Wpmno.mp4") == "xHr8X2Wpmno"


def test_every_youmakeup_file_name_matches_its_id(shared):
    for split in ("train", "val", "test"):
        ids = [video["video_id"] for video in json.loads((shared / f"data/youmakeup/{split}.json").read_bytes())]
        matcher = IdMatcher(ids)
        assert [matcher.match(f"Smokey_-_Eye-{video_id}.mp4") for video_id in ids] == ids


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("day1/clip", "day1/clip"),
        ("Day2\\clip.MP4", "day2/clip"),
        ("/data/videos/day1/clip.mp4", "day1/clip"),
        ("day3/clip", None),
        ("clip", None),
        ("videos/intro.mp4", "intro"),
        ("outro", "day1/outro"),
    ],
)
def test_folders_must_agree_as_far_as_both_have_them(name, expected):
    assert IdMatcher(["day1/clip", "day2/clip", "intro", "day1/outro"]).match(name) == expected


def test_the_folder_that_a_table_gives_chooses_between_namesakes():
    names = ["clip", "day1/clip", "day2/clip"]
    assert IdMatcher(["clip"], {"clip": "D:/day2/clip"}).claims(names) == {"clip": ["day2/clip"]}
    assert IdMatcher(["clip"], {"clip": "videos/clip"}).claims(names) == {"clip": ["clip"]}


def test_namesakes_at_any_depth_tie_for_an_id_with_no_folder():
    names = ["videos/clip", "videos/retakes/clip"]
    assert IdMatcher(["clip"]).claims(names) == {"clip": names}
