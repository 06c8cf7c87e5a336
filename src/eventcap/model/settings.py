"""All of a run's settings under one set of keys, and the tables of Segmenters and Describers that decide those keys."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from eventcap.core.errors import UsageError
from eventcap.core.plugins import find_plugin, is_plugin, stored_name, stored_plugin
from eventcap.core.progress import log
from eventcap.core.settings import DecodingSettings, NetworkSettings, Section, TrainingSettings
from eventcap.model.dense.segmenter import DenseSegmenter
from eventcap.model.lstm import LstmDescriber
from eventcap.model.parts import Describer, Part, Segmenter
from eventcap.model.query.segmenter import QuerySegmenter

SEGMENTERS: dict[str, type[Segmenter]] = {"queries": QuerySegmenter, "dense": DenseSegmenter}
DESCRIBERS: dict[str, type[Describer]] = {"lstm": LstmDescriber}
SYNONYMS = {"detector": "segmenter"}

Kind = TypeVar("Kind", bound=Part)


@dataclass(frozen=True)
class Settings:
    """All but `decoding` make a run what it is."""

    network: NetworkSettings
    segmenter: Section
    describer: Section
    training: TrainingSettings
    decoding: DecodingSettings

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Settings":
        """Each section takes the keys that it knows."""
        try:
            network = NetworkSettings(**values)
            segmenter = segmenter_class(network).Settings(**values)
            describer = describer_class(network).Settings(**values)
            return cls(network, segmenter, describer, TrainingSettings(**values), DecodingSettings(**values))
        except ValidationError as error:
            first = error.errors()[0]
            where = f"{first['loc'][0]}={first['input']}" if first["loc"] else "values"
            raise UsageError(f"Bad setting {where}: {first['msg'].removeprefix('Value error, ')}.") from error

    def values(self) -> dict[str, Any]:
        """As JSON values, by key."""
        return {key: value for part in vars(self).values() for key, value in part.model_dump(mode="json").items()}

    def changed(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with the values that a user asks for. A part may be given as a class, or as `file.py:Name`."""
        changes = {SYNONYMS.get(key, key): value for key, value in changes.items()}
        parts = {key: _part_name(changes[key]) for key in ("segmenter", "describer") if key in changes}
        settings = Settings.of(self.values() | changes | parts)
        for key in sorted(changes.keys() - settings.values().keys()):
            _report_unused(key, settings)
        if settings.training.calibrate and not self.training.calibrate and "threshold" not in changes:
            return settings.changed({"threshold": None})  # the present one is on another scale
        return settings

    def with_decoding(self, changes: Mapping[str, Any]) -> "Settings":
        """As `changed`, for a run that is already trained."""
        for key in changes:
            if key not in DecodingSettings.model_fields:
                raise UsageError(f"'{key}' is no decoding setting. There are: {', '.join(dict(self.decoding))}.")
        return self.changed(changes)


def segmenter_class(network: NetworkSettings) -> type[Segmenter]:
    return _find(network.segmenter, SEGMENTERS, Segmenter)


def describer_class(network: NetworkSettings) -> type[Describer]:
    return _find(network.describer, DESCRIBERS, Describer)


def _find(name: str, table: Mapping[str, type[Kind]], base: type) -> type[Kind]:
    found = stored_plugin(name) if is_plugin(name) else table.get(name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise UsageError(f"'{name}' is no {base.__name__}. Use {', '.join(table)}, or FILE.py:NAME for a subclass.")
    return cast(type[Kind], found)


def _part_name(asked: object) -> str:
    if isinstance(asked, type):
        return stored_name(asked)
    if not is_plugin(str(asked)):
        return str(asked).lower()
    find_plugin(str(asked))
    return stored_name(str(asked))


def _report_unused(key: str, settings: Settings) -> None:
    """One list of changes may serve several presets, so a key of another part is no error."""
    for name, part in (*SEGMENTERS.items(), *DESCRIBERS.items()):
        if key in part.Settings.model_fields:
            log.warning("The setting '%s' has no effect: it belongs to '%s', which is not in use.", key, name)
            return
    close = difflib.get_close_matches(key.lower(), settings.values(), n=1)
    hint = f"Did you mean '{close[0]}'?" if close else f"There are: {', '.join(settings.values())}."
    raise UsageError(f"Unknown setting '{key}'. {hint}")
