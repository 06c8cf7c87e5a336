"""The rendered videos show what their annotations say, and are the same every time."""

import json
from itertools import pairwise

import av
import numpy as np
import pytest

from eventcap.demo.rendering import render_corpus
from eventcap.demo.routines import PRODUCTS, TOOLS, invent_routine


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    render_corpus(folder, train_videos=2, val_videos=1)
    return folder


def seconds(clock):
    return sum(int(part) * unit for part, unit in zip(clock.split(":"), (3600, 60, 1), strict=True))


def test_a_product_is_on_screen_exactly_during_the_annotated_steps(corpus):
    (entry,) = json.loads((corpus / "val.json").read_text())
    with av.open(corpus / "videos" / entry["name"]) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.format.name) == ("h264", "yuv420p")
        assert stream.duration * stream.time_base == entry["duration"]
        card_edge = {frame.time: frame.to_ndarray(format="rgb24")[170:225, 15:17] for frame in container.decode(stream)}
    spans = [(seconds(step["startime"]), seconds(step["endtime"])) for step in entry["step"].values()]
    for time, pixels in card_edge.items():
        assert (pixels.mean() > 240) == any(start <= time < end for start, end in spans), time


def test_rendering_is_repeatable_and_the_seed_changes_it(corpus, tmp_path):
    render_corpus(tmp_path, train_videos=0, val_videos=1)
    for name in ("val.json", "videos/val_0_000.mp4"):
        assert (tmp_path / name).read_bytes() == (corpus / name).read_bytes()
    render_corpus(tmp_path, train_videos=0, val_videos=1, seed=1)
    assert (tmp_path / "videos/val_1_000.mp4").read_bytes() != (corpus / "videos/val_0_000.mp4").read_bytes()


def test_only_missing_videos_are_rendered(corpus):
    kept, lost = corpus / "videos/train_0_000.mp4", corpus / "videos/train_0_001.mp4"
    written = kept.stat().st_mtime_ns
    lost.unlink()
    render_corpus(corpus, train_videos=2, val_videos=1)
    assert lost.exists()
    assert kept.stat().st_mtime_ns == written


def test_routines_vary_and_fit_the_demo_budget():
    routines = [invent_routine(str(number)) for number in range(200)]
    steps = [step for routine in routines for step in routine.steps]
    gaps = [later.start - earlier.end for routine in routines for earlier, later in pairwise(routine.steps)]
    assert {len(routine.steps) for routine in routines} == {3, 4, 5, 6}
    assert {step.end - step.start for step in steps} == set(range(4, 11))
    assert len({step.caption for step in steps}) == len(PRODUCTS) * len(TOOLS)
    assert min(gaps) == 0
    assert np.mean(np.array(gaps) > 0) > 0.7
    assert np.mean([routine.duration for routine in routines]) == pytest.approx(42, abs=4)
