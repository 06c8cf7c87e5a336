"""What the commands do, from Python; and parts that are defined here and not in eventcap."""

import json
import shutil
from typing import ClassVar

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from toy_corpus import SMALL

import eventcap
from eventcap.core.settings import Section
from eventcap.model.dense.frames import row_shares
from eventcap.model.records import Caption, Lesson, Loss, Proposals, Spans


class Runs(eventcap.Segmenter):
    """An event is a run of rows whose features are large."""

    loss_weights: ClassVar = {"inside": 1.0, "caption": 1.0}

    class Settings(Section):
        shortest: int = 2

    def __init__(self, settings, blueprint):
        super().__init__(settings, blueprint)
        self.query_width = sum(blueprint.dims)
        self.inside = nn.Linear(1, 1)

    def forward(self, inputs):
        rows = torch.cat(inputs.streams, dim=1)
        logits = self.inside(rows.square().mean(1, keepdim=True).log())[:, 0].float()
        return list(zip(rows.split(inputs.layout.lengths), logits.split(inputs.layout.lengths), strict=True))

    def criterion(self, outputs, targets):
        loss, queries = 0, []
        for (rows, logits), segments in zip(outputs, targets.segments.split(targets.counts), strict=True):
            shares = row_shares(segments, len(rows))
            loss += functional.binary_cross_entropy_with_logits(logits, shares.sum(0).clamp(max=1))
            queries.append(functional.normalize(shares, p=1) @ rows)
        spans = Spans(torch.repeat_interleave(torch.tensor(targets.counts)), targets.segments, torch.cat(queries))
        return Lesson({"inside": Loss(loss, len(outputs))}, spans, list(range(len(spans.video))))

    def propose(self, outputs, least_confidence, given):
        proposals = []
        for rows, logits in outputs:
            edges = functional.pad((logits > 0).int(), (1, 1)).diff().nonzero().view(-1, 2)
            segments = edges[edges.diff()[:, 0] >= self.settings.shortest] / len(rows)
            shares = functional.normalize(row_shares(segments, len(rows)), p=1)
            proposals.append(Proposals(segments, shares @ logits.sigmoid(), shares @ rows))
        return proposals


class Keywords(eventcap.Describer):
    """Says each word that it sees, in no order."""

    def __init__(self, settings, blueprint, query_width):
        super().__init__(settings, blueprint, query_width)
        self.words = [word.strip() for word in blueprint.vocabulary.words]
        self.seen = nn.Linear(query_width, len(self.words))

    def forward(self, inputs, spans, sentences):
        said = torch.tensor([[word in sentence.split() for word in self.words] for sentence in sentences]).float()
        said = said.view(len(sentences), len(self.words))
        return functional.binary_cross_entropy_with_logits(
            self.seen(spans.queries).float(), said, reduction="none"
        ).sum(1)

    def describe(self, inputs, spans, decoding):
        return [[Caption(" ".join(np.array(self.words)[row]))] for row in (self.seen(spans.queries) > 0).numpy()]


def test_a_segmenter_and_a_describer_of_ones_own_train_save_load_and_predict(toy, cli, tmp_path):
    settings = {"segmenter": Runs, "describer": Keywords, "shortest": 3, "epochs": 30, "learning_rate": 0.05}
    settings |= {"disguise": False, "validations": 1}
    summary = eventcap.train(annotations=toy.train, val=toy.val, cache=toy.cache, run=tmp_path, settings=settings)
    assert summary.scores["f1"] > 90

    truth = summary.corpus.train.videos[0].video
    features = {stream: toy.cache.read(stream, truth.id) for stream in toy.cache.streams()}
    for found, true in zip(eventcap.load(tmp_path).caption(features), truth.events, strict=True):
        assert (found.start, found.end) == (true.start, true.end)
        assert set(found.sentence.split()) >= set(true.sentence.split()[1:])


def test_a_run_never_imports_its_plug_in_unasked(toy, cli, tmp_path):
    shutil.copy(__file__, tmp_path / "mine.py")
    (tmp_path / "mine.py").write_text((tmp_path / "mine.py").read_text().replace("from toy_corpus import SMALL", ""))
    cli("train", *toy.options, "--run", "run", "--set", "segmenter=mine.py:Runs", "--set", "epochs=1", cwd=tmp_path)
    command = ["predict", "--run", "run", "--cache", toy.cache.directory, "--annotations", toy.val, "--out", "out.json"]
    assert "Name its file with --plugin" in cli(*command, cwd=tmp_path, expect=1).stderr
    assert "3 of 3 videos" in cli(*command, "--plugin", "mine.py", cwd=tmp_path).stdout


@pytest.fixture(scope="module")
def run(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    eventcap.train(
        str(toy.train), str(toy.cache.directory), str(folder), val=str(toy.val), settings=SMALL | {"epochs": 8}
    )
    return folder


def test_decoding_changes_with_no_new_training(toy, cli, run, tmp_path):
    usual, eager = (eventcap.predict(run, toy.cache, toy.val, settings=s) for s in ({}, {"threshold": 0.001}))
    assert len(eager["val0"]) > len(usual["val0"])
    source = ["--run", run, "--cache", toy.cache.directory, "--annotations", toy.val, "--set", "threshold=0.001"]
    cli("predict", *source, "--out", tmp_path / "out.json", "--bare")
    assert len(json.loads((tmp_path / "out.json").read_text())["val0"]) == len(eager["val0"])
    counted = json.loads(cli("evaluate", *source, "--json").stdout)["predicted_events"]
    assert counted == pytest.approx(np.mean([len(events) for events in eager.values()]))


def test_training_again_with_other_decoding_only_stores_that(toy, run, tmp_path):
    shutil.copytree(run, tmp_path, dirs_exist_ok=True)
    eventcap.train(toy.train, toy.cache, tmp_path, val=toy.val, settings={"threshold": 0.001})
    assert (tmp_path / "weights.safetensors").read_bytes() == (run / "weights.safetensors").read_bytes()
    eager = eventcap.predict(run, toy.cache, toy.val, settings={"threshold": 0.001})
    assert eventcap.predict(tmp_path, toy.cache, toy.val) == eager


def test_features_in_memory_give_what_predict_gives_and_bad_ones_are_named(toy, run):
    captioner = eventcap.load(run, settings={"threshold": 0.001})
    rows = {stream: toy.cache.read(stream, "val1").values for stream in ("appearance", "motion")}
    expected = eventcap.predict(run, toy.cache, toy.val, settings={"threshold": 0.001})["val1"]
    assert [(e.start, e.end, e.sentence) for e in captioner.caption(rows)] == [
        (e.start, e.end, e.sentence) for e in expected
    ]
    for streams, message in [
        ({"motion": rows["motion"]}, "appearance is not given"),
        (rows | {"motion": rows["motion"][:, :5]}, r"reads \(rows, 24\)"),
        (rows | {"motion": rows["motion"] * np.nan}, "NaN"),
        (rows | {"motion": rows["motion"][:3]}, "not of one video"),
    ]:
        with pytest.raises(eventcap.EventcapError, match=message):
            captioner.caption(streams)


def test_every_public_name_exists():
    assert all(callable(getattr(eventcap, name)) for name in eventcap.__all__)
