"""Real annotations and perturbed predictions, against what the official tools gave for them."""

import json
import subprocess
import sys

import pytest

import eventcap


@pytest.mark.parametrize("name", ["youmakeup", "youcook2", "activitynet"])
def test_scores_equal_the_official_ones(shared, name):
    (case,) = (case for case in json.loads((shared / "scoring/expected.json").read_text()) if case["name"] == name)
    made = subprocess.run([sys.executable, "-B", *case["predictions"].split()], cwd=shared, capture_output=True)
    annotations = [shared / path for path in case["annotations"]]
    scores = eventcap.evaluate(json.loads(made.stdout), annotations, paragraph=name == "youmakeup")

    assert {metric: scores[metric] for metric in case["mean"]} == pytest.approx(case["mean"], abs=1e-4)
    for metric, values in case["per_tiou"].items():
        assert list(scores.per_threshold[metric].values()) == pytest.approx(values, abs=1e-4)
    if name == "youmakeup":  # from PDVC's para_evaluate.py
        assert scores.paragraph == pytest.approx({"bleu4": 40.7349, "meteor": 30.7794, "cider": 126.3700}, abs=1e-4)
