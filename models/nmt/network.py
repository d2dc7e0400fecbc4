"""What the three architectures have in common: embeddings, the output layer and the interface."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from leyden.errors import require
from leyden.models.nmt.loss import OutputLayer
from leyden.models.nmt.search import Decoding
from leyden.models.nmt.sharing import PerLanguage, Sharing, Side
from leyden.nn.dropout import Dropout

# The source's and the target's place among the vocabulary's languages.
Langs = tuple[int, int]


@dataclass(frozen=True)
class NetworkConfig:
    """The size of a network. The translator's constructor describes each field."""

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
    languages: int = 1
    sharing: Sharing = Sharing()
    language_embeddings: bool = False
    lexical_shortcut: bool = False

    def __post_init__(self) -> None:
        require(
            self.sharing.output or not (self.sharing.embeddings and self.tie_output),
            "An output layer that is tied to shared embeddings is shared too. Set "
            "--model.tie_output or --model.sharing.embeddings to false, or share the output.",
        )


class Features(NamedTuple):
    """An encoder's output."""

    states: Tensor  # [sentences, positions, feature_dim]
    mask: Tensor  # [sentences, positions]; False at padding


class Network(PerLanguage):
    """An encoder and a decoder, over one vocabulary.

    Embeddings that both sides use are stored in the decoder, whose optimizer trains them.
    """

    # Training comes in through these or `forward`. Sharding wraps them, so none calls another.
    entries: tuple[str, ...] = ("outputs", "output_layer", "features")
    encoder: Side
    decoder: Side
    output_bias: nn.Parameter
    feature_dim: int

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config.languages)
        self.config = config
        self.dropout = Dropout(config.dropout)

    def encode(self, source: Tensor, lang: int, mixture: Tensor | None = None) -> Any:
        """Encode a source. What is returned has `features`, and suits `decode`."""
        raise NotImplementedError

    def decode(self, encoded: Any, prefix: Tensor, lang: int) -> Tensor:
        """Return `[sentences, positions, vocabulary]` logits for what follows each position."""
        raise NotImplementedError

    def start_decoding(self, source: Tensor, langs: Langs = (0, 0)) -> Decoding:
        """Encode the source, ready for a search."""
        raise NotImplementedError

    def attention_to_source(self, source: Tensor, prefix: Tensor, langs: Langs) -> Tensor | None:
        """Return `[sentences, prefix positions, source positions]` weights, if there are any."""
        return None

    def forward(self, source: Tensor, prefix: Tensor, langs: Langs = (0, 0)) -> Tensor:
        """Return `[sentences, positions, vocabulary]` logits for what follows each position."""
        return self.decode(self.encode(source, langs[0]), prefix, langs[1])

    def outputs(
        self, source: Tensor, prefix: Tensor, langs: Langs, mixture: Tensor | None = None
    ) -> tuple[Tensor, Features]:
        """Return the logits and the encoder's output.

        `mixture` gives a distribution over the vocabulary in place of each source token but the
        first.
        """
        encoded = self.encode(source, langs[0], mixture)
        return self.decode(encoded, prefix, langs[1]), encoded.features

    @property
    def can_sample_outputs(self) -> bool:
        """Whether `output_layer` holds all that the logits depend on."""
        return False

    def output_layer(
        self, source: Tensor, prefix: Tensor, langs: Langs, mixture: Tensor | None = None
    ) -> tuple[OutputLayer, Features]:
        """As `outputs`, but stop short of the product with the whole vocabulary."""
        raise NotImplementedError

    def features(self, source: Tensor, lang: int) -> Features:
        """Return the encoder's output alone."""
        return self.encode(source, lang).features

    def table(self, side: Side, lang: int) -> nn.Parameter:
        """Return the embeddings that one side uses for a language."""
        return (self.decoder if self.config.share_embeddings else side).of("embedding", lang)

    def tables(self, side: Side) -> list[nn.Parameter]:
        """Return each of a side's embedding tables once."""
        return list(dict.fromkeys(self.table(side, lang) for lang in range(self.languages)))

    def output_table(self, lang: int) -> nn.Parameter:
        """Return the output layer's weight for a language."""
        tied = self.config.tie_output
        return self.table(self.decoder, lang) if tied else self.of("output_weight", lang)

    def look_up(self, tokens: Tensor, side: Side, lang: int, mixture: Tensor | None) -> Tensor:
        table = self.table(side, lang)
        if mixture is None:
            return F.embedding(tokens, table)
        mixed = (mixture.to(table.dtype) @ table).to(table.dtype)
        return torch.cat([F.embedding(tokens[:, :1], table), mixed], 1)

    def project(self, states: Tensor, lang: int) -> Tensor:
        return F.linear(states, self.output_table(lang), self.of("output_bias", lang))

    def blocks(self) -> list[nn.Module]:
        """Return the parts that sharded training gathers one at a time."""
        return [*self.encoder.every_layer(), *self.decoder.every_layer()]

    def encoder_parameters(self) -> list[nn.Parameter]:
        """Return what the encoder's optimizer trains."""
        return list(self.encoder.parameters())

    def decoder_parameters(self) -> list[nn.Parameter]:
        """Return what the decoder's optimizer trains."""
        return [*self.parameters(recurse=False), *self.decoder.parameters()]

    def _add_output(self, make_weight: Callable[[], nn.Parameter]) -> None:
        config = self.config
        if config.tie_output:
            self.output_weight = None
        else:
            self.add("output_weight", make_weight, config.sharing.output)
        self.add(
            "output_bias",
            lambda: nn.Parameter(torch.zeros(config.vocab_size)),
            config.sharing.output,
        )
