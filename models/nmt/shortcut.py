"""A direct path from the source's embeddings to the output layer."""

from torch import Tensor, nn

from leyden.models.nmt.attention import KeysValues
from leyden.nn.attention import attend

# An embedding has about unit length, so this is the head start, in logits, of an attended word.
_FIRST_GAIN = 4.0


class LexicalShortcut(nn.Module):
    """Adds an attended source embedding to the decoder's last state.

    With tied embeddings this favours the source's own subword and those that lie near it, so
    that copying and a cross-lingual start need not be learnt through the layers.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.query = nn.Linear(dim, dim, bias=False)
        self.key = nn.Linear(dim, dim, bias=False)
        self.gain = nn.Linear(dim, 1)
        nn.init.zeros_(self.gain.weight)
        nn.init.constant_(self.gain.bias, _FIRST_GAIN)

    def project(self, encoded: Tensor, embeddings: Tensor) -> KeysValues:
        keys = self.key(encoded)
        return KeysValues(keys[:, None], embeddings[:, None].to(keys.dtype))

    def forward(self, states: Tensor, words: KeysValues, mask: Tensor) -> Tensor:
        attended = attend(self.query(states)[:, None], *words, mask)
        return states + self.gain(states) * attended[:, 0]
