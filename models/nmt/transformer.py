"""The Transformer of Vaswani et al. 2017."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from leyden.models.nmt.attention import Attention, KeysValues
from leyden.models.nmt.loss import OutputLayer
from leyden.models.nmt.network import Features, Langs, Network, NetworkConfig
from leyden.models.nmt.sharing import Side
from leyden.models.nmt.shortcut import LexicalShortcut
from leyden.nn.dropout import Dropout
from leyden.tasks.nmt.subwords import PAD
from leyden.training.internals.onednn import packed


class Layer(nn.Module):
    """Self-attention, attention to the source if it is a decoder's, and a feed-forward block."""

    def __init__(self, config: NetworkConfig, decoder: bool) -> None:
        super().__init__()
        self.pre_norm = config.decoder_pre_norm if decoder else config.encoder_pre_norm
        self.dropout = Dropout(config.dropout)
        self.self_attention = Attention(config.dim, config.heads, config.attention_dropout)
        self.self_norm = nn.LayerNorm(config.dim)
        if decoder:
            self.source_attention = Attention(config.dim, config.heads, config.attention_dropout)
            self.source_norm = nn.LayerNorm(config.dim)
        self.feedforward = nn.Sequential(
            nn.Linear(config.dim, config.feedforward_dim),
            nn.ReLU(),
            Dropout(config.activation_dropout),
            nn.Linear(config.feedforward_dim, config.dim),
        )
        self.feedforward_norm = nn.LayerNorm(config.dim)

    def residual(
        self, states: Tensor, norm: nn.Module, block: Callable[[Tensor], Tensor]
    ) -> Tensor:
        if self.pre_norm:
            return states + self.dropout(block(norm(states)))
        return norm(states + self.dropout(block(states)))


class EncoderLayer(Layer):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config, decoder=False)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        attention = self.self_attention
        states = self.residual(
            states, self.self_norm, lambda x: attention(x, attention.project(x), mask)
        )
        return self.residual(states, self.feedforward_norm, self.feedforward)


