"""The weights that a run starts with: pretrained word vectors, and those that stay frozen."""

import logging
from collections.abc import Sequence
from fnmatch import fnmatchcase

import torch

from leyden.errors import require, suggestion
from leyden.models.parser.embedding import Embedding
from leyden.models.parser.network import Network
from leyden.tasks.parser.batches import HasDerivations
from leyden.training import sharding

log = logging.getLogger(__name__)


def train_only(network: Network, patterns: Sequence[str]) -> None:
    """Fix every weight whose name no pattern matches, or starts as one does."""
    names = [name for name, _ in network.named_parameters()]
    chosen = set()
    for pattern in patterns:
        matched = {x for x in names if fnmatchcase(x, pattern) or fnmatchcase(x, f"{pattern}.*")}
        parts = sorted({".".join(name.split(".")[:2]) for name in names})
        require(
            matched,
            f"--model.trainable: {pattern!r} names no weights. The parts are {', '.join(parts)}."
            + suggestion(pattern, [*parts, *names]),
        )
        chosen |= matched
    require(chosen, "--model.trainable must name some weights; null trains them all.")
    for name, parameter in network.named_parameters():
        parameter.requires_grad_(name in chosen)


@torch.no_grad()
def load_vectors(network: Network, data: HasDerivations) -> None:
    """Start each table of whole words from the data's vectors, at the table's own scale."""
    if data.vectors_file is None:
        return
    every = ((x, x.lexicon) for x in network.modules() if isinstance(x, Embedding))
    tables = [
        (x, lexicon.ids) for x, lexicon in every if lexicon and lexicon.attribute.is_whole_word
    ]
    require(
        tables,
        "--data.vectors_file needs the attribute word or lower among the model's inputs.",
    )
    for table, ids in tables:
        vectors = data.word_vectors(table.weight.size(1), {*ids, *map(str.lower, ids)})
        pairs = ((x, vectors.get(word, vectors.get(word.lower()))) for word, x in ids.items())
        found = {number: torch.from_numpy(vector) for number, vector in pairs if vector is not None}
        require(found, "--data.vectors_file has a vector for none of the treebank's words.")
        rows = torch.stack(list(found.values()))
        whole = sharding.gathered(table.weight).clone()
        whole[list(found)] = (rows / rows.norm(dim=1).mean().clamp(min=1e-12)).to(whole)
        table.weight.copy_(sharding.placed_like(whole, table.weight))
        log.info(
            "%s of %s words start from pretrained vectors.", f"{len(found):,}", f"{len(ids):,}"
        )
