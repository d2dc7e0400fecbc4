"""What passes from a knowledge graph's data to its model.

Relation r has two directed numbers: 2r asks for a tail, and 2r + 1 for a head. So every fact is
two queries of the form (source, directed relation, ?).
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from leyden.errors import require

# The first rows of the word table.
SPECIAL_WORDS = ("<pad>", "<unk>", "<inverse>")
PAD, UNKNOWN_WORD, INVERSE_WORD = range(3)
# Under --data.graph_file, the vocabularies have this key. Its value is the number of entities that
# the checkpoint has vectors for if the graph has others, and 0 if the checkpoint's names serve.
OTHER_GRAPH = "other_graph"


class Queries(NamedTuple):
    """Sources, directed relations and the targets to predict, each of shape [queries]."""

    source: Tensor
    relation: Tensor
    target: Tensor


class RankedQueries(NamedTuple):
    """Queries to rank. Numbers past the end of a vocabulary are names unseen in training.

    Attributes:
        known_row: With `known_entity`, every true answer of each query, its target included.
        entities: The number of candidates, seen or not.
        place: Each query's place in its split.
        note: What was done about unseen names, to print beside the scores.
        split_size: The number of queries in the whole split.
        claims: This batch's share of the split's true and false facts, as [claims, 5]: head,
            relation, tail, 1 or 0, and the place among them all.
        has_false_facts: The false ones are the user's. Generated ones serve only to calibrate.
    """

    source: Tensor
    relation: Tensor
    target: Tensor
    known_row: Tensor
    known_entity: Tensor
    entities: int
    place: Tensor
    note: str
    split_size: int = 0
    claims: Tensor | None = None
    has_false_facts: bool = False


@runtime_checkable
class HasFacts(Protocol):
    """A datamodule whose training triples may be more than a checkpoint's graph holds."""

    def training_facts(self) -> Tensor:
        """Return the distinct training triples, as [triples, 3] numbers of the vocabularies."""

    def held_out_facts(self) -> Tensor:
        """Return, likewise, those of the training file that are kept for scoring instead."""


@runtime_checkable
class HasNames(Protocol):
    """A datamodule that can name every number in its batches, those unseen in training too."""

    def numbered_names(self) -> tuple[list[str], list[str]]:
        """Return the entities and the relations."""


def with_facts_of(data: HasFacts, vocabs: dict[str, Any]) -> dict[str, Any]:
    """Return the vocabularies with the data's facts added to theirs, as fine-tuning needs."""
    for key, new in (("triples", data.training_facts()), ("held_out", data.held_out_facts())):
        old = vocabs.get(key, new[:0])
        if not torch.equal(old, new):
            vocabs = {**vocabs, key: distinct(torch.cat([old, new]))}
    return vocabs


def join(names: Iterable[str]) -> str:
    """Return names as the one string that a checkpoint stores."""
    return "\n".join(names)


def split(joined: str) -> list[str]:
    """Undo `join`. Names may hold any other line separator."""
    return joined.split("\n")


def local_name(name: str) -> str:
    """Return the last part of an IRI, such as `Paris`, or nothing for any other name."""
    if name.startswith("urn:"):
        return name.rpartition(":")[2]
    return name[max(name.rfind("#"), name.rfind("/")) + 1 :] if "://" in name else ""


def both_ways(triples: Tensor) -> Tensor:
    """Return [2n, 3] directed triples: each fact as it stands, and then each one inverted."""
    head, relation, tail = triples.unbind(1)
    forward = torch.stack([head, 2 * relation, tail], 1)
    return torch.cat([forward, torch.stack([tail, 2 * relation + 1, head], 1)])


def distinct(triples: Tensor) -> Tensor:
    """Return the sorted distinct rows of [n, 3] numbers."""
    if not len(triples):
        return triples
    first, middle, last = (int(size) + 1 for size in triples.amax(0))
    require_packable(first, middle, last)
    keys = ((triples[:, 0].long() * middle + triples[:, 1]) * last + triples[:, 2]).unique()
    columns = (keys // (middle * last), keys // last % middle, keys % last)
    return torch.stack([column.to(triples.dtype) for column in columns], 1)


def among(triples: Tensor, others: Tensor) -> Tensor:
    """Return which of some triples are also among the others."""
    others = others[torch.isin(others[:, 0], triples[:, 0])]
    _, middle, last = (int(size) + 1 for size in torch.cat([triples, others]).amax(0))
    ours, theirs = ((x[:, 0].long() * middle + x[:, 1]) * last + x[:, 2] for x in (triples, others))
    return torch.isin(ours, theirs)


def require_packable(first: int, second: int, third: int) -> None:
    """Refuse a graph whose triples do not each fit in one integer, as sorting them needs."""
    require(
        first * second * third < 2**63,
        "The graph is too large: entities squared, times twice the relations, must be under 2^63.",
    )
