import csv

import pytest
import torch
from PIL import Image
from toy_corpus import CPU, DIM, SMALL, as_options

from eventcap.core.cache import Features
from eventcap.core.errors import UsageError
from eventcap.dataset.batches.sampler import Footage
from eventcap.inference.prediction import Predictor
from eventcap.inference.reading import to_inputs
from eventcap.training.ablations.rows import plan_rows
from eventcap.training.batches import to_targets
from eventcap.training.new_run import new_run


@pytest.fixture(scope="module")
def build(toy):
    """The untrained run of a row, and a sample for it."""
    settings = {row.run: row.settings for row in plan_rows("motion", "appearance", SMALL)}  # not the default order

    def build(name):
        corpus = toy.corpus(settings[name].network.streams)
        run = new_run(corpus, settings[name], None, CPU)
        footage = Footage.cached(toy.cache, corpus.train.videos[0], corpus.streams)
        return run, run.sampler.sample(footage, run.sampler.whole(footage))

    return build


def outputs(run, inputs):
    return run.network.eval().segmenter(run.network.with_concepts(inputs))


def pyramid_inputs(run):
    return [pyramid.projection.in_features for pyramid in run.network.segmenter.fusion.pyramids]


def test_late_fusion_has_a_pyramid_a_stream_and_early_fusion_one_for_all(build):
    assert pyramid_inputs(build("late")[0]) == [DIM, DIM]
    assert pyramid_inputs(build("early")[0]) == [2 * DIM]
    assert [build(name)[0].settings.network.streams for name in ("appearance", "motion")] == [
        ("motion",),
        ("appearance",),
    ]


def test_the_concept_detector_is_a_frozen_extra_stream_on_the_appearance_features(build):
    run, sample = build("concepts")
    assert pyramid_inputs(run) == [DIM, DIM, len(run.record.concepts)]
    assert run.record.concept_stream == "motion"
    detector, inputs = run.network.concept_detector, to_inputs([sample], CPU)
    assert not detector.training
    assert not any(parameter.requires_grad for parameter in detector.parameters())
    before = outputs(run, inputs).queries
    detector.perceptron.output.bias.data += 3
    assert not torch.allclose(outputs(run, inputs).queries, before)


def test_the_classification_head_learns_the_labels_and_without_it_there_is_one_class(build):
    (on, sample), (off, _) = build("classification"), build("late")
    assert on.record.labels == ("cheek", "forehead", "nose")
    assert [(on.record.labels[i],) for i in to_targets([sample], on, CPU).labels.argmax(1)] == [
        e.labels for e in sample.events
    ]
    assert to_targets([sample], off, CPU).labels.tolist() == [[1]] * len(sample.events)
    assert [outputs(run, to_inputs([sample], CPU)).label_logits.shape[-1] for run in (on, off)] == [3, 1]


@pytest.mark.parametrize(("name", "most"), [("paper", 10), ("max-7", 7), ("max-5", 5), ("max-3", 3)])
def test_the_counter_sets_the_number_of_events_up_to_its_maximum(build, name, most):
    run, sample = build(name)
    for favoured, expected in ((-1, most), (0, 1)):
        run.network.segmenter.heads[-1].counter.bias.data.zero_()[favoured] = 99
        footage = Footage.in_memory([Features(rows, 1, len(rows)) for rows in sample.streams])
        assert len(next(Predictor(run, CPU).predict([footage])).events) == expected


def test_the_baseline_is_pdvc_on_the_motion_stream(build):
    run, sample = build("baseline")
    assert (run.settings.network.streams, sample.grid.rows, run.network.concept_detector) == (
        ("appearance",),
        100,
        None,
    )
    assert outputs(run, to_inputs([sample], CPU)).label_logits.shape == (2, 1, 10, 1)


def test_a_switch_of_the_tables_cannot_be_set():
    with pytest.raises(UsageError, match="fusion"):
        plan_rows("a", "b", {"fusion": "early"})


def test_two_shards_train_each_setting_once_and_write_the_tables(toy, cli, tmp_path):
    command = [
        "ablate",
        *toy.options,
        "--out",
        tmp_path,
        "--appearance",
        "appearance",
        "--motion",
        "motion",
        "--seeds",
        2,
    ]
    command += as_options(SMALL | {"epochs": 1, "max_rows": 32})
    first = cli(*command, "--shard", "0/2")
    assert not (tmp_path / "tables.md").exists()
    second = cli(*command)

    assert [done.stderr.count("Training: ") for done in (first, second)] == [11, 11]
    assert second.stdout.strip() == (tmp_path / "tables.md").read_text().strip()
    assert "(137.23)" in second.stdout
    rows = list(csv.DictReader((tmp_path / "tables.csv").read_text().splitlines()))
    assert [sum(row["table"] == table for row in rows) for table in "1234"] == [2, 4, 4, 6]
    everything, many, few = rows[-3:]
    assert [row["videos"] for row in (everything, many, few)] == ["3", "1", "2"]
    assert float(everything["recall"]) == pytest.approx(
        (float(many["recall"]) + 2 * float(few["recall"])) / 3, abs=0.02
    )
    assert float(everything["precision_deviation"]) > 0
    assert Image.open(tmp_path / "tables.png").width > 1000
