"""Section 3.4.1: the four losses of the paper, summed over the decoder's layers."""

from typing import ClassVar

import torch
from torch.nn import functional

from eventcap.model.losses import focal_loss, gaussian_counter_loss
from eventcap.model.network import Network
from eventcap.model.query.detector import QueryOutputs
from eventcap.model.query.matcher import match
from eventcap.model.records import Loss, Targets
from eventcap.model.segments import generalised_iou


class QueryCriterion:
    weights: ClassVar = {"caption": 2.0, "localisation": 4.0, "classification": 2.0, "counter": 0.5}

    def __init__(self, *, gaussian_counter: bool) -> None:
        self.gaussian_counter = gaussian_counter

    def __call__(self, network: Network, outputs: QueryOutputs, targets: Targets) -> dict[str, Loss]:
        layers, videos, count_classes = outputs.count_logits.shape
        matches = match(outputs.segments, outputs.label_logits, targets)
        layer, video, query, event = torch.from_numpy(matches).to(outputs.segments.device)

        # One call of the LSTM serves the matched queries of every layer.
        caption = network.captioner(outputs.queries[layer, video, query], [targets.captions[i] for i in matches[3]])
        localisation = 1 - generalised_iou(outputs.segments[layer, video, query], targets.segments[event])
        labels = torch.zeros_like(outputs.label_logits).index_put_((layer, video, query), targets.labels[event])

        counts = layer.new_tensor(targets.counts * layers).clamp(max=count_classes - 1)
        if self.gaussian_counter:
            counter = gaussian_counter_loss(outputs.count_logits.flatten(0, 1), counts)
        else:
            counter = functional.cross_entropy(outputs.count_logits.flatten(0, 1), counts, reduction="none")
        return {
            "caption": Loss(caption.sum(), len(caption) / layers),
            "localisation": Loss(localisation.sum(), sum(targets.counts)),
            "classification": Loss(focal_loss(outputs.label_logits, labels).sum(), sum(targets.counts)),
            "counter": Loss(counter.sum(), videos),
        }
