"""Section 3.4.1: the paper's losses, summed over the decoder's layers."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from eventcap.model.losses import focal_loss, gaussian_counter_loss
from eventcap.model.query.matcher import match
from eventcap.model.records import Lesson, Loss, Spans, Targets
from eventcap.model.segments import generalised_iou


@dataclass(frozen=True)
class QueryOutputs:
    queries: Tensor  # (layers, videos, queries, width)
    segments: Tensor  # (layers, videos, queries, 2)
    label_logits: Tensor  # (layers, videos, queries, classes)
    count_logits: Tensor  # (layers, videos, max_events + 1)


def query_criterion(outputs: QueryOutputs, targets: Targets, *, gaussian_counter: bool) -> Lesson:
    layers, videos, count_classes = outputs.count_logits.shape
    matches = match(outputs.segments, outputs.label_logits, targets)
    layer, video, query, event = torch.from_numpy(matches).to(outputs.segments.device)
    matched = Spans(video, outputs.segments[layer, video, query], outputs.queries[layer, video, query])
    localisation = 1 - generalised_iou(matched.segments, targets.segments[event])
    labels = torch.zeros_like(outputs.label_logits).index_put_((layer, video, query), targets.labels[event])

    counts = layer.new_tensor(targets.counts * layers).clamp(max=count_classes - 1)
    if gaussian_counter:
        counter = gaussian_counter_loss(outputs.count_logits.flatten(0, 1), counts)
    else:
        counter = functional.cross_entropy(outputs.count_logits.flatten(0, 1), counts, reduction="none")
    losses = {
        "localisation": Loss(localisation.sum(), sum(targets.counts)),
        "classification": Loss(focal_loss(outputs.label_logits, labels).sum(), sum(targets.counts)),
        "counter": Loss(counter.sum(), videos),
    }
    return Lesson(losses, matched, matches[3].tolist(), repeats=layers)
