import json

import numpy as np
import pytest
from torch import equal
from toy_corpus import AREAS, CPU, PRODUCTS, make_toy, small

from eventcap.concepts.detection import average_precision, event_frames
from eventcap.concepts.mining import mine_concepts
from eventcap.concepts.stream import build_concepts, stored_concepts
from eventcap.core.cache import Features
from eventcap.core.records import Event
from eventcap.dataset.annotations import read_annotations
from eventcap.training.new_run import new_run


def test_concepts_are_the_most_frequent_nouns_and_verbs():
    sentences = ["Apply powder on the nose", "Apply the powder gently", "It is on the brush, apply it"]
    assert mine_concepts(sentences) == ["apply", "powder", "brush", "nose"]
    assert mine_concepts(sentences, count=2) == ["apply", "powder"]


def test_both_taggers_mostly_agree_on_youmakeup(shared, monkeypatch):
    monkeypatch.setattr("nltk.data.path", [str(shared / "data/nltk_data")])
    videos = read_annotations(shared / "data/youmakeup/val.json").videos.values()
    sentences = [event.sentence for video in videos for event in video.events]
    lexicon, perceptron = (set(mine_concepts(sentences, tagger=tagger)) for tagger in ("lexicon", "perceptron"))
    assert 80 <= len(lexicon & perceptron) < 100


def test_frames_take_their_events_words_and_the_rest_are_left_out():
    features = Features(np.arange(10.0)[:, None], fps=1, duration=10)
    events = [Event(1, 3, "Use powder"), Event(2, 4, "Use a brush"), Event(8, 8, "Smile"), Event(50, 60, "Brush")]
    rows, targets = event_frames(features, events, ["powder", "brush"])
    assert rows[:, 0].tolist() == [1, 2, 3, 8]
    assert targets.tolist() == [[1, 0], [1, 1], [0, 1], [0, 0]]


@pytest.mark.parametrize(("scores", "expected"), [([4, 3, 2, 1], (1 + 2 / 3) / 2), ([1, 1, 1, 1], 0.5)])
def test_average_precision(scores, expected):
    assert average_precision(np.array(scores), np.array([True, False, True, False])) == pytest.approx(expected)


def test_the_command_learns_the_concepts_and_writes_them_for_every_video(tmp_path, cli):
    toy = make_toy(tmp_path)
    build_concepts(toy.train, toy.cache, count=2)  # to be replaced

    result = json.loads(cli("build-concepts", *toy.options, "--json").stdout)

    assert set(result["concepts"]) == {"apply", *PRODUCTS, *AREAS}
    assert result["mean_ap"] > 95
    assert toy.cache.videos("concepts") == toy.cache.videos("appearance")
    step = read_annotations(toy.val).videos["val0"].events[0]
    row = toy.cache.read("concepts", "val0").values[int(step.start) + 1]
    assert {result["concepts"][index] for index in np.argsort(-row)[:3]} == set(step.sentence.lower().split()) - {
        "on",
        "the",
    }


def test_training_reuses_only_concepts_from_its_own_videos_and_captions(tmp_path):
    toy = make_toy(tmp_path)
    toy.cache.path("appearance", "unrelated").write_bytes(b"damaged")
    build_concepts(toy.train, toy.cache, count=3)
    reused = new_run(toy.corpus(), small("paper"), None, CPU)
    stored = stored_concepts(toy.cache).detector.perceptron.output.weight
    assert equal(reused.network.concept_detector.perceptron.output.weight, stored)

    toy.train.write_text(toy.train.read_text().replace("powder", "sponge", 1))
    assert "sponge" in new_run(toy.corpus(), small("paper"), None, CPU).record.concepts
    assert len(stored_concepts(toy.cache).words) == 3
