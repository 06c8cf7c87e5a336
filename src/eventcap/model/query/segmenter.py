"""The paper's Segmenter: fused pyramids, a deformable transformer, and heads on each decoder layer."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal

import torch
from torch import Tensor, nn

from eventcap.core.settings import ANY_CASE, Count, Width
from eventcap.hardware import in_fp32
from eventcap.model.layers import PRIOR_LOGIT, EncoderSettings, Perceptron
from eventcap.model.parts import Blueprint, Segmenter
from eventcap.model.query.criterion import QueryOutputs, query_criterion
from eventcap.model.query.deformable import Scales
from eventcap.model.query.pyramid import Fusion
from eventcap.model.query.transformer import DecoderLayer, DeformableLayer, Positions
from eventcap.model.records import Inputs, Lesson, Proposals, Targets
from eventcap.model.segments import generalised_iou

FIRST_LENGTH_LOGIT = -2.0


class QuerySettings(EncoderSettings):
    fusion: Annotated[Literal["late", "early"], ANY_CASE] = "late"
    stream_width: Width = 256
    feedforward_width: Count = 512
    points: Count = 4
    encoder_layers: Count = 2
    decoder_layers: Count = 2
    queries: Count = 35
    max_events: Count = 10
    counter_loss: Annotated[Literal["cross_entropy", "gaussian"], ANY_CASE] = "cross_entropy"
    classification: bool = True  # also the network's key: without labels to learn, the head is one layer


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
        with in_fp32(queries):
            queries = queries.float()
            refined = (before + self.localisation(queries)).sigmoid()
            return refined, self.classification(queries), self.counter(queries.amax(1))


class QuerySegmenter(Segmenter):
    Settings = QuerySettings
    loss_weights: ClassVar = {"caption": 2.0, "localisation": 4.0, "classification": 2.0, "counter": 0.5}

    def __init__(self, settings: QuerySettings, blueprint: Blueprint) -> None:
        super().__init__(settings, blueprint)
        width, heads, levels, dropout = settings.width, settings.heads, settings.levels, settings.dropout
        classes = len(blueprint.labels)
        self.query_width = width

        def deformable_layer() -> DeformableLayer:
            return DeformableLayer(width, settings.feedforward_width, heads, levels, settings.points, dropout)

        self.fusion = Fusion(blueprint.dims, width, settings.stream_width, levels, late=settings.fusion == "late")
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
        scales = Scales(inputs.layout.pyramid(self.settings.levels))
        memory = self.fusion(inputs.streams, inputs.layout)
        positions = self.positions(scales, inputs.seconds)
        for layer in self.encoder:
            memory = layer(memory, positions, scales.video, scales.centres[:, None], memory, scales)

        queries = self.query_contents.expand(len(inputs.seconds), -1, -1)
        positions = self.query_positions.expand_as(queries)
        with in_fp32(queries):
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

    def criterion(self, outputs: QueryOutputs, targets: Targets) -> Lesson:
        return query_criterion(outputs, targets, gaussian_counter=self.settings.counter_loss == "gaussian")

    def propose(
        self, outputs: QueryOutputs, least_confidence: float, given: Sequence[Tensor] | None
    ) -> list[Proposals]:
        """The last layer's queries. Each `given` segment borrows the query that overlaps it best."""
        proposals = []
        for video, count in enumerate(outputs.count_logits[-1].argmax(1).tolist()):
            segments = outputs.segments[-1, video].clamp(0, 1)
            queries = outputs.queries[-1, video]
            labels = outputs.label_logits[-1, video].sigmoid()
            if given is None:
                proposals.append(Proposals(segments, labels.amax(1), queries, labels, max(1, count)))
            else:
                nearest = generalised_iou(given[video][:, None], segments).argmax(1)
                proposals.append(Proposals(given[video], labels[nearest].amax(1), queries[nearest], labels[nearest]))
        return proposals

    def named_rows(self) -> Mapping[nn.Module, Sequence[str]]:
        layers = (heads.classification.output for heads in self.heads if isinstance(heads, Heads))
        return dict.fromkeys(layers, self.blueprint.labels)
