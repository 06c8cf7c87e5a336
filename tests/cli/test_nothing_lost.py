"""No command replaces a user's file or drops an option. Both are driven from the app, so a new command must join."""

import json
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import typer
from PIL import Image
from toy_corpus import make_toy
from typer.testing import CliRunner

import eventcap
from eventcap.cli import app
from eventcap.core.errors import EventcapError
from eventcap.dataset.predictions import write_predictions
from eventcap.report.formats import FORMATS
from eventcap.training.ablations.rows import METRICS, plan_rows
from eventcap.training.ablations.tables import RowResult, write_tables

COMMANDS = typer.main.get_command(app).commands
OPTIONS = [
    pytest.param(name, option, id=f"{name} {option.opts[0]}")
    for name, command in COMMANDS.items()
    for option in command.params
    if option.param_type_name == "option"
]
TOY = "--annotations toy/train.json --val toy/val.json --cache toy/cache"
WRITERS = {
    "demo": ("demo out", ["out/train.json", "out/report.html", "out/videos/train_0_000.mp4", "out/run/run.json"]),
    "extract": ("extract frames --frame-rate 1 --cache out --backbone swin-tiny", ["out/swin-tiny/frames.h5"]),
    "import-features": ("import-features a.npy --cache out --name s", ["out/s/a.h5"]),
    "export-features": ("export-features motion out.hdf5 --cache toy/cache", ["out.hdf5"]),
    "build-concepts": (
        f"build-concepts {TOY}",
        [f"toy/cache/concepts/{name}" for name in ("train0.h5", "detector.safetensors", "notes.txt")],
    ),
    "train": (
        f"train {TOY} --run out",
        [
            f"out/{name}"
            for name in ("run.json", "history.json", "checkpoint.pt", "weights.safetensors", "last.safetensors")
        ],
    ),
    "ablate": (
        f"ablate {TOY} --appearance appearance --motion motion --out out",
        ["out/tables.md", "out/tables.csv", "out/tables.png", "out/runs/late-seed0/predictions.json"],
    ),
    "evaluate": (
        "evaluate --annotations toy/val.json --run run --cache toy/cache --per-video out.csv --report out.html",
        ["out.csv", "out.html"],
    ),
    "caption": (
        "caption frames --frame-rate 1 --run run --out out " + " ".join(f"--format {name}" for name in FORMATS),
        [f"out/frames{writer.suffix}" for writer in FORMATS.values()],
    ),
    "predict": ("predict --annotations toy/val.json --run run --cache toy/cache --out out.json", ["out.json"]),
}
"""Each command line, and the paths it writes. There is no run, so a refusal must come before one is loaded."""
NO_PATH_OF_THE_USERS = {"check", "download"}
OWN_CONTENT = {
    ".json": json.dumps({"results": {"a": [{"timestamp": [1, 2], "sentence": "mine"}]}}) + "\n",
    ".csv": "video,precision,recall\r\na,1,2\r\n",
    ".srt": "1\n00:00:01,000 --> 00:00:02,000\nMy own words\n\n",
    ".html": "<!doctype html>\n<title>Notes on eventcap</title>",
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_toy(tmp_path / "toy", train=3, val=1)
    np.save("a.npy", np.ones((5, 4)))
    Path("frames").mkdir()
    for number in range(2):
        Image.new("RGB", (32, 32)).save(f"frames/{number}.png")
    return tmp_path


def test_every_command_is_listed():
    assert WRITERS.keys() | NO_PATH_OF_THE_USERS == COMMANDS.keys()


@pytest.mark.parametrize(
    ("line", "path"), [(line, Path(path)) for line, paths in WRITERS.values() for path in paths], ids=str
)
def test_a_users_file_at_an_output_path_stays_whole(home, line, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".h5", ".hdf5"):
        with h5py.File(path, "w") as file:
            file["features"] = np.ones((2, 2))
    else:
        path.write_bytes(OWN_CONTENT.get(path.suffix, "mine").encode())
    before = path.read_bytes()
    result = CliRunner().invoke(app, line.split())
    assert isinstance(result.exception, EventcapError), result.output
    assert path.parts[0] in str(result.exception)
    assert path.read_bytes() == before


def test_eventcaps_own_outputs_are_replaced(home):
    rows = plan_rows("appearance", "motion", {})
    for score, bare in ((1, False), (2, True), (3, False)):
        write_predictions("out.json", {"val0": [eventcap.Event(0, score, "apply blush", score=0.5)]}, bare=bare)
    for score in (1, 2):
        eventcap.evaluate("out.json", "toy/val.json", per_video="out.csv", report="out.html")
        write_tables([RowResult(row, 1, np.full((1, len(METRICS)), score)) for row in rows], home / "tables", "toys")
    assert json.loads(Path("out.json").read_text())["results"]["val0"][0]["timestamp"] == [0, 3]
    assert "| 2.00 (" in Path("tables/tables.md").read_text("utf-8")
    with Path("out.csv").open("ab") as file:
        file.write(b"my note\r\n")
    with pytest.raises(EventcapError, match="not as eventcap wrote it"):
        eventcap.evaluate("out.json", "toy/val.json", per_video="out.csv")


@pytest.mark.parametrize(("name", "option"), OPTIONS)
def test_a_repeated_option_is_refused_or_kept_whole(name, option):
    values = ["srt", "vtt"] if option.opts == ["--format"] else ["1", "2"]
    repeated = [part for value in values for part in ([option.opts[0]] if option.is_flag else [option.opts[0], value])]
    if not option.multiple:
        result = CliRunner().invoke(app, [name, *repeated])
        assert result.exit_code == 2
        assert "can be given only once" in result.output
        return
    parsed = COMMANDS[name].make_context(name, repeated, resilient_parsing=True).params[option.name]
    assert list(map(str, parsed)) == values


@pytest.mark.parametrize(("name", "option"), [case for case in OPTIONS if "=" in (case.values[1].metavar or "")])
def test_a_repeated_key_is_refused(home, name, option):
    result = CliRunner().invoke(app, [*WRITERS[name][0].split(), option.opts[0], "key=1", option.opts[0], "key =2"])
    assert result.exit_code == 2
    assert "'key' is given twice" in result.output


@pytest.mark.parametrize("name", ["demo", "import-features", "export-features", "predict"])
def test_a_spare_argument_is_refused(home, name):
    assert CliRunner().invoke(app, [*WRITERS[name][0].split(), "spare"]).exit_code == 2


def test_what_killed_commands_left_is_cleared_away(home):
    killed = (
        "import os; from pathlib import Path; from eventcap.core.files import atomic_path, scratch_folder\n"
        "with atomic_path(Path('x')) as a, atomic_path(Path('out/s/x')) as b, scratch_folder(Path('toy/cache')) as c:\n"
        "    a.touch(); b.touch(); (c / 'x').touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", killed], check=True)
    Path("toy/cache/.concepts-k3_9x0ab/concepts").mkdir(parents=True)
    Path(".my-own-file.partial").touch()
    assert len(list(home.rglob("*.partial"))) == 4
    write_predictions("out.json", {})
    eventcap.import_features("a.npy", "out", "s")
    eventcap.build_concepts("toy/train.json", "toy/cache")
    assert [path.name for path in home.rglob("*.partial")] == [".my-own-file.partial"]
    assert not list(home.rglob(".concepts-*"))
