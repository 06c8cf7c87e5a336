"""The paper's event detector: fused pyramids, a deformable transformer, and heads on each decoder layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from eventcap.core.settings import Settings
from eventcap.model.layers import PRIOR_LOGIT, Perceptron
from eventcap.model.query.deformable import Scales
from eventcap.model.query.pyramid import Fusion
from eventcap.model.query.transformer import DecoderLayer, DeformableLayer, Positions
from eventcap.model.records import Inputs, Proposals
from eventcap.model.segments import generalised_iou

FIRST_LENGTH_LOGIT = -2.0


@dataclass(frozen=True)
class QueryOutputs:
    queries: Tensor  # (layers, videos, queries, width)
    segments: Tensor  # (layers, videos, queries, 2)
    label_logits: Tensor  # (layers, videos, queries, classes)
    count_logits: Tensor  # (layers, videos, max_events + 1)


class Heads(nn.Module):
    """Sections 3.3.1, 3.3.3 and 3.3.4, for one decoder layer."""

    def __init__(self, width: int, classes: int, max_events: int, *, classification: bool) -> None:
        super().__init__()
        self.localisation = Perceptron(width, width, width, 2, bias=0.0)
        self.classification = Perceptron(*[width] * (1 + classification), classes, bias=PRIOR_LOGIT)
        self.counter = nn.Linear(width, max_events + 1)
        nn.init.zeros_(self.localisation.output.weight)

    def forward(self, queries: Tensor, references: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The refined (centre, length), the label logits and the count logits, all in fp32."""
        before = references.logit(eps=1e-5)
        if before.shape[-1] == 1:
            before = nn.functional.pad(before, (0, 1), value=FIRST_LENGTH_LOGIT)
        with torch.autocast(queries.device.type, enabled=False):  # bf16 would round times to 1/256 of the video
            queries = queries.float()
            refined = (before + self.localisation(queries)).sigmoid()
            return refined, self.classification(queries), self.counter(queries.amax(1))


class QueryDetector(nn.Module):
    def __init__(self, dims: Sequence[int], classes: int, settings: Settings) -> None:
        super().__init__()
        width, heads, levels, dropout = settings.width, settings.heads, settings.levels, settings.dropout
        self.query_width, self.levels = width, levels

        def deformable_layer() -> DeformableLayer:
            return DeformableLayer(width, settings.feedforward_width, heads, levels, settings.points, dropout)

        self.fusion = Fusion(dims, width, settings.stream_width, levels, late=settings.fusion == "late")
        self.positions = Positions(width, levels)
        self.encoder = nn.ModuleList(deformable_layer() for _ in range(settings.encoder_layers))
        self.query_contents = nn.Parameter(torch.randn(settings.queries, width))
        self.query_positions = nn.Parameter(torch.randn(settings.queries, width))
        self.first_centre = nn.Linear(width, 1)
        self.decoder = nn.ModuleList(
            DecoderLayer(deformable_layer(), width, heads, dropout) for _ in range(settings.decoder_layers)
        )
        self.heads = nn.ModuleList(
            Heads(width, classes, settings.max_events, classification=settings.classification) for _ in self.decoder
        )
        nn.init.xavier_uniform_(self.first_centre.weight)
        nn.init.zeros_(self.first_centre.bias)

    def forward(self, inputs: Inputs) -> QueryOutputs:
        scales = Scales(inputs.layout.pyramid(self.levels))
        memory = self.fusion(inputs.streams, inputs.layout)
        positions = self.positions(scales, inputs.seconds)
        for layer in self.encoder:
            memory = layer(memory, positions, scales.video, scales.centres[:, None], memory, scales)

        queries = self.query_contents.expand(len(inputs.seconds), -1, -1)
        positions = self.query_positions.expand_as(queries)
        with torch.autocast(queries.device.type, enabled=False):
            references = self.first_centre(positions).sigmoid()
        by_layer = []
        for layer, heads in zip(self.decoder, self.heads, strict=True):
            queries = layer(queries, positions, references, memory, scales)
            refined, label_logits, count_logits = heads(queries, references)
            centre, length = refined.unbind(-1)
            segments = torch.stack([centre - length / 2, centre + length / 2], dim=-1)
            by_layer.append((queries, segments, label_logits, count_logits))
            references = refined.detach()
        return QueryOutputs(*(torch.stack(parts) for parts in zip(*by_layer, strict=True)))

    def propose(self, outputs: QueryOutputs, given: Sequence[Tensor] | None = None) -> list[Proposals]:
        """The last layer's queries. Each `given` segment borrows the query that overlaps it best."""
        proposals = []
        for video, count in enumerate(outputs.count_logits[-1].argmax(1).tolist()):
            segments, queries = outputs.segments[-1, video].clamp(0, 1), outputs.queries[-1, video]
            labels = outputs.label_logits[-1, video].sigmoid()
            if given is not None:
                nearest = generalised_iou(given[video][:, None], segments).argmax(1)
                segments, queries, labels, count = given[video], queries[nearest], labels[nearest], len(nearest)
            proposals.append(Proposals(segments, labels.amax(1), labels, queries, max(1, count)))
        return proposals

    def label_layers(self) -> list[nn.Linear]:
        return [heads.classification.output for heads in self.heads if isinstance(heads, Heads)]
