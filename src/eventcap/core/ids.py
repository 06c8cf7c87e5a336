"""Which video a name means. Files, feature keys, predictions and tables each spell an id their own way."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

RARER_VIDEO_EXTENSIONS = frozenset(
    {".mod", ".tod", ".m2t", ".mpe", ".m1v", ".divx", ".ogm", ".wtv", ".dav", ".insv", ".nut", ".ivf", ".gif"}
    | {".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"}
)
"""These count only as a name's last: the id of `talk.h264.mp4` is `talk.h264`."""
VIDEO_EXTENSIONS = RARER_VIDEO_EXTENSIONS | frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".f4v", ".ogv", ".3gp", ".3g2"}
    | {".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".y4m", ".rm", ".rmvb"}
)
FEATURE_EXTENSIONS = frozenset({".npy", ".npz", ".h5", ".hdf5"})

_EXTENSIONS = VIDEO_EXTENSIONS | FEATURE_EXTENSIONS
_SOUND_EXTENSION = re.compile(r"\.(?:wav|mp3|m4a|aac|flac|ogg|opus|aiff?)$", re.IGNORECASE)
_BRACKETED = re.compile(r"\[([^\[\]]+)\][^\[\]]*$")

_YOUTUBE_FORM = re.compile(r"(?:v_)?([A-Za-z0-9_-]{11})")
_WORDS_AND_NUMBERS = re.compile(r"[^A-Z]*|[^a-z]*|(?:[A-Z]?[a-z]{3,}|[A-Z]{3,}|[0-9_-])+")

_Rank = tuple[int, int, int, int]
"""How loose a match is. The lower of two is the better."""


def strip_extension(name: str) -> str:
    """Remove known video and feature extensions: `a.b.mp4.npy` gives `a.b`."""
    known = _EXTENSIONS
    while (dot := name.rfind(".")) > 0 and name[dot:].lower() in known:
        if name[dot:].lower() in VIDEO_EXTENSIONS:
            known = _EXTENSIONS - RARER_VIDEO_EXTENSIONS
        name = name[:dot]
    return name


def strip_media_extension(name: str) -> str:
    """Annotation tools are often given a video's sound alone, in a file of the same name."""
    return strip_extension(_SOUND_EXTENSION.sub("", name))


def fold(name: str) -> str:
    """The same text for names that differ only in letter case or Unicode form."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", name).casefold())


def split_path(name: str) -> list[str]:
    """The folders and then the file, with either kind of slash."""
    return [part for part in re.split(r"[/\\]", name) if part not in ("", ".")] or [""]


def telling_folders(paths: Collection[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """For the folders of files with one name, as few of their last parts as tell them all apart: `day1/`, `day2/`."""
    depth = 1
    while len({folders[-depth:] for folders in paths}) < len(set(paths)):
        depth += 1
    return {folders: "".join(f"{folder}/" for folder in folders[-depth:]) for folders in paths}


def is_youtube_id(name: str) -> bool:
    """Eleven characters that look drawn at random, unlike `lesson_0001` and `Make-Coffee`."""
    form = _YOUTUBE_FORM.fullmatch(name)
    return form is not None and not _WORDS_AND_NUMBERS.fullmatch(form[1])


class IdMatcher:
    """Finds the id that a name stands for, in a time that does not grow with the number of ids.

    It tries the name itself, the name less its extension, `v_` added or removed, and then the id in `Title [<id>]`
    and `Title-<YouTube id>`. Each is tried in another letter case only if it fits no id as written, since YouTube's ids
    are case-sensitive. Folders must agree as far as both sides have them; `paths` gives ids the folders that they lack.
    A spelling that fits two ids equally well matches neither.
    """

    def __init__(self, ids: Iterable[str], paths: Mapping[str, str] | None = None) -> None:
        self._ids = set(ids)
        self._index: dict[tuple[str, bool, bool], set[str]] = defaultdict(set)  # by (path, is folded, is whole)
        for video_id in self._ids:
            parts = split_path(_stem((paths or {}).get(video_id, video_id)))
            for first in range(len(parts)):
                path = "/".join(parts[first:])
                self._index[path, False, first == 0].add(video_id)
                self._index[fold(path), True, first == 0].add(video_id)
        # Among YouTube's ids, a few look like words by chance.
        from_youtube = 2 * sum(map(is_youtube_id, self._ids)) > len(self._ids)
        self._may_follow_title = _YOUTUBE_FORM.fullmatch if from_youtube else is_youtube_id

    def match(self, name: str) -> str | None:
        found = self._find(name)
        return found[1] if found else None

    def claims(self, names: Iterable[str]) -> dict[str, list[str]]:
        """For each matched id, the names that fit it best: `a` wins over `A` and `v_a`. Several names are a tie."""
        ranked: dict[str, dict[_Rank, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name in names:
            if found := self._find(name):
                rank, video_id = found
                ranked[video_id][rank].append(name)
        return {video_id: by_rank[min(by_rank)] for video_id, by_rank in ranked.items()}

    def _find(self, name: str) -> tuple[_Rank, str] | None:
        *folders, stem = split_path(_stem(name))
        if name in self._ids:
            return (0, -len(folders), 0, -1), name
        for looseness, part in self._parts(stem):
            for dropped in range(len(folders) + 1):
                for step, (folded, spelling) in enumerate(_spellings(part)):
                    path = "/".join([*folders[dropped:], spelling])
                    path = fold(path) if folded else path
                    fitting = self._index.get((path, folded, True))
                    if not fitting and not dropped:
                        fitting = self._index.get((path, folded, False))
                    if fitting:
                        rank = (looseness, dropped - len(folders), dropped > 0, step)
                        return (rank, next(iter(fitting))) if len(fitting) == 1 else None
        return None

    def _parts(self, stem: str) -> Iterator[tuple[int, str]]:
        yield 0, stem
        if bracketed := _BRACKETED.search(stem):
            yield 1, bracketed[1]
        for length in (len("v_") + 11, 11):
            if stem[:-length].endswith("-") and self._may_follow_title(stem[-length:]):
                yield 1, stem[-length:]


def _stem(name: str) -> str:
    return unicodedata.normalize("NFC", strip_extension(name))


def _spellings(stem: str) -> Iterator[tuple[bool, str]]:
    """Each with whether letter case is to be ignored."""
    for folded, text in ((False, stem), (True, fold(stem))):
        for spelling in (text, f"v_{text}", text.removeprefix("v_")):
            yield folded, spelling
