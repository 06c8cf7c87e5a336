"""Fixtures for every test: the real CLI, and the shared data where it is present."""

import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from toy_corpus import make_toy

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the public data sets in ../shared")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run `eventcap ARGS` in a process of its own, and check its exit code and that it shows no traceback."""

    def run(*args, expect=0, **options):
        command = [sys.executable, "-m", "eventcap", *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == expect, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Shared between tests, so none may change it."""
    return make_toy(tmp_path_factory.mktemp("toy"))


@pytest.fixture(scope="session")
def fit():
    """Train in this process, as `train` does with no options, with one scorer for all tests."""
    from eventcap.metrics.scorer import Scorer
    from eventcap.training.job import train_corpus
    from eventcap.training.opening import Origin
    from eventcap.training.processes import Processes

    def fit(corpus, directory, settings, *, init=None, precision="auto", **options):
        processes = Processes.join("cpu", precision)
        return train_corpus(corpus, directory, settings, Origin(init=init), processes, scorer, **options)

    with Scorer() as scorer:
        yield fit
