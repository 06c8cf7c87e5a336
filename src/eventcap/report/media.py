"""How a video reaches a page's player: inside the page, by a relative link, or not at all."""

import base64
import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

import av

from eventcap.report.captioned import display_name

EMBEDDED_BYTES = 12_000_000  # encoded once in the page and again by mail, this stays under 25 MB
BROWSER_CONTAINERS = {"mp4", "webm", "ogg"}  # as FFmpeg groups them: MOV goes with MP4, Matroska with WebM
BROWSER_CODECS = {"h264", "hevc", "vp8", "vp9", "av1"}

Media = dict[str, str | float]
"""`name`, and one of `base64`, `link` or `problem`. `firstFrame` is where the picture starts on the file's clock."""


def media_for_page(videos: Mapping[str, Path], page: Path) -> dict[str, Media]:
    """Embed the playable videos if together they are small, and link them if not."""
    media = {key: {"name": display_name(path), **_probe(path)} for key, path in videos.items()}
    playable = {key: path for key, path in videos.items() if "problem" not in media[key]}
    embed = sum(path.stat().st_size for path in playable.values()) <= EMBEDDED_BYTES
    for key, path in playable.items():
        media[key] |= {"base64": base64.b64encode(path.read_bytes()).decode()} if embed else _link(path, page)
    return media


def _probe(video: Path) -> Media:
    if video.is_dir():
        return {"problem": "is a folder of frames, which browsers cannot play"}
    try:
        with av.open(video.absolute()) as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                return {"problem": "holds no picture that can be played"}
            codec = stream.codec_context.codec.canonical_name
            kinds = container.format.name.split(",")
            if codec not in BROWSER_CODECS or BROWSER_CONTAINERS.isdisjoint(kinds):
                return {"problem": f"is {codec} in {kinds[0]}, which browsers cannot play"}
            return {"firstFrame": float((stream.start_time or 0) * (stream.time_base or 0))}
    except av.FFmpegError:
        return {"problem": "could not be read when this page was written"}


def _link(video: Path, page: Path) -> Media:
    video = Path(os.path.normpath(video.absolute()))  # unlike resolve(), this keeps symlinks
    folder = Path(os.path.normpath(page.absolute())).parent
    shared = next((parent for parent in video.parents if folder.is_relative_to(parent)), None)
    # A route through the root, or down into the home folder, would spell out the absolute path.
    if shared is None or shared == shared.parent or shared in Path.home().parents:
        return {"problem": "is too large to embed and too far from this page to link"}
    return {"link": quote(os.fsencode(Path(os.path.relpath(video, folder)).as_posix()))}
