"""One-layer language models that borrow parts of a recurrent translator, and so train them."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from leyden.errors import require
from leyden.models.nmt.lstm import Lstm
from leyden.models.nmt.network import NetworkConfig

Kind = Literal["onward", "backward", "decoder"]


@dataclass(frozen=True)
class LanguageModelSettings:
    """What each language's language models borrow. A side that lends nothing has none.

    Args:
        encoder_embeddings: Borrow the encoder's embeddings.
        encoder_lstm: Borrow the encoder's first layer, in the matching direction.
        decoder_embeddings: Borrow the decoder's embeddings.
        decoder_lstm: Borrow the decoder's first layer.
        output: The decoder's language model borrows the output layer.
        pretraining_steps: In this many first steps of the run, only the language models train.
    """

    encoder_embeddings: bool = True
    encoder_lstm: bool = True
    decoder_embeddings: bool = True
    decoder_lstm: bool = True
    output: bool = True
    pretraining_steps: int = 0

    def __post_init__(self) -> None:
        require(
            self.pretraining_steps >= 0,
            "--model.language_model.pretraining_steps must not be negative.",
        )


class OwnParts(nn.Module):
    """What one language model does not borrow; a borrowed part is None."""

    def __init__(
        self, config: NetworkConfig, hidden: int, borrowed: tuple[bool, bool, bool]
    ) -> None:
        super().__init__()
        embedding, lstm, output = borrowed
        size = (config.vocab_size, config.dim)
        self.embedding = None if embedding else nn.Parameter(torch.randn(size) * 0.1)
        self.lstm = None if lstm else Lstm(config.dim, hidden)
        self.output = None if output else nn.Linear(hidden, config.vocab_size)


class LanguageModels(nn.Module):
    """For each language: onward and backward on the encoder's side, and one on the decoder's."""

    def __init__(
        self,
        settings: LanguageModelSettings,
        config: NetworkConfig,
        hidden: int,
        bidirectional: bool,
    ) -> None:
        super().__init__()
        of_encoder = (settings.encoder_embeddings, settings.encoder_lstm, False)
        borrowed: dict[Kind, tuple[bool, bool, bool]] = {
            "onward": of_encoder,
            "backward": of_encoder if bidirectional else (False, False, False),
            "decoder": (settings.decoder_embeddings, settings.decoder_lstm, settings.output),
        }
        self.kinds = [kind for kind, parts in borrowed.items() if any(parts)]
        require(
            self.kinds,
            "--model.language_model: a language model that borrows nothing teaches the "
            "translator nothing. Let it borrow a part, or unset --model.lambda_language_model.",
        )
        self.own = nn.ModuleDict(
            {
                f"{kind}_{lang}": OwnParts(config, hidden, borrowed[kind])
                for lang in range(config.languages)
                for kind in self.kinds
            }
        )

    def of(self, lang: int) -> list[tuple[Kind, OwnParts]]:
        return [(kind, self.own[f"{kind}_{lang}"]) for kind in self.kinds]  # type: ignore[misc]
