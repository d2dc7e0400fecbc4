"""Carrying a translator's weights over to more languages and subwords."""

import re

import torch
from torch import Tensor

from leyden.tasks.nmt.subwords import Subwords

_BY_SUBWORD = re.compile(r"\.(embedding|output_weight|output_bias)(_\d+)?$|\.own\.\w+\.output\.")
_LANGUAGE = re.compile(r"(?<=[a-z])_\d+(?=\.|$)")


def grown_weights(
    saved: dict[str, Tensor], fresh: dict[str, Tensor], old: Subwords, new: Subwords
) -> dict[str, Tensor]:
    """Return `fresh`, with every weight of `saved` in its new place.

    A new subword starts as the mean of those that used to spell it. A new language starts as the
    last of the old ones, which was most likely a target too.
    """
    sources, last = _sources(old, new), len(old.langs) - 1
    weights = dict(saved)
    for name, start in fresh.items():
        of_last = (_LANGUAGE.sub(suffix, name) for suffix in (f"_{last}", ""))
        found = next((saved[x] for x in (name, *of_last) if x in saved), None)
        if found is None:
            continue
        if _BY_SUBWORD.search(name):
            found = torch.stack([found[ids].mean(0) for ids in sources])
        elif name.endswith("language_embedding"):
            found = found[torch.arange(len(start)).clamp(max=last)]
        elif name.startswith(("directions.", "discriminator.")) and found.ndim == start.ndim:
            corner = tuple(map(slice, map(min, found.shape, start.shape)))
            found, old_part = start.clone(), found[corner]
            found[corner] = old_part
        weights[name] = found
    return weights


def _sources(old: Subwords, new: Subwords) -> list[list[int]]:
    """Return the old ids that each new id starts from."""
    ids = {name: index for index, name in enumerate(old.names())}
    starts = {new.start(lang) for lang in new.langs}
    sources = []
    for index, name in enumerate(new.names()):
        if name in ids:
            sources.append([ids[name]])
        elif index in starts:
            sources.append([old.start(old.langs[-1])])
        else:
            sources.append(old.encode_parts(["", new.piece(index)])[1])
    return sources
