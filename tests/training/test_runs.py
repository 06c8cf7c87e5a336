import json
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from filelock import FileLock
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_corpus import CPU, DIM, PRODUCTS, SMALL, as_options, make_toy, small

import eventcap
from eventcap.core.cache import Recipe
from eventcap.core.errors import EventcapError
from eventcap.dataset.annotations import read_annotations
from eventcap.inference.cached import predict
from eventcap.runs.run import Run
from eventcap.training.history import History
from eventcap.training.new_run import new_run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="module")
def trained(toy, fit, tmp_path_factory):
    fit(toy.corpus(), run := tmp_path_factory.mktemp("run"), small("paper", epochs=2, batch_size=4, validations=2))
    return run


@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_a_run_killed_three_times_ends_with_the_same_weights(toy, cli, tmp_path, preset):
    changes = SMALL | {"epochs": 16, "batch_size": 2, "validations": 5}  # so checkpoints fall within epochs
    command = ["train", *toy.options, "--preset", preset, *as_options(changes), "--run"]
    cli(*command, tmp_path / "whole")

    for delay in (0.0, 0.02, 0.05):
        arguments = [sys.executable, "-m", "eventcap", *command, tmp_path / "killed"]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            assert any(line.startswith("Validated") for line in process.stderr)
            time.sleep(delay)
            process.kill()
        assert not History.load(tmp_path / "killed").finished
    assert "Resuming" in cli(*command, tmp_path / "killed").stderr

    assert contents(tmp_path / "killed") == contents(tmp_path / "whole")


def test_another_seed_gives_another_run(toy, fit, trained, tmp_path):
    fit(toy.corpus(), tmp_path, small("paper", epochs=2, batch_size=4, validations=2, seed=1))
    assert contents(tmp_path)["last.safetensors"] != contents(trained)["last.safetensors"]


def test_another_run_is_refused_with_what_changed(toy, fit, trained, tmp_path):
    before, settings = contents(trained), small("paper", epochs=2, batch_size=4, validations=2)
    (edited := tmp_path / "edited.json").write_text(toy.train.read_text().replace("powder", "gloss", 1))
    for corpus, changes, message in [
        (toy.corpus(), {"epochs": 3}, "epochs was 2 and is now 3"),
        (toy.corpus(["motion"]), {}, "streams was"),
        (replace(toy, train=edited).corpus(), {}, ": the training annotations changed. "),
        (replace(toy, val=toy.train).corpus(), {}, "the set of validation videos changed"),
    ]:
        with pytest.raises(EventcapError, match=message):
            fit(corpus, trained, settings.changed(changes))

    (reordered := tmp_path / "same.json").write_text(json.dumps(json.loads(toy.train.read_text())[::-1], indent=3))
    assert fit(replace(toy, train=reordered).corpus(), trained, settings).finished
    assert contents(trained) == before


def test_what_is_left_of_another_run_is_neither_used_nor_overwritten(toy, fit, trained, tmp_path):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    (tmp_path / "run.json").unlink()
    with pytest.raises(EventcapError, match=r"but no run\.json"):
        fit(toy.corpus(), tmp_path, small("tuned"))
    assert contents(tmp_path).items() < contents(trained).items()


def test_using_an_unfinished_run_or_its_training_videos_is_pointed_out(toy, trained, tmp_path, caplog):
    predict(trained, toy.cache, [read_annotations(toy.val)])
    assert not caplog.text
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    (tmp_path / "checkpoint.pt").touch()
    predict(tmp_path, toy.cache, [read_annotations(toy.train)])
    assert "has not finished training" in caplog.text
    assert "trained on 7 of these 7 videos" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r'time": "00:', 'time": "05:', "start after their video ends.*in seconds"),
        (r"Apply[a-z ]+", "...", "no words"),
        (r"Apply", r"\\ud83d", "half a character"),
    ],
)
def test_annotations_that_cannot_be_learnt_from_are_refused(toy, fit, tmp_path, pattern, replacement, message):
    (edited := tmp_path / "edited.json").write_text(re.sub(pattern, replacement, toy.train.read_text()))
    with pytest.raises(EventcapError, match=message):
        fit(replace(toy, train=edited).corpus(), tmp_path / "run", small("baseline"))


def test_two_commands_cannot_train_one_run(toy, fit, tmp_path):
    with FileLock(tmp_path / ".eventcap-lock"), pytest.raises(EventcapError, match="another process"):
        fit(toy.corpus(), tmp_path, small("tuned"))