class DecoderLayer(Layer):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config, decoder=True)

    def forward(self, states: Tensor, encoded: Tensor, mask: Tensor) -> Tensor:
        attention = self.self_attention
        states = self.residual(
            states, self.self_norm, lambda x: attention(x, attention.project(x), None, causal=True)
        )
        return self._read_source(states, self.source_attention.project(encoded), mask)

    def step(
        self, states: Tensor, past: KeysValues | None, source: KeysValues, mask: Tensor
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
        return self._read_source(states, source, mask), past

    def _read_source(self, states: Tensor, source: KeysValues, mask: Tensor) -> Tensor:
        states = self.residual(
            states, self.source_norm, lambda x: self.source_attention(x, source, mask)
        )
        return self.residual(states, self.feedforward_norm, self.feedforward)


class Stack(Side):
    """One side's layers, with the embeddings that are its own and a last norm if it needs one."""

    def __init__(
        self, config: NetworkConfig, layers: list[Layer], pre_norm: bool, embeds: bool
    ) -> None:
        decodes = isinstance(layers[0], DecoderLayer)
        shared = (config.sharing.of_decoder if decodes else config.sharing.of_encoder)(len(layers))
        kind = DecoderLayer if decodes else EncoderLayer
        unused: dict[int, Layer | None] = dict(enumerate(layers))  # the first language's
        super().__init__(
            config.languages,
            lambda depth: unused.pop(depth, None) or kind(config),
            shared,
            partial(_embedding, config) if embeds else None,
            config.sharing.embeddings,
        )
        self.add("norm", partial(nn.LayerNorm if pre_norm else nn.Identity, config.dim), shared[-1])
        if config.language_embeddings:
            self.language_embedding = nn.Parameter(torch.randn(config.languages, config.dim) / 2)


class Encoded(NamedTuple):
    """A source's states, an attention mask that hides its padding, and its bare embeddings."""

    states: Tensor
    mask: Tensor
    embeddings: Tensor

    @property
    def features(self) -> Features:
        return Features(self.states, self.mask[:, 0, 0])


class Transformer(Network):
    """A sentence's start token tells each side its language."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.feature_dim = config.dim
        self.encoder = Stack(
            config,
            [EncoderLayer(config) for _ in range(config.encoder_layers)],
            config.encoder_pre_norm,
            embeds=not config.share_embeddings,
        )
        self.decoder = Stack(
            config,
            [DecoderLayer(config) for _ in range(config.decoder_layers)],
            config.decoder_pre_norm,
            embeds=True,
        )
        self._add_output(partial(_embedding, config))
        for module in self.modules():
            if isinstance(module, nn.Linear):
                # Below Xavier's scale, so that blocks start close to the identity.
                nn.init.xavier_uniform_(module.weight, gain=2**-0.5)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
        if config.lexical_shortcut:
            self.decoder.add(
                "shortcut", partial(LexicalShortcut, config.dim), config.sharing.output
            )

    def encode(self, source: Tensor, lang: int, mixture: Tensor | None = None) -> Encoded:
        mask = (source != PAD)[:, None, None, :]
        embeddings = self.look_up(source, self.encoder, lang, mixture)
        states = self._placed(embeddings, self.encoder, lang, None)
        for layer in self.encoder.layers_of(lang):
            states = layer(states, mask)
        return Encoded(self.encoder.of("norm", lang)(states), mask, embeddings)

    def decode(self, encoded: Encoded, prefix: Tensor, lang: int) -> Tensor:
        states = self._decoder_states(encoded, prefix, lang)
        return self.logits(states, lang, self.words(encoded, lang), encoded.mask)

    @property
    def can_sample_outputs(self) -> bool:
        return self._inherits("outputs", "decode", "logits", "project")

    def output_layer(
        self, source: Tensor, prefix: Tensor, langs: Langs, mixture: Tensor | None = None
    ) -> tuple[OutputLayer, Features]:
        encoded, lang = self.encode(source, langs[0], mixture), langs[1]
        states = self._decoder_states(encoded, prefix, lang)
        states = self._last_states(states, lang, self.words(encoded, lang), encoded.mask)
        # Views, since FSDP hooks whatever is returned, and a weight would keep every hook.
        weight, bias = self.output_table(lang)[:], self.of("output_bias", lang)[:]
        return OutputLayer(states, weight, bias), encoded.features

    def start_decoding(self, source: Tensor, langs: Langs = (0, 0)) -> "CachedDecoding":
        return CachedDecoding(self, source, langs)

    def attention_to_source(self, source: Tensor, prefix: Tensor, langs: Langs) -> Tensor:
        """Return the mean over the decoder's layers and heads."""
        found: list[Tensor] = []

        def note(attention: Attention, inputs: tuple[Any, ...]) -> None:
            found.append(attention.weights(*inputs))

        with ExitStack() as hooks:
            for layer in self.decoder.layers_of(langs[1]):
                hooks.enter_context(layer.source_attention.register_forward_pre_hook(note))
            self(source, prefix, langs)
        return torch.cat(found, 1).mean(1)

    def embed(
        self, tokens: Tensor, side: Side, position: int | None = None, lang: int = 0
    ) -> Tensor:
        """Embed whole sentences, or hypotheses that all stand at `position`."""
        return self._placed(self.look_up(tokens, side, lang, None), side, lang, position)

    def words(self, encoded: Encoded, lang: int) -> KeysValues | None:
        """Return what the lexical shortcut attends to, if there is one."""
        if not self.config.lexical_shortcut:
            return None
        return self.decoder.of("shortcut", lang).project(encoded.states, encoded.embeddings)

    def logits(
        self,
        states: Tensor,
        lang: int = 0,
        words: KeysValues | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        return self.project(self._last_states(states, lang, words, mask), lang)

    def logits_for_search(self, lang: int) -> Callable[..., Tensor]:
        """Return `logits` for one language, faster unless a subclass has its own output layer."""
        if not self._inherits("logits", "project"):
            return lambda states, *source: self.logits(states, lang, *source)
        project = packed(self.output_table(lang), self.of("output_bias", lang))
        return lambda states, *source: project(self._last_states(states, lang, *source))

    def _inherits(self, *methods: str) -> bool:
        return all(getattr(type(self), name) is getattr(Transformer, name) for name in methods)

    def _decoder_states(self, encoded: Encoded, prefix: Tensor, lang: int) -> Tensor:
        states = self.embed(prefix, self.decoder, None, lang)
        for layer in self.decoder.layers_of(lang):
            states = layer(states, encoded.states, encoded.mask)
        return states

    def _last_states(
        self, states: Tensor, lang: int, words: KeysValues | None, mask: Tensor | None
    ) -> Tensor:
        states = self.decoder.of("norm", lang)(states)
        if words is not None:
            states = self.decoder.of("shortcut", lang)(states, words, mask)
        return states

    def _placed(self, embeddings: Tensor, side: Side, lang: int, position: int | None) -> Tensor:
        first, last = (0, embeddings.size(1)) if position is None else (position, position + 1)
        positions = torch.arange(first, last, device=embeddings.device)
        offsets = sinusoids(positions, self.config.dim).to(embeddings.dtype)
        if self.config.language_embeddings:
            offsets = offsets + side.get_parameter("language_embedding")[lang]
        return self.dropout(embeddings * math.sqrt(self.config.dim) + offsets)


class CachedDecoding:
    """The Transformer's side of a search: every layer's keys and values so far."""

    def __init__(self, network: Transformer, source: Tensor, langs: Langs = (0, 0)) -> None:
        self.network, self.lang = network, langs[1]
        self.layers: list[DecoderLayer] = network.decoder.layers_of(self.lang)
        encoded = network.encode(source, langs[0])
        self.mask, self.words = encoded.mask, network.words(encoded, self.lang)
        self.source = [layer.source_attention.project(encoded.states) for layer in self.layers]
        self.past: list[KeysValues | None] = [None] * len(self.layers)
        self.logits = network.logits_for_search(self.lang)
        self.position = 0

    def step(self, tokens: Tensor) -> Tensor:
        states = self.network.embed(tokens, self.network.decoder, self.position, self.lang)
        for i, layer in enumerate(self.layers):
            states, self.past[i] = layer.step(states, self.past[i], self.source[i], self.mask)
        self.position += 1
        return self.logits(states, self.words, self.mask)

    def keep(self, sentences: Tensor, rows: Tensor) -> None:
        if not torch.equal(sentences, torch.arange(len(self.mask), device=sentences.device)):
            self.mask = self.mask[sentences]
            self.source = [source.select(sentences) for source in self.source]
            self.words = None if self.words is None else self.words.select(sentences)
        self.past = [None if past is None else past.select(rows) for past in self.past]


def _embedding(config: NetworkConfig) -> nn.Parameter:
    return nn.Parameter(torch.randn(config.vocab_size, config.dim) / math.sqrt(config.dim))


def sinusoids(positions: Tensor, dim: int) -> Tensor:
    rates = 10000.0 ** (-torch.arange(0, dim, 2, device=positions.device) / dim)
    angles = positions[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)[:, :dim]
