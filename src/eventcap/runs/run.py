"""A run at work: its record, its settings and its network. Its directory needs nothing outside itself."""

import json
from dataclasses import dataclass
from pathlib import Path

from eventcap.cache.profiles import check_source
from eventcap.core.cache import FeatureCache, Recipe
from eventcap.core.errors import EventcapError
from eventcap.core.progress import log
from eventcap.core.vocabulary import Vocabulary
from eventcap.dataset.batches.sampler import Sampler
from eventcap.model.network import Network
from eventcap.model.parts import Blueprint
from eventcap.model.settings import Settings
from eventcap.runs.record import RunRecord
from eventcap.runs.weights import CHECKPOINT_FILE, load_weights, weights_path


@dataclass(frozen=True)
class Run:
    record: RunRecord
    settings: Settings
    blueprint: Blueprint
    network: Network

    @property
    def sampler(self) -> Sampler:
        return Sampler(self.settings.network, self.record.window_rows, self.record.value_limits)

    @classmethod
    def untrained(cls, record: RunRecord) -> "Run":
        settings = Settings.of(record.settings)
        dims = tuple(recipe["dim"] for recipe in record.recipes.values())
        vocabulary = Vocabulary(record.words, as_typed=settings.network.as_typed, longest=record.longest_caption)
        blueprint = Blueprint(dims, vocabulary, record.labels, record.concepts, settings.training, record.tiers)
        network = Network(settings, blueprint, list(record.recipes).index(record.concept_stream))
        return cls(record, settings, blueprint, network)

    @classmethod
    def load(cls, directory: Path) -> "Run":
        run = cls.untrained(RunRecord.load(directory))
        if not weights_path(directory).is_file():
            raise EventcapError(f"{directory}: the run has no weights yet. Run its train command again to go on.")
        if (directory / CHECKPOINT_FILE).exists():
            log.warning("%s has not finished training. Using the weights that it has kept so far.", directory)
        load_weights(run.network, weights_path(directory))
        return run


def recipes_of(record: RunRecord) -> dict[str, Recipe]:
    return {stream: Recipe.from_json(json.dumps(stored)) for stream, stored in record.recipes.items()}


def check_cache(record: RunRecord, cache: FeatureCache) -> None:
    """Refuse features that were made another way than those the run learnt from."""
    for stream, recipe in recipes_of(record).items():
        held = cache.recipe(stream)
        if held != recipe:
            raise EventcapError(
                f"{cache.stream_directory(stream)}: the run was trained on features made another way "
                f"(here {held.differences(recipe)})."
            )
        if stream in record.profiles:
            check_source(cache, stream, record.profiles[stream])
