"""The default preset on what users bring: any length, nesting and script, wild values, and a corpus that grows."""

import json
import shutil
import zlib

import numpy as np
import pytest

import eventcap
from eventcap.core.cache import Recipe
from eventcap.dataset.annotations import read_annotations
from eventcap.metrics.localisation import localisation_scores
from eventcap.runs.record import RunRecord

DIM = 16
STEPS = ["Heat the PVC to 180°C (not more).", "把洋葱切成小块。", " ".join(f"w{number}" for number in range(45))]
WHOLE = "Make a pipe"
QUICK = {"width": 32, "heads": 2, "levels": 3, "caption_width": 64, "validations": 1, "disguise": False}
QUICK |= {"epochs": 60, "learning_rate": 8e-3}


def video(seed, sentences=STEPS, whole=WHOLE):
    """Four steps in 80 rows. `whole` encloses the second and the third."""
    random = np.random.default_rng(seed)
    spans = np.cumsum([(random.integers(3, 7), random.integers(8, 13)) for _ in range(4)]).reshape(-1, 2).tolist()
    steps = [(*span, sentences[random.integers(len(sentences))]) for span in spans]
    steps += [(spans[1][0] - 1, spans[2][1] + 1, whole)] if whole else []
    values = 0.3 * random.normal(size=(80, DIM))
    for start, end, sentence in steps:
        values[start:end] += np.random.default_rng(zlib.crc32(sentence.encode())).normal(size=DIM)
    return values.astype(np.float32), sorted(steps)


def store(folder, name, videos):
    entries = {}
    for number, (values, steps) in enumerate(videos):
        stored = {"duration": len(values), "source": f"{name}{number}", "recipe": Recipe("imported", 1, DIM)}
        eventcap.FeatureCache(folder / "cache").write("rows", f"{name}{number}", values, **stored)
        entries[f"{name}{number}"] = {"timestamps": [s[:2] for s in steps], "sentences": [s[2] for s in steps]}
    (folder / f"{name}.json").write_text(json.dumps(entries))
    return folder / f"{name}.json"


def joined(videos):
    steps = [(80 * n + start, 80 * n + end, text) for n, (_, own) in enumerate(videos) for start, end, text in own]
    return np.concatenate([values for values, _ in videos]), steps