def test_a_non_finite_loss_names_the_videos_and_keeps_the_checkpoint(toy, tmp_path, fit):
    with pytest.raises(EventcapError, match=r"finite on the videos train\d\."):
        fit(toy.corpus(), tmp_path / "run", small("baseline", batch_size=1, learning_rate=1e30))
    kept = torch.load(tmp_path / "run/checkpoint.pt", weights_only=True)["network"]
    assert all(weight.isfinite().all() for weight in kept.values())


def test_a_deadline_ends_a_long_schedule_with_a_usable_run(toy, fit, tmp_path, caplog):
    history = fit(toy.corpus(), tmp_path, small("tuned", epochs=1_000_000), deadline=time.monotonic() + 4)
    assert history.validations[-1]["epoch"] == history.validations[-1]["step"] / 4 < 1_000_000
    assert "The time limit allowed" in caplog.text
    assert Run.load(tmp_path).record.calibration
    assert all(predict(tmp_path, toy.cache, toy.val, settings={"threshold": 0}).values())


def test_tensorboard_shows_losses_scores_and_settings(trained):
    board = EventAccumulator(str(trained / "tensorboard")).Reload()
    assert [point.step for point in board.Scalars("train/caption")] == [2, 4]
    recorded = [scores["f1"] for scores in History.load(trained).validations]
    assert [point.value for point in board.Scalars("validation/f1")] == pytest.approx(recorded)
    assert b'"learning_rate"' in board.Tensors("run/text_summary")[0].tensor_proto.string_val[0]


@pytest.mark.parametrize(("keep", "best"), [("best", 1), ("last", 2)])
def test_the_best_has_the_highest_meteor_plus_soda(keep, best):
    history = History()
    for meteor, soda in [(9, 1), (6, 6), (1, 9)]:
        history.add({"meteor": meteor, "soda_c": soda}, keep=keep)
    assert history.best == best


@pytest.mark.parametrize("preset", ["paper", "tuned"])
def test_fine_tuning_follows_words_into_a_new_vocabulary(toy, fit, tmp_path, preset):
    fit(toy.corpus(), old_run := tmp_path / "old", small(preset, epochs=1))
    other = make_toy(tmp_path, products=("bronzer", "glitter", "toner", *PRODUCTS[:2]))
    old, new = Run.load(old_run), new_run(other.corpus(), small(preset, seed=5), old_run, CPU)

    assert "glitter" in {word.strip() for word in set(new.record.words) - set(old.record.words)}
    words = "Apply blush on the cheek nose forehead"
    assert old.blueprint.vocabulary.encode(words) != new.blueprint.vocabulary.encode(words)
    for layer in ("embedding", "output"):
        rows = (
            getattr(run.network.describer, layer).weight[run.blueprint.vocabulary.encode(words)] for run in (old, new)
        )
        assert torch.equal(*rows)
    assert torch.equal(old.network.describer.state_gates.weight, new.network.describer.state_gates.weight)
    assert fit(other.corpus(), tmp_path / "new", small(preset, epochs=1), init=old_run).finished
    with pytest.raises(EventcapError, match="another shape"):
        fit(other.corpus(), tmp_path / "wider", small(preset, width=128), init=old_run)


def test_missing_videos_stop_training_before_it_starts(tmp_path, cli):
    toy = make_toy(tmp_path)
    toy.cache.path("motion", "train3").unlink()
    command = ["train", *toy.options, "--run", tmp_path / "run", *as_options(SMALL | {"epochs": 1})]
    assert "train3" in cli(*command, expect=1).stderr
    assert not (tmp_path / "run").exists()
    assert "6 of 7 videos" in cli(*command, "--skip-missing").stdout


def test_features_made_another_way_are_refused(toy, trained, tmp_path):
    other = make_toy(tmp_path).cache
    shutil.rmtree(other.stream_directory("motion"))
    other.write("motion", "val0", np.ones((4, DIM)), duration=2, source="", recipe=Recipe("imported", 2, DIM))
    with pytest.raises(EventcapError, match=r"fps is 2\.0, not 1\.0"):
        predict(trained, other, [read_annotations(toy.val)])


@pytest.mark.parametrize("name", ["run.json", "weights.safetensors"])
def test_a_damaged_run_names_the_file(trained, tmp_path, name):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_bytes((trained / name).read_bytes()[:300])
    with pytest.raises(EventcapError, match=f"{name}: damaged"):
        Run.load(tmp_path)


