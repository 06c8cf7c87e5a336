"""Dense video captioning: find the steps in a long video and write a sentence for each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eventcap.cache.checking import check_cache as check_cache
    from eventcap.cache.exporting import export_features as export_features
    from eventcap.cache.importing import import_features as import_features
    from eventcap.concepts.stream import build_concepts as build_concepts
    from eventcap.core.cache import FeatureCache as FeatureCache
    from eventcap.core.errors import EventcapError as EventcapError
    from eventcap.core.records import Event as Event
    from eventcap.demo.walkthrough import run_demo as run_demo
    from eventcap.inference.cached import predict as predict
    from eventcap.inference.captioner import caption as caption
    from eventcap.inference.captioner import load as load
    from eventcap.inference.evaluation import evaluate as evaluate
    from eventcap.model.parts import Describer as Describer
    from eventcap.model.parts import Segmenter as Segmenter
    from eventcap.training.ablations.job import ablate as ablate
    from eventcap.training.job import train as train

__version__ = "0.3.0"

# Resolved on first use, so that scoring and `--help` never pay for importing torch.
_HOMES = {
    "Describer": "model.parts",
    "Event": "core.records",
    "EventcapError": "core.errors",
    "FeatureCache": "core.cache",
    "Segmenter": "model.parts",
    "ablate": "training.ablations.job",
    "build_concepts": "concepts.stream",
    "caption": "inference.captioner",
    "check_cache": "cache.checking",
    "evaluate": "inference.evaluation",
    "export_features": "cache.exporting",
    "import_features": "cache.importing",
    "load": "inference.captioner",
    "predict": "inference.cached",
    "run_demo": "demo.walkthrough",
    "train": "training.job",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eventcap' has no attribute {name!r}")
    return getattr(import_module(f"eventcap.{_HOMES[name]}"), name)
