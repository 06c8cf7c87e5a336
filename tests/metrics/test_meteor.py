import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from itertools import product
from pathlib import Path

import psutil
import pytest

from eventcap import EventcapError
from eventcap.metrics import java
from eventcap.metrics import meteor as meteor_module
from eventcap.metrics.meteor import Meteor, meteor_score
from eventcap.metrics.tokenising import Text, tokenise

ANNOTATED = [
    "a large number of people are running in front of the cars",
    "the women tried the well-known u.s. recipe and it 's very good",
    "he begins to cut 3.5 onions / leeks -lrb- as quickly as possible -rrb-",
    "the children went to the biggest churches",
    "stir the sauce well",
    "abc123 @ #",
    "",
]
PREDICTED = [
    "many persons run before an automobile",
    "a woman attempts the famous us recipe and it is excellent",
    "he starts slicing 3.5 onion/leek as soon as possible",
    "stirring sauces",
    "a kid goes to the large church #",
    "the children went to the biggest churches",
    "",
]


def children_since(before):
    return [child for child in psutil.Process().children() if child not in before]


def test_cut_tables_give_the_scores_of_the_whole_ones():
    pairs = [*product(PREDICTED, ANNOTATED), *product(ANNOTATED, PREDICTED)]
    with closing(java.JavaProgram("meteor/meteor-1.5.jar", ["Meteor", "-", "-", "-stdio", "-l", "en", "-norm"])) as jar:
        counts = jar.ask([f"SCORE ||| {reference} ||| {test} " for test, reference in pairs])
        # EVAL answers with a line for each pair and one for their sum; the blank lines are there to be counted.
        answers = jar.ask([" ||| ".join(["EVAL", *counts]), *[""] * len(pairs)])
    *each, whole = map(float, answers[: len(pairs) + 1])
    for matcher in range(4):
        assert any(float(line.split()[4 + 4 * matcher]) for line in counts), "the sentences must use every matcher"

    for announced in ([PREDICTED], [["something else"], ["and again"]]):
        with closing(Meteor(Text.official)) as meteor:
            for predicted in (*announced, PREDICTED):
                meteor.expect(ANNOTATED, predicted)
            statistics = meteor.statistics(pairs)
        assert meteor_score(statistics) == pytest.approx(each, abs=1e-12)
        assert meteor_score(statistics.sum(axis=0)) == pytest.approx(whole, abs=1e-12)


@pytest.mark.parametrize(("mishap", "message"), [("suspend", "gave no answer"), ("kill", "stopped early")])
def test_a_stuck_or_dead_java_is_an_error_and_is_replaced(monkeypatch, mishap, message):
    before = psutil.Process().children()
    with closing(Meteor(Text.official)) as meteor:
        meteor.expect(["stir"], ["stir", "bake"])
        meteor.statistics([("bake", "stir")])
        (process,) = children_since(before)
        getattr(process, mishap)()
        with monkeypatch.context() as patch, pytest.raises(EventcapError, match=message):
            if mishap == "suspend":
                os.waitpid(process.pid, os.WUNTRACED)
                patch.setattr(java, "SILENCE_LIMIT_SECONDS", 0.2)
            meteor.statistics([("stir", "stir")])
        assert not process.is_running()
        assert meteor_score(meteor.statistics([("stir", "stir")])) == pytest.approx([1])
    assert not children_since(before)


def test_java_and_its_tables_do_not_outlive_a_killed_process(tmp_path, monkeypatch):
    script = """
from eventcap.metrics.meteor import Meteor, Text
meteor = Meteor(Text.official)
meteor.expect(["stir"], ["stir"])
meteor.statistics([("stir", "stir")])
input("ready\\n")
"""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (process,) = psutil.Process(parent.pid).children()
        parent.kill()
    for _ in range(600):  # in a container, nobody may collect an orphan that has exited
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                break
            psutil.wait_procs([process], timeout=0.1)
        except psutil.NoSuchProcess:
            break
    else:
        pytest.fail("Java is still running")
    assert not list(tmp_path.iterdir())


def test_where_open_files_cannot_be_removed_the_tables_stay_until_java_has_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(meteor_module, "_CAN_REMOVE_OPEN_FILES", False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = psutil.Process().children()
    running_at_removal = []
    remove = shutil.rmtree

    def watched(*args, **options):
        running_at_removal.append(children_since(before))
        remove(*args, **options)

    monkeypatch.setattr(shutil, "rmtree", watched)
    with closing(Meteor(Text.official)) as meteor:
        meteor.expect(["stir"], ["stir"])
        meteor.statistics([("stir", "stir")])
        assert list(tmp_path.glob("*/paraphrases.gz"))
    assert running_at_removal == [[]]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("JAVA", "no/java/here", "cannot be started"),
        ("_FLAGS", (*java._FLAGS, "-Xmx1k"), "stopped early.*heap"),
        ("files", lambda _: Path("nowhere"), "is missing"),
    ],
)
def test_a_broken_installation_is_not_blamed_on_the_users_files(monkeypatch, name, value, cause):
    monkeypatch.setattr(java, name, value)
    with pytest.raises(EventcapError, match=f"Java or the installation, not because of your files.*{cause}"):
        tokenise(["stir"], Text.official)
