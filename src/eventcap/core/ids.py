"""Which video a name means. Files, feature keys, predictions and tables each spell an id their own way."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

VIDEO_EXTENSIONS = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".f4v", ".ogv", ".3gp", ".3g2"}
    | {".mpg", ".mpeg", ".m2v", ".vob", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".y4m", ".rm", ".rmvb"}
)
FEATURE_EXTENSIONS = frozenset({".npy", ".npz", ".h5", ".hdf5"})

_EXTENSIONS = VIDEO_EXTENSIONS | FEATURE_EXTENSIONS
_BRACKETED = re.compile(r"\[([^\[\]]+)\][^\[\]]*$")

_Rank = tuple[int, int]
"""How loose a match is. The lower of two is the better."""


def strip_extension(name: str) -> str:
    """Remove known video and feature extensions: `a.b.mp4.npy` gives `a.b`."""
    while (dot := name.rfind(".")) > 0 and name[dot:].lower() in _EXTENSIONS:
        name = name[:dot]
    return name


def fold(name: str) -> str:
    """The same text for names that differ only in letter case or Unicode form."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKD", name).casefold())


class IdMatcher:
    """Finds the id that a name stands for, in a time that does not grow with the number of ids.

    It tries the name itself, the name less its extension, `v_` added or removed, and then the id in `Title [<id>]`
    and `Title-<id>`. Each is tried in another letter case only if it fits no id as written, since YouTube's ids are
    case-sensitive. A spelling that fits two ids equally well matches neither.
    """

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = set(ids)
        self._by_stem: dict[str, set[str]] = defaultdict(set)
        self._by_folded_stem: dict[str, set[str]] = defaultdict(set)
        for video_id in self._ids:
            self._by_stem[_stem(video_id)].add(video_id)
            self._by_folded_stem[fold(_stem(video_id))].add(video_id)
        self._longest = max(map(len, self._by_folded_stem), default=0)

    def match(self, name: str) -> str | None:
        found = self._find(name)
        return found[1] if found else None

    def claims(self, names: Iterable[str]) -> dict[str, list[str]]:
        """For each matched id, the names that fit it best: `a` wins over `A` and `old-a`. Several names are a tie."""
        ranked: dict[str, dict[_Rank, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name in names:
            if found := self._find(name):
                rank, video_id = found
                ranked[video_id][rank].append(name)
        return {video_id: by_rank[min(by_rank)] for video_id, by_rank in ranked.items()}

    def _find(self, name: str) -> tuple[_Rank, str] | None:
        if name in self._ids:
            return (0, 0), name
        for looseness, part in self._parts(_stem(name)):
            tries = ((self._by_stem, part), (self._by_folded_stem, fold(part)))
            spellings = ((index, key) for index, text in tries for key in _with_and_without_prefix(text))
            for step, (index, key) in enumerate(spellings):
                if fitting := index.get(key):
                    return ((looseness, step), next(iter(fitting))) if len(fitting) == 1 else None
        return None

    def _parts(self, stem: str) -> Iterator[tuple[int, str]]:
        yield 1, stem
        if bracketed := _BRACKETED.search(stem):
            yield 2, bracketed[1]
        # Ids hold hyphens too, so every hyphen may be the one, and the longest tail goes first.
        for position in range(max(1, len(stem) - self._longest - len("-v_")), len(stem) - 1):
            if stem[position] == "-":
                yield 2, stem[position + 1 :]


def _stem(name: str) -> str:
    return unicodedata.normalize("NFC", strip_extension(name))


def _with_and_without_prefix(text: str) -> tuple[str, ...]:
    return text, f"v_{text}", text.removeprefix("v_")
