"""Small graphs, and untrained models on them."""

import torch
from hypothesis import strategies as st

from leyden.models.kg import LinkPredictor
from leyden.tasks.kg.triples import SPECIAL_WORDS, Queries

ENTITIES, RELATIONS, DIM = 7, 3, 6
# With a self-loop, a pair linked three times, and an entity, 6, that has no edge.
FACTS = [
    (0, 0, 1), (0, 1, 1), (1, 0, 0), (0, 0, 2), (2, 1, 3), (3, 2, 3), (3, 0, 4), (4, 1, 0),
    (1, 2, 5), (5, 0, 2),
]  # fmt: skip
MENTIONS = [(0, 0, 3), (0, 1, 4), (2, 1, 0), (6, 2, 1)]
TEXTS = [[3, 4, 5, 0], [4, 4, 6, 3], [5, 1, 6, 0]]

facts = st.lists(
    st.tuples(
        st.integers(0, ENTITIES - 1), st.integers(0, RELATIONS - 1), st.integers(0, ENTITIES - 1)
    ),
    min_size=1,
    max_size=30,
    unique=True,
)


def directed(triples):
    """Return each fact's two edges, as (source, directed relation, target)."""
    return [edge for h, r, t in triples for edge in ((h, 2 * r, t), (t, 2 * r + 1, h))]


def queries(rows):
    return Queries(*torch.tensor(rows).T.contiguous())


def vocabs(triples=FACTS, text=None):
    found = {
        "entities": "\n".join(f"e{number}" for number in range(ENTITIES)),
        "relations": "\n".join(f"r{number}" for number in range(RELATIONS)),
        "triples": torch.tensor(sorted(triples), dtype=torch.int32),
    }
    if text is not None:
        found |= {"mentions": torch.tensor(MENTIONS).int(), "text_names": "t0\nt1\nt2"}
    if text == "words":
        found |= {"texts": torch.tensor(TEXTS).int(), "words": "\n".join([*SPECIAL_WORDS, *"abcd"])}
    elif text == "sentences":
        random = torch.Generator().manual_seed(0)
        found["sentence_vectors"] = torch.randn(len(TEXTS), DIM, generator=random)
    return found


def model(triples=FACTS, text=None, kind=LinkPredictor, **settings):
    """Return a model in double precision whose every weight is random, so that each one counts."""
    torch.manual_seed(0)
    built = kind(vocabs(triples, text), **{"dim": DIM, **settings}).double().eval()
    for parameter in built.parameters():
        torch.nn.init.normal_(parameter, std=0.6)
    return built


def listed(items):
    """Return each query's neighbours, as tuples of (label, entity) hops."""
    found = [[] for _ in range(items.bags.count)]
    columns = (each.tolist() for each in (items.bags.row, items.label, items.entity))
    for row, labels, entities in zip(*columns, strict=True):
        found[row].append(tuple(hop for hop in zip(labels, entities, strict=True) if hop[1] >= 0))
    return found
