"""Decoding that leans towards another system's translation (after Stahlberg et al. 2017).

Phrases are better at content words and a small network at grammar, so together they beat either.
"""

import re

import torch
import torch.nn.functional as F
from torch import Tensor

from leyden.models.nmt.search import Decoding
from leyden.tasks.nmt.placeholders import Hidden
from leyden.tasks.nmt.subwords import END, PAD, Subwords

# Added to the logit of a guide's unused subword, by how many before it have just been matched.
BONUSES = (0.5, 2.0, 3.0)


class Guided:
    """A network's `Decoding`, with a bonus for continuing an n-gram of each sentence's guide.

    Args:
        guides: [sentences, positions] ids, between start and end tokens.
    """

    def __init__(self, decoding: Decoding, guides: Tensor) -> None:
        self._decoding, self._guides = decoding, guides[:, None]
        self._bonuses = torch.tensor(BONUSES, device=guides.device)
        # Both are [sentences, hypotheses, positions]. A match is counted at its last position.
        self._unused, self._matched = self._guides != PAD, torch.zeros_like(self._guides)

    def step(self, tokens: Tensor) -> Tensor:
        same = (self._guides == tokens[..., None]) & self._unused
        self._matched = same * (1 + _shifted(self._matched))
        # Each of the guide's subwords pays once, or repeating it would.
        spent = F.one_hot(self._matched.argmax(2), same.size(2)).bool() & same
        self._unused = self._unused & ~spent
        before = _shifted(self._matched).clamp(max=len(BONUSES) - 1)
        pays = self._unused & ((self._guides != END) | (before > 0))
        logits, ids = self._decoding.step(tokens).float(), self._guides.expand_as(same)
        raised = logits.gather(2, ids) + self._bonuses[before] * pays
        return logits.scatter_reduce_(2, ids, raised, "amax")

    def keep(self, sentences: Tensor, rows: Tensor) -> None:
        self._decoding.keep(sentences, rows)
        self._guides = self._guides[sentences]
        self._unused, self._matched = (
            x.flatten(0, 1)[rows].unflatten(0, (len(sentences), -1))
            for x in (self._unused, self._matched)
        )


def encoded(guide: str, source: Hidden, subwords: Subwords) -> list[int]:
    """Return a guide's subwords, with the source's placeholders for the words that it copies."""
    ids: list[int] = []
    places = {text: index for index, text in source.texts.items()}
    copied = "|".join(map(re.escape, sorted(places, key=len, reverse=True))) or "(?!)"
    for at, part in enumerate(re.split(rf"(?<!\w)({copied})(?!\w)", guide)):
        if at % 2:
            ids.append(places[part])
        else:  # encoded after a word, so that a comma gets no space before it
            lead, whole = subwords.encode(["1", f"1{part}"] if at else ["", part])
            ids += whole[len(lead) :]
    return ids


def _shifted(matched: Tensor) -> Tensor:
    return F.pad(matched[..., :-1], (1, 0))
