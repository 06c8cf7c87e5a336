"""Cutting METEOR's synonym dictionary down to what a corpus can use.

METEOR asks only whether two words share a set, so words that the corpus cannot reach can go, and then every set that
says nothing new about the rest. That saves a quarter of Java's time on ActivityNet Captions' validation files.
"""

import zipfile
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

# METEOR finds a regular word's base by taking off up to three letters and adding one of these.
_LONGEST_INFLECTION = 3
_BASE_ENDINGS = ("", "e", "y", "man")


def write_usable_synonyms(folder: Path, jar: Path, words: Collection[str]) -> None:
    """Write the dictionary for sentences of these words, as the jar's `-d` option takes it."""
    with zipfile.ZipFile(jar) as archive:
        irregular, sets = (_read(archive.read(f"synonym/english.{kind}")) for kind in ("exceptions", "synsets"))
    irregular = [(base, forms) for base, forms in irregular if any(form in words for form in forms.split())]
    stems = {word[: len(word) - cut] for word in words for cut in range(_LONGEST_INFLECTION + 1)}
    reachable = {stem + ending for stem in stems for ending in _BASE_ENDINGS} | {base for base, _ in irregular}
    entries = {word: numbers for word, numbers in sets if word in reachable}

    members = defaultdict(list)
    for word, numbers in entries.items():
        for number in numbers.split():
            members[number].append(word)
    kept: dict[str, set[int]] = {word: set() for word in entries}
    for index, synonyms in enumerate(sorted(members.values(), key=len, reverse=True)):
        if not set.intersection(*(kept[word] for word in synonyms)):
            for word in synonyms:
                kept[word].add(index)

    _write(folder / "english.exceptions", irregular)
    _write(folder / "english.synsets", [(word, " ".join(map(str, indices))) for word, indices in kept.items()])


def _read(content: bytes) -> list[tuple[str, str]]:
    """Both files alternate a word's line and a line of its forms or sets."""
    lines = content.decode().splitlines()
    return list(zip(lines[::2], lines[1::2], strict=True))


def _write(file: Path, entries: list[tuple[str, str]]) -> None:
    file.write_bytes("".join(f"{word}\n{values}\n" for word, values in entries).encode())
