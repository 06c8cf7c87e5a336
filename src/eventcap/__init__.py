"""Dense video captioning: find the steps in a long video and write a sentence for each."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eventcap.core.cache import FeatureCache
    from eventcap.core.errors import EventcapError
    from eventcap.core.records import Event
    from eventcap.inference.captioner import load
    from eventcap.metrics.evaluation import evaluate

__version__ = "0.3.0"
__all__ = ["Event", "EventcapError", "FeatureCache", "evaluate", "load"]

# Resolved on first use, so that scoring and `--help` never pay for importing torch.
_HOMES = {
    "Event": "core.records",
    "EventcapError": "core.errors",
    "FeatureCache": "core.cache",
    "evaluate": "metrics.evaluation",
    "load": "inference.captioner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eventcap' has no attribute {name!r}")
    return getattr(import_module(f"eventcap.{_HOMES[name]}"), name)
