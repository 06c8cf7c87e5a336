"""The demo, then the commands and the Python of the README and the guide, as they are printed there."""

import csv
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pysubs2
import pytest

import eventcap
from eventcap.dataset.annotations import read_annotations
from eventcap.dataset.predictions import read_predictions
from eventcap.runs.record import RunRecord

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A smaller demo, through the README's script when that would use this very installation."""
    folder = tmp_path_factory.mktemp("user") / "eventcap-demo"
    command = (
        [ROOT / "scripts/demo"] if Path(sys.prefix) == ROOT / ".venv" else [sys.executable, "-m", "eventcap", "demo"]
    )
    done = subprocess.run([*command, "--videos", "15"], cwd=folder.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def follow(page, folder, cli):
    """Run a page's eventcap commands and its Python in `folder`, and return all that they print."""
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    printed = [
        cli(*shlex.split(line, comments=True)[1:], cwd=folder).stdout for line in lines if line.startswith("eventcap ")
    ]
    for code in blocks(page, "python"):
        printed.append(subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True))
    return printed


def test_the_demo_learns_and_says_what_it_ran_on(demo):
    folder, printed = demo
    assert float(re.search(r"F1 ([\d.]+)", printed)[1]) >= 50
    assert re.search(r"input is rendered.*Predicted for.*True", printed, re.DOTALL)
    assert {"videos", "train.json", "val.json", "cache", "run", "report.html"} <= {
        path.name for path in folder.iterdir()
    }


def test_the_demo_leaves_other_peoples_folders_alone(tmp_path, cli):
    (tmp_path / "train.json").write_text("mine")
    assert "holds other files" in cli("demo", tmp_path, expect=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_readme(demo, cli):
    folder, _ = demo
    *_, from_python = follow("README.md", folder, cli)
    cues = pysubs2.load(folder / "captions/val_0_000.srt")
    assert len(cues) > 1
    assert all(cue.text in from_python for cue in cues)


def test_the_api_page(demo, cli):
    folder, _ = demo
    training, plug_in = blocks("docs/api.md", "python")
    subprocess.run([sys.executable, "-c", training], cwd=folder, check=True)
    (folder / "mine.py").write_text(plug_in)
    options = ["--run", "mine", "--set", "describer=mine.py:CommonestWord", "--set", "epochs=1"]
    cli("train", "--annotations", "train.json", "--cache", "cache", *options, cwd=folder)
    options = ["--run", "mine", "--plugin", "mine.py", "--set", "threshold=0"]
    printed = cli("caption", "videos/val_0_000.mp4", *options, cwd=folder).stdout
    assert RunRecord.load(folder / "mine").words[0].strip() in printed


def test_the_guide(demo, cli, tmp_path):
    folder, _ = demo
    shutil.copytree(folder / "videos", tmp_path / "videos")
    shutil.copytree(folder / "cache/swin-tiny", tmp_path / "cache/swin-tiny")  # spares extracting them again
    (tmp_path / "videos/val_0_001.mp4").rename(tmp_path / "new.mp4")
    with (tmp_path / "steps.csv").open("w", newline="") as file:
        file.write(blocks("docs/own-videos.md", "csv")[0].splitlines()[0] + "\n")
        for video in read_annotations(folder / "train.json").videos.values():
            csv.writer(file).writerows(
                [f"{video.id}.mp4", e.start, e.end, e.sentence, e.labels[0]] for e in video.events
            )

    printed = follow("docs/own-videos.md", tmp_path, cli)

    assert any("trained on 11 of 11 videos" in text for text in printed)
    assert {path.name for path in (tmp_path / "captions").iterdir()} == {"new.srt", "new.chapters.txt", "new.html"}
    assert all(cue.text in printed[-1] for cue in pysubs2.load(tmp_path / "captions/new.srt"))


def test_a_moved_run_captions_raw_video_as_extract_and_predict_do(demo, cli, tmp_path):
    folder, _ = demo
    moved, video = shutil.copytree(folder / "run", tmp_path / "elsewhere"), folder / "videos/val_0_002.mp4"
    (tmp_path / "ids.json").write_text('["val_0_002"]')
    shared_options = ["--cache", tmp_path / "cache", "--precision", "fp32"]
    cli("extract", video, "--backbone", "swin-tiny", *shared_options)
    cli(
        "predict",
        "--run",
        moved,
        "--annotations",
        tmp_path / "ids.json",
        "--out",
        tmp_path / "out.json",
        *shared_options,
    )
    assert eventcap.load(moved, precision="fp32").caption(video) == read_predictions(tmp_path / "out.json")["val_0_002"]


def test_one_bad_video_does_not_stop_the_others(demo, cli, tmp_path):
    folder, _ = demo
    shutil.copy(folder / "videos/val_0_000.mp4", good := tmp_path / "=<script>&.mp4")
    (bad := tmp_path / "broken.mp4").write_bytes(b"not a video")
    done = cli("caption", bad, good, "--run", folder / "run", "--out", tmp_path / "out", expect=1)
    assert "broken.mp4" in done.stderr
    (written,) = (tmp_path / "out").iterdir()
    assert json.loads(written.read_text())["video"] == good.name


def test_help_imports_nothing_heavy_and_every_command_has_an_example(cli):
    commands = re.findall(r"^  ([a-z-]+)  ", cli("--help").stdout.partition("Commands:")[2], re.MULTILINE)
    assert len(commands) == 12
    assert all(re.search(rf"Examples?:\s+eventcap {name}", cli(name, "--help").stdout) for name in commands)
    probe = "import sys, eventcap.cli; print(sorted({'torch', 'numpy', 'h5py', 'pydantic'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "[]"
