"""The job as a whole: however it is run or interrupted, it gives the cache of one plain run."""

import json
import os
import resource
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import safetensors.torch
from footage import assert_same_cache, cosines, write_blotches, written

from eventcap.core.cache import FeatureCache
from eventcap.core.errors import EventcapError, UsageError
from eventcap.core.files import atomic_path, remove_abandoned
from eventcap.extract.backbones.registry import BUILT_IN
from eventcap.extract.backbones.weights import find_weights
from eventcap.extract.extractor import Extractor
from eventcap.extract.job import extract
from eventcap.hardware import Hardware

STREAM = "swin-tiny"
SECONDS = {"a": 1, "b": 2, "c": 1, "d": 2, "e": 1, "f": 7}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for seed, (name, seconds) in enumerate(SECONDS.items()):
        write_blotches(folder / f"{name}.mp4", seconds, seed)
    return folder


@pytest.fixture(scope="module")
def plain(videos, tmp_path_factory):
    cache = FeatureCache(tmp_path_factory.mktemp("plain"))
    assert sorted(extract([videos], cache, [STREAM]).extracted) == list(SECONDS)
    return cache


@pytest.fixture
def cache(tmp_path):
    return FeatureCache(tmp_path / "cache")


@pytest.fixture
def other_weights(tmp_path):
    weights = safetensors.torch.load_file(find_weights(STREAM, BUILT_IN[STREAM]))
    safetensors.torch.save_file(weights | {"norm.bias": weights["norm.bias"] + 1}, tmp_path / "other.safetensors")
    return {STREAM: tmp_path / "other.safetensors"}


@contextmanager
def started(videos, cache, *options, **settings):
    command = [sys.executable, "-m", "eventcap", "extract", videos, "--cache", cache.directory, "--backbone", STREAM]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's `&` would have the job ignore Ctrl-C
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True, **settings) as job:
        try:
            yield job
        finally:
            job.kill()


def finish(job, expect=0):
    messages = job.communicate(timeout=600)[1]
    assert job.returncode == expect and "Traceback" not in messages, messages
    return messages


def wait_for(condition, job):
    while not (found := condition()):
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.05)
    return found


def busy_worker(root):
    """A process under `root` that has a decoder of its own."""
    for process in psutil.Process(root).children(recursive=True):
        with suppress(psutil.Error):
            if "serve()" in str(process.cmdline()):
                return process.parent()
    return None


def test_one_video_alone_gives_its_rows_in_the_cache(videos, plain):
    extractor = Extractor.from_recipes({STREAM: plain.recipe(STREAM)}, weights={}, hardware=Hardware.choose())
    alone, cached = extractor.features(videos / "d.mp4")[STREAM], plain.read(STREAM, "d")
    assert (alone.fps, alone.duration) == (cached.fps, cached.duration) == (1, 2)
    assert cosines(alone.values, cached.values).min() >= 0.999 > cosines(alone.values[::-1], cached.values).max()


def test_streams_may_differ_in_rate(videos, plain, cache):
    extract([videos / "b.mp4"], cache, [STREAM], fps=2)
    recipes = {"slow": plain.recipe(STREAM), "fast": cache.recipe(STREAM)}
    streams = Extractor.from_recipes(recipes, weights={}, hardware=Hardware.choose()).features(videos / "b.mp4")
    assert cosines(streams["slow"].values, streams["fast"].values[1::2]).min() >= 0.999


def test_another_recipe_is_refused_even_with_nothing_to_do(videos, plain, other_weights):
    with pytest.raises(EventcapError, match=r"fps is 1\.0, not 2\.0"):
        extract([videos], plain, [STREAM], fps=2)
    with pytest.raises(EventcapError, match="weights_sha256 is"):
        extract([videos], plain, [STREAM], weights=other_weights)
    with pytest.raises(EventcapError, match="made with other weights"):
        Extractor.from_recipes({STREAM: plain.recipe(STREAM)}, weights=other_weights, hardware=Hardware.choose())


@pytest.mark.parametrize(
    "options", [{"fps": 0}, {"fps": float("nan")}, {"frame_rate": -3}, {"weights": {"swim": Path("w.pt")}}]
)
def test_senseless_options_are_refused(videos, cache, options):
    with pytest.raises(UsageError):
        extract([videos], cache, [STREAM], **options)


def test_only_changed_and_damaged_entries_are_made_again(videos, plain, cache, tmp_path):
    shutil.copytree(plain.directory, cache.directory)
    moved = shutil.copytree(videos, tmp_path / "moved")
    shutil.copy(moved / "c.mp4", moved / "b.mp4")
    cache.path(STREAM, "a").write_bytes(b"not HDF5")
    summary = extract([moved], cache, [STREAM])
    assert (sorted(summary.extracted), summary.already_done) == (["a", "b"], ["c", "d", "e", "f"])
    assert cosines(cache.read(STREAM, "b").values, plain.read(STREAM, "c").values).min() >= 0.999


def test_a_finished_job_does_not_import_torch(cli, videos, plain):
    verbose = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = cli("extract", videos, "--cache", plain.directory, "--backbone", STREAM, env=verbose)
    assert "6 already done" in done.stdout
    assert " h5py\n" in done.stderr and " torch\n" not in done.stderr


