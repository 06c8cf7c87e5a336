from pathlib import Path

import pytest
from toy_corpus import SMALL

import eventcap
from eventcap.core.errors import EventcapError, UsageError
from eventcap.model.presets import PRESETS, preset
from eventcap.runs.record import RunRecord


def test_typed_text_becomes_values():
    typed = {"epochs": "auto", "learning_rate": "1e-4", "concepts": "False", "streams": "swin, i3d,swin"}
    settings = preset("Paper").changed(typed)
    assert [settings.values()[key] for key in typed] == [None, 1e-4, False, ["swin", "i3d"]]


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


def test_a_config_file_as_windows_saves_it(toy, tmp_path):
    (path := tmp_path / "my.toml").write_bytes(b"\xef\xbb\xbfepochs = 1\r\nstreams = ['motion', 'motion']\r\n")
    eventcap.train(toy.train, toy.cache, tmp_path / "run", config=path, settings=SMALL)
    stored = RunRecord.load(tmp_path / "run").settings
    assert (stored["epochs"], stored["streams"]) == (1, ["motion"])


@pytest.mark.parametrize("text", ["epochs: 3", "epoks = 3", "[train]\nepochs = 3"])
def test_a_bad_config_file_is_named(toy, tmp_path, text):
    (path := tmp_path / "my.toml").write_text(text)
    with pytest.raises(EventcapError, match=r"my\.toml: "):
        eventcap.train(toy.train, toy.cache, tmp_path / "run", config=path)


def test_a_choice_may_be_in_any_letter_case():
    assert preset("paper").changed({"optimiser": "AdamW"}).training.optimiser == "adamw"


def test_a_setting_of_another_segmenter_is_pointed_out(caplog):
    assert preset("tuned").changed({"queries": 5, "epochs": 2}) == preset("tuned").changed({"epochs": 2})
    assert "'queries' has no effect" in caplog.text


def test_another_segmenter_keeps_the_settings_that_both_have():
    settings = preset("paper").changed({"detector": "Dense"})
    assert (settings.network.segmenter, settings.segmenter.width, settings.segmenter.jitter) == ("dense", 512, 0.25)


def test_only_decoding_can_change_after_training():
    assert preset("tuned").with_decoding({"beam": "2"}).decoding.beam == 2
    with pytest.raises(UsageError, match=r"'width' is no decoding setting\. There are: threshold"):
        preset("tuned").with_decoding({"width": 64})


def test_the_docs_list_every_setting():
    table = (Path(__file__).parents[2] / "docs/settings.md").read_text(encoding="utf-8")
    assert not [key for name in PRESETS for key in preset(name).values() if f"`{key}`" not in table]


def test_the_default_schedule_follows_the_amount_of_data():
    tuned = preset("tuned").training
    assert [(tuned.epochs_for(n), tuned.batch_size_for(n)) for n in (20, 1680, 20_000)] == [(163, 2), (18, 4), (5, 14)]
