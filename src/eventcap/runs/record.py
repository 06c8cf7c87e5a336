"""The schema of `run.json`, and how the older ones become it. It holds plain JSON values and no working class."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from eventcap.core.errors import EventcapError
from eventcap.core.files import digest, write_text

RECORD_FILE = "run.json"
FORMAT_VERSION = 3
UNLABELLED = ""
"""The class of events that have no label."""

Script = tuple[tuple[float, str], ...]
"""A video's steps: each one's centre as a fraction of the video, and its sentence."""

_FINGERPRINTS_OF_FORMAT_2 = {
    "the set of training videos": "training_videos",
    "the training annotations": "training_events",
    "the training videos' features": "training_features",
    "the set of validation videos": "validation_videos",
    "the validation annotations": "validation_events",
    "the validation videos' features": "validation_features",
    "the run to start from (--init)": "init",
}


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Calibration(Stored):
    """Two logistic regressions on a candidate's evidence, and the cut-offs that were chosen with them."""

    placed: tuple[float, ...]
    described: tuple[float, ...]
    least_confidence: float
    threshold: float


class HeldBack(Stored):
    """The training footage that the calibration is fitted on."""

    starts: dict[str, float]  # by video, the second from which on it is held back
    until: float  # the share of the schedule after which it trains too


class UsualFootage(Stored):
    """A corpus's channels, and how far from them and how still its events get."""

    mean: list[float]
    deviation: list[float]
    most_novelty: float
    least_variation: float


class Memory(Stored):
    """A training video, kept so that a later fine-tuning can rehearse it."""

    duration: float
    sources: dict[str, str]
    steps: tuple[tuple[float, float, str, tuple[str, ...]], ...]  # start, end, sentence, labels


class Ancestor(Stored):
    """A run that this one's weights descend from."""

    weights: str  # a fingerprint
    training_ids: tuple[str, ...]


class RunRecord(Stored):
    """All but the weights. A field that is added later needs a default."""

    format_version: Literal[3] = 3
    preset: str | None = None  # None if the settings came from another run, or the record is an older one
    settings: dict[str, Any]  # by the keys of `--set`
    recipes: dict[str, dict[str, Any]]  # by stream, as the cache stores them
    words: tuple[str, ...]
    labels: tuple[str, ...]
    concepts: tuple[str, ...]
    concept_stream: str
    scripts: tuple[Script, ...]  # of the training videos
    training_ids: tuple[str, ...]
    validation_ids: tuple[str, ...]
    fingerprints: dict[str, str]
    versions: dict[str, str]
    profiles: dict[str, dict[str, Any]] = {}  # statistics of imported streams, which tell their extractor
    longest_caption: int = 30
    tiers: int = 1
    window_rows: int | None = None
    value_limits: tuple[float | None, ...] = ()
    usual_footage: tuple[UsualFootage, ...] = ()  # one for each corpus in the lineage
    held_back: HeldBack | None = None
    calibration: Calibration | None = None
    memories: dict[str, Memory] = {}
    rehearsed_ids: tuple[str, ...] = ()
    lineage: tuple[Ancestor, ...] = ()  # oldest first

    @property
    def learnt_ids(self) -> set[str]:
        return set(self.training_ids).union(*(ancestor.training_ids for ancestor in self.lineage))

    def save(self, directory: Path) -> None:
        content = self.model_dump(mode="json")
        write_text(directory / RECORD_FILE, json.dumps(content | {"checksum": digest(content)}))

    @classmethod
    def load(cls, directory: Path) -> "RunRecord":
        path = directory / RECORD_FILE
        if not path.is_file():
            raise EventcapError(f"{directory}: not a run directory (it has no {RECORD_FILE}). Make one with train.")
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise EventcapError(f"{path}: its run format needs a newer eventcap.")
            if content["format_version"] < FORMAT_VERSION:
                content = _from_format_2(content)
            elif content.pop("checksum") != digest(content):
                raise EventcapError(f"{path}: damaged or edited, as its checksum does not fit. Use --set for settings.")
            return cls.model_validate(content)
        except (ValidationError, ValueError, LookupError, TypeError, RecursionError) as error:
            cause = str(error).partition("\n")[0]
            raise EventcapError(f"{path}: damaged, or not written by eventcap ({cause}).") from error


def _from_format_2(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 too, which only lacks the setting `disguise`."""
    settings = dict(content["settings"])
    settings["segmenter"] = settings.pop("detector")
    # The detector decided these two.
    settings |= {"caption_shortcut": True} if settings["segmenter"] == "dense" else {"threshold": 0.0}
    fingerprints = {new: content["fingerprints"][old] for old, new in _FINGERPRINTS_OF_FORMAT_2.items()}
    return content | {"format_version": FORMAT_VERSION, "settings": settings, "fingerprints": fingerprints}
