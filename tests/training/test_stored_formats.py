"""`tests/stored` is each release's own work: a cache, runs killed after one validation, and their predictions."""

import json
import logging
import shutil
from pathlib import Path

import pytest
import torch
from toy_corpus import CPU

import eventcap
from eventcap.dataset.corpus import load_corpus
from eventcap.runs.record import RunRecord
from eventcap.runs.run import Run
from eventcap.training.new_run import new_run

SOURCES = {"annotations": "train.json", "val": "val.json", "cache": "cache"}
# The folder, its predictions, the options that began it, and the epochs that it validates at.
RUNS = {
    "0.1.0/run": ("predictions.json", {"config": "settings.toml"}, [29, 58, 87]),
    "0.2.0/tuned": ("tuned.json", {"preset": "tuned", "config": "tuned.toml"}, [30, 60, 90]),
    "0.2.0/paper": ("paper.json", {"preset": "paper", "config": "paper.toml"}, [30, 60, 90]),
}


@pytest.fixture(params=RUNS)
def stored(request, tmp_path, monkeypatch):
    release, run = request.param.split("/")
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "stored" / release, tmp_path / "stored"))
    return Path(run), *RUNS[request.param]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_released_run_predicts_as_it_did(stored, precision):
    run, predictions, options, _ = stored
    now = eventcap.predict(run, "cache", "val.json", precision=precision)["val0"]
    then = json.loads(Path(predictions).read_text())["results"]["val0"]
    # The query Segmenter's transformer runs in bf16, and the dense one's does not.
    tolerance = 0.1 if (precision, options.get("preset")) == ("bf16", "paper") else 0.002
    for event, expected in zip(now, then, strict=True):
        assert (event.sentence, list(event.labels)) == (expected["sentence"], expected["labels"])
        figures = [*expected["timestamp"], expected["score"]]
        assert [event.start, event.end, event.score] == pytest.approx(figures, abs=tolerance)


def test_the_command_that_began_a_released_run_finishes_it_with_its_own_settings(stored, caplog):
    run, _, options, epochs = stored
    before = RunRecord.load(run)
    with caplog.at_level(logging.INFO, "eventcap"):
        history = eventcap.train(**SOURCES, run=run, **options).history
    assert f"Resuming at 33%: {epochs[-1]} epochs" in caplog.text
    assert [scores["epoch"] for scores in history.validations] == epochs
    after = RunRecord.load(run).settings
    assert all(after[key] == value for key, value in before.settings.items() if key in after)
    assert not (run / "best.safetensors").exists()
    assert (
        eventcap.evaluate(annotations="val.json", run=run, cache="cache").f1 == history.validations[history.best]["f1"]
    )


def test_a_released_run_can_be_fine_tuned(stored):
    eventcap.train(**SOURCES, run="better", init=stored[0], settings={"epochs": 2, "disguise": True})
    settings = RunRecord.load(Path("better")).settings
    assert (settings["width"], settings["disguise"]) == (32, True)
    is_tuned = stored[0].name != "paper"
    assert (settings["windows"], settings["as_typed"], settings["threshold"] is None) == (is_tuned,) * 3


def test_fine_tuning_carries_a_released_runs_plain_words_over_to_typed_ones(stored):
    old = Run.load(stored[0])
    corpus = load_corpus("train.json", "val.json", eventcap.FeatureCache("cache"))
    new = new_run(corpus, old.settings.changed({"as_typed": True}), stored[0], CPU)
    rows = (run.network.describer.output.weight[run.blueprint.vocabulary.encode("Apply primer")] for run in (old, new))
    assert torch.equal(*rows)


def test_another_command_does_not_resume_a_released_run(stored):
    run, _, options, _ = stored
    with pytest.raises(eventcap.EventcapError, match=r"another run: seed was 0 and is now 3\. "):
        eventcap.train(**SOURCES, run=run, seed=3, **options)
    with pytest.raises(eventcap.EventcapError, match="unlike that of the preset"):
        eventcap.train(**SOURCES, run=run, preset="tuned" if run.name == "paper" else "paper")
