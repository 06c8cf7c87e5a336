"""No tensor is left on the CPU when the network is on a card."""

import pytest
import torch
from pretend_gpu import CARD, PretendGpu, on_card
from toy_corpus import small

from eventcap.dataset.batches.sampler import Footage
from eventcap.hardware import Hardware
from eventcap.inference.prediction import Predictor
from eventcap.model.presets import PRESETS
from eventcap.runs.weights import save_weights
from eventcap.training.batches import Syllabus, stream_batches
from eventcap.training.learner import Learner
from eventcap.training.new_run import new_run
from eventcap.training.processes import Processes
from eventcap.training.schedule import Schedule

pytestmark = pytest.mark.filterwarnings("ignore:.*CUDA is not available")


def test_the_stand_in_catches_what_a_card_would():
    with PretendGpu():
        there = torch.ones(3, device=CARD) * torch.tensor(2.0)
        assert there.cpu().numpy().tolist() == [2, 2, 2]
        for mistake in (
            lambda: there + torch.arange(3),
            lambda: there[1:].numpy(),
            lambda: torch.ones(3)[there.long()],
        ):
            with pytest.raises((RuntimeError, TypeError), match="card"):
                mistake()


@pytest.mark.parametrize("preset", PRESETS)
def test_training_and_predicting_keep_to_the_card(toy, tmp_path, monkeypatch, preset):
    monkeypatch.setattr("eventcap.concepts.detection.FEWEST_STEPS", 2)
    corpus = toy.corpus()
    processes = Processes(Hardware(CARD))
    with PretendGpu():
        run = new_run(corpus, small(preset, threshold=0), None, processes.hardware)
        learner = Learner(run, processes)
        assert on_card(
            learner.step(next(stream_batches(Syllabus(corpus, run), run, processes, 0)).samples, Schedule(10))
        )
        save_weights(run.network, tmp_path / "weights.safetensors")
        samples = [Footage.cached(toy.cache, cached, corpus.streams) for cached in corpus.val.videos]
        for true_segments in (False, True):
            assert all(one.events for one in Predictor(run, processes.hardware, true_segments).predict(samples))
