"""Both pages in a real Chromium, on local files. Every test also demands no console error and no network."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from eventcap.core.records import Event, Video
from eventcap.report import media
from eventcap.report.evaluation import write_evaluation_report
from eventcap.report.formats import CaptionedVideo, ConceptTrack, write_output

NASTY = "=<script>alert(1)<\\script> & --> \"'#%41{{7}}"
SENTENCE = "</script><img src=x onerror=alert(1)> & --> <!--"
EVENTS = [Event(2, 5, "stir", ("pot",), 0.9), Event(4, 9, SENTENCE, (NASTY,), 0.25), Event(12, 18, "serve", (), 0.5)]
SECONDS = 20
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def film(path, codec="libx264", first_second=0):
    """Second i is a flat grey of 10 i, so that a pixel tells the time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 1, width=64, height=48)
        for second in range(SECONDS):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 10 * second, np.uint8))
            frame.pts = first_second + second
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def problems():
    seen = []
    yield seen
    assert seen == []


@pytest.fixture
def page(browser, problems):
    with browser.new_page() as page:
        page.set_default_timeout(20_000)
        expect.set_options(timeout=20_000)
        page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(("file:", "blob:", "data:")) or problems.append(sent.url))
        yield page


def write_video_page(video, target, concepts=None):
    write_output(CaptionedVideo(video, SECONDS, EVENTS, concepts), "html", target)
    return target.as_uri()


def second_in(locator):
    """The second of the film that a video, image or canvas shows."""
    grey = locator.evaluate("""async (node) => {
        const wait = (name) => new Promise((resolve) => node.addEventListener(name, resolve, {once: true}));
        if (node.readyState < 2 && !node.seeking) await wait("loadeddata");
        if (node.seeking) await wait("seeked");
        const pen = new OffscreenCanvas(1, 1).getContext("2d");
        pen.drawImage(node, 0, 0, 1, 1);
        return pen.getImageData(0, 0, 1, 1).data[1];
    }""")
    return round(grey / 10)


def fits_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_video_page_stands_alone_and_seeks_by_mouse_and_keyboard(page, tmp_path):
    video = film(tmp_path / f"{NASTY}.mp4")
    probabilities = np.zeros((2 * SECONDS, 10))
    probabilities[24:36, 9] = 0.8
    concepts = ConceptTrack([*"abcdefghi", SENTENCE], probabilities, fps=2)
    address = write_video_page(video, tmp_path / "page.html", concepts)
    video.unlink()
    page.goto(address)
    player, steps, concept = page.locator("video"), page.locator(".step"), page.locator("#concepts .name")

    expect(page.locator("h1")).to_have_text(video.name)
    expect(steps.nth(1)).to_have_text(f"{SENTENCE}0:04 – 0:09{NASTY}25% confidence")
    assert [second_in(image) for image in page.locator("img").all()] == [3, 6, 15]
    expect(concept.first).to_have_text(f"{SENTENCE}0%")
    steps.nth(2).click()
    assert second_in(player) == 12
    expect(steps.nth(2)).to_have_attribute("aria-current", "true")
    expect(concept.first).to_have_text(f"{SENTENCE}80%")

    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    assert second_in(player) == 4
    expect(page.locator("#now")).to_have_text(f"stir · {SENTENCE}")
    strip = page.locator(".strip").first
    strip.click(position={"x": strip.bounding_box()["width"] * 7.5 / SECONDS, "y": 4})
    assert second_in(player) == 7
    for key, second in [("ArrowRight", 8), ("PageDown", 12), ("PageUp", 4), ("Home", 0)]:
        page.keyboard.press(key)
        assert second_in(player) == second

    page.get_by_role("button", name="Show all 10").click()
    expect(concept).to_have_count(10)
    assert fits_a_phone(page)


def test_times_count_from_the_first_frame(page, tmp_path):
    page.goto(write_video_page(film(tmp_path / "late.mkv", first_second=5), tmp_path / "page.html"))
    page.locator(".step").nth(2).click()
    assert second_in(page.locator("video")) == 12
    expect(page.locator("#clock")).to_have_text("0:12 of 0:20")


def test_a_large_video_is_linked_and_can_be_found_again(page, problems, tmp_path, monkeypatch):
    monkeypatch.setattr(media, "EMBEDDED_BYTES", 100)
    video, target = film(tmp_path / "videos" / f"{NASTY}.mp4"), tmp_path / "out" / "page.html"
    page.goto(write_video_page(video, target))
    assert tmp_path.name not in target.read_text("utf-8")
    expect(page.locator("video")).to_have_js_property("duration", SECONDS)

    moved = video.rename(tmp_path / "moved.mp4")
    page.reload()
    expect(page.locator("#problem")).to_contain_text("has moved")
    assert "ERR_FILE_NOT_FOUND" in problems.pop()
    page.locator(".step").nth(2).click()
    page.locator("#picker").set_input_files(moved)
    expect(page.locator("video")).to_have_js_property("currentTime", 12)


