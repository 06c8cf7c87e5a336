"""Section 3.3.2: an LSTM that is fed its event's query at every step."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from eventcap.core.settings import DecodingSettings, Section, Share, Width
from eventcap.model.parts import Blueprint, Describer
from eventcap.model.records import Caption, Inputs, Spans

BOUNDARY = 0
"""The word number that starts and ends a sentence."""


class LstmSettings(Section):
    caption_width: Width = 512
    caption_dropout: Share = 0.5
    caption_shortcut: bool = False


class LstmDescriber(Describer):
    """The input weights are split by source, so a query's and a distinct word's part are each computed once."""

    Settings = LstmSettings

    def __init__(self, settings: LstmSettings, blueprint: Blueprint, query_width: int) -> None:
        super().__init__(settings, blueprint, query_width)
        width = settings.caption_width
        self.vocabulary = blueprint.vocabulary
        self.embedding = nn.Embedding(len(self.vocabulary), width)
        self.word_gates = nn.Linear(width, 4 * width, bias=False)
        self.query_gates = nn.Linear(query_width, 4 * width, bias=False)
        self.state_gates = nn.Linear(width, 4 * width, bias=False)
        self.dropout = nn.Dropout(settings.caption_dropout)
        self.output = nn.Linear(width, len(self.vocabulary))
        # With it, what is seen raises a word at once, without first passing through the LSTM's gates.
        self.shortcut = nn.Linear(query_width, len(self.vocabulary), bias=False) if settings.caption_shortcut else None
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        nn.init.uniform_(self.output.weight, -0.1, 0.1)
        nn.init.zeros_(self.output.bias)

    def named_rows(self) -> Mapping[nn.Module, Sequence[str]]:
        return dict.fromkeys(filter(None, (self.embedding, self.output, self.shortcut)), ("", *self.vocabulary.words))

    def forward(self, inputs: Inputs, spans: Spans, sentences: Sequence[str]) -> Tensor:
        """The mean cross-entropy of each sentence's words and its end."""
        queries = spans.queries
        captions = [self.vocabulary.encode(sentence) for sentence in sentences]
        if not captions:
            return queries.sum(1)
        # Longest first, so each step works on a shorter prefix of the batch and never on padding.
        steps = np.array([len(caption) + 1 for caption in captions])
        order = np.argsort(-steps, kind="stable")
        words = np.full((steps.max() + 1, len(captions)), BOUNDARY)
        for column, index in enumerate(order):
            words[1 : steps[index], column] = captions[index]
        live = np.arange(steps.max())[:, None] < steps[order]
        distinct, read = np.unique(words[:-1][live], return_inverse=True)

        def send(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(queries.device)

        from_words = functional.embedding(send(read), self.word_gates(self.embedding(send(distinct))))
        from_queries = self.query_gates(queries[send(order)])
        states = []
        state = cell = None
        for gates in from_words.split(live.sum(1).tolist()):
            state, cell = self._step(gates + from_queries[: len(gates)], state, cell)
            states.append(state)
        owner = send(order[live.nonzero()[1]])
        logits = self._logits(self.dropout(torch.cat(states)), queries, owner)
        entropy = functional.cross_entropy(logits, send(words[1:][live]), reduction="none")
        return entropy.new_zeros(len(captions)).index_add(0, owner, entropy) / send(steps)

    def describe(self, inputs: Inputs, spans: Spans, decoding: DecodingSettings) -> list[list[Caption]]:
        """A beam search, for sentences of at least one word. A beam of 1 is greedy."""
        queries = spans.queries
        device = queries.device
        found: list[list[Caption]] = [[] for _ in queries]
        from_queries = self.query_gates(queries)
        searching = torch.arange(len(queries), device=device)
        words = torch.full((len(queries), 1, 1), BOUNDARY, device=device)  # (searching, beam, so far)
        scores = torch.zeros(len(queries), 1, device=device)
        places_left = torch.full((len(queries), 1), decoding.beam, device=device)
        state = cell = None
        while len(searching):
            distinct, read = words[..., -1].unique(return_inverse=True)
            gates = self.word_gates(self.embedding(distinct))[read] + from_queries[searching, None]
            state, cell = self._step(gates, state, cell)
            following = self._logits(state, queries, searching[:, None]).log_softmax(-1)
            if words.shape[2] == 1:
                following[..., BOUNDARY] = -torch.inf
            elif words.shape[2] > self.vocabulary.longest:
                following[..., BOUNDARY + 1 :] = -torch.inf
            totals = (scores[..., None] + following).flatten(1)
            totals, choice = totals.topk(min(decoding.beam, totals.shape[1]))
            parent = choice // len(self.vocabulary)
            word = choice % len(self.vocabulary)

            # A sentence that ends keeps its place in the beam, so the search narrows until none is left.
            alive = (torch.arange(totals.shape[1], device=device) < places_left) & (totals > -torch.inf)
            ended = alive & (word == BOUNDARY)
            row = ended.nonzero()[:, 0]
            source = parent[ended]
            finished = (searching[row], words[row, source, 1:], totals[ended], scores[row, source])
            for query, said, total, of_words in zip(*(part.tolist() for part in finished), strict=True):
                found[query].append(Caption(self.vocabulary.decode(said), total, of_words, len(said)))

            alive &= ~ended
            going = alive.any(1).nonzero()[:, 0]
            parents = (going[:, None], parent[going])
            searching = searching[going]
            state, cell = state[parents], cell[parents]
            scores = totals.masked_fill(~alive, -torch.inf)[going]
            places_left = (places_left - ended.sum(1, keepdim=True))[going]
            words = torch.cat([words[parents], word[going, :, None]], dim=2)
        return [sorted(captions, key=lambda caption: -caption.log_probability) for captions in found]

    def _logits(self, states: Tensor, queries: Tensor, owner: Tensor) -> Tensor:
        logits = self.output(states).float()
        return logits if self.shortcut is None else logits + functional.embedding(owner, self.shortcut(queries))

    def _step(self, gates: Tensor, state: Tensor | None, cell: Tensor | None) -> tuple[Tensor, Tensor]:
        """One LSTM step for the first len(gates) sentences. No state means zeros."""
        if state is not None:
            gates = gates + self.state_gates(state[: len(gates)])
        admit, keep, candidate, show = gates.float().chunk(4, dim=-1)
        update = admit.sigmoid() * candidate.tanh()
        cell = update if cell is None else torch.addcmul(update, keep.sigmoid(), cell[: len(gates)])
        return show.sigmoid() * cell.tanh(), cell
