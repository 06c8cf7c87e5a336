"""Finding the videos that a command names, and giving each its id."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eventcap.core.errors import EventcapError, listed
from eventcap.core.ids import FEATURE_EXTENSIONS, RARER_VIDEO_EXTENSIONS, VIDEO_EXTENSIONS, IdMatcher, strip_extension
from eventcap.core.progress import log
from eventcap.video.sources import Source, VideoError, numbered_images

COMPANION_EXTENSIONS = FEATURE_EXTENSIONS | set(
    """.txt .md .csv .tsv .json .jsonl .xml .toml .yaml .yml .log .html .pdf .xlsx .eaf .description .py .sh
    .srt .vtt .ass .ssa .sub .jpg .jpeg .png .bmp .webp .tif .tiff .heic .avif .thm .wav .mp3 .m4a .aac .flac .opus
    .pt .pth .safetensors .zip .tar .gz .db .ini .moi .cpi .mpl .bdm .ifo .bup .xmp .aae""".split()  # noqa: SIM905
)
"""What lies beside videos and is none, so it is passed over without a word."""
STAND_IN_EXTENSIONS = {".part", ".crdownload", ".tmp", ".bak", ".lrv", ".lrf", ".m3u8", ".m3u", ".mpd", ".ffconcat"}
"""Unfinished downloads, cameras' previews and playlists: FFmpeg would open them."""


def find_sources(
    paths: Sequence[Path], frame_rate: float | None = None, annotated: Iterable[str] | None = None
) -> dict[str, Source]:
    """The videos in `paths`, by id. With `annotated` ids, only those, under the annotated spelling."""
    passed_over: list[str] = []
    by_place: dict[tuple[str, Path], Path] = {}
    for path in _search(paths, passed_over):
        by_place.setdefault((path.name, path.resolve()), path)
    videos = list(by_place.values())
    if passed_over:
        log.warning("Passing over %d that are not videos of their own: %s", len(passed_over), listed(passed_over))
    claims = _own_ids(videos) if annotated is None else _annotated_ids(videos, annotated)
    if clashes := [f"'{name}' is both {files[0]} and {files[1]}" for name, files in claims.items() if files[1:]]:
        raise EventcapError(f"Two videos cannot share an id: {listed(clashes)}. Rename or remove one of each pair.")
    if not claims:
        kind = "annotated videos" if videos else "video files or folders of numbered frames"
        raise EventcapError(f"Found no {kind} in {listed(map(str, paths))}.")
    return {video_id: Source(path, frame_rate) for video_id, [path] in claims.items()}


def possible_ids(video: Path) -> list[str]:
    """From the shortest: `clip`, `day1/clip`, `kitchen/day1/clip` and so on."""
    name = video.name
    if not video.is_dir():
        name = strip_extension(name) if video.suffix.lower() in VIDEO_EXTENSIONS else video.stem
    parts = [*Path(os.path.normpath(video)).parts[1:-1], name]
    return ["/".join(parts[-depth:]) for depth in range(1, len(parts) + 1)]


def _own_ids(videos: Sequence[Path]) -> dict[str, list[Path]]:
    """Each takes as few of its folders as tell it from the others."""
    spellings = {video: possible_ids(video) for video in videos}
    takers = Counter(spelling for ids in spellings.values() for spelling in ids)
    claims = defaultdict(list)
    for video, ids in spellings.items():
        claims[next((spelling for spelling in ids if takers[spelling] == 1), ids[0])].append(video)
    return claims


def _annotated_ids(videos: Sequence[Path], annotated: Iterable[str]) -> dict[str, list[Path]]:
    by_name = defaultdict(list)
    for video in videos:
        by_name[possible_ids(video)[-1]].append(video)
    names_by_id = IdMatcher(annotated).claims(by_name)
    claims = {video_id: [video for name in names for video in by_name[name]] for video_id, names in names_by_id.items()}
    matched = {video for files in claims.values() for video in files}
    if unmatched := [video.name for video in videos if video not in matched]:
        log.warning("Skipping %d that match no annotated video: %s", len(unmatched), listed(unmatched))
    return claims


def _search(paths: Sequence[Path], passed_over: list[str]) -> Iterator[Path]:
    """Yield the absolute path of each video and each folder of frames."""
    visited: set[Path] = set()
    for path in paths:
        if path.is_dir():
            yield from _walk(path.resolve() if path.name in ("", "..") else path.absolute(), visited, passed_over)
        elif not path.exists():
            raise EventcapError(f"{path}: no such file or folder.")
        elif _is_video(path):
            yield path.absolute()
        else:
            passed_over.append(path.name)


def _walk(top: Path, visited: set[Path], passed_over: list[str]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        log.warning("Skipping %s: %s.", error.filename, error.strerror)

    for name, subfolders, names in os.walk(top, onerror=unreadable, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited:
            subfolders.clear()
            continue
        visited.add(folder.resolve())
        subfolders[:] = sorted(subfolder for subfolder in subfolders if not subfolder.startswith("."))
        visible = (folder / name for name in sorted(names) if not name.startswith("."))
        files = [file for file in visible if file.suffix.lower() not in COMPANION_EXTENSIONS]
        usual = {file.stem for file in files if _has_usual_extension(file)}
        # `clip.gif` or `clip.h264` beside `clip.mp4` is its preview or its raw form.
        videos = [file for file in files if (_has_usual_extension(file) or file.stem not in usual) and _is_video(file)]
        passed_over += sorted(file.name for file in set(files) - set(videos))
        yield from videos
        # Pictures beside videos are thumbnails, and one picture alone is a cover.
        if all(video.suffix.lower() == ".gif" for video in videos) and len(numbered_images(names)) > 1:
            yield folder


def _has_usual_extension(file: Path) -> bool:
    return file.suffix.lower() in VIDEO_EXTENSIONS and file.suffix.lower() not in RARER_VIDEO_EXTENSIONS


def _is_video(file: Path) -> bool:
    """By a usual extension, so that a broken file is reported; else by what it holds."""
    from eventcap.video.container import open_video

    if _has_usual_extension(file):
        return True
    if file.suffix.lower() in COMPANION_EXTENSIONS | STAND_IN_EXTENSIONS or not file.is_file():
        return False
    try:
        with open_video(file) as (container, _):
            kind = container.format.name
    except VideoError:
        return False
    return kind not in ("tty", "bin", "image2", "ico", "hls", "concat") and not kind.endswith("_pipe")