def test_a_link_never_spells_out_an_absolute_path(tmp_path, monkeypatch):
    monkeypatch.setattr(media, "EMBEDDED_BYTES", 100)
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "alice")
    video = film(tmp_path / "alice" / "clip.mp4")
    for far in (Path(tmp_path.anchor, "elsewhere", "page.html"), tmp_path / "bob" / "page.html"):
        assert "too far" in media.media_for_page({"v": video}, far)["v"]["problem"]
    assert media.media_for_page({"v": video}, tmp_path / "alice" / "out" / "page.html")["v"]["link"] == "../clip.mp4"


def test_without_a_playable_video_the_page_says_why_and_the_rest_works(page, tmp_path):
    frames = tmp_path / "frames"
    frames.mkdir()
    for frame in range(2 * SECONDS):
        Image.new("L", (64, 48), frame // 2 * 10).save(frames / f"{frame}.png")
    sources = {
        frames: "is a folder of frames",
        film(tmp_path / "old.avi", "mpeg4"): "is mpeg4 in avi",
        tmp_path / "gone.mp4": "could not be read",
    }
    for source, reason in sources.items():
        target = tmp_path / f"{source.stem}.html"
        page.goto(write_video_page(source, target))
        assert tmp_path.name not in target.read_text("utf-8")
        expect(page.locator("#problem")).to_contain_text(reason)
        assert [second_in(image) for image in page.locator("img").all()] == ([3, 6, 15] if source.exists() else [])
        page.locator(".step").nth(2).click()
        expect(page.locator("#now")).to_have_text("serve")


def test_the_evaluation_page_sorts_splits_errors_and_seeks(page, tmp_path):
    truth = (Event(2, 5, "stir"), Event(4, 9, "chop"), Event(9, 11, "taste"), Event(12, 15, "serve"))
    videos = {name: Video(name, None, truth) for name in [NASTY, *(f"v{number}" for number in range(1, 5000))]}
    write_evaluation_report(
        tmp_path / "page.html",
        {NASTY: [*EVENTS, Event(19, 20, "wave")], "not annotated": EVENTS},
        videos,
        summary={"f1": 12.34, "cider": float("nan")},
        per_video={name: {"f1": rank / 50} for rank, name in enumerate(videos) if name != "v7"},
        signature=SENTENCE,
        video_files={NASTY: film(tmp_path / "clip.mp4")},
    )
    page.goto((tmp_path / "page.html").as_uri())
    names, steps = page.locator("tbody th"), page.locator(".step")

    assert page.locator("*").count() < 600  # however many videos there are
    expect(page.locator("#subtitle")).to_have_text(f"5,000 videos · {SENTENCE}")
    expect(page.locator(".scores dd")).to_have_text(["–", "–", "12.3", "–", "–", "–", "–", "–"])
    expect(page.locator(".verdicts b")).to_have_text(["1", "19,997", "1", "1", "1"])
    expect(page.locator("#chosen")).to_have_text(NASTY)
    expect(steps.locator(".verdict")).to_have_text(
        ["Matched", "Wrongly described", "Missed", "Loosely bounded", "Spurious"]
    )
    expect(steps.nth(1).locator(".sentence")).to_have_text([SENTENCE, "chop"])
    expect(steps.last.locator("canvas")).to_be_visible()
    assert second_in(steps.nth(3).locator("canvas")) == 15
    page.locator("#filter").select_option("missed")
    steps.click()
    assert second_in(page.locator("video")) == 9

    page.get_by_role("button", name="F1").press("Enter")
    expect(names.first).to_have_text("v4999")
    page.get_by_role("button", name="Next page").click()
    expect(names.first).to_have_text("v4991")
    page.get_by_role("searchbox").fill("V123")
    page.get_by_role("button", name="v1234").press("Enter")
    expect(page.locator("#problem")).to_have_text("v1234 has no video file in this report.")
    expect(steps).to_have_count(4)
    assert fits_a_phone(page)


@pytest.mark.parametrize("events", [[], [Event(4, 6, "chop"), Event(2, 18, "cook"), Event(2, 3, "wash")]])
def test_both_pages_show_no_events_and_nested_ones(page, tmp_path, events):
    video = film(tmp_path / "clip.mp4")
    write_output(CaptionedVideo(video, SECONDS, events), "html", tmp_path / "video.html")
    truth = {"v": Video("v", SECONDS, tuple(events))}
    unscored = {"summary": {}, "per_video": {}, "signature": ""}
    write_evaluation_report(tmp_path / "errors.html", {"v": events}, truth, video_files={"v": video}, **unscored)
    for name, tracks in (("video.html", 1), ("errors.html", 2)):
        page.goto((tmp_path / name).as_uri())
        expect(page.locator(".step")).to_have_count(len(events))
        expect(page.locator(".lane")).to_have_count(tracks * (2 if events else 1))
        expect(page.get_by_text("No steps to show.")).to_have_count(0 if events else 1)
        for key in ("PageUp", "PageDown", "Home", *["ArrowRight"] * 5):
            page.locator("#timeline").press(key)
        expect(page.locator("#now")).to_have_text("cook · chop" if events else "")
