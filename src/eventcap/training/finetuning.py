"""Starting from another run's weights, when the words, labels and concepts may differ."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch

from eventcap.core.errors import EventcapError, listed
from eventcap.dataset.corpus import Corpus
from eventcap.runs.record import RunRecord
from eventcap.runs.run import Run, check_cache
from eventcap.runs.weights import weights_path


def weights_fingerprint(directory: Path) -> str:
    return hashlib.sha256(weights_path(directory).read_bytes()).hexdigest()[:16]


def check_fits(parent: RunRecord, corpus: Corpus) -> None:
    if tuple(parent.recipes) != corpus.streams:
        raise EventcapError(f"--init: that run reads {listed(parent.recipes)}, not {listed(corpus.streams)}.")
    check_cache(parent, corpus.cache)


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
    network = run.network
    named = {**network.segmenter.named_rows(), **network.describer.named_rows()}
    layers = ((path, layer) for path, layer in network.named_modules() if layer in named)
    return {key: named[layer] for path, layer in layers for key, _ in layer.named_parameters(prefix=path)}