def share_found(run, file):
    """Of the true steps: at a tIoU of 0.7, with their very sentence."""
    events, found = eventcap.predict(run, file.parent / "cache", file), []
    for name, truth in read_annotations(file).videos.items():
        for step in truth.events:
            slack = 0.15 * (step.end - step.start)
            near = (e for e in events[name] if abs(e.start - step.start) + abs(e.end - step.end) <= 2 * slack)
            found.append(step.sentence in {event.sentence for event in near})
    return np.mean(found)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It trains on short videos and a long one. One has values of 1e30."""
    folder = tmp_path_factory.mktemp("corpus")
    videos = [video(seed) for seed in range(14)]
    videos[3][0][10:13, 2] = 1e30
    val = store(folder, "val", [video(seed) for seed in range(100, 106)])
    eventcap.train(store(folder, "train", videos), folder / "cache", folder / "run", val=val, settings=QUICK)
    return folder


def test_nested_steps_come_back_as_typed_in_spite_of_a_wild_value(folder):
    assert share_found(folder / "run", folder / "val.json") >= 0.85
    events = eventcap.predict(folder / "run", folder / "cache", folder / "val.json")
    assert {event.sentence for own in events.values() for event in own} == {*STEPS, WHOLE}
    assert sum(map(len, events.values())) == pytest.approx(30, rel=0.2)


def test_a_long_video_is_as_good_as_its_pieces(folder):
    pieces = [video(seed) for seed in range(200, 240)]
    results = []
    for file in (store(folder, "pieces", pieces), store(folder, "long", [joined(pieces)])):
        events = eventcap.predict(folder / "run", folder / "cache", file)
        results.append(localisation_scores(events, [read_annotations(file).videos]))
    assert results[1] == pytest.approx(results[0], abs=5)
    described = eventcap.predict(folder / "run", folder / "cache", file, true_segments=True)["long0"]
    assert [(event.start, event.end) for event in described] == [step[:2] for step in joined(pieces)[1]]


def test_one_long_training_video_is_learnt_in_windows_and_calibrated_on_its_end(tmp_path):
    long = store(tmp_path, "long", [joined([video(seed, STEPS[:2], None) for seed in range(14)])])
    val = store(tmp_path, "val", [video(seed, STEPS[:2], None) for seed in range(100, 104)])
    eventcap.train(long, tmp_path / "cache", tmp_path / "run", val=val, settings=QUICK | {"max_rows": 80, "epochs": 25})
    record = RunRecord.load(tmp_path / "run")
    assert (record.window_rows, record.held_back.starts) == (80, {"long0": 11 * 80})
    assert record.calibration
    assert share_found(tmp_path / "run", val) >= 0.85


def test_a_video_of_nothing_or_of_something_else_has_no_events(folder):
    captioner, (values, _) = eventcap.load(folder / "run"), video(300)
    assert captioner.caption({"rows": values})
    quiet = 0.3 * np.random.default_rng(0).normal(size=values.shape)
    for rows in (0 * values, np.tile(values[12], (80, 1)), quiet, values + 20):
        assert captioner.caption({"rows": rows}) == []
    insistent = eventcap.load(folder / "run", settings={"allow_empty": False})
    assert len(insistent.caption({"rows": np.tile(quiet, (9, 1))})) == 1


def test_the_threshold_is_fitted_without_the_validation_videos(folder, tmp_path):
    records = []
    for val in (folder / "val.json", store(folder, "other", [video(7, ["Something else"])])):
        run = tmp_path / val.stem
        eventcap.train(folder / "train.json", folder / "cache", run, val=val, settings=QUICK | {"epochs": 3})
        records.append(RunRecord.load(run))
    assert records[0].calibration == records[1].calibration is not None
    assert 0 < len(records[0].held_back.starts) < 4


def test_fine_tuning_learns_new_steps_keeps_the_old_and_knows_its_lineage(folder, tmp_path, caplog):
    steps = ["Sand a plank", "Drill a hole"]
    new, new_val = (
        store(folder, name, [video(n + k, steps, None) for k in range(4)])
        for name, n in (("new", 400), ("new-val", 500))
    )
    eventcap.train(new, folder / "cache", tmp_path / "tuned", val=new_val, init=folder / "run", settings={"epochs": 40})
    assert RunRecord.load(tmp_path / "tuned").calibration == RunRecord.load(folder / "run").calibration
    assert "4 video(s) with 16 events are too few" in caplog.text
    assert share_found(tmp_path / "tuned", new_val) >= 0.8
    assert share_found(tmp_path / "tuned", folder / "val.json") >= 0.8 * share_found(
        folder / "run", folder / "val.json"
    )

    eventcap.train(
        new, folder / "cache", tmp_path / "again", val=new_val, init=tmp_path / "tuned", settings={"epochs": 1}
    )
    assert RunRecord.load(tmp_path / "again").settings["learning_rate"] == QUICK["learning_rate"] / 4
    eventcap.evaluate(annotations=folder / "train.json", run=tmp_path / "again", cache=folder / "cache")
    assert "trained on 14 of these 14 videos" in caplog.text


def test_several_files_train_together_unless_they_disagree(folder, tmp_path, caplog):
    files, cache = [folder / "train.json", folder / "val.json"], shutil.copytree(folder / "cache", tmp_path / "cache")
    shutil.copy(cache / "rows/val0.h5", cache / "rows/renamed.h5")
    entries = json.loads(files[1].read_text())
    (renamed := tmp_path / "renamed.json").write_text(json.dumps({"renamed": entries["val0"]}))
    summary = eventcap.train(files, cache, tmp_path / "run", val=renamed, settings=QUICK | {"epochs": 1})
    assert summary.corpus.train.describe() == "20 of 20 videos"
    assert "trained on 1 of these 1 videos" in caplog.text

    (other := tmp_path / "other.json").write_text(json.dumps({"val0": entries["val1"]}))
    with pytest.raises(eventcap.EventcapError, match=r"other\.json: an earlier file has other events for 'val0'"):
        eventcap.train([*files, other], cache, tmp_path / "refused")
