"""Swin Transformer (Liu et al. 2021) for inference at 224 pixels, with timm's names for its weights.

With the size fixed, shifting and cutting into windows is one known reordering of the tokens, and the position
bias and shift mask are one known table. That is why it is kept beside timm's: on one AVX2 core it takes 4 to 7% less
time a picture, and starts 2 to 3 s sooner (benchmarks/extraction_swin.py).
"""

import re
from collections import OrderedDict
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

PATCH, SIDE, WINDOW, HEAD_WIDTH = 4, 56, 7, 32
AREA = WINDOW * WINDOW
SIZES = {"swin": (128, (2, 2, 18, 2)), "swin-tiny": (96, (2, 2, 6, 2))}

TRANSFORMERS_NAMES = {
    "swin.": "",
    "encoder.": "",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.norm": "patch_embed.norm",
    "layernorm_before": "norm1",
    "layernorm_after": "norm2",
    "layernorm": "norm",
    "attention.output.dense": "attn.proj",
    "attention.self": "attn",
    "intermediate.dense": "mlp.fc1",
    "output.dense": "mlp.fc2",
}


class Attention(nn.Module):
    def __init__(self, width: int, side: int, shift: int) -> None:
        super().__init__()
        self.side = side
        self.shift = shift
        self.heads = width // HEAD_WIDTH
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.relative_position_bias_table = nn.Parameter(torch.empty((2 * WINDOW - 1) ** 2, self.heads))

    def prepare(self) -> None:
        """Work out the token order and the (1, windows × heads, AREA, AREA) bias, once the weights are there."""
        grid = torch.arange(self.side**2).view(self.side, self.side).roll((-self.shift, -self.shift), (0, 1))
        order = grid.unfold(0, WINDOW, WINDOW).unfold(1, WINDOW, WINDOW).reshape(-1, AREA)
        # Tokens that the shift carried round an edge do not attend to their new neighbours.
        region = 2 * (order // self.side < self.shift) + (order % self.side < self.shift)
        mask = -100.0 * (region[:, None, :, None] != region[:, None, None, :])
        place = torch.arange(AREA) // WINDOW * (2 * WINDOW - 1) + torch.arange(AREA) % WINDOW
        table = self.relative_position_bias_table.detach()
        bias = table[place[:, None] - place[None, :] + len(table) // 2].permute(2, 0, 1)
        self.order = nn.Buffer(order.flatten())
        self.restore = nn.Buffer(order.flatten().argsort())
        self.bias = nn.Buffer((bias + mask).contiguous() if self.shift else bias[None].contiguous())

    def forward(self, tokens: Tensor) -> Tensor:
        """(batch, side², width) to the same."""
        windows = self.qkv(tokens.index_select(1, self.order)).view(-1, AREA, 3, self.heads, HEAD_WIDTH)
        query, key, value = windows.permute(2, 0, 3, 1, 4)
        bias = self.bias.repeat(len(tokens), 1, 1, 1) if self.shift else self.bias
        mixed = functional.scaled_dot_product_attention(query, key, value, bias)
        return self.proj(mixed.transpose(1, 2).reshape(tokens.shape)).index_select(1, self.restore)


class Block(nn.Module):
    def __init__(self, width: int, side: int, shift: int) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attn = Attention(width, side, shift)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.add_(self.attn(self.norm1(tokens)))
        return tokens.add_(self.mlp["fc2"](torch.ops.aten.gelu_(self.mlp["fc1"](self.norm2(tokens)))))


class Merge(nn.Module):
    """Joins each 2 × 2 tokens into one of `width`, on a grid of `side`."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.norm = nn.LayerNorm(2 * width)
        self.reduction = nn.Linear(2 * width, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        squares = tokens.view(len(tokens), self.side, 2, self.side, 2, -1).permute(0, 1, 3, 4, 2, 5)
        return self.reduction(self.norm(squares.reshape(len(tokens), self.side**2, -1))).float()  # sums stay in fp32


def _stage(width: int, side: int, depth: int) -> nn.Module:
    shifts = (WINDOW // 2 if block % 2 and side > WINDOW else 0 for block in range(depth))
    blocks = nn.Sequential(*(Block(width, side, shift) for shift in shifts))
    return nn.Sequential(OrderedDict(downsample=Merge(width, side) if side < SIDE else nn.Identity(), blocks=blocks))


class Swin(nn.Module):
    def __init__(self, width: int, depths: Sequence[int]) -> None:
        super().__init__()
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, width, PATCH, PATCH), "norm": nn.LayerNorm(width)})
        self.layers = nn.Sequential(*(_stage(width << i, SIDE >> i, depth) for i, depth in enumerate(depths)))
        self.norm = nn.LayerNorm(width << (len(depths) - 1))

    def forward(self, images: Tensor) -> Tensor:
        """(batch, 3, 224, 224) to the mean token, (batch, dim)."""
        tokens = self.patch_embed["norm"](self.patch_embed["proj"](images).flatten(2).transpose(1, 2))
        return self.norm(self.layers(tokens)).mean(1)


def load_swin(architecture: str, checkpoint: Mapping[str, Tensor]) -> Swin:
    with torch.device("meta"):  # random weights would take longer to draw than the real ones take to load
        model = Swin(*SIZES[architecture])
    model.load_state_dict(with_timm_names(checkpoint), assign=True)
    for module in model.modules():
        if isinstance(module, Attention):
            module.prepare()
    return model


def with_timm_names(checkpoint: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Take the names of timm, of transformers or of Microsoft's release, and drop the classifier."""
    weights = {}
    for name, tensor in checkpoint.items():
        for theirs, ours in TRANSFORMERS_NAMES.items():
            name = name.replace(theirs, ours)
        if not re.search(r"^head\.|^classifier\.|relative_position_index|attn_mask", name):
            weights[name] = tensor
    for name in [name for name in weights if ".query." in name]:
        parts = [weights.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        weights[name.replace("query", "qkv")] = torch.cat(parts)
    if "layers.0.downsample.norm.weight" in weights:  # merging ends a stage there, and starts the next one here
        weights = {re.sub(r"\d(?=\.downsample)", lambda i: str(int(i[0]) + 1), k): v for k, v in weights.items()}
    return weights
