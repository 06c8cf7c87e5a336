"""Render short videos of a face being made up, with annotations in the YouMakeup challenge's form."""

import json
import math
import re
from collections.abc import Iterator
from datetime import time
from pathlib import Path

import av
from PIL import Image

from eventcap.core.files import atomic_path
from eventcap.core.outputs import OutputKind
from eventcap.core.progress import progress
from eventcap.demo.drawing import apply_make_up, draw_package, draw_portrait, draw_tool
from eventcap.demo.routines import Look, Routine, Step, invent_routine

FRAME_PIXELS = 256
FRAME_RATE = 4
TOOL_PIXELS = 124
PACKAGE_PIXELS = 88
MARGIN_PIXELS = 14  # a backbone's centre crop cuts this much off each side

# The camera's (x, y, size) in hundredths of the portrait: wide in a pause, close to the area in a step.
WIDE_SHOT = (50, 50, 96)
CLOSE_UPS = {
    "face": (47, 52, 64),
    "eyebrow": (59, 38, 24),
    "eyelid": (48, 48, 40),
    "cheek": (60, 58, 32),
    "lip": (47, 69, 28),
}


def render_corpus(directory: Path, *, train_videos: int, val_videos: int, seed: int = 0) -> None:
    """Write `videos/*.mp4`, `train.json` and `val.json`. Videos that are already there are kept."""
    with progress("Rendering videos", train_videos + val_videos) as advance:
        for split, count in (("train", train_videos), ("val", val_videos)):
            # The id alone decides what a video shows, so a file of that name is the right one.
            routines = [invent_routine(f"{split}_{seed}_{index:03}") for index in range(count)]
            OutputKind(_is_rendered).write(directory / f"{split}.json", _annotation_file(routines))
            for routine in routines:
                target = directory / "videos" / f"{routine.id}.mp4"
                if not target.exists():
                    _encode(_film(routine), target)
                advance(1)


def _annotation_file(routines: list[Routine]) -> bytes:
    return json.dumps([_annotation(routine) for routine in routines], indent=1).encode()


def _is_rendered(content: bytes) -> bool:
    ids = re.findall(rb'"video_id": "(\w+)"', content)
    return content == _annotation_file([invent_routine(video_id.decode()) for video_id in ids])


def _annotation(routine: Routine) -> dict[str, object]:
    steps = {
        str(number): {
            "startime": time(0, *divmod(step.start, 60)).isoformat(),  # the challenge's spelling
            "endtime": time(0, *divmod(step.end, 60)).isoformat(),
            "caption": step.caption,
            "area": [step.product.area],
        }
        for number, step in enumerate(routine.steps, 1)
    }
    return {"video_id": routine.id, "name": f"{routine.id}.mp4", "duration": routine.duration, "step": steps}


def _film(routine: Routine) -> Iterator[Image.Image]:
    portrait = draw_portrait(routine.look)
    now = 0
    for step in routine.steps:
        yield from _film_pause(portrait, now, step.start)
        made_up = apply_make_up(portrait, routine.look, step.product)
        yield from _film_step(portrait, made_up, routine.look, step)
        portrait = made_up
        now = step.end
    yield from _film_pause(portrait, now, routine.duration)


def _film_pause(portrait: Image.Image, start: int, end: int) -> Iterator[Image.Image]:
    shot = _shoot(portrait, WIDE_SHOT, FRAME_PIXELS + 8)
    for frame in range(start * FRAME_RATE, end * FRAME_RATE):
        left, top = round(4 + 4 * math.sin(frame / 3)), round(4 + 2 * math.cos(frame / 2))
        yield shot.crop((left, top, left + FRAME_PIXELS, top + FRAME_PIXELS))


def _film_step(before: Image.Image, after: Image.Image, look: Look, step: Step) -> Iterator[Image.Image]:
    first, last = (_shoot(portrait, CLOSE_UPS[step.product.area], FRAME_PIXELS) for portrait in (before, after))
    tool = draw_tool(step.tool, look.skin, TOOL_PIXELS)
    package = draw_package(step.product, PACKAGE_PIXELS)
    frames = (step.end - step.start) * FRAME_RATE
    for frame in range(frames):
        picture = Image.blend(first, last, (frame + 1) / frames)
        stroke = 1.1 * frame + step.start
        picture.paste(tool, (round(114 + 14 * math.sin(stroke)), round(120 + 8 * math.cos(stroke))), tool)
        picture.paste(package, (MARGIN_PIXELS, FRAME_PIXELS - MARGIN_PIXELS - PACKAGE_PIXELS), package)
        yield picture


def _shoot(portrait: Image.Image, camera: tuple[int, int, int], pixels: int) -> Image.Image:
    x, y, size = (value * portrait.width / 100 for value in camera)
    view = (x - size / 2, y - size / 2, x + size / 2, y + size / 2)
    return portrait.resize((pixels, pixels), Image.Resampling.BILINEAR, view)


def _encode(pictures: Iterator[Image.Image], target: Path) -> None:
    with atomic_path(target) as partial, av.open(partial, "w", "mp4", options={"movflags": "faststart"}) as container:
        options = {"preset": "superfast", "crf": "24", "threads": "1"}  # x264's output depends on its thread count
        stream = container.add_stream("libx264", FRAME_RATE, options, width=FRAME_PIXELS, height=FRAME_PIXELS)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode())
