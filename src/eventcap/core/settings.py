"""The settings of a run, and the presets."""

import difflib
import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from eventcap.core.errors import EventcapError, UsageError

Count = Annotated[int, Field(gt=0)]
Width = Annotated[int, Field(gt=0, le=8192, multiple_of=32)]  # GroupNorm has 32 groups
Share = Annotated[float, Field(ge=0, lt=1)]
Amount = Annotated[float, Field(ge=0)]

DETECTOR_KEYS = {
    "queries": "fusion stream_width feedforward_width points encoder_layers decoder_layers queries max_events "
    "counter_loss",
    "dense": "feature_dropout jitter threshold",
}


class Settings(BaseModel):
    """All that decides what a run learns. The defaults are the paper's; docs/training.md explains each."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # Input
    streams: tuple[str, ...] = ()
    concepts: bool = True
    concept_stream: str | None = None
    max_rows: Annotated[int, Field(gt=0, le=65_536)] = 1024
    resize_all: bool = False
    max_sampled_events: Count | None = None
    stretch: Share = 0.0
    crop: Share = 0.0
    disguise: bool = False

    # Network
    detector: Literal["queries", "dense"] = "queries"
    width: Width = 512
    levels: Annotated[int, Field(gt=0, le=10)] = 4
    heads: Count = 8
    dropout: Share = 0.1
    classification: bool = True
    caption_width: Width = 512
    caption_dropout: Share = 0.5

    # The query detector
    fusion: Literal["late", "early"] = "late"
    stream_width: Width = 256
    feedforward_width: Count = 512
    points: Count = 4
    encoder_layers: Count = 2
    decoder_layers: Count = 2
    queries: Count = 35
    max_events: Count = 10
    counter_loss: Literal["cross_entropy", "gaussian"] = "cross_entropy"

    # The dense detector
    feature_dropout: Share = 0.0
    jitter: Share = 0.0
    threshold: Share = 0.5

    # Training
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epochs: Count | None = 30
    batch_size: Count | None = 10
    optimiser: Literal["adam", "adamw"] = "adam"
    learning_rate: Annotated[float, Field(gt=0)] = 5e-5
    schedule: Literal["halving", "cosine"] = "halving"
    weight_decay: Amount = 1e-4
    max_gradient_norm: Annotated[float, Field(gt=0)] = 100.0
    averaging: Share = 0.0
    validations: Count | None = None
    keep: Literal["best", "last"] = "best"

    # Captioning
    beam: Annotated[int, Field(gt=0, le=32)] = 1
    context: bool = False

    @field_validator("streams", mode="before")
    @classmethod
    def _split_names(cls, value: object) -> object:
        names = value.split(",") if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            return value
        return tuple(dict.fromkeys(filter(None, (str(name).strip() for name in names))))

    @field_validator("epochs", "batch_size", "validations", "max_sampled_events", mode="before")
    @classmethod
    def _read_auto(cls, value: object) -> object:
        return None if isinstance(value, str) and value.lower() in ("auto", "none") else value

    @field_validator("detector", "fusion", "counter_loss", "optimiser", "schedule", "keep", mode="before")
    @classmethod
    def _ignore_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with some values replaced. They may be text, as typed after `--set`."""
        for key in changes:
            if key not in Settings.model_fields:
                close = difflib.get_close_matches(key.lower(), Settings.model_fields, n=1)
                hint = f"Did you mean '{close[0]}'?" if close else f"There are: {', '.join(Settings.model_fields)}."
                raise UsageError(f"Unknown setting '{key}'. {hint}")
        try:
            return Settings(**{**self.model_dump(), **changes})
        except ValidationError as error:
            first = error.errors()[0]
            where = f"{first['loc'][0]}={first['input']}" if first["loc"] else "values"
            raise UsageError(f"Bad setting {where}: {first['msg'].removeprefix('Value error, ')}.") from error

    def changed_by_file(self, path: Path) -> "Settings":
        try:
            return self.changed(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (UsageError, ValueError, RecursionError) as error:
            raise EventcapError(f"{path}: {error}") from error

    def ignored_since(self, before: "Settings") -> list[str]:
        """The keys that differ from `before` although only the other detector reads them."""
        others = (key for detector, keys in DETECTOR_KEYS.items() if detector != self.detector for key in keys.split())
        return [key for key in others if getattr(self, key) != getattr(before, key)]

    def epochs_for(self, videos: int) -> int:
        """Unless set: many passes over a small corpus, few over a large one."""
        return self.epochs or round(730 / math.sqrt(videos))

    def batch_size_for(self, videos: int) -> int:
        return self.batch_size or min(16, max(2, round(math.sqrt(videos) / 10)))


DEFAULT_PRESET = "tuned"
PRESETS = {
    "paper": Settings(),
    "baseline": Settings(
        concepts=False,
        max_rows=100,
        resize_all=True,
        max_sampled_events=30,
        classification=False,
        fusion="early",
        queries=10,
        counter_loss="gaussian",
    ),
    "tuned": Settings(
        concepts=False,
        max_rows=8192,
        stretch=0.3,
        crop=0.4,
        disguise=True,
        detector="dense",
        width=128,
        levels=5,
        heads=4,
        dropout=0.0,
        caption_width=256,
        caption_dropout=0.3,
        feature_dropout=0.3,
        jitter=0.25,
        threshold=0.45,
        epochs=None,
        batch_size=None,
        optimiser="adamw",
        learning_rate=2e-3,
        schedule="cosine",
        weight_decay=0.05,
        max_gradient_norm=5.0,
        averaging=0.15,
        validations=3,
        keep="last",
        beam=8,
        context=True,
    ),
}


def preset(name: str) -> Settings:
    if name.lower() not in PRESETS:
        raise UsageError(f"Unknown preset '{name}'. There are: {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]
