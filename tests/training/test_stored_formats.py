"""`tests/stored/0.1.0` is that release's work: a cache, a run killed after one validation, and its predictions."""

import json
import shutil
from pathlib import Path

import pytest

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError
from eventcap.core.settings import preset
from eventcap.dataset.annotations import read_annotations
from eventcap.dataset.corpus import load_corpus
from eventcap.inference.cached import predict_cached
from eventcap.runs.record import RunRecord
from eventcap.training.history import History

SOURCES = ["--annotations", "train.json", "--val", "val.json", "--cache", "cache"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "stored/0.1.0", tmp_path / "stored")


def test_a_released_run_predicts_as_it_did(stored):
    now = predict_cached(stored / "run", FeatureCache(stored / "cache"), [read_annotations(stored / "val.json")])
    then = json.loads((stored / "predictions.json").read_text())["results"]
    for event, expected in zip(now["val0"], then["val0"], strict=True):
        assert (event.sentence, list(event.labels)) == (expected["sentence"], expected["labels"])
        assert [event.start, event.end, event.score] == pytest.approx(
            [*expected["timestamp"], expected["score"]], abs=0.01
        )


def test_the_command_that_began_a_released_run_finishes_it_on_its_own_schedule(stored, cli):
    record = (stored / "run/run.json").read_bytes()
    assert (
        "Resuming at 33%: 87 epochs"
        in cli("train", *SOURCES, "--run", "run", "--config", "settings.toml", cwd=stored).stderr
    )
    assert [scores["epoch"] for scores in History.load(stored / "run").validations] == [29, 58, 87]
    assert (stored / "run/run.json").read_bytes() == record


def test_a_released_run_can_be_fine_tuned(stored, cli):
    cli(
        "train", *SOURCES, "--run", "better", "--init", "run", "--set", "epochs=2", "--set", "disguise=true", cwd=stored
    )
    settings = RunRecord.load(stored / "better").settings
    assert (settings.width, settings.disguise) == (32, True)


def test_only_the_presets_own_changes_are_overlooked(stored, fit):
    corpus = load_corpus(stored / "train.json", stored / "val.json", FeatureCache(stored / "cache"))
    settings = preset("tuned").changed_by_file(stored / "settings.toml")
    with pytest.raises(EventcapError, match=r"another run: threshold was 0\.5 and is now 0\.3\. "):
        fit(corpus, stored / "run", settings.changed({"threshold": 0.3}))
    newer = RunRecord.load(stored / "run").model_copy(update={"format_version": 2})
    assert newer.changed_settings(settings.changed({"streams": corpus.streams})).keys() == {
        "disguise",
        "dropout",
        "threshold",
    }
