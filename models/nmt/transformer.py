"""The Transformer of Vaswani et al. 2017, with one encoder and one decoder for all languages."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.models.nmt.attention import Attention, KeysValues
from leyden.models.nmt.dropout import Dropout
from leyden.subwords import PAD


@dataclass(frozen=True)
class Shape:
    """The size of a Transformer; `Translator` describes each field."""

    vocab_size: int
    dim: int
    heads: int
    feedforward_dim: int
    encoder_layers: int
    decoder_layers: int
    dropout: float = 0.0
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    encoder_pre_norm: bool = True
    decoder_pre_norm: bool = True
    share_embeddings: bool = True
    tie_output: bool = True


class Layer(nn.Module):
    """Self-attention, attention to the source if it is a decoder's, and a feed-forward block."""

    def __init__(self, shape: Shape, decoder: bool) -> None:
        super().__init__()
        self.pre_norm = shape.decoder_pre_norm if decoder else shape.encoder_pre_norm
        self.dropout = Dropout(shape.dropout)
        self.self_attention = Attention(shape.dim, shape.heads, shape.attention_dropout)
        self.self_norm = nn.LayerNorm(shape.dim)
        if decoder:
            self.source_attention = Attention(shape.dim, shape.heads, shape.attention_dropout)
            self.source_norm = nn.LayerNorm(shape.dim)
        self.feedforward = nn.Sequential(
            nn.Linear(shape.dim, shape.feedforward_dim),
            nn.ReLU(),
            Dropout(shape.activation_dropout),
            nn.Linear(shape.feedforward_dim, shape.dim),
        )
        self.feedforward_norm = nn.LayerNorm(shape.dim)

    def residual(
        self, states: Tensor, norm: nn.Module, block: Callable[[Tensor], Tensor]
    ) -> Tensor:
        if self.pre_norm:
            return states + self.dropout(block(norm(states)))
        return norm(states + self.dropout(block(states)))


class EncoderLayer(Layer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, decoder=False)

    def forward(self, states: Tensor, visible: Tensor) -> Tensor:
        attention = self.self_attention
        states = self.residual(
            states, self.self_norm, lambda x: attention(x, attention.project(x), visible)
        )
        return self.residual(states, self.feedforward_norm, self.feedforward)


class DecoderLayer(Layer):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, decoder=True)

    def forward(self, states: Tensor, encoded: Tensor, visible: Tensor) -> Tensor:
        attention = self.self_attention
        states = self.residual(
            states, self.self_norm, lambda x: attention(x, attention.project(x), None, causal=True)
        )
        return self._read_source(states, self.source_attention.project(encoded), visible)

    def step(
        self, states: Tensor, past: KeysValues | None, source: KeysValues, visible: Tensor
    ) -> tuple[Tensor, KeysValues]:
        """Advance `[sentences, hypotheses, dim]` states by one position.

        A sentence's hypotheses query its source together, so the source is stored only once.
        """

        def attend_to_past(x: Tensor) -> Tensor:
            nonlocal past
            rows = x.flatten(0, 1)[:, None]  # [sentences * hypotheses, 1, dim]
            new = self.self_attention.project(rows)
            if past is not None:
                new = KeysValues(*(torch.cat(both, 2) for both in zip(past, new, strict=True)))
            past = new
            return self.self_attention(rows, past, None).view(x.shape)

        states = self.residual(states, self.self_norm, attend_to_past)
        assert past is not None
        return self._read_source(states, source, visible), past

    def _read_source(self, states: Tensor, source: KeysValues, visible: Tensor) -> Tensor:
        states = self.residual(
            states, self.source_norm, lambda x: self.source_attention(x, source, visible)
        )
        return self.residual(states, self.feedforward_norm, self.feedforward)


class Stack(nn.Module):
    """One side's layers, with the embeddings that are its own and a last norm if it needs one."""

    def __init__(self, shape: Shape, layers: list[Layer], pre_norm: bool, embeds: bool) -> None:
        super().__init__()
        self.embedding = _embedding(shape) if embeds else None
        self.layers = nn.ModuleList(layers)
        self.norm = nn.LayerNorm(shape.dim) if pre_norm else nn.Identity()