def test_predict_writes_a_submission_for_videos_with_no_events(toy, cli, trained, tmp_path):
    listed = [
        {"video_id": video["video_id"], "video_duration": video["duration"]}
        for video in json.loads(toy.val.read_text())
    ]
    (test := tmp_path / "test.json").write_text(json.dumps(listed))
    source = ["--run", trained, "--cache", toy.cache.directory]
    cli("predict", *source, "--annotations", test, "--out", out := tmp_path / "results.json")

    assert json.loads(out.read_text()).keys() == {"results", "version", "external_data"}
    scores = [
        json.loads(cli("evaluate", "--annotations", toy.val, *way, "--json").stdout)
        for way in (source, ["--predictions", out])
    ]
    assert scores[0] == scores[1]
    history = History.load(trained)
    assert scores[0]["f1"] == pytest.approx(history.validations[history.best]["f1"], abs=0.01)


def test_a_run_on_imported_features_points_to_predict(trained):
    with pytest.raises(EventcapError, match=r"cannot read raw video.*eventcap predict"):
        eventcap.load(trained).caption("lesson.mp4")


@pytest.mark.parametrize("name", ["weights.safetensors", "run.json"])
def test_damage_that_still_parses_is_caught(trained, tmp_path, name):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    whole = (trained / name).read_bytes()
    damaged = (
        whole.replace(b"powder", b"powdes") if name == "run.json" else whole[:-60_000] + bytes(50_000) + whole[-10_000:]
    )
    (tmp_path / name).write_bytes(damaged)
    with pytest.raises(EventcapError, match=f"{name}: damaged.*checksum"):
        Run.load(tmp_path)


@pytest.mark.parametrize(
    "name", ["checkpoint.pt", "weights.safetensors", "last.safetensors", "history.json", "run.json"]
)
def test_a_users_own_file_in_the_run_directory_is_left_whole(toy, fit, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(EventcapError, match=name):
        fit(toy.corpus(), tmp_path, small("tuned"))
    assert (tmp_path / name).read_text() == "mine"


def test_a_failure_while_scoring_loses_nothing(toy, fit, trained, tmp_path, monkeypatch):
    settings = small("paper", epochs=2, batch_size=4, validations=2)
    with monkeypatch.context() as patch:
        patch.setattr("eventcap.metrics.java.JAVA", tmp_path / "no-java")
        with pytest.raises((EventcapError, OSError), match=r"Java|java"):
            eventcap.train(
                toy.train, toy.cache, tmp_path / "run", val=toy.val, preset="paper", settings=settings.values()
            )
    assert torch.load(tmp_path / "run/checkpoint.pt", weights_only=True)["schedule"]["step"] == 2
    assert predict(tmp_path / "run", toy.cache, toy.val)

    whole = (tmp_path / "run/checkpoint.pt").read_bytes()
    (tmp_path / "run/checkpoint.pt").write_bytes(whole[:200_000] + bytes(50_000) + whole[250_000:])
    with pytest.raises(EventcapError, match=r"checkpoint\.pt: damaged"):
        fit(toy.corpus(), tmp_path / "run", settings)
    (tmp_path / "run/checkpoint.pt").write_bytes(whole)
    assert fit(toy.corpus(), tmp_path / "run", settings) == History.load(trained)
    assert contents(tmp_path / "run")["weights.safetensors"] == contents(trained)["weights.safetensors"]


def test_a_kill_before_the_first_checkpoint_leaves_a_run_that_can_start(toy, fit, trained, tmp_path):
    shutil.copy(trained / "run.json", tmp_path)
    fit(toy.corpus(), tmp_path, small("paper", epochs=2, batch_size=4, validations=2))
    assert contents(tmp_path) == contents(trained)


def test_a_finished_run_clears_its_own_checkpoint_and_no_other(toy, fit, trained, tmp_path):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    settings, path = small("paper", epochs=2, batch_size=4, validations=2), tmp_path / "checkpoint.pt"
    own = {"network": {}, "result": {}, "history": History.load(trained).stored()}
    for state, is_kept in [
        ({"weight": torch.ones(2)}, True),
        (own | {"history": History().stored()}, True),
        (own, False),
    ]:
        torch.save(state, path)
        assert fit(toy.corpus(), tmp_path, settings).finished
        assert path.exists() == is_kept
    path.write_text("mine")
    fit(toy.corpus(), tmp_path, settings)
    assert path.read_text() == "mine"
