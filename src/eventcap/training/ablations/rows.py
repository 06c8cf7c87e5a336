"""The rows of the paper's Tables 1 to 4: each one's settings, and the figures that the paper reports."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from eventcap.core.errors import UsageError, listed
from eventcap.model.presets import preset
from eventcap.model.settings import SYNONYMS, Settings

METRICS = {"precision": "P", "recall": "R", "bleu4": "B4", "meteor": "M", "cider": "C"}
TITLES = {1: "Against the baseline", 2: "Feature fusion", 3: "Semantic assistance", 4: "Maximum number of events"}
VARIED = ("streams", "concepts", "concept_stream", "classification", "fusion", "max_events", "segmenter")


@dataclass(frozen=True)
class Row:
    """Rows with the same `run` share its training. Only videos with so many `true_events` are scored."""

    table: int
    name: str
    run: str
    settings: Settings
    reported: tuple[float, ...]  # in the order of METRICS, on YouMakeup's validation set
    true_events: tuple[float, float] = (1, math.inf)


def plan_rows(appearance: str, motion: str, changes: Mapping[str, object]) -> list[Row]:
    if appearance == motion:
        raise UsageError("--appearance and --motion must name two different streams.")
    if fixed := [key for key in changes if SYNONYMS.get(key, key) in VARIED]:
        raise UsageError(f"ablate varies {listed(fixed)} itself, so --set cannot.")
    full = preset("paper").changed({**changes, "streams": (appearance, motion), "concept_stream": appearance})
    plain = full.changed({"concepts": False, "classification": False, "concept_stream": None})
    runs = {
        "baseline": preset("baseline").changed({**changes, "streams": (motion,)}),
        "paper": full,
        "motion": plain.changed({"streams": (motion,)}),
        "appearance": plain.changed({"streams": (appearance,)}),
        "early": plain.changed({"fusion": "early"}),
        "late": plain,
        "concepts": full.changed({"classification": False}),
        "classification": plain.changed({"classification": True}),
        **{f"max-{most}": full.changed({"max_events": most}) for most in (7, 5, 3)},
    }
    reported = {
        "baseline": (31.47, 23.76, 6.30, 12.49, 68.18),
        "paper": (48.80, 29.28, 14.24, 22.01, 137.23),
        "motion": (43.05, 30.05, 10.20, 17.89, 111.23),
        "appearance": (43.34, 29.51, 10.98, 15.78, 108.76),
        "early": (47.70, 32.40, 13.25, 20.25, 122.97),
        "late": (48.26, 32.12, 13.75, 20.55, 130.14),
        "concepts": (47.71, 32.62, 14.10, 21.64, 132.50),
        "classification": (45.13, 27.08, 13.75, 21.01, 128.51),
        "max-7": (48.50, 23.57, 14.18, 22.71, 144.80),
        "max-5": (49.51, 20.50, 14.85, 23.69, 157.57),
        "max-3": (48.16, 14.50, 13.47, 24.21, 151.67),
    }
    tables = {
        1: {"baseline": "PDVC", "paper": "The paper's model"},
        2: {"motion": "Motion alone", "appearance": "Appearance alone", "early": "Early fusion", "late": "Late fusion"},
        3: {
            "late": "Neither",
            "concepts": "Concept detector",
            "classification": "Classification head",
            "paper": "Both",
        },
        4: {"paper": "10", "max-7": "7", "max-5": "5", "max-3": "3"},
    }
    return [
        *(
            Row(table, name, run, runs[run], reported[run])
            for table, rows in tables.items()
            for run, name in rows.items()
        ),
        Row(4, "3, on more than 3 events", "max-3", runs["max-3"], (51.24, 12.28, 13.64, 24.77, 165.76), (4, math.inf)),
        Row(4, "3, on at most 3 events", "max-3", runs["max-3"], (40.12, 13.30, 12.41, 20.65, 61.92), (1, 3)),
    ]
