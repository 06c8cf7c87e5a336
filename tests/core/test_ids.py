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
        ("From_Walmart-4RXOT_UfpM.mp4", "4RXOT_UfpM"),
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
    claims = IdMatcher(["a", "b"]).claims(["old-a", "A", "v_a", "a", "one-b", "two-b", "c"])
    assert claims == {"a": ["a"], "b": ["one-b", "two-b"]}


@given(st.sets(st.text("aAv_-.", min_size=1, max_size=5), min_size=1))
def test_every_id_matches_itself_whatever_the_others_are(ids):
    matcher = IdMatcher(ids)
    assert all(matcher.match(name) == matcher.match(f"{name}.mp4") == name for name in ids)