class Transformer(nn.Module):
    """An encoder and a decoder. A sentence's start token tells each side its language.

    Shared embeddings are stored once, in the decoder, whose optimizer trains them.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.dropout = Dropout(shape.dropout)
        self.encoder = Stack(
            shape,
            [EncoderLayer(shape) for _ in range(shape.encoder_layers)],
            shape.encoder_pre_norm,
            embeds=not shape.share_embeddings,
        )
        self.decoder = Stack(
            shape,
            [DecoderLayer(shape) for _ in range(shape.decoder_layers)],
            shape.decoder_pre_norm,
            embeds=True,
        )
        self.output_weight = None if shape.tie_output else _embedding(shape)
        self.output_bias = nn.Parameter(torch.zeros(shape.vocab_size))
        for module in self.modules():
            if isinstance(module, nn.Linear):
                # Below Xavier's scale, so that blocks start close to the identity.
                nn.init.xavier_uniform_(module.weight, gain=2**-0.5)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def forward(self, source: Tensor, prefix: Tensor) -> Tensor:
        """Return `[sentences, positions, vocabulary]` logits for what follows each position."""
        encoded, visible = self.encode(source)
        states = self.embed(prefix, self.decoder)
        for layer in self.decoder.layers:
            states = layer(states, encoded, visible)
        return self.logits(states)

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """Return the source's states, and an attention mask that hides its padding."""
        visible = (source != PAD)[:, None, None, :]
        states = self.embed(source, self.decoder if self.shape.share_embeddings else self.encoder)
        for layer in self.encoder.layers:
            states = layer(states, visible)
        return self.encoder.norm(states), visible

    def embed(self, tokens: Tensor, side: Stack, position: int | None = None) -> Tensor:
        """Embed whole sentences, or hypotheses that all stand at `position`."""
        assert side.embedding is not None
        first, last = (0, tokens.size(1)) if position is None else (position, position + 1)
        vectors = F.embedding(tokens, side.embedding) * math.sqrt(self.shape.dim)
        positions = torch.arange(first, last, device=tokens.device)
        return self.dropout(vectors + _sinusoids(positions, self.shape.dim).to(vectors.dtype))

    def logits(self, states: Tensor) -> Tensor:
        weight = self.decoder.embedding if self.output_weight is None else self.output_weight
        assert weight is not None
        return F.linear(self.decoder.norm(states), weight, self.output_bias)

    def begin(self, source: Tensor) -> "CachedDecoding":
        """Encode the source, ready for a search."""
        return CachedDecoding(self, source)

    def blocks(self) -> list[nn.Module]:
        """Return the parts that sharded training gathers one at a time."""
        return [*self.encoder.layers, *self.decoder.layers]


class CachedDecoding:
    """The Transformer's side of a search: every layer's keys and values so far."""

    def __init__(self, network: Transformer, source: Tensor) -> None:
        self.network = network
        self.layers = [layer for layer in network.decoder.layers if isinstance(layer, DecoderLayer)]
        encoded, self.visible = network.encode(source)
        self.source = [layer.source_attention.project(encoded) for layer in self.layers]
        self.past: list[KeysValues | None] = [None] * len(self.layers)
        self.position = 0

    def step(self, tokens: Tensor) -> Tensor:
        states = self.network.embed(tokens, self.network.decoder, self.position)
        for i, layer in enumerate(self.layers):
            states, self.past[i] = layer.step(states, self.past[i], self.source[i], self.visible)
        self.position += 1
        return self.network.logits(states)

    def keep(self, sentences: Tensor, rows: Tensor) -> None:
        if len(sentences) < len(self.visible):
            self.visible = self.visible[sentences]
            self.source = [source.select(sentences) for source in self.source]
        self.past = [None if past is None else past.select(rows) for past in self.past]


def _embedding(shape: Shape) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape.vocab_size, shape.dim) / math.sqrt(shape.dim))


def _sinusoids(positions: Tensor, dim: int) -> Tensor:
    rates = 10000.0 ** (-torch.arange(0, dim, 2, device=positions.device) / dim)
    angles = positions[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)[:, :dim]