def test_bad_videos_fail_alone(cli, videos, cache, tmp_path):
    folder = tmp_path / "mixed"
    (folder / "frames").mkdir(parents=True)
    shutil.copy(videos / "a.mp4", folder / "My look [good].mp4")
    for name in ("empty.mp4", "unannotated.mp4", "frames/1.jpg", "frames/2.jpg"):
        (folder / name).touch()
    os.mkfifo(folder / "pipe.mp4")
    video = {"duration": 1, "timestamps": [[0, 1]], "sentences": ["A step."]}
    (tmp_path / "train.json").write_text(json.dumps(dict.fromkeys(["v_good", "empty", "pipe", "frames"], video)))
    options = "--cache", cache.directory, "--backbone", STREAM
    done = cli("extract", folder, *options, "--annotations", tmp_path / "train.json", expect=1)
    assert "1 extracted" in done.stdout and "3 failed" in done.stdout
    for cause in ("empty.mp4: the file is empty", "pipe.mp4: it is a pipe", "needs --frame-rate", "unannotated.mp4"):
        assert cause in done.stderr
    assert cache.videos(STREAM) == ["v_good"]
    assert "needs --frame-rate" in cli("extract", folder / "frames", *options, expect=2).stderr


def test_weights_that_cannot_be_had_stop_the_job_first(cli, videos, cache, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    done = cli("extract", videos, "--cache", cache.directory, env=offline, expect=1)
    assert "--weights swin=PATH" in done.stderr and not cache.directory.exists()
    assert "--weights i3d=PATH" in cli("download", env=offline, expect=1).stderr


def test_after_download_no_network_is_needed(cli):
    fetched = cli("download", "--backbone", STREAM).stdout
    assert Path(fetched.split("\t")[1].strip()).is_file()
    assert cli("download", "--backbone", STREAM, env=os.environ | {"HF_HUB_OFFLINE": "1"}).stdout == fetched


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_an_interruption_costs_only_the_videos_in_flight(videos, plain, cache, stop, code):
    one_core = os.environ | {"OMP_NUM_THREADS": "1"}  # so that the videos do not all end at once
    with started(videos, cache, "--device", "cpu", env=one_core) as job:
        wait_for(lambda: written(cache), job)
        job.send_signal(stop)
        finish(job, code)
    finished = written(cache)
    assert extract([videos], cache, [STREAM]).extracted
    assert finished.items() <= written(cache).items()
    assert_same_cache(cache, plain)


def test_a_full_disk_stops_the_job_and_damages_nothing(videos, plain, cache):
    room = plain.path(STREAM, "f").stat().st_size - 5000
    with started(videos, cache, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))) as job:
        assert "f.h5: File too large" in finish(job, expect=1)
    finished = written(cache)
    assert finished and not list(cache.directory.glob("*/*.partial"))
    assert "f" in extract([videos], cache, [STREAM]).extracted
    assert finished.items() <= written(cache).items()
    assert_same_cache(cache, plain)


def test_a_killed_writers_file_is_cleared_and_a_live_ones_is_not(tmp_path):
    writer = "with atomic_path(Path('dead')) as partial: partial.touch(); os._exit(0)"
    imports = "import os; from pathlib import Path; from eventcap.core.files import atomic_path"
    subprocess.run([sys.executable, "-c", f"{imports}\n{writer}"], cwd=tmp_path, check=True)
    with atomic_path(tmp_path / "live", tidy=False) as partial:
        partial.touch()
        assert len(list(tmp_path.iterdir())) == 2
        remove_abandoned(tmp_path)
        assert list(tmp_path.iterdir()) == [partial]


def test_two_processes_may_share_a_cache(videos, plain, cache):
    with started(videos, cache) as first, started(videos, cache) as second:
        finish(first)
        finish(second)
    assert_same_cache(cache, plain)


def test_shards_divide_the_videos(videos, plain, cache):
    first, second = (extract([videos], cache, [STREAM], shard=(index, 2)) for index in range(2))
    assert first.extracted and second.extracted and not second.already_done
    assert_same_cache(cache, plain)


def test_two_jobs_outlive_a_killed_worker(videos, plain, cache):
    with started(videos, cache, "--jobs", "2") as job:
        wait_for(lambda: busy_worker(job.pid), job).kill()
        finish(job)
    assert_same_cache(cache, plain)


@pytest.fixture
def ray_cluster():
    """The address of a local cluster, its process id, and the environment that its clients need."""
    pytest.importorskip("ray")
    with tempfile.TemporaryDirectory() as scratch:  # pytest's own folders have names too long for Ray's sockets
        environment = os.environ | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, Ray then looks for no outward address
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_TMPDIR": scratch,
        }
        command = [sys.executable, "-P", Path(__file__).with_name("ray_cluster.py")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as cluster:
            address = cluster.stdout.readline().decode().strip()
            assert address.startswith("127.0.0.1:")
            yield address, cluster.pid, environment


def test_a_ray_cluster_outlives_a_killed_worker(videos, plain, cache, ray_cluster):
    address, process_id, environment = ray_cluster
    with started(videos, cache, "--ray", address, env=environment) as job:
        wait_for(lambda: written(cache) and busy_worker(process_id), job).kill()
        finish(job)
    assert_same_cache(cache, plain)
