"""A run directory: `run.json` and the weights. It needs nothing outside itself."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError

from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError
from eventcap.core.files import write_bytes, write_text
from eventcap.core.progress import log
from eventcap.core.settings import Settings
from eventcap.dataset.batches.vocabulary import Vocabulary
from eventcap.model.network import Network, Sizes

RECORD_FILE, BEST_WEIGHTS, LAST_WEIGHTS = "run.json", "best.safetensors", "last.safetensors"
CHECKPOINT_FILE = "checkpoint.pt"
RETUNED_SINCE_FORMAT_1 = {"disguise": (False, True), "dropout": (0.2, 0.0), "threshold": (0.5, 0.45)}
"""The `tuned` preset then and now. The command that began such a run must still resume it."""
UNLABELLED = ""
"""The class of events that have no label."""

Script = tuple[tuple[float, str], ...]
"""A video's steps: each one's centre as a fraction of the video, and its sentence."""


class RunRecord(BaseModel):
    """All but the weights."""

    model_config = ConfigDict(frozen=True)

    format_version: Literal[1, 2] = 2  # 1 lacks the setting `disguise`
    settings: Settings
    recipes: dict[str, Recipe]
    words: tuple[str, ...]
    labels: tuple[str, ...]
    concepts: tuple[str, ...]
    concept_stream: str
    scripts: tuple[Script, ...]  # of the training videos, if the settings ask for context
    training_ids: tuple[str, ...]
    validation_ids: tuple[str, ...]
    fingerprints: dict[str, str]
    versions: dict[str, str]

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(self.recipes)

    def build_network(self) -> Network:
        dims = tuple(recipe.dim for recipe in self.recipes.values())
        place = self.streams.index(self.concept_stream)
        return Network(self.settings, Sizes(dims, len(self.vocabulary), len(self.labels), len(self.concepts), place))

    def changed_settings(self, asked: Settings) -> dict[str, tuple[object, object]]:
        """The run's value and the asked one, where they differ other than by a later release's change to a preset."""
        retuned = RETUNED_SINCE_FORMAT_1 if self.format_version == 1 else {}
        pairs = {key: (own, getattr(asked, key)) for key, own in self.settings}
        return {key: pair for key, pair in pairs.items() if pair[0] != pair[1] and pair != retuned.get(key)}

    def check_cache(self, cache: FeatureCache) -> None:
        """Refuse features that were made another way than those the run learnt from."""
        for stream, recipe in self.recipes.items():
            if (held := cache.recipe(stream)) != recipe:
                raise EventcapError(
                    f"{cache.stream_directory(stream)}: the run was trained on features made another way "
                    f"(here {held.differences(recipe)})."
                )

    def save(self, directory: Path) -> None:
        write_text(directory / RECORD_FILE, self.model_dump_json())

    @classmethod
    def load(cls, directory: Path) -> "RunRecord":
        path = directory / RECORD_FILE
        if not path.is_file():
            raise EventcapError(f"{directory}: not a run directory (it has no {RECORD_FILE}). Make one with train.")
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "the file"
            raise EventcapError(f"{path}: damaged, or from a newer eventcap ({where}: {first['msg']}).") from error


@dataclass(frozen=True)
class Run:
    record: RunRecord
    network: Network

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device


def save_weights(network: Network, path: Path) -> None:
    write_bytes(path, safetensors.torch.save(network.state_dict()))


def load_run(directory: Path, device: torch.device | str = "cpu") -> Run:
    """Rebuild a run's network with its best weights."""
    record, path = RunRecord.load(directory), directory / BEST_WEIGHTS
    if not path.is_file():
        raise EventcapError(f"{directory}: the run has no weights yet. Run its train command again to go on with it.")
    if (directory / CHECKPOINT_FILE).exists():
        log.warning("%s has not finished training. Using the weights that it has kept so far.", directory)
    network = record.build_network()
    try:
        network.load_state_dict(safetensors.torch.load_file(path))
    except (SafetensorError, RuntimeError) as error:
        raise EventcapError(f"{path}: damaged, or not this run's weights ({str(error).splitlines()[0]}).") from error
    return Run(record, network.to(device).eval())
