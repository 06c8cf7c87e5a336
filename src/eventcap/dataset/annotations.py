"""One set of records from every form of annotation file."""

from dataclasses import dataclass
from pathlib import Path

from eventcap.core.errors import EventcapError
from eventcap.core.records import Video
from eventcap.dataset.corpora import read_corpus
from eventcap.dataset.text_files import parse_json_values, read_text


@dataclass(frozen=True)
class Annotations:
    """A file's videos by id, with times and sentences as the file has them."""

    path: Path
    videos: dict[str, Video]
    subset: str | None = None


def read_annotations(path: str | Path) -> Annotations:
    """Read any supported form. `file.json:validation` chooses a subset of YouCook2's `database` form."""
    file, subset = _split_subset(Path(path))
    videos = read_corpus(parse_json_values(read_text(file), file), file, subset)
    if not videos:
        raise EventcapError(f"{file}: the file lists no videos.")
    return Annotations(file, videos, subset)


def _split_subset(path: Path) -> tuple[Path, str | None]:
    name, _, subset = path.name.rpartition(":")
    if name and subset and not path.exists() and (path.parent / name).is_file():
        return path.parent / name, subset
    return path, None
