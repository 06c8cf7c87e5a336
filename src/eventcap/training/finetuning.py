"""Starting from another run without forgetting it: its words, its weights, and its videos where the cache has them."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from eventcap.core.errors import EventcapError, listed
from eventcap.core.records import Event, Video
from eventcap.core.vocabulary import Vocabulary
from eventcap.dataset.annotations import Annotations
from eventcap.dataset.corpus import Corpus
from eventcap.dataset.coverage import CachedVideo, survey
from eventcap.model.presets import DEFAULT_PRESET, preset
from eventcap.model.settings import Settings
from eventcap.runs.record import Ancestor, RunRecord
from eventcap.runs.run import Run, check_cache
from eventcap.runs.weights import weights_path

GENTLE_RATE = 0.25


def weights_fingerprint(directory: Path) -> str:
    return hashlib.sha256(weights_path(directory).read_bytes()).hexdigest()[:16]


def gentle_settings(parent: RunRecord) -> Settings:
    """The parent's, slower unless it is so already. An older run gains the default preset's new settings."""
    settings = Settings.of(parent.settings)
    default = preset(DEFAULT_PRESET)
    if settings.network.segmenter == default.network.segmenter:
        settings = settings.changed(
            {key: value for key, value in default.values().items() if key not in parent.settings}
        )
    is_gentle = parent.lineage and not parent.preset
    return settings if is_gentle else settings.changed({"learning_rate": GENTLE_RATE * settings.training.learning_rate})


def check_fits(parent: RunRecord, corpus: Corpus) -> None:
    if tuple(parent.recipes) != corpus.streams:
        raise EventcapError(f"--init: that run reads {listed(parent.recipes)}, not {listed(corpus.streams)}.")
    check_cache(parent, corpus.cache)


def remembered_videos(record: RunRecord, corpus: Corpus) -> list[CachedVideo]:
    """The videos that a run keeps the events of, if the cache has the very same features and the corpus lacks them."""
    own = {cached.video.id for cached in (*corpus.train.videos, *corpus.val.videos)}
    videos = {
        name: Video(name, memory.duration, tuple(Event(*step) for step in memory.steps))
        for name, memory in record.memories.items()
        if name not in own
    }
    found = survey(Annotations(Path("earlier videos"), videos), corpus.cache, corpus.streams).videos if videos else ()
    return [cached for cached in found if cached.sources == record.memories[cached.video.id].sources]


def inherited(child: RunRecord, parent: RunRecord) -> RunRecord:
    """The child's record with all that the parent knew beside what it has itself."""

    def both(name: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys((*getattr(child, name), *getattr(parent, name))))

    changes: dict[str, Any] = {name: both(name) for name in ("concepts", "scripts")}
    if child.settings["classification"]:
        changes["labels"] = both("labels")
    changes["words"] = tuple(dict.fromkeys(child.words + _words_spelt_as(child, parent)))
    changes |= {name: max(getattr(child, name), getattr(parent, name)) for name in ("longest_caption", "tiers")}
    if child.window_rows and parent.window_rows:
        changes["window_rows"] = max(child.window_rows, parent.window_rows)
    if parent.value_limits:
        limits = zip(child.value_limits, parent.value_limits, strict=True)
        changes["value_limits"] = tuple(max(own, other) if own and other else None for own, other in limits)
    # Footage is familiar if it is like that of any corpus in the lineage. Of an older run, nothing says what that is.
    is_known = parent.usual_footage or parent.learnt_ids <= set(child.training_ids)
    changes["usual_footage"] = child.usual_footage + parent.usual_footage if is_known else ()
    changes["memories"] = parent.memories | child.memories
    changes["calibration"] = parent.calibration if child.settings["calibrate"] and not child.held_back else None
    changes["lineage"] = (
        *parent.lineage,
        Ancestor(weights=child.fingerprints["init"], training_ids=parent.training_ids),
    )
    return child.model_copy(update=changes)


def _words_spelt_as(child: RunRecord, parent: RunRecord) -> tuple[str, ...]:
    if child.settings["as_typed"] == parent.settings.get("as_typed", False):
        return parent.words
    sentences = [sentence for script in parent.scripts for _, sentence in script]
    sentences += [sentence for memory in parent.memories.values() for _, _, sentence, _ in memory.steps]
    return Vocabulary.from_sentences(sentences, as_typed=child.settings["as_typed"]).words


@torch.no_grad()
def copy_weights(parent: Run, child: Run) -> None:
    """Copy every weight. A row that stands for a word, label or concept follows its name; new names start afresh."""
    old, new = parent.network.state_dict(), child.network.state_dict()
    old_names, new_names = _row_names(parent), _row_names(child)
    for key in sorted(old.keys() | new.keys()):
        compared = slice(1 if key in new_names else 0, None)
        if key not in old or key not in new or old[key].shape[compared] != new[key].shape[compared]:
            raise EventcapError(f"--init: that run's network has another shape (at {key}). Keep its network settings.")
        if key not in new_names:
            new[key].copy_(old[key])
            continue
        # A word that is now spelt as typed, or no longer, takes the row of its plain form.
        old_rows = {name.strip().lower(): row for row, name in reversed(list(enumerate(old_names[key])))}
        old_rows |= {name: row for row, name in enumerate(old_names[key])}
        for row, name in enumerate(new_names[key]):
            old_row = old_rows.get(name, old_rows.get(name.strip().lower()))
            if old_row is not None:
                new[key][row] = old[key][old_row]


def _row_names(run: Run) -> dict[str, Sequence[str]]:
    """For each weight whose rows have names, those names."""
    network = run.network
    named = {**network.segmenter.named_rows(), **network.describer.named_rows()}
    layers = ((path, layer) for path, layer in network.named_modules() if layer in named)
    return {key: named[layer] for path, layer in layers for key, _ in layer.named_parameters(prefix=path)}
