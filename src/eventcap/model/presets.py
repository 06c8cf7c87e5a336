"""The presets, as their differences from the paper's settings."""

from typing import Any

from eventcap.core.errors import UsageError
from eventcap.model.settings import Settings

DEFAULT_PRESET = "tuned"
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "baseline": {
        "concepts": False,
        "max_rows": 100,
        "resize_all": True,
        "max_sampled_events": 30,
        "classification": False,
        "fusion": "early",
        "queries": 10,
        "counter_loss": "gaussian",
    },
    "tuned": {
        "segmenter": "dense",
        "concepts": False,
        "max_rows": 8192,
        "windows": True,
        "as_typed": True,
        "caption_width": 256,
        "caption_dropout": 0.3,
        "caption_shortcut": True,
        "stretch": 0.3,
        "crop": 0.4,
        "disguise": True,
        "idle": 0.1,
        "epochs": None,
        "batch_size": None,
        "optimiser": "adamw",
        "learning_rate": 2e-3,
        "schedule": "cosine",
        "weight_decay": 0.05,
        "max_gradient_norm": 5.0,
        "averaging": 0.15,
        "validations": 3,
        "keep": "last",
        "calibrate": True,
        "threshold": None,
        "allow_empty": True,
        "beam": 8,
        "context": True,
        "context_weight": 2.0,
    },
}


def preset(name: str) -> Settings:
    if name.lower() not in PRESETS:
        raise UsageError(f"Unknown preset '{name}'. There are: {', '.join(PRESETS)}.")
    return Settings.of(PRESETS[name.lower()])
