"""Every preset, in both precisions, on features of both stored types."""

import numpy as np
import pytest
import torch
from toy_corpus import CPU, make_toy, small

import eventcap
from eventcap.core.cache import Features
from eventcap.dataset.batches.sampler import Footage
from eventcap.hardware import Hardware
from eventcap.inference.prediction import Predictor
from eventcap.model.presets import PRESETS
from eventcap.training import loop
from eventcap.training.new_run import new_run


@pytest.fixture(scope="module", params=[np.float16, np.float32])
def stored(request, tmp_path_factory):
    toy = make_toy(tmp_path_factory.mktemp("toy"), train=3, val=1, dtype=request.param)
    eventcap.build_concepts(toy.train, toy.cache)
    return toy


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("preset", PRESETS)
def test_train_resume_fine_tune_predict_and_caption(stored, fit, tmp_path, monkeypatch, preset, precision):
    settings = small(preset, width=32, epochs=2, validations=2)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "validate", interrupt)
        fit(stored.corpus(), tmp_path / "run", settings, precision=precision)
    assert len(fit(stored.corpus(), tmp_path / "run", settings, precision=precision).validations) == 2
    assert fit(stored.corpus(), tmp_path / "more", settings, precision=precision, init=tmp_path / "run").finished

    options = {"precision": precision, "settings": {"threshold": 0}}
    events = eventcap.predict(tmp_path / "more", stored.cache, stored.val, **options)["val0"]
    features = {stream: stored.cache.read(stream, "val0") for stream in ("appearance", "motion")}
    assert events
    assert eventcap.load(tmp_path / "more", **options).caption(features) == events


@pytest.mark.parametrize(("preset", "seconds"), [("tuned", 0), ("paper", 0.01), ("baseline", 0.01)])
def test_bf16_does_not_round_the_times_of_a_three_hour_video(toy, preset, seconds):
    """Rounded to bf16, a time after an hour and a half would fall on a grid of 42 s."""
    run = new_run(
        toy.corpus(["motion"]),
        small(preset, width=32, max_rows=512, threshold=0.02 * (preset == "tuned"), windows=False),
        None,
        CPU,
    )
    values = np.resize(toy.cache.read("motion", "val0").values, (10_800, 24))
    sample = Footage.in_memory([Features(values, 1, 10_800)])
    for name, parameter in run.network.named_parameters():
        if "counter.bias" in name:
            parameter.data[-1] = 99

    exact, narrow = (
        next(Predictor(run, Hardware(CPU.device, bf16)).predict([sample])).events for bf16 in (False, True)
    )
    times = {(event.start, event.end) for event in exact}
    near = [any(np.allclose((e.start, e.end), span, rtol=0, atol=seconds) for span in times) for e in narrow]
    assert len(near) > 1
    assert np.mean(near) >= (1 if preset == "tuned" else 0.7)  # near ties may rank other queries first


@pytest.mark.parametrize(
    ("capability", "built_for", "device"),
    [
        ((6, 1), ["sm_75", "sm_90", "compute_120"], "cpu"),
        ((12, 0), ["sm_75", "sm_90a"], "cpu"),
        ((8, 9), ["sm_75", "sm_86"], "cuda:0"),
        ((13, 0), ["sm_120", "compute_120"], "cuda:0"),
    ],
)
def test_auto_passes_over_a_card_that_torch_has_no_kernels_for(monkeypatch, caplog, capability, built_for, device):
    answers = {"is_available": True, "device_count": 1, "get_device_name": "Card"}
    for name, answer in (answers | {"get_device_capability": capability, "get_arch_list": built_for}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert str(Hardware.choose("auto", "fp32").device) == device
    assert ("no kernels for the Card" in caplog.text) == (device == "cpu")
    if device == "cpu":
        with pytest.raises(eventcap.EventcapError, match="no kernels"):
            Hardware.choose("cuda")
