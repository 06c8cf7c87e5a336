"""Starting from another run's weights, when the words, labels and concepts may differ."""

from collections.abc import Sequence
from pathlib import Path

import torch

from eventcap.core.errors import EventcapError, listed
from eventcap.dataset.corpus import Corpus
from eventcap.extract.backbones.weights import sha256
from eventcap.model.dense.detector import DenseDetector
from eventcap.runs.record import BEST_WEIGHTS, Run, RunRecord

START_FINGERPRINT = "the run to start from (--init)"


def weights_fingerprint(directory: Path) -> str:
    return sha256(directory / BEST_WEIGHTS)[:16]


def check_fits(parent: RunRecord, corpus: Corpus) -> None:
    if parent.streams != corpus.streams:
        raise EventcapError(
            f"--init: that run reads the streams {listed(parent.streams)}, not {listed(corpus.streams)}."
        )
    parent.check_cache(corpus.cache)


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
        old_rows = {name: row for row, name in enumerate(old_names[key])}
        for row, name in enumerate(new_names[key]):
            if name in old_rows:
                new[key][row] = old[key][old_rows[name]]


def _row_names(run: Run) -> dict[str, Sequence[str]]:
    """For each weight whose rows have names, those names."""
    network, record = run.network, run.record
    words = ("", *record.words)
    named: dict[torch.nn.Module, Sequence[str]] = {network.captioner.embedding: words, network.captioner.output: words}
    if network.captioner.shortcut is not None:
        named[network.captioner.shortcut] = words
    named |= dict.fromkeys(network.detector.label_layers(), record.labels)
    if isinstance(network.detector, DenseDetector):
        named[network.detector.concept_head] = record.concepts
    layers = ((path, layer) for path, layer in network.named_modules() if layer in named)
    return {key: named[layer] for path, layer in layers for key, _ in layer.named_parameters(prefix=path)}
