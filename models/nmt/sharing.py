"""Which parts of a network serve all languages, and where the other languages' copies are kept.

A shared part is stored once, so it cannot come apart in a checkpoint, an average or a shard.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import nn

from leyden.errors import require


@dataclass(frozen=True)
class Sharing:
    """What all languages share. Each language has a copy of its own of the rest.

    Args:
        encoder_layers: The number of the encoder's top layers; null is all. The linear map that
            ends a recurrent encoder counts as its top layer.
        decoder_layers: The number of the decoder's bottom layers; null is all.
        embeddings: Each side's input embeddings.
        output: The output layer's weight and bias.
        attention: The bilstm decoder's query map.
        pre_output: A recurrent decoder's map before the output layer.
    """

    encoder_layers: int | None = None
    decoder_layers: int | None = None
    embeddings: bool = True
    output: bool = True
    attention: bool = True
    pre_output: bool = True

    def __post_init__(self) -> None:
        require(
            self.embeddings or not self.output,
            "--model.sharing.output needs --model.sharing.embeddings; set both to false.",
        )

    def of_encoder(self, depth: int) -> list[bool]:
        """Return whether each layer is shared, from the bottom up."""
        return _first(self.encoder_layers, depth, "encoder")[::-1]

    def of_decoder(self, depth: int) -> list[bool]:
        """Return whether each layer is shared, from the bottom up."""
        return _first(self.decoder_layers, depth, "decoder")


class PerLanguage(nn.Module):
    """Holds a part as `name`, and further languages' copies of it as `name_1`, `name_2`..."""

    def __init__(self, languages: int) -> None:
        super().__init__()
        self.languages = languages

    def add(self, name: str, make: Callable[[], Any], shared: bool) -> None:
        setattr(self, name, make())
        for lang in range(1, 1 if shared else self.languages):
            setattr(self, f"{name}_{lang}", make())

    def of(self, name: str, lang: int) -> Any:
        """Return the part that a language uses."""
        return getattr(self, f"{name}_{lang}", getattr(self, name))


class Side(PerLanguage):
    """An encoder's or a decoder's layers, and whatever else is added to it."""

    def __init__(
        self,
        languages: int,
        make_layer: Callable[[int], nn.Module],
        shared: list[bool],
        make_embedding: Callable[[], nn.Parameter] | None,
        shared_embedding: bool,
    ) -> None:
        super().__init__(languages)
        self.layers = nn.ModuleList(make_layer(depth) for depth in range(len(shared)))
        own = [depth for depth, is_shared in enumerate(shared) if not is_shared]
        for lang in range(1, languages if own else 1):
            setattr(self, f"layers_{lang}", nn.ModuleDict({str(i): make_layer(i) for i in own}))
        if make_embedding is None:
            self.embedding = None
        else:
            self.add("embedding", make_embedding, shared_embedding)

    def layers_of(self, lang: int) -> list[Any]:
        """Return the layers that a language goes through, from the bottom up."""
        own = dict(getattr(self, f"layers_{lang}", {}).items())
        return [own.get(str(depth), layer) for depth, layer in enumerate(self.layers)]

    def every_layer(self) -> list[nn.Module]:
        """Return each layer of each language once."""
        each = (layer for lang in range(self.languages) for layer in self.layers_of(lang))
        return list(dict.fromkeys(each))


def _first(count: int | None, depth: int, side: str) -> list[bool]:
    require(
        count is None or 0 <= count <= depth,
        f"--model.sharing.{side}_layers must be from 0 to {depth}, the {side}'s depth.",
    )
    return [count is None or layer < count for layer in range(depth)]
