"""Comparing cached durations with annotated ones and with each other, to catch wrong videos and wrong rates."""

from collections.abc import Mapping
from statistics import median

from eventcap.core.cache import Entry
from eventcap.core.errors import listed

TOLERANCE_SECONDS = 2.0
TOLERANCE_SHARE = 0.02

_RATIO_SPREAD = 0.05
_RATIO_MAJORITY = 0.8


def compare_durations(
    streams: Mapping[str, Mapping[str, Entry]], stated: Mapping[str, float]
) -> tuple[dict[str, float], list[str]]:
    """The best-known duration of each video whose streams fit its stated one, or each other, and why others do not."""
    measured: dict[str, float] = {}
    counted: dict[str, float] = {}
    slack: dict[str, float] = {}
    for entries in streams.values():
        for name, entry in entries.items():
            (measured if entry.recipe.kind == "backbone" else counted).setdefault(name, entry.duration)
            slack[name] = max(slack.get(name, TOLERANCE_SECONDS), uncertainty(entry))
    expected = {**counted, **measured, **stated}

    causes = []
    durations = {name: measured.get(name, expected[name]) for name in slack}
    for stream, entries in streams.items():
        wrong = []
        for name, entry in entries.items():
            if abs(entry.duration - expected[name]) > max(slack[name], TOLERANCE_SHARE * expected[name]):
                durations.pop(name, None)
                origin = "annotated" if name in stated else "in another stream"
                wrong.append(f"{name} ({entry.duration:.1f} s cached, {expected[name]:.1f} s {origin})")
        if wrong:
            causes.append(f"Another duration in '{stream}': {listed(wrong)}.{_explain_ratio(entries, expected)}")
    return durations, causes


def uncertainty(entry: Entry) -> float:
    """A backbone's stream has the measured duration. An imported one counts rows, so it may be one row off."""
    return 0.0 if entry.recipe.kind == "backbone" else 1 / entry.recipe.fps


def _explain_ratio(entries: Mapping[str, Entry], expected: Mapping[str, float]) -> str:
    ratio = median(entry.duration / expected[name] for name, entry in entries.items())
    alike = sum(
        abs(entry.duration - ratio * expected[name]) <= max(_RATIO_SPREAD * entry.duration, uncertainty(entry))
        for name, entry in entries.items()
    )
    if alike < max(2, _RATIO_MAJORITY * len(entries)) or abs(ratio - 1) <= TOLERANCE_SHARE:
        return ""
    finding = f" The ratio is constant ({ratio:.3g}), which means"
    if abs(ratio * 60 - 1) < _RATIO_SPREAD:
        return f"{finding} that minutes were read as hours, as Excel reads a typed 1:23, or a wrong rate."
    recipe = next(iter(entries.values())).recipe
    if recipe.kind == "imported":
        rate = f"{recipe.fps * ratio:.3g}"
        return f"{finding} a wrong rate: delete the stream's folder and import it again, with about --fps {rate}."
    return f"{finding} a wrong rate (--frame-rate, for folders of frames), or times in another unit than seconds."
