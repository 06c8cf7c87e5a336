"""The Segmenter of `tuned`: every frame points at the start and the end of the event that it is in."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import islice
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from eventcap.core.settings import Count, Share, Width
from eventcap.hardware import in_fp32
from eventcap.model.dense.consensus import choose_segments, join_tiers
from eventcap.model.dense.criterion import frame_losses
from eventcap.model.dense.encoder import CHANGE_SPANS, DenseEncoder, changes
from eventcap.model.dense.frames import Frames, row_shares
from eventcap.model.layers import PRIOR_LOGIT, EncoderSettings, Levels, Standardiser
from eventcap.model.packing import Layout
from eventcap.model.parts import Blueprint, Segmenter
from eventcap.model.records import Inputs, Lesson, Loss, Proposals, Spans, Targets

OTHER_SPEEDS = (-2, -1, 1, 2)  # as powers of the stretch that training saw
MOST_LONG_EVENTS_TO_CENTRE = 0.1
TERMS_A_TIER = 1 + 2 * 4


class DenseSettings(EncoderSettings):
    width: Width = 128
    levels: Levels = 5
    heads: Count = 4
    dropout: Share = 0.0
    caption_width: Width = 256  # also the LSTM's key: the queries are as wide as it is
    feature_dropout: Share = 0.3
    jitter: Share = 0.25


class DenseSegmenter(Segmenter):
    Settings = DenseSettings
    loss_weights: ClassVar = {"caption": 1.0, "edges": 1.0, "inside": 1.0, "concepts": 0.2, "classification": 0.2}
    learns_concepts = True
    centring: Tensor  # 1 to take each video's mean away, 0 to keep it

    def __init__(self, settings: DenseSettings, blueprint: Blueprint) -> None:
        super().__init__(settings, blueprint)
        dim = sum(blueprint.dims)
        width = settings.width
        self.query_width = settings.caption_width
        self.standardiser = Standardiser(dim)
        self.register_buffer("centring", torch.tensor(1.0))
        self.feature_dropout = nn.Dropout(settings.feature_dropout)
        self.row_dropout = nn.Identity() if blueprint.training.disguise else self.feature_dropout
        self.projection = nn.Linear(dim, width)
        self.change = nn.Linear(2 * len(CHANGE_SPANS), width, bias=False)
        self.encoder = DenseEncoder(width, settings.levels, settings.heads, settings.dropout)
        self.edge_head = nn.Linear(width, blueprint.tiers * TERMS_A_TIER)
        self.concept_head = nn.Linear(width, len(blueprint.concepts))
        self.query = nn.Sequential(nn.Linear(dim + width, self.query_width), nn.LayerNorm(self.query_width))
        self.label_head = nn.Linear(self.query_width, len(blueprint.labels))
        nn.init.constant_(self.concept_head.bias, PRIOR_LOGIT)
        nn.init.constant_(self.label_head.bias, PRIOR_LOGIT)

    def fit(self, inputs: Inputs, targets: Targets) -> None:
        self.standardiser.fit(torch.cat(inputs.streams, dim=1))
        # Among many steps, a video's mean is mostly its room, person and camera. With one long step, it is that step.
        innermost = [event for event, tier in enumerate(targets.tiers) if not tier]
        long_events = targets.segments[innermost].diff(dim=1) > 0.5
        self.centring.fill_(long_events.float().mean() < MOST_LONG_EVENTS_TO_CENTRE)

    def named_rows(self) -> Mapping[nn.Module, Sequence[str]]:
        terms = [str(row) for row in range(self.edge_head.out_features)]  # a parent may have fewer tiers
        return {
            self.edge_head: terms,
            self.label_head: self.blueprint.labels,
            self.concept_head: self.blueprint.concepts,
        }

    def forward(self, inputs: Inputs) -> list[Frames]:
        layout = inputs.layout
        features = self.standardiser(torch.cat(inputs.streams, dim=1))
        features = features - (self.centring * layout.means(features))[layout.video]
        # Votes fall on whole rows, so bf16's rounding could move an edge by one. Only training can afford that.
        with nullcontext() if self.training else in_fp32(features):
            return self._read(features, layout)

    def criterion(self, outputs: list[Frames], targets: Targets) -> Lesson:
        counts = targets.counts
        remaining = iter(targets.tiers)
        tiers = [list(islice(remaining, count)) for count in counts]
        by_video = zip(outputs, targets.segments.split(counts), targets.concepts.split(counts), tiers, strict=True)
        edges, inside, concepts = torch.stack([frame_losses(*video) for video in by_video]).sum(0)

        # The Describer will be given imperfect segments, so it learns on such.
        slack = self.settings.jitter * targets.segments.diff(dim=1)
        loose = (targets.segments + slack * (2 * torch.rand_like(targets.segments) - 1)).clamp(0, 1)
        queries = self._queries(outputs, loose.split(counts))
        labels = binary_cross_entropy_with_logits(self.label_head(queries), targets.labels, reduction="sum")
        rows = sum(len(frames.states) for frames in outputs)
        losses = {
            "edges": Loss(edges, len(loose)),
            "inside": Loss(inside, rows),
            "concepts": Loss(concepts, rows),
            "classification": Loss(labels, len(loose)),
        }
        return Lesson(losses, Spans(Layout(tuple(counts), loose.device).video, loose, queries), list(range(len(loose))))

    def propose(
        self, outputs: list[Frames], least_confidence: float, given: Sequence[Tensor] | None
    ) -> list[Proposals]:
        proposals = []
        for video, frames in enumerate(outputs):
            if given is None:
                by_tier = zip(*(view.tiers() for view in self._views(frames)), strict=True)
                ballots = ([view.vote() for view in views] for views in by_tier)
                segments, confidence = join_tiers([choose_segments(votes, least_confidence) for votes in ballots])
            else:
                segments = given[video]
                confidence = segments.new_ones(len(segments))
            queries = self._queries([frames], [segments])
            labels = self.label_head(queries).sigmoid()
            proposals.append(Proposals(segments, confidence, queries, labels, concepts=frames.concepts.sigmoid()))
        return proposals

    def _read(self, features: Tensor, layout: Layout) -> list[Frames]:
        rows = self.projection(self.row_dropout(features)).float()
        rows = rows + self.change(torch.cat([changes(video) for video in features.split(layout.lengths)]))
        states = self.encoder(rows, layout).float()
        with in_fp32(states):
            edges = self.edge_head(states).view(len(states), -1, TERMS_A_TIER)
        concepts = self.concept_head(states).float()
        parts = (features, states, edges[..., 0], edges[..., 1:].unflatten(2, (2, 4)), concepts)
        return [Frames(*video) for video in zip(*(part.split(layout.lengths) for part in parts), strict=True)]

    def _queries(self, outputs: list[Frames], segments: Sequence[Tensor]) -> Tensor:
        """(all segments, query width), from each segment's mean input and mean state."""
        pooled = []
        for frames, spans in zip(outputs, segments, strict=True):
            shares = row_shares(spans, len(frames.states))
            shares = shares / shares.sum(1, keepdim=True).clamp(min=1e-6)
            pooled.append(torch.cat([shares @ frames.features, shares @ frames.states], dim=1))
        return self.query(self.feature_dropout(torch.cat(pooled)))

    def _views(self, frames: Frames) -> list[Frames]:
        """The video at its own speed and at others. Their errors differ, so their votes are better together."""
        rows = len(frames.states)
        stretch = self.blueprint.training.stretch
        if not stretch:
            return [frames]
        lengths = tuple(max(1, round(rows * (1 + stretch) ** power)) for power in OTHER_SPEEDS)
        layout = Layout(lengths, frames.states.device)
        return [frames, *self._read(frames.features[(layout.centres * rows).long()], layout)]
