import pytest

from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.settings import preset


def test_typed_text_becomes_values():
    typed = {"epochs": "auto", "learning_rate": "1e-4", "concepts": "False", "streams": "swin, i3d,swin"}
    settings = preset("Paper").changed(typed)
    assert [getattr(settings, key) for key in typed] == [None, 1e-4, False, ("swin", "i3d")]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epoch": 2}, "Did you mean 'epochs'"),
        ({"epochs": "0"}, "epochs=0: .*greater than 0"),
        ({"learning_rate": "nan"}, "learning_rate=nan"),
        ({"width": 100}, "multiple of 32"),
        ({"heads": 7}, "multiple of heads"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises(UsageError, match=message):
        preset("paper").changed(changes)


def test_a_config_file_as_windows_saves_it(tmp_path):
    (path := tmp_path / "my.toml").write_bytes(b"\xef\xbb\xbfepochs = 3\r\nstreams = ['swin', 'swin']\r\n")
    assert preset("paper").changed_by_file(path) == preset("paper").changed({"epochs": 3, "streams": "swin"})


@pytest.mark.parametrize("text", ["epochs: 3", "epoks = 3", "[train]\nepochs = 3"])
def test_a_bad_config_file_is_named(tmp_path, text):
    (path := tmp_path / "my.toml").write_text(text)
    with pytest.raises(EventcapError, match=r"my\.toml: "):
        preset("paper").changed_by_file(path)


def test_a_choice_may_be_in_any_letter_case():
    assert preset("paper").changed({"optimiser": "AdamW"}).optimiser == "adamw"


def test_settings_that_the_detector_does_not_read_are_found():
    changes = {"queries": 5, "threshold": 0.1, "epochs": 2}
    assert [preset(name).changed(changes).ignored_since(preset(name)) for name in ("tuned", "paper")] == [
        ["queries"],
        ["threshold"],
    ]


def test_the_default_schedule_follows_the_amount_of_data():
    tuned = preset("tuned")
    assert [(tuned.epochs_for(n), tuned.batch_size_for(n)) for n in (20, 1680, 20_000)] == [(163, 2), (18, 4), (5, 14)]
