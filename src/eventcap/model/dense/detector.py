"""The `tuned` event detector: every frame points at the start and the end of the event that it is in."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from eventcap.core.settings import Settings
from eventcap.model.dense.consensus import Votes, cast_votes, choose_segments
from eventcap.model.dense.encoder import DenseEncoder
from eventcap.model.layers import PRIOR_LOGIT, Standardiser
from eventcap.model.packing import Layout
from eventcap.model.records import Inputs, Proposals

MAX_VOTERS = 1024
OTHER_SPEEDS = (-2, -1, 1, 2)  # as powers of the stretch that training saw
MOST_LONG_EVENTS_TO_CENTRE = 0.1
# Before training, passing a row costs little and an edge is expected about 11 rows away.
FIRST_TOLL_LOGIT, FIRST_LOG_DISTANCE, SHARPNESS_RANGE = -4.0, 2.5, 1.5
CHANGE_SPANS = (1, 2, 4, 8, 16, 32)  # each twice the last


@dataclass(frozen=True)
class Frames:
    """What the detector makes of one video's rows."""

    features: Tensor  # (rows, dim): the standardised input
    states: Tensor  # (rows, width)
    inside: Tensor  # (rows,): the logit of being in an event
    edges: Tensor  # (rows, 2, 4): for starts and for ends, the terms of `point`
    concepts: Tensor  # (rows, concepts): logits

    def point(self, voters: Tensor) -> Tensor:
        """(2, voters, rows): for each voting row, the log-probability of each row being its event's first, and last.

        A row gains by looking like an edge and by lying at the distance that the voter expects, and loses by
        the edges that lie between the two.
        """
        edge, crossing, expected, sharpness = self.edges.permute(2, 1, 0)  # each (2, rows)
        ahead = torch.arange(len(self.states), device=voters.device) - voters[:, None]
        distance = torch.log1p(ahead.abs())
        toll = functional.softplus(crossing + FIRST_TOLL_LOGIT)
        passed = toll.cumsum(1) - torch.stack([torch.zeros_like(toll[1]), toll[1]])  # the edge itself is free
        surprise = (distance - FIRST_LOG_DISTANCE - expected[:, voters, None]) * (
            sharpness[:, voters, None].tanh() * SHARPNESS_RANGE
        ).exp()
        logits = edge[:, None] - (passed[:, None] - passed[:, voters, None]).abs() - distance - surprise**2 / 2
        return logits.masked_fill(torch.stack([ahead > 0, ahead < 0]), -1e4).log_softmax(2)

    def vote(self) -> Votes:
        rows = len(self.states)
        stride = -(-rows // MAX_VOTERS)
        voters = torch.arange(stride // 2, rows, stride, device=self.states.device)
        return cast_votes(self.point(voters).exp(), stride * self.inside[voters].sigmoid())


DenseOutputs = list[Frames]


class DenseDetector(nn.Module):
    centring: Tensor  # 1 to take each video's mean away, 0 to keep it

    def __init__(self, dims: Sequence[int], classes: int, concepts: int, settings: Settings) -> None:
        super().__init__()
        dim, width = sum(dims), settings.width
        self.query_width, self.threshold, self.stretch = settings.caption_width, settings.threshold, settings.stretch
        self.standardiser = Standardiser(dim)
        self.register_buffer("centring", torch.tensor(1.0))
        self.feature_dropout = nn.Dropout(settings.feature_dropout)
        self.row_dropout = nn.Identity() if settings.disguise else self.feature_dropout  # a disguise hides enough
        self.projection = nn.Linear(dim, width)
        self.change = nn.Linear(2 * len(CHANGE_SPANS), width, bias=False)
        self.encoder = DenseEncoder(width, settings.levels, settings.heads, settings.dropout)
        self.edge_head = nn.Linear(width, 1 + 2 * 4)
        self.concept_head = nn.Linear(width, concepts)
        self.query = nn.Sequential(nn.Linear(dim + width, self.query_width), nn.LayerNorm(self.query_width))
        self.label_head = nn.Linear(self.query_width, classes)
        nn.init.constant_(self.concept_head.bias, PRIOR_LOGIT)
        nn.init.constant_(self.label_head.bias, PRIOR_LOGIT)

    def fit(self, rows: Tensor, event_shares: Tensor) -> None:
        """Set the input's normalisation from some training rows, and the share of its video that each event spans."""
        self.standardiser.fit(rows)
        # Among many steps, a video's mean is mostly its room, person and camera. With one long step, it is that step.
        self.centring.fill_((event_shares > 0.5).float().mean() < MOST_LONG_EVENTS_TO_CENTRE)

    def forward(self, inputs: Inputs) -> DenseOutputs:
        layout = inputs.layout
        features = self.standardiser(torch.cat(inputs.streams, dim=1))
        features = features - (self.centring * layout.means(features))[layout.video]
        return self._read(features, layout)

    def _read(self, features: Tensor, layout: Layout) -> DenseOutputs:
        rows = self.projection(self.row_dropout(features)).float()
        rows = rows + self.change(torch.cat([changes(video) for video in features.split(layout.lengths)]))
        states = self.encoder(rows, layout)
        with torch.autocast(states.device.type, enabled=False):
            edges = self.edge_head(states.float())
        parts = (features, states, edges[:, 0], edges[:, 1:].view(-1, 2, 4), self.concept_head(states).float())
        return [Frames(*video) for video in zip(*(part.split(layout.lengths) for part in parts), strict=True)]

    def describe(self, outputs: DenseOutputs, segments: Sequence[Tensor]) -> Tensor:
        """(all segments, query width): each segment's mean input and mean state, as the captioner's query."""
        pooled = []
        for frames, spans in zip(outputs, segments, strict=True):
            shares = row_shares(spans, len(frames.states))
            shares = shares / shares.sum(1, keepdim=True).clamp(min=1e-6)
            pooled.append(torch.cat([shares @ frames.features, shares @ frames.states], dim=1))
        return self.query(self.feature_dropout(torch.cat(pooled)))

    def propose(self, outputs: DenseOutputs, given: Sequence[Tensor] | None = None) -> list[Proposals]:
        proposals = []
        for video, frames in enumerate(outputs):
            if given is None:
                segments, confidence = choose_segments([view.vote() for view in self._views(frames)], self.threshold)
            else:
                segments, confidence = given[video], given[video].new_ones(len(given[video]))
            queries = self.describe([frames], [segments])
            labels = self.label_head(queries).float().sigmoid()
            proposals.append(Proposals(segments, confidence, labels, queries, len(segments), frames.concepts.sigmoid()))
        return proposals

    def _views(self, frames: Frames) -> list[Frames]:
        """The video at its own speed and at others. Their errors differ, so their votes are better together."""
        rows, device = len(frames.states), frames.states.device
        if not self.stretch:
            return [frames]
        layout = Layout(tuple(max(1, round(rows * (1 + self.stretch) ** power)) for power in OTHER_SPEEDS), device)
        return [frames, *self._read(frames.features[(layout.centres * rows).long()], layout)]

    def label_layers(self) -> list[nn.Linear]:
        return [self.label_head]


def changes(features: Tensor) -> Tensor:
    """(rows, 2 × spans): how alike the rows before and after are, at each row's start and end, over several spans.

    Unlike the features themselves, this means the same for every step, so it carries over from few videos.
    """
    edges, margin, likeness = len(features) + 1, CHANGE_SPANS[-1], []
    sums = functional.pad(features, (0, 0, margin, margin))  # of `span` rows from each row on
    for span in CHANGE_SPANS:
        if half := span // 2:
            sums = sums[:-half] + sums[half:]
        before, after = slice(margin - span, margin - span + edges), slice(margin, margin + edges)
        sizes = sums.norm(dim=1)
        likeness.append((sums[before] * sums[after]).sum(1) / (sizes[before] * sizes[after] + 1e-6))
    stacked = torch.stack(likeness, dim=1)
    stacked = 3 * (stacked - stacked.mean(0))
    return torch.cat([stacked[:-1], stacked[1:]], dim=1)


def row_shares(segments: Tensor, rows: int) -> Tensor:
    """(segments, rows): how much of each row lies in each segment."""
    starts, ends = (segments * rows)[:, :, None].unbind(1)
    row = torch.arange(rows, device=segments.device)
    return (torch.minimum(ends, row + 1) - torch.maximum(starts, row)).clamp(min=0)
