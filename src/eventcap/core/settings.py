"""The settings that every run has. The defaults are the paper's; docs/settings.md explains each.

A run that was stored before a setting existed gets its default, so that must be the behaviour of such runs.
"""

import math
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _read_auto(value: object) -> object:
    return None if isinstance(value, str) and value.lower() in ("auto", "none") else value


def _split_names(value: object) -> object:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple):
        return value
    return tuple(dict.fromkeys(filter(None, (str(name).strip() for name in names))))


Count = Annotated[int, Field(gt=0)]
Width = Annotated[int, Field(gt=0, le=8192, multiple_of=32)]  # GroupNorm has 32 groups
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]
AUTO = BeforeValidator(_read_auto)
ANY_CASE = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Section(BaseModel):
    """A small record of settings. Values may be text, as typed after `--set`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class NetworkSettings(Section):
    """What the network reads, and its two parts. Each part has a Section of its own."""

    segmenter: str = "queries"
    describer: str = "lstm"
    streams: Annotated[tuple[str, ...], BeforeValidator(_split_names)] = ()
    concepts: bool = True
    concept_stream: str | None = None
    max_rows: Annotated[int, Field(gt=0, le=65_536)] = 1024
    resize_all: bool = False
    windows: bool = False
    as_typed: bool = False
    classification: bool = True


class TrainingSettings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epochs: Annotated[Count | None, AUTO] = 30
    batch_size: Annotated[Count | None, AUTO] = 10
    optimiser: Annotated[Literal["adam", "adamw"], ANY_CASE] = "adam"
    learning_rate: Positive = 5e-5
    schedule: Annotated[Literal["halving", "cosine"], ANY_CASE] = "halving"
    weight_decay: Annotated[float, Field(ge=0)] = 1e-4
    max_gradient_norm: Positive = 100.0
    averaging: Share = 0.0
    validations: Annotated[Count | None, AUTO] = None
    keep: Annotated[Literal["best", "last"], ANY_CASE] = "best"
    max_sampled_events: Annotated[Count | None, AUTO] = None
    stretch: Share = 0.0
    crop: Share = 0.0
    disguise: bool = False
    idle: Share = 0.0
    calibrate: bool = False
    rehearse: bool = True

    def epochs_for(self, videos: int) -> int:
        """Unless set: many passes over a small corpus, few over a large one."""
        return self.epochs or round(730 / math.sqrt(videos))

    def batch_size_for(self, videos: int) -> int:
        return self.batch_size or min(16, max(2, round(math.sqrt(videos) / 10)))


class DecodingSettings(Section):
    """How a trained network's output becomes events. These can change with no new training."""

    threshold: Annotated[Share | None, AUTO] = 0.0
    allow_empty: bool = False
    beam: Annotated[int, Field(gt=0, le=32)] = 1
    context: bool = False
    context_weight: Positive = 1.0
